package format

import (
	"bytes"
	"fmt"
	"io"

	"github.com/docload/docload/internal/frames"
	"github.com/docload/docload/loader/document"
)

// RowKey returns a hash of the key of a row's text, which is not 0.
type RowKey func(rows Reader, text []byte) (uint64, error)

// PartError is the fault of a record that may be a part of another, which has been loaded without it.
type PartError struct{ Err error }

func (e *PartError) Error() string { return e.Err.Error() }

func (e *PartError) Unwrap() error { return e.Err }

// groupReader makes one record of the rows that follow one another with one key. Its text has each row's
// length and text, and it decodes to a document for each row.
type groupReader struct {
	rows  Reader
	keyOf RowKey
	err   error // what the rows have ended in

	open     Record // has no Group between two
	rowCount int
	marks    map[int]string // of its odd rows; see oddGroupError
	// strays are the rows since the open group's last that have no key, or are left out. They wait, as the group may go on.
	strays     []Record
	strayBytes int
	ready      []Record
	// The groups take turns with two buffers, as one is being read while the next is begun.
	closed, spare []byte
}

func inGroups(rows Reader, keyOf RowKey) Reader {
	rows.Layout().IsGrouped = true
	return &groupReader{rows: rows, keyOf: keyOf, marks: map[int]string{}}
}

func (r *groupReader) Layout() *Layout { return r.rows.Layout() }

// Next never returns a group that a failure may have cut short.
func (r *groupReader) Next() (Record, error) {
	for len(r.ready) == 0 && r.err == nil {
		var row Record
		row, r.err = r.rows.Next()
		switch r.err {
		case nil:
			r.take(row)
		case io.EOF:
			r.close()
		}
	}
	if len(r.ready) == 0 {
		return Record{}, r.err
	}
	next := r.ready[0]
	r.ready = append(r.ready[:0], r.ready[1:]...)
	return next, nil
}

func (r *groupReader) take(row Record) {
	if row.Err == ErrLeftOut || row.Text == nil {
		r.hold(row)
		return
	}
	key, err := r.keyOf(r.rows, row.Text)
	if err != nil {
		if row.Err == nil {
			row.Err = err
		}
		r.hold(row)
		return
	}
	if key != r.open.Group {
		r.close()
		r.open = Record{Text: r.spare[:0], Line: row.Line, Group: key}
	}
	r.takeInStrays()
	r.add(row)
}

func (r *groupReader) hold(row Record) {
	const mostHeld, mostBytesHeld = 100, 1 << 20
	row.Text = bytes.Clone(row.Text)
	r.strays = append(r.strays, row)
	r.strayBytes += len(row.Text)
	if r.open.Group == 0 || len(r.strays) == mostHeld || r.strayBytes > mostBytesHeld {
		r.close()
	}
}

// takeInStrays is for a group that goes on after them, so that they must be rows of it.
func (r *groupReader) takeInStrays() {
	leftOut := r.strays[:0]
	for _, row := range r.strays {
		if row.Err == ErrLeftOut {
			leftOut = append(leftOut, row)
		} else {
			r.add(row)
		}
	}
	r.strays = leftOut
}

var (
	errGroupTooLong = fmt.Errorf("the rows of this key are longer than %d MiB, so they were not saved; "+
		"check that --id names the key", MaxRecordBytes>>20)
	errGroupTooLarge = fmt.Errorf("the rows of this key take more than %d MiB as documents; check that --id names the key",
		MaxRecordBytes>>20)
)

func (r *groupReader) add(row Record) {
	r.rowCount++
	switch {
	case r.open.Err == errGroupTooLong:
	case row.Text == nil || len(r.open.Text)+len(row.Text) > MaxRecordBytes:
		r.open.Text, r.open.Err = nil, errGroupTooLong
	default:
		r.open.Text = frames.Append(r.open.Text, row.Text)
		if row.Err != nil && r.open.Err == nil {
			r.open.Err = document.InRow(r.rowCount, row.Err)
		}
		if mark := markOf(row.Err); mark != "" {
			r.marks[r.rowCount] = mark
		}
	}
}

// close ends the open group. Each stray becomes a record of its own.
func (r *groupReader) close() {
	if len(r.marks) > 0 {
		r.open.Err = oddGroupError{error: r.open.Err, marks: r.marks}
		r.marks = map[int]string{}
	}
	if r.open.Group != 0 {
		r.ready = append(r.ready, r.open)
		r.spare, r.closed = r.closed, r.open.Text
	}
	for _, row := range r.strays {
		if row.Text != nil {
			row.Text = frames.Append(nil, row.Text)
		}
		if row.Err != ErrLeftOut {
			row.Err = &PartError{Err: row.Err}
		}
		r.ready = append(r.ready, row)
	}
	r.open = Record{}
	r.rowCount = 0
	r.strays = r.strays[:0]
	r.strayBytes = 0
}

func (r *groupReader) Decode(dst, text []byte, scratch *Scratch) (_ []byte, err error) {
	start := len(dst)
	for number, row := range frames.All(text) {
		if dst, err = r.rows.Decode(dst, row, scratch); err != nil {
			return dst, document.InRow(number, err)
		}
		if len(dst)-start > MaxRecordBytes {
			return dst, errGroupTooLarge
		}
	}
	return dst, nil
}
