package loader

import (
	"errors"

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
