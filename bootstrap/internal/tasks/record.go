package tasks

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/config"
)

// The keys of the record's ConfigMap. They are a promise to users.
const (
	// installedKey is "true" once every install task has succeeded, or none is to run.
	installedKey = "installed"
	// releaseKey holds the newest taskRecord.release, and operationKey says whether that is an install or an upgrade.
	releaseKey   = "release"
	operationKey = "operation"
	// doneKey names the tasks that have succeeded for that release, with spaces between them.
	doneKey = "done"
)

// record decides which tasks are due. It has no client and no clock.
type record struct {
	installed bool
	release   string
	operation config.Operation
	done      []string
}

// parseRecord reports false if the data does not say whether the application is installed.
func parseRecord(data map[string]string) (r record, known bool) {
	installed := strings.ToLower(strings.TrimSpace(data[installedKey]))
	r = record{installed == "true", data[releaseKey], config.Operation(data[operationKey]), strings.Fields(data[doneKey])}
	return r, installed == "true" || installed == "false"
}

func (r record) encode() map[string]string {
	installed := "false"
	if r.installed {
		installed = "true"
	}
	return map[string]string{installedKey: installed, releaseKey: r.release, operationKey: string(r.operation), doneKey: strings.Join(r.done, " ")}
}

// enter returns the record for a run of the release. An install lasts, through any number of releases, until its tasks have succeeded.
func (r record) enter(release string, tasks []config.Task) record {
	switch {
	case r.installed && r.release != release:
		r.operation, r.done = config.Upgrade, nil
	case !r.installed && r.operation != config.Install:
		r.operation, r.done = config.Install, nil
	case r.release != release:
		// What also runs on upgrades is due again, since this release is another.
		r.done = slices.DeleteFunc(slices.Clone(r.done), func(name string) bool {
			return slices.ContainsFunc(tasks, func(t config.Task) bool { return t.Name == name && !t.IsOnlyFor(config.Install) })
		})
	}
	r.release = release
	return r.settled(tasks)
}

// with returns the record after a task has succeeded.
func (r record) with(task config.Task, tasks []config.Task) record {
	if !slices.Contains(r.done, task.Name) {
		r.done = append(slices.Clone(r.done), task.Name)
	}
	return r.settled(tasks)
}

func (r record) settled(tasks []config.Task) record {
	r.installed = r.installed || !slices.ContainsFunc(tasks, func(t config.Task) bool { return len(t.When) > 0 && r.whyNotDue(t) == "" })
	return r
}

// whyNotDue is empty if the task must run.
func (r record) whyNotDue(task config.Task) string {
	switch {
	case len(task.When) == 0:
		return ""
	case slices.Contains(r.done, task.Name):
		return "it has run for this " + string(r.operation)
	case !slices.Contains(task.When, r.operation):
		return "it runs only on " + string(task.When[0])
	case r.installed && task.IsOnlyFor(config.Install):
		return "the install was over before it was added"
	}
	return ""
}

// occasion is the same for all runs of which one is enough.
func (r record) occasion(task config.Task) string {
	if task.IsOnlyFor(config.Install) {
		return string(config.Install)
	}
	return r.release
}
