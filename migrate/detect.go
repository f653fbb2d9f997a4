package migrate

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/problem"
)

// fileKind is what a file's name says that it is.
type fileKind int

const (
	unrelatedFile fileKind = iota
	misnamedFile           // 3-users.sql
	plainFile              // 3_users.sql
	goFile                 // 3_users.go
	upFile                 // 3_users.up.sql
	downFile               // 3_users.down.sql
)

func parseName(name string) migration {
	lower := strings.ToLower(name)
	ext := filepath.Ext(lower)
	isSQL := ext == ".sql" || ext == ".pgsql" || ext == ".psql" || ext == ".mysql"
	isGo := ext == ".go" && !strings.HasSuffix(lower, "_test.go")
	if !isSQL && !isGo || lower[0] < '0' || lower[0] > '9' {
		return migration{name: name}
	}
	number, _, _ := strings.Cut(lower, "_")
	version, err := strconv.ParseInt(number, 10, 64)
	file := migration{version: version, name: name, kind: misnamedFile}
	switch direction := filepath.Ext(strings.TrimSuffix(lower, ext)); {
	case err != nil:
	case isGo:
		file.kind = goFile
	case direction == ".up":
		file.kind = upFile
	case direction == ".down":
		file.kind = downFile
	case ext == ".sql" && version > 0:
		file.kind = plainFile
	}
	return file
}

func (s *Source) detect(names []string, numbered []migration) (format, error) {
	for _, f := range []format{gooseFormat{}, golangMigrateFormat{}} {
		if f.name() == s.options.Format {
			return f, nil
		}
	}
	if s.options.Format != "" {
		return nil, problem.Invalid(s.dir, "the format %q is unknown", s.options.Format).Fix("use goose or golang-migrate")
	}
	up, plain := earliest(numbered, upFile), earliest(numbered, plainFile)
	switch {
	case up != "" && plain != "":
		return nil, problem.Invalid(s.dir, "holds both %s, named for golang-migrate, and %s, named for goose", up, plain).
			Fix("rename one of them, or set sql.format")
	case up != "":
		return golangMigrateFormat{}, nil
	case plain != "":
		// Several tools name their files as goose does. An unreadable file is reported when it is parsed.
		text, err := readText(s.path(plain))
		if err != nil || strings.Contains(text, "+goose") {
			return gooseFormat{}, nil //nolint:nilerr // see above
		}
		if tool := toolByText(text); tool != "" {
			return nil, s.otherTool(tool)
		}
	}
	if tool := s.toolByNames(names); tool != "" {
		return nil, s.otherTool(tool)
	}
	if plain != "" {
		return nil, problem.Invalid(s.path(plain), "has no -- +goose Up line").
			Fix("add it above the statements, or name the file for golang-migrate (*.up.sql); run any other tool with commands in place of sql")
	}
	if earliest(numbered, goFile) != "" {
		return gooseFormat{}, nil
	}
	return nil, s.noFiles()
}

func earliest(files []migration, kind fileKind) string {
	var first migration
	for _, file := range files {
		if file.kind == kind && (first.name == "" || file.version < first.version) {
			first = file
		}
	}
	return first.name
}

func (s *Source) otherTool(tool string) error {
	return problem.Invalid(s.dir, "holds %s migrations, and sql reads only goose and golang-migrate files", tool).
		Fix("run %s itself, with commands in place of sql", tool)
}

func toolByText(text string) string {
	text = strings.ToLower(text)
	for _, sign := range [][2]string{
		{"-- migrate:up", "dbmate"},
		{"-- +migrate up", "sql-migrate"},
		{"liquibase formatted sql", "Liquibase"},
		{"---- create above / drop below ----", "tern"},
	} {
		if strings.Contains(text, sign[0]) {
			return sign[1]
		}
	}
	return ""
}

func (s *Source) toolByNames(names []string) string {
	for _, sign := range [][2]string{
		{`^atlas\.sum$`, "Atlas"},
		{`^(V[\d._]+|R)__.*\.sql$`, "Flyway"},
		{`^migration_lock\.toml$`, "Prisma"},
		{`(?i)changelog.*\.(xml|ya?ml|json)$`, "Liquibase"},
		{`^(alembic\.ini|script\.py\.mako)$`, "Alembic"},
		{`^\d{4}_.*\.py$`, "Django"},
		{`^\d+_.*\.rb$`, "Rails"},
		{`^sqitch\.plan$`, "Sqitch"},
	} {
		if slices.ContainsFunc(names, regexp.MustCompile(sign[0]).MatchString) {
			return sign[1]
		}
	}
	if _, err := os.Stat(s.path("meta/_journal.json")); err == nil {
		return "Drizzle"
	}
	return ""
}
