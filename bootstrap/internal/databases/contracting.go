package databases

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/bootstrap/internal/rollout"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/migrate"
)

const (
	needsHold     = "has the line -- slipway:finish, which needs a hold"
	needsHoldHint = "add hold to the config, so that old pods can be told from new; or remove that line"
)

// choose decides how many of a database's pending files run before the rollout.
func choose(ctx context.Context, env step.Env, hold rollout.Hold, db config.Database, from int64, pending []migrate.File) (int, error) {
	switch i := slices.IndexFunc(pending, func(f migrate.File) bool { return f.Finish }); {
	case i >= 0 && env.Config.Hold == nil:
		return 0, problem.Invalid(objectName(db), "%s "+needsHold, pending[i].Name).Fix(needsHoldHint)
	case i < 0 || from < 0: // no pod can rely on an empty database
		return len(pending), nil
	}
	users, err := hold.Users(ctx, env, db.Name)
	if err != nil {
		return 0, err
	}
	return bearable(objectName(db), pending, users)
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

// finishSQL runs the contracting files once no old pod is left.
func finishSQL(ctx context.Context, env step.Env, hold rollout.Hold, db config.Database, source *migrate.Source) (version string, err error) {
	// Old pods can take minutes to go, so the first wait for them is outside the lock.
	if err := env.Until(ctx, func() error { return hold.JudgeUsers(ctx, env, db.Name) }); err != nil {
		return "", err
	}
	database := connect(env, db)
	database.Choose = func(ctx context.Context, pending migrate.Pending) (int, error) {
		if len(pending.Files) == 0 {
			return 0, nil
		}
		return len(pending.Files), hold.JudgeUsers(ctx, env, db.Name)
	}
	result, err := database.Migrate(ctx, source)
	if err == nil {
		env.Report.Note(describe(stepFinish, db, result, false))
	}
	return versionOf(result), err
}

// warnOfRemovals tells of each unmarked file that takes away what the old pods may use.
func warnOfRemovals(ctx context.Context, env step.Env, db config.Database, pending []migrate.File) error {
	pending = slices.DeleteFunc(slices.Clone(pending), func(f migrate.File) bool { return f.Finish || len(f.Removes) == 0 })
	if len(pending) == 0 {
		return nil
	}
	serving, err := rollout.Serving(ctx, env, db.Name)
	if serving == "" || err != nil {
		return err
	}
	for _, file := range pending {
		env.Report.Warn(objectName(db), fmt.Sprintf("%s:%d %s while the old pods of %s run", file.Name, file.Removes[0].Line, file.Removes[0], serving),
			"if they use it, add a hold and move that statement to a last file with the line -- slipway:finish")
	}
	return nil
}
