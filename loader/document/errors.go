package document

import (
	"errors"
	"fmt"
)

// FieldError says why a record is refused, and where in the record.
type FieldError struct {
	Field  string // a dotted path; empty for the record as a whole
	Reason string

	cause error // nil unless it was made of another error
}

func (e *FieldError) Unwrap() error { return e.cause }

func (e *FieldError) Error() string {
	if e.Field == "" {
		return e.Reason
	}
	return fmt.Sprintf("field %q: %s", e.Field, e.Reason)
}

// Errorf makes a FieldError.
func Errorf(field, format string, args ...any) error {
	return &FieldError{Field: field, Reason: fmt.Sprintf(format, args...)}
}

// Problem returns err as a FieldError.
func Problem(err error) FieldError {
	if problem, ok := errors.AsType[*FieldError](err); ok {
		return *problem
	}
	return FieldError{Reason: err.Error(), cause: err}
}

// Under returns err with the name of the enclosing field put before its path.
func Under(name string, err error) error {
	problem := Problem(err)
	if problem.Field != "" && !errors.Is(err, ErrTooDeep) { // which would have a path of two hundred names
		name += "." + problem.Field
	}
	problem.Field = name
	return &problem
}

// InRow returns err as the fault of one row of a group, counted from 1.
func InRow(number int, err error) error {
	problem := Problem(err)
	return &FieldError{Field: problem.Field, Reason: fmt.Sprintf("row %d of the group: %s", number, problem.Reason)}
}

// Faults that a record of any format can have.
var (
	ErrNotUTF8 = errors.New("the text is not valid UTF-8, or not in the encoding named; " +
		"load the original with the right one, such as --encoding windows-1252")
	ErrTooDeep  = fmt.Errorf("nested more than %d levels deep; flatten the record", MaxDepth)
	ErrTooLarge = errors.New("larger than 16 MiB as BSON, which no target stores; split the record or --omit its largest field")
)

// Warning names a field whose value was stored in another form than the record gave it.
type Warning struct {
	Field string
	Text  string
}

// Warnings counts warnings. The zero value is ready for use.
type Warnings map[Warning]int64

// Past this many distinct warnings the field names are dropped, so that memory stays flat.
const maxWarnings = 200

// AddAll adds the counts of other warnings.
func (w *Warnings) AddAll(others Warnings) {
	for warning, count := range others {
		w.Add(warning.Field, warning.Text, count)
	}
}

// Add counts a warning n times.
func (w *Warnings) Add(field, text string, n int64) {
	if *w == nil {
		*w = Warnings{}
	}
	warning := Warning{Field: field, Text: text}
	if len(*w) >= maxWarnings && (*w)[warning] == 0 {
		warning.Field = ""
	}
	(*w)[warning] += n
}
