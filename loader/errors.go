package loader

import (
	"cmp"
	"errors"
	"slices"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/internal/lease"
)

// UsageError is a fault in the settings, or a question that they must answer. No record was written.
type UsageError = usage.Error

// Question is what a UsageError holds if the user must choose: what was Found, and the Choices.
type Question = usage.Question

// Choice is one answer to a Question: a Flag, and its Effect.
type Choice = usage.Choice

// Usagef makes a UsageError.
func Usagef(format string, args ...any) error { return usage.Errorf(format, args...) }

// Errors by which a run ends other than in success or plain failure.
var (
	// ErrIncomplete says that the run finished, but with rejects or missing files.
	ErrIncomplete = errors.New("not everything is in")
	// ErrHeld says that another run holds the collection.
	ErrHeld = lease.ErrHeld
	// ErrStopped says that Job.Stop was closed.
	ErrStopped = errors.New("stopped")
)

// Worst returns the first of the gravest of some runs' errors. From the gravest: a stop, a failure, a
// collection that is held, a fault of usage, and a run that is incomplete. If any run has written, a fault of
// usage counts as a failure, as it can no longer promise that nothing was.
func Worst(errs []error, hasWritten bool) error {
	gravity := func(err error) int {
		_, isUsage := errors.AsType[*UsageError](err)
		switch {
		case err == nil:
			return 0
		case errors.Is(err, ErrIncomplete):
			return 1
		case isUsage && !hasWritten:
			return 2
		case errors.Is(err, ErrHeld):
			return 3
		case !errors.Is(err, ErrStopped):
			return 4
		}
		return 5
	}
	worst := slices.MaxFunc(append([]error{nil}, errs...), func(a, b error) int { return cmp.Compare(gravity(a), gravity(b)) })
	if usage, isUsage := errors.AsType[*UsageError](worst); isUsage && hasWritten {
		return usage.Err
	}
	return worst
}
