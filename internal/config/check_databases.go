package config

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

func (c checker) database(db *Database) {
	c.name(&db.Name, validation.IsDNS1123Label)
	c.claim(&db.Name, "database/"+db.Name)
	switch {
	case db.SQL != nil && db.Commands != nil:
		c.in(&db.Commands, "cannot stand beside sql").Hint = "use two entries in databases"
	case db.SQL == nil && db.Commands == nil:
		c.in(&db.SQL, "missing").Hint = "add sql or commands"
	case db.SQL != nil && db.Connection == nil:
		c.in(&db.Connection, "missing, and sql needs it").Hint = "add connection: {url: {secret: NAME, key: KEY}}"
	case db.Commands != nil && db.Commands.Offline && db.Connection == nil:
		c.in(&db.Connection, "missing, and commands.offline needs it").Hint = "add connection: {url: {secret: NAME, key: KEY}}"
	}
	if db.Connection != nil {
		c.connection(db.Connection)
	}
	if db.SQL != nil {
		c.positive(&db.SQL.LockTimeout)
		if baseline := db.SQL.Baseline; baseline != nil && *baseline < 0 {
			c.in(baseline, "must be 0 or more").Hint = "name the version of the last file that the database already has"
		}
	}
	if db.Commands != nil {
		c.commands(db.Commands)
	}
}

func (c checker) connection(conn *Connection) {
	for _, value := range conn.Values() {
		c.value(value)
	}
	if !conn.URL.IsSet() && !conn.Host.IsSet() && !c.unread[c.places[&conn.Host].path] {
		c.in(&conn.URL, "missing").Hint = "add url, or host and the other fields"
	}
	if conn.TLS.Cert.IsSet() != conn.TLS.Key.IsSet() {
		c.in(&conn.TLS, "cert and key go together")
	}
	if port := conn.Port.Literal; port != "" {
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			c.in(&conn.Port, "%q is not a port number", port)
		}
	}
}

func (c checker) value(v *Value) {
	sources := 0
	for _, source := range []string{v.Literal, v.Secret, v.File, v.Env} {
		if source != "" {
			sources++
		}
	}
	switch {
	case sources > 1:
		c.in(v, "has more than one source").Hint = secretHint
	case v.Secret != "" && v.Key == "":
		c.in(&v.Key, "missing").Hint = "name the key inside the Secret"
	case v.Secret != "":
		c.name(&v.Secret, validation.IsDNS1123Subdomain)
		c.name(&v.Key, validation.IsConfigMapKey)
	case v.Key != "" || v.Namespace != "":
		c.in(&v.Secret, "missing").Hint = secretHint
	case strings.Contains(v.Literal, "${"):
		c.in(v, "${...} is not expanded").Hint = secretHint
	}
}

func (c checker) commands(commands *Commands) {
	c.from(commands.From)
	c.argv(&commands.Upgrade)
	if commands.Record != "" {
		c.name(&commands.Record, validation.IsDNS1123Subdomain)
	}
	for _, optional := range []*[]string{&commands.Init, &commands.Finish} {
		if *optional != nil {
			c.argv(optional)
		}
	}
	if commands.Status == nil {
		if commands.Init != nil {
			c.in(&commands.Init, "would never run without status").Hint = "add status, or let upgrade set up an empty database"
		}
		return
	}
	c.argv(&commands.Status.Run)
	each(commands.Status.States, func(state *State) {
		c.exitCode(&state.ExitCode)
		switch {
		case state.Needs == NeedsInit && commands.Init == nil:
			c.in(&state.Needs, "there is no init command").Hint = "add commands.init, or use needs: upgrade"
		case (state.Needs == NeedsFinish || state.Needs == NeedsFinishFirst) && commands.Finish == nil:
			c.in(&state.Needs, "there is no finish command").Hint = "add commands.finish, or use needs: nothing"
		}
	})
}

func (c checker) from(from *From) {
	if from == nil {
		return
	}
	c.target(&from.Target, workloadKinds()...)
	for _, key := range slices.Sorted(maps.Keys(from.Labels)) {
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(from.Labels[key])) > 0 {
			c.in(&from.Labels, "%q: %q is not a valid label", key, from.Labels[key])
		}
	}
	each(from.Sidecars, func(name *string) {
		c.name(name, validation.IsDNS1123Label)
		if *name != "" && *name == from.Container {
			c.in(name, "%q is the container that the command runs in", *name).Hint = "list only the containers that run beside it"
		}
	})
	each(from.WithoutVolumes, func(name *string) { c.name(name, validation.IsDNS1123Label) })
}

func (c checker) argv(argv *[]string) {
	if len(*argv) == 0 || (*argv)[0] == "" && !c.unread[c.places[&(*argv)[0]].path] {
		c.in(argv, "names no program").Hint = "write it as [program, argument, ...]"
	}
}

func (c checker) exitCode(code *int) {
	if *code < 0 || *code > 255 {
		c.in(code, "must be from 0 to 255")
	}
}
