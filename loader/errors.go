package loader

import (
	"errors"
	"fmt"

	"github.com/docload/docload/internal/ledger"
)

// UsageError is a fault in the settings, or a question that they must answer. No record was written.
type UsageError struct{ Err error }

func (e *UsageError) Error() string { return e.Err.Error() }

func (e *UsageError) Unwrap() error { return e.Err }

// Usagef makes a UsageError.
func Usagef(format string, args ...any) error { return &UsageError{Err: fmt.Errorf(format, args...)} }

// Errors by which a run ends other than in success or plain failure.
var (
	// ErrIncomplete says that the run finished, but with rejects or missing files.
	ErrIncomplete = errors.New("not everything is in")
	// ErrHeld says that another run holds the collection.
	ErrHeld = ledger.ErrHeld
	// ErrStopped says that Job.Stop was closed.
	ErrStopped = errors.New("stopped")
)
