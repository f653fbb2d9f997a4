package databases

import (
	"context"
	"os"
	"strings"

	"github.com/slipway-k8s/slipway/bootstrap/internal/secrets"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/migrate"
)

func resolveConnection(from *config.Connection, read func(v config.Value, mayBeEmpty bool) (string, error)) (migrate.Connection, error) {
	c := migrate.Connection{Engine: string(from.Engine), Pooler: string(from.Pooler), TLS: migrate.TLS{Mode: string(from.TLS.Mode)}}
	for _, field := range []struct {
		from config.Value
		to   *string
	}{
		{from.URL, &c.URL}, {from.Host, &c.Host}, {from.Port, &c.Port}, {from.Database, &c.Database}, {from.User, &c.User},
		{from.Password, &c.Password}, {from.TLS.CA, &c.TLS.CA}, {from.TLS.Cert, &c.TLS.Cert}, {from.TLS.Key, &c.TLS.Key},
	} {
		if !field.from.IsSet() {
			continue
		}
		isPassword := field.to == &c.Password
		value, err := read(field.from, isPassword)
		if err != nil {
			return c, err
		}
		// Editors and echo leave these behind. A password keeps its spaces.
		if *field.to = strings.TrimRight(strings.TrimPrefix(value, "\ufeff"), "\r\n"); !isPassword {
			*field.to = strings.TrimSpace(*field.to)
		}
	}
	return c, nil
}

// checkConnection checks what the config itself says of a connection, and returns the engine if that tells it.
func checkConnection(db config.Database, reporter *report.Reporter) (engine string, err error) {
	if db.Connection == nil {
		return "", nil
	}
	literal := true
	c, _ := resolveConnection(db.Connection, func(v config.Value, isPassword bool) (string, error) {
		literal = literal && (v.Literal != "" || isPassword)
		return v.Literal, nil
	})
	// A URL's parameters may name files that only the Job has.
	if !literal || strings.Contains(c.URL, "=") {
		if c.Engine == "" && !db.Connection.URL.IsSet() {
			return "postgres", nil
		}
		return c.Engine, nil
	}
	if engine, err = c.Check(reporter); err != nil {
		p := problem.From(err)
		return "", problem.Invalid(objectName(db), "%w", p.Cause).Fix("%s", p.Hint)
	}
	return engine, nil
}

// valueReader reads the values of one attempt to connect. It asks for each Secret once.
type valueReader struct {
	kube     *kube.Client
	database string
	secrets  map[ref.Ref]*secrets.Secret
}

func (r valueReader) read(ctx context.Context, v config.Value, mayBeEmpty bool) (string, error) {
	switch {
	case v.Secret != "":
		return r.fromSecret(ctx, v, mayBeEmpty)
	case v.File != "":
		data, err := os.ReadFile(v.File)
		if err != nil {
			return "", problem.Pending(r.database, "%w", err).Fix("mount the file with the chart's volumes and volumeMounts")
		}
		if secrets.IsBlank(data) && !mayBeEmpty {
			return "", problem.Pending(r.database, "%s is empty", v.File)
		}
		return string(data), nil
	case v.Env != "":
		value, set := os.LookupEnv(v.Env)
		if !set || value == "" && !mayBeEmpty {
			return "", problem.Invalid(r.database, "the environment variable %s has no value", v.Env).Fix("set it with the chart's env or envFrom")
		}
		return value, nil
	}
	return v.Literal, nil
}

func (r valueReader) fromSecret(ctx context.Context, v config.Value, mayBeEmpty bool) (string, error) {
	at := ref.Secret.Named(v.Namespace, v.Secret)
	if r.secrets[at] == nil {
		s, err := secrets.Read(ctx, r.kube, at)
		if err != nil {
			return "", err
		}
		r.secrets[at] = s
	}
	s := r.secrets[at]
	value, present := s.Data[v.Key]
	switch {
	case !s.Exists():
		return "", problem.Pending(r.database, "%s does not exist", s.Ref).
			Fix("check the Secret's name, and that whatever makes it does not wait for this Job")
	case !present || secrets.IsBlank(value) && !mayBeEmpty:
		return "", problem.Pending(r.database, "%s has no value for %s", s.Ref, v.Key).Fix("check the key's name")
	}
	return string(value), nil
}

// connect describes the database to package migrate, which reads the values anew on each attempt.
func connect(env step.Env, db config.Database) migrate.Database {
	connection := func(ctx context.Context) (migrate.Connection, error) {
		values := valueReader{kube: env.Kube, database: objectName(db), secrets: map[ref.Ref]*secrets.Secret{}}
		return resolveConnection(db.Connection, func(v config.Value, mayBeEmpty bool) (string, error) {
			return values.read(ctx, v, mayBeEmpty)
		})
	}
	return migrate.Database{Name: objectName(db), Report: env.Progress(), Connection: connection, Statements: env.Report.SQL(objectName(db))}
}
