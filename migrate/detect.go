package migrate

import (
	"cmp"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/history"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// detect goes by the names and the first file. Each other file is held to that format when it is parsed.
func (s *Source) detect(entries []entry, numbered []history.File) (history.Format, error) {
	format := script.Format(s.options.Format)
	hasForward := slices.ContainsFunc(numbered, func(file history.File) bool { return !s.undoes(file) })
	switch {
	case format != "" && history.Formats[format] == nil:
		return nil, problem.Invalid(s.name(), "the format %q is unknown", format).Fix("use goose, golang-migrate, dbmate or plain")
	case format == script.Plain || !hasForward:
		// The other formats' files run as their own tool would run them, whichever tool wrote them.
		if err := s.checkNoOtherTool(entries, hasForward); err != nil {
			return nil, err
		}
	}
	if format != "" {
		return history.Formats[format], nil
	}
	up, usual := s.earliest(numbered, history.Up), s.earliest(numbered, history.Numbered)
	first := cmp.Or(usual, s.earliest(numbered, history.Loose))
	switch {
	case up.Name != "" && usual.Name != "":
		return nil, problem.Invalid(s.name(), "holds both %s, named for golang-migrate, and %s, which is not", up.Name, usual.Name).
			Fix("rename one of them, or set sql.format")
	case up.Name != "", !hasForward && len(numbered) > 0:
		return history.Formats[script.GolangMigrate], nil
	case first.Name != "":
		// Several tools name their files alike. An unreadable file is reported when it is parsed.
		text, err := s.read(first)
		tool := script.WrittenFor(text)
		if err != nil || tool == "" && strings.Contains(text, "+goose") {
			tool = string(script.Goose)
		}
		if f := history.Formats[script.Format(tool)]; f != nil {
			return f, nil
		}
		if tool != "" {
			return nil, s.otherTool(tool)
		}
	}
	if err := s.checkNoOtherTool(entries, false); err != nil {
		return nil, err
	}
	if usual.Name == "" && s.earliest(numbered, history.Go).Name != "" {
		return history.Formats[script.Goose], nil
	}
	if first.Name != "" {
		return nil, problem.Invalid(s.path(first.Name), "has no -- +goose Up line, and no other tool's marker").
			Fix("if each file is only SQL to apply, with no down section, set sql.format: plain; run any other tool with commands in place of sql")
	}
	return nil, s.noFiles()
}

// earliest passes over down files.
func (s *Source) earliest(files []history.File, kind history.Kind) history.File {
	if at := slices.IndexFunc(files, func(file history.File) bool { return file.Kind == kind && !s.undoes(file) }); at >= 0 {
		return files[at]
	}
	return history.File{}
}

func (s *Source) otherTool(tool string) *Problem {
	return problem.Invalid(s.name(), "holds %s migrations, and sql reads only goose, golang-migrate, dbmate and plain files", tool).
		Fix("run %s itself, with commands in place of sql", tool)
}

// signs are the names by which another tool's directory is known.
var signs = []struct {
	tool, name string
	// skips is what the tool leaves out of numbered SQL files. It is empty for a tool that has none.
	skips string
}{
	{"Drizzle", `^meta/_journal\.json$`, "each file that it does not list"},
	{"Atlas", `^atlas\.sum$`, "each file that a checkpoint stands for"},
	{"Liquibase", `(?i)^[^/]*changelog[^/]*\.(xml|ya?ml|json)$`, "each file that it does not include"},
	{"Sqitch", `^sqitch\.plan$`, "each file that it does not list"},
	{"Flyway", `^(V[\d._]+|R)__[^/]*\.sql$`, ""},
	{"Prisma", `^migration_lock\.toml$`, ""},
	{"Drizzle", `^\d[^/]*/snapshot\.json$`, ""},
	{"Prisma", `^\d[^/]*/migration\.sql$`, ""},
	{"Diesel", `^\d[^/]*/up\.sql$`, ""},
	{"Alembic", `^(alembic\.ini|script\.py\.mako)$`, ""},
	{"Django", `^\d{4}_[^/]*\.py$`, ""},
	{"Rails", `^\d+_[^/]*\.rb$`, ""},
}

// checkNoOtherTool names the tool that a directory belongs to. Beside plain files, only one that would skip some of them counts.
func (s *Source) checkNoOtherTool(entries []entry, arePlain bool) error {
	var names []string
	for _, e := range entries {
		if names = append(names, e.name); !s.isFolder(e, history.ParseName(e.name)) {
			continue
		}
		for _, inner := range []string{"_journal.json", "snapshot.json", "migration.sql", "up.sql"} {
			if _, err := fs.Stat(s.fsys, path.Join(e.name, inner)); err == nil {
				names = append(names, path.Join(e.name, inner))
			}
		}
	}
	for _, sign := range signs {
		at := slices.IndexFunc(names, regexp.MustCompile(sign.name).MatchString)
		switch p := s.otherTool(sign.tool); {
		case at >= 0 && sign.skips != "":
			return p.Fix("%s; to leave it for good, remove %s and %s, and set sql.format: plain and sql.baseline", p.Hint, names[at], sign.skips)
		case at >= 0 && !arePlain:
			return p
		}
	}
	return nil
}
