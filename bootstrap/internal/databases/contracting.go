package databases

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/bootstrap/internal/rollout"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate"
)

const needsHoldHint = "add hold to the config, so that old pods can be told from new; or remove that line"

// howMany counts the pending files that can run before the rollout.
func (s *files) howMany(ctx context.Context, p migrate.Pending) (int, error) {
	object := objectName(s.db)
	finish := slices.IndexFunc(p.Files, func(f migrate.File) bool { return f.Finish })
	offline := slices.IndexFunc(p.Files, func(f migrate.File) bool { return f.Offline })
	switch {
	case finish >= 0 && s.env.Config.Hold == nil:
		return 0, problem.Invalid(object, "%s has the line -- slipway:finish, which needs a hold", p.Files[finish].Name).Fix(needsHoldHint)
	case offline >= 0 && s.env.Config.Hold == nil:
		return 0, problem.Invalid(object, "%s has the line -- slipway:offline, which needs a hold", p.Files[offline].Name).Fix(needsHoldHint)
	case p.New: // no pod can rely on it
		return len(p.Files), nil
	case offline >= 0 && s.env.Policy.BeforeWorkloads():
		// New pods could not follow, so all that the old ones may not bear waits for sync.
		return slices.IndexFunc(p.Files, takesAway), nil
	case offline >= 0 || finish < 0:
		return len(p.Files), nil
	}
	users, err := s.hold.Users(ctx, s.env, s.db.Name)
	if err != nil {
		return 0, err
	}
	return bearable(object, p.Files, users)
}

// bearable counts the files, from the first, that can run beside these pods. The rest are all contracting files.
func bearable(object string, pending []migrate.File, users []rollout.User) (int, error) {
	trailing := len(pending)
	for trailing > 0 && pending[trailing-1].Finish {
		trailing--
	}
	for i, file := range pending {
		for _, user := range users {
			switch bears := slices.Contains(user.Bears, file.Version); {
			case !file.Finish:
			case i >= trailing && (user.Old || !bears):
				return i, nil
			case !bears:
				return 0, problem.Refused(object, "%s must run before %s, but may break %s, whose release did not have it", file.Name, pending[trailing-1].Name, user.Name).
					Fix("first roll out a release whose last file is %s; or, if those pods can bear it, remove its line -- slipway:finish", file.Name)
			}
		}
	}
	return len(pending), nil
}

// finish runs the contracting files once no old pod is left.
func (s *files) finish(ctx context.Context) (version string, err error) {
	// Old pods can take minutes to go, so the first wait for them is outside the lock.
	if err := s.env.Until(ctx, func() error { return s.hold.JudgeUsers(ctx, s.env, s.db.Name) }); err != nil {
		return "", err
	}
	result, err := s.apply(ctx, func(ctx context.Context, p migrate.Pending) (int, error) {
		if len(p.Files) == 0 {
			return 0, nil
		}
		// The older keys close first, so that a rollback is either held or seen.
		if err := s.note(ctx, p, p.Files, false); err != nil {
			return 0, err
		}
		return len(p.Files), s.hold.JudgeUsers(ctx, s.env, s.db.Name)
	})
	if err == nil {
		s.env.Report.Note(describe(stepFinish, s.db, result, false))
	}
	return versionOf(result), err
}

// warnOfRemovals tells of each unmarked file that takes away what the old pods may use.
func (s *files) warnOfRemovals(ctx context.Context) error {
	risky := slices.DeleteFunc(slices.Clone(s.pending), func(f migrate.File) bool { return f.Finish || f.Unused || len(f.Removes) == 0 })
	if len(risky) == 0 || slices.ContainsFunc(s.pending, func(f migrate.File) bool { return f.Offline }) {
		return nil
	}
	serving, err := rollout.Serving(ctx, s.env, s.db.Name)
	if serving == "" || err != nil {
		return err
	}
	for _, file := range risky {
		s.env.Report.Warn(objectName(s.db), fmt.Sprintf("%s:%d %s while the old pods of %s run", file.Name, file.Removes[0].Line, file.Removes[0], serving),
			"if they use it, add a hold and the line -- slipway:finish or -- slipway:offline; if they do not, -- slipway:unused")
	}
	return nil
}
