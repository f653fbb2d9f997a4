// Package problem gives every error one shape: the object, the cause and the fix.
package problem

import (
	"errors"
	"fmt"
	"slices"
)

// Class says what should happen after a problem.
type Class int

// The values of the first three classes are the process's exit codes.
const (
	// ClassFailed is work that was tried and did not succeed.
	ClassFailed Class = 1
	// ClassInvalid is bad usage or a bad config.
	ClassInvalid Class = 2
	// ClassRefused is something that a person must decide.
	ClassRefused Class = 3
	// ClassPending may pass by itself. Only this class is retried.
	ClassPending Class = -1
)

// Problem is an error that a user can act on.
type Problem struct {
	Class  Class
	Object string
	Cause  error
	Hint   string
}

// Failed reports work that did not succeed. The format may use %w.
func Failed(object, format string, args ...any) *Problem {
	return &Problem{Class: ClassFailed, Object: object, Cause: fmt.Errorf(format, args...)}
}

// Invalid reports bad usage or a bad config.
func Invalid(object, format string, args ...any) *Problem {
	return &Problem{Class: ClassInvalid, Object: object, Cause: fmt.Errorf(format, args...)}
}

// Refused reports something that Slipway must not or cannot change.
func Refused(object, format string, args ...any) *Problem {
	return &Problem{Class: ClassRefused, Object: object, Cause: fmt.Errorf(format, args...)}
}

// Pending reports a condition that is worth waiting for.
func Pending(object, format string, args ...any) *Problem {
	return &Problem{Class: ClassPending, Object: object, Cause: fmt.Errorf(format, args...)}
}

// Fix returns the problem with a hint that says what to do about it.
func (p *Problem) Fix(format string, args ...any) *Problem {
	fixed := *p
	fixed.Hint = fmt.Sprintf(format, args...)
	return &fixed
}

// Error is for a log: unlike the cause's own text, it has any [Quote].
func (p *Problem) Error() string {
	if p.Object == "" {
		return p.Logged()
	}
	return p.Object + ": " + p.Logged()
}

func (p *Problem) Unwrap() error { return p.Cause }

// From returns the outermost problem in err. Any other error counts as failed.
func From(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	return &Problem{Class: ClassFailed, Cause: err}
}

// IsPending reports whether every problem in err is worth waiting for.
func IsPending(err error) bool {
	return err != nil && !slices.ContainsFunc(All(err), func(p *Problem) bool { return p.Class != ClassPending })
}

// All splits an error made by errors.Join into its problems.
func All(err error) []*Problem {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []*Problem{From(err)}
	}
	var all []*Problem
	for _, part := range joined.Unwrap() {
		all = append(all, All(part)...)
	}
	return all
}

// ExitCode returns the highest exit code that any problem in err calls for.
func ExitCode(err error) int {
	code := 0
	for _, p := range All(err) {
		code = max(code, int(ClassFailed), int(p.Class))
	}
	return code
}
