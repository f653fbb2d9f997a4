package migrate

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate/internal/history"
	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// Whatever looks like a migration either runs, undoes one that runs, or is an error.

const moveHint = "if it is not to run, move it out of the directory or end its name with .disabled"

// keep takes one file for each version, from files that are sorted by it.
func (s *Source) keep(numbered []history.File) error {
	var errs []error
	s.files = make([]history.File, 0, len(numbered))
	for len(numbered) > 0 {
		n := 1
		for n < len(numbered) && numbered[n].Version == numbered[0].Version {
			n++
		}
		errs, numbered = append(errs, s.keepOneOf(numbered[:n])...), numbered[n:]
	}
	return errors.Join(errs...)
}

func (s *Source) keepOneOf(files []history.File) (errs []error) {
	var forward, back []history.File
	for _, file := range files {
		switch {
		case s.undoes(file):
			back = append(back, file)
		case s.format.Owns(file):
			forward = append(forward, file)
		default:
			errs = append(errs, s.misnamed(file))
		}
	}
	if len(forward) == 0 {
		if len(errs) > 0 {
			return errs
		}
		return []error{problem.Invalid(s.path(back[0].Name), "is named as a down file, and version %d has no up file", back[0].Version).
			Fix("restore the up file, or add an empty one; if this file is the migration, rename it")}
	}
	s.files = append(s.files, forward[0])
	// Without the dot, a name such as 5_scale_down.sql may be a migration of its own.
	strangers := slices.DeleteFunc(back, func(file history.File) bool {
		subject, _ := forward[0].Subject()
		undone, _ := file.Subject()
		return file.Kind == history.Down || slices.Equal(undone, subject)
	})
	for _, file := range append(forward[1:], strangers...) {
		errs = append(errs, problem.Invalid(s.path(file.Name), "version %d is also that of %s", file.Version, forward[0].Name).
			Fix("if one of them undoes the other, end its name with .down.sql; otherwise give the file that no database has applied a new number"))
	}
	return errs
}

// undoes reports whether a file is named as a down file. An up marker in it outweighs a mere last word.
func (s *Source) undoes(file history.File) bool {
	if file.Kind != history.Numbered && file.Kind != history.Loose {
		return file.Kind == history.Down
	}
	_, endsInUndo := file.Subject()
	return endsInUndo && !s.hasUpMarker(file.Name)
}

func (s *Source) hasUpMarker(name string) bool {
	text, _ := s.read(history.File{Name: name}) // one that cannot be read has none
	return script.WrittenFor(text) != ""
}

func (s *Source) misnamed(file history.File) error {
	format, example := s.format.Name(), "12_users.sql"
	switch {
	case format == script.Goose && file.Version == 0 && strings.HasPrefix(file.Name, "0"):
		return problem.Invalid(s.path(file.Name), "has version 0, and goose's versions start at 1, so it would not run").
			Fix("if no database has the files yet, number them from 1; %s", moveHint)
	case format == script.GolangMigrate:
		example = "12_users.up.sql"
	}
	return problem.Invalid(s.path(file.Name), "looks like a migration, but is not named like one of the %s format, so it would not run", format).
		Fix("name it like %s; %s", example, moveHint)
}

// checkOthers looks at what has no number of its own at the top: files, and the folders with all that is in them.
func (s *Source) checkOthers(entries []entry) error {
	var errs []error
	for _, e := range entries {
		switch file := history.ParseName(e.name); {
		case s.isFolder(e, file):
			inside, err := s.below(e.name)
			errs = append(errs, err, s.checkFolder(inside))
		case file.Kind == history.Misnamed && !s.isCompanion(file), file.Kind == history.Unnumbered && s.isMarked(e.name):
			errs = append(errs, s.misnamed(file))
		}
	}
	return errors.Join(errs...)
}

// isFolder spares a Stat for each of a ConfigMap's numbered files, which are symbolic links.
func (s *Source) isFolder(e entry, file history.File) bool {
	return file.Kind <= history.Misnamed && s.isDir(e)
}

// isCompanion reports whether a file is named after one that runs, as a copy, a signature or a template is.
func (s *Source) isCompanion(file history.File) bool {
	own, found := s.find(file.Version)
	return found && strings.HasPrefix(file.Name, own.Name)
}

// isMarked reports whether a file with no number says that it is a migration. A dump of the schema may have the marker too.
func (s *Source) isMarked(name string) bool {
	return !strings.EqualFold(path.Base(name), "schema.sql") && s.hasUpMarker(name)
}

// checkFolder lets an archive pass, and down files, and other copies of the files that run.
func (s *Source) checkFolder(names []string) error {
	files := make([]history.File, len(names))
	for i, name := range names {
		files[i] = nested(name)
	}
	first := s.files[0].Version
	// A squashed file has the version of the last file that it replaces.
	isArchive := slices.ContainsFunc(files, func(file history.File) bool { return file.Kind > history.Misnamed && file.Version < first })
	for i, file := range files {
		switch {
		case file.Kind == history.Unrelated, file.Kind == history.Down, s.isCompanion(file):
		case file.Kind == history.Unnumbered && !s.isMarked(names[i]):
		case file.Kind != history.Unnumbered && (file.Version < first || file.Version == first && isArchive):
		default:
			return problem.Invalid(s.path(names[i]), "looks like a migration, but is in a folder, so it would not run").
				Fix("move it beside %s; %s", s.files[0].Name, moveHint)
		}
	}
	return nil
}

// nested is ParseName for a path. A folder may give the number, as in 3_users/up.sql, or say that its files are no migrations.
func nested(name string) history.File {
	dir, base := path.Split(name)
	file, folder := history.ParseName(base), path.Base(dir)
	if file.Kind == history.Unnumbered {
		if numbered := history.ParseName(folder + "_." + base); numbered.Kind > history.Misnamed {
			file = numbered
		}
	}
	if slices.ContainsFunc(strings.Split(strings.ToLower(dir), "/"), isForOtherSQL) {
		file.Kind = history.Unrelated
	}
	return file
}

func isForOtherSQL(folder string) bool {
	return script.IsUndoWord(folder) || slices.Contains([]string{"testdata", "fixtures", "seed", "seeds"}, folder)
}

func (d directory) isDir(e entry) bool {
	if strings.HasPrefix(path.Base(e.name), ".") {
		return false // such as a ConfigMap's ..data
	}
	if e.mode&fs.ModeSymlink == 0 {
		return e.mode.IsDir()
	}
	info, err := fs.Stat(d.fsys, e.name)
	return err == nil && info.IsDir()
}

// below returns the paths of the files under a folder. Its depth is bounded, since links may lead in a circle.
func (d directory) below(folder string) (names []string, err error) {
	const deepest = 4
	for folders, seen := []string{folder}, 0; len(folders) > 0; folders = folders[1:] {
		entries, err := d.list(folders[0])
		if seen += len(entries); seen > maxEntries {
			return nil, d.tooMany()
		}
		if err != nil && !errors.Is(err, fs.ErrPermission) { // as of a volume's lost+found
			return nil, err
		}
		for _, e := range entries {
			if !d.isDir(e) {
				names = append(names, e.name)
			} else if strings.Count(e.name, "/") < deepest {
				folders = append(folders, e.name)
			}
		}
	}
	return names, nil
}
