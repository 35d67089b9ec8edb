package target

import (
	"errors"
	"fmt"
)

// FaultKind says what the loader should do about a target's error.
type FaultKind uint8

// The kinds of fault. An error that is no Fault ends the run.
const (
	// Transient is retried. The write may have been applied, or may yet be until its deadline.
	Transient FaultKind = iota + 1
	// Throttled was not applied, and is retried at a slower pace.
	Throttled
	// TooLarge is a request that must be split.
	TooLarge
	// Refused is a document that the server will never take. If it is the error of a whole request,
	// the request is split to find the document; so an error that no document caused is never Refused.
	Refused
	// Conflict is a write whose condition failed. A target that cannot tell which of several Replace,
	// Patch or Delete writes it was may mark them all.
	Conflict
	// Denied is a lack of permission, and ends the run.
	Denied
	// Unsupported is a setting that the target cannot honour.
	Unsupported
	// Invalid is a request that the server will not carry out, whatever its documents. It ends the run.
	Invalid
)

// Fault is an error of a target, classified by the server's code.
type Fault struct {
	Kind FaultKind
	Err  error
}

func (f *Fault) Error() string { return f.Err.Error() }

func (f *Fault) Unwrap() error { return f.Err }

// Faultf makes a Fault, as fmt.Errorf makes an error.
func Faultf(kind FaultKind, format string, args ...any) error {
	return &Fault{Kind: kind, Err: fmt.Errorf(format, args...)}
}

// KindOf returns the kind of a target's error, or 0.
func KindOf(err error) FaultKind {
	if err == nil {
		return 0
	}
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault.Kind
	}
	return 0
}
