package format

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
)

// A file of rejects lacks the rest of the table, which showed that a row is no record. So such a row is saved with a mark
// as its last cell, and stays a reject while it has that, however an editor or a spreadsheet rewrites its other cells.
const (
	noRecordMark    = "<no-record>"
	secondTableMark = "<second-table>"
)

// markedCell matches a mark and the byte that parts it from the row. A spreadsheet may have put it in quotes.
var markedCell = regexp.MustCompile(`.("<(no-record|second-table)>"|<(no-record|second-table)>)`)

// markOf returns nothing for a row that is rejected for another cause.
func markOf(cause error) string {
	if _, isSecond := errors.AsType[secondTableError](cause); isSecond {
		return secondTableMark
	}
	if _, isOdd := errors.AsType[oddRowError](cause); isOdd {
		return noRecordMark
	}
	return ""
}

// oddGroupError is the fault of a group that has odd rows.
type oddGroupError struct {
	error
	marks map[int]string // by the row's number in the group
}

func (e oddGroupError) Unwrap() error { return e.error }

// marksOf returns the marks of a rejected record's rows, by their numbers from 1.
func marksOf(cause error) map[int]string {
	if group, isGroup := errors.AsType[oddGroupError](cause); isGroup {
		return group.marks
	}
	return map[int]string{1: markOf(cause)}
}

func (l *Layout) withMark(saved []byte, mark string) []byte {
	switch last := len(saved) - 1; {
	case mark == "" || last < 0:
		return saved
	case l.toText != nil: // a sheet's row is saved as JSON, and takes the mark inside its braces
		return slices.Concat(saved[:last], []byte(" "+mark), saved[last:])
	}
	return slices.Concat(saved, []byte{l.delimiter}, []byte(mark))
}

const (
	markRemedy = "; delete the row, or delete that mark to load it"

	errMarked       oddRowError      = "the row seemed to be no record, and is marked " + noRecordMark + markRemedy + oddRowRemedy
	errMarkedSecond secondTableError = "the row seemed to be in a second table, and is marked " + secondTableMark + markRemedy
)

// markedRows reads a file of rejects, and treats its marked rows as --odd-rows says.
type markedRows struct {
	Reader
	oddRows string
}

func (r markedRows) Next() (Record, error) {
	record, err := r.Reader.Next()
	isSecond := bytes.Contains(record.Text, []byte(secondTableMark))
	switch {
	case !isSecond && !bytes.Contains(record.Text, []byte(noRecordMark)):
	case r.oddRows == OddRowsLoad:
		record.Text = markedCell.ReplaceAll(record.Text, nil)
	case isSecond:
		record.Err = errMarkedSecond
	case r.oddRows == OddRowsSkip:
		record.Err = ErrLeftOut
	default:
		record.Err = errMarked
	}
	return record, err
}
