// Package usage marks the errors that only another command can mend.
package usage

import "fmt"

// Error is a fault in the settings, or a question that they must answer. No record was written.
type Error struct{ Err error }

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Errorf makes an Error.
func Errorf(format string, args ...any) error { return &Error{Err: fmt.Errorf(format, args...)} }
