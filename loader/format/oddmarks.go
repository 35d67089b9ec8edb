package format

import (
	"bytes"
	"errors"
	"slices"
)

// A file of rejects lacks the rest of the table, which showed that a row is no record. So such a row is saved with a mark
// as its last cell, and stays a reject while it has that, however an editor or a spreadsheet rewrites its other cells.
const (
	noRecordMark    = "<no-record>"
	secondTableMark = "<second-table>"
)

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

// marksOf returns the marks of a rejected group's rows, by their numbers from 1. A stray row is a group of one.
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

// withoutMark undoes withMark. The layout is that of the file of rejects, in which a sheet's rows are JSON.
func (l *Layout) withoutMark(saved []byte, mark string) (row []byte, wasMarked bool) {
	if !bytes.Contains(saved, []byte(mark)) {
		return saved, false
	}
	if l.delimiter == 0 {
		row, wasMarked = bytes.CutSuffix(bytes.TrimSpace(saved), []byte(" "+mark+"}"))
		return slices.Concat(row, []byte("}")), wasMarked
	}
	// A spreadsheet may have put the mark in quotes, and added empty cells.
	delimiter := string(l.delimiter)
	filled := bytes.TrimRight(saved, delimiter+spaces)
	if row, wasMarked = bytes.CutSuffix(filled, []byte(delimiter+`"`+mark+`"`)); wasMarked {
		return row, true
	}
	return bytes.CutSuffix(filled, []byte(delimiter+mark))
}

const (
	markRemedy = "; delete that mark to load it"

	errMarked       oddRowError      = "the row seemed to be no record, and is marked " + noRecordMark + markRemedy + oddRowRemedy
	errMarkedSecond secondTableError = "the row seemed to be in a second table, and is marked " + secondTableMark +
		markRemedy + ", or else delete the row"
)

// markedRows reads a file of rejects, and treats its marked rows as --odd-rows says.
type markedRows struct {
	Reader
	oddRows string
}

func (r markedRows) Next() (Record, error) {
	record, err := r.Reader.Next()
	row, isSecond := r.Layout().withoutMark(record.Text, secondTableMark)
	isMarked := isSecond
	if !isSecond {
		row, isMarked = r.Layout().withoutMark(record.Text, noRecordMark)
	}
	switch {
	case !isMarked:
	case r.oddRows == OddRowsLoad:
		record.Text = row
	case isSecond:
		record.Err = errMarkedSecond
	case r.oddRows == OddRowsSkip:
		record.Err = ErrLeftOut
	default:
		record.Err = errMarked
	}
	return record, err
}
