package format

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/convert"
)

// marks is a set of decimal marks.
type marks struct{ point, comma bool }

func (m *marks) add(mark byte) { m.point, m.comma = m.point || mark == '.', m.comma || mark == ',' }

// sole returns the one mark in the set, or 0.
func (m marks) sole() byte {
	switch m {
	case marks{point: true}:
		return '.'
	case marks{comma: true}:
		return ','
	}
	return 0
}

// reading is what the figures of a column are under one decimal mark.
type reading struct {
	misfits   bool // some are no number, or would lose digits
	notInt    bool
	notDouble bool
	isGrouped bool
}

func (r *reading) add(cell []byte, mark byte) {
	var buffer [16]byte
	_, kind, fits := appendNumber(buffer[:0], cell, true, mark)
	if !fits {
		if plain := ungrouped(cell, mark); plain != nil {
			cell, r.isGrouped = plain, true
			_, kind, fits = appendNumber(buffer[:0], cell, true, mark)
		}
	}
	r.notInt = r.notInt || !fits || kind == bsoncore.TypeDouble
	if kind != bsoncore.TypeDouble && len(cell) > 15 { // a short integer is a double too
		_, _, fits = appendNumber(buffer[:0], cell, false, mark)
	}
	r.notDouble = r.notDouble || !fits
	r.misfits = r.notInt && r.notDouble
}

// evidence is what a sample shows of one column.
type evidence struct {
	figures, words   int // cells that begin as a number does, and all others but those that mark a gap
	bools, objectIDs int // among the words
	word             []byte
	wordLine         int64
	placeholder      []byte // the first cell such as - or ..
	placeholderLine  int64
	markers          []string // such as NULL, each once

	withPoint, withComma reading
	shown                marks // by numbers that could have no other
	hasBothMarks         bool  // in one figure, as no code or list has
	spaced               int   // figures such as 123 456 789, which alone may be phone numbers
	hasLongRun           bool  // of digits with no grouping, so that spaces in others group no thousands
	doubtful             []byte
	doubtfulLine         int64 // of the first figure that shows no mark, but has one
}

func (e *evidence) add(cell []byte, line int64, nulls *nullMarkers) {
	cell = trimPadding(cell)
	switch {
	case len(cell) == 0:
	case nulls.inText(cell):
		e.addMarker(cell)
	case isFigure(cell):
		e.figures++
		e.addFigure(cell, line)
	case nulls.inNumbers(cell): // it is text only in a column that other cells make text
		e.addMarker(cell)
	case infinitySign(cell) != 0:
		e.withPoint.notInt, e.withComma.notInt = true, true
	case (cell[0] < 'A' || cell[0] >= 0x80) && isPlaceholder(cell):
		if e.placeholder == nil {
			e.placeholder = bytes.Clone(cell)
			e.placeholderLine = line
		}
	default:
		e.addWord(cell, line)
	}
}

func (e *evidence) addMarker(cell []byte) {
	if !slices.ContainsFunc(e.markers, func(marker string) bool { return marker == string(cell) }) {
		e.markers = append(e.markers, string(cell))
	}
}

func (e *evidence) addWord(cell []byte, line int64) {
	if e.words == 0 {
		e.word = bytes.Clone(cell)
		e.wordLine = line
	}
	var buffer [12]byte
	if e.bools == e.words && isBool(cell) {
		e.bools++
	} else if _, isObjectID := appendObjectID(buffer[:0], cell); isObjectID {
		e.objectIDs++
	}
	e.words++
}

func (e *evidence) addFigure(cell []byte, line int64) {
	if e.withPoint.misfits && e.withComma.misfits {
		return
	}
	hasPoint := bytes.IndexByte(cell, '.') >= 0
	hasComma := bytes.IndexByte(cell, ',') >= 0
	hasMark := hasPoint || hasComma
	areAlike := !hasMark && e.withPoint == e.withComma
	if !e.withPoint.misfits {
		e.withPoint.add(cell, '.')
	}
	if areAlike {
		e.withComma = e.withPoint
	} else if !e.withComma.misfits {
		e.withComma.add(cell, ',')
	}
	if !hasMark && bytes.IndexByte(cell, ' ') >= 0 {
		e.spaced++
	} else if !hasMark && len(cell) > len("-1000") {
		e.hasLongRun = true
	}
	e.hasBothMarks = e.hasBothMarks || hasPoint && hasComma
	if !hasMark || e.shown.sole() != 0 {
		return
	}
	mark, _ := scientificNumber(cell)
	e.shown.add(cmp.Or(mark, convert.DecimalMarkOf(cell)))
	if e.doubtful == nil {
		e.doubtful = bytes.Clone(cell)
		e.doubtfulLine = line
	}
}

// under returns the reading with a decimal mark.
func (e *evidence) under(mark byte) reading {
	if mark == ',' {
		return e.withComma
	}
	return e.withPoint
}

// holdsNumbers reports whether its figures are numbers with a decimal mark.
func (e *evidence) holdsNumbers(mark byte) bool {
	return e.figures > e.spaced && (e.spaced == 0 || !e.hasLongRun) && !e.under(mark).misfits
}

// isBlank reports whether nothing but empty cells and markers was seen.
func (e *evidence) isBlank() bool { return e.figures+e.words == 0 && e.placeholder == nil }

// isNull reports whether it has only markers that no column of text would. NA may be a country.
func (e *evidence) isNull() bool {
	isWord := func(marker string) bool { return marker != `\N` && marker != escapedNull }
	return e.isBlank() && slices.ContainsFunc(e.markers, isWord) &&
		!slices.ContainsFunc(e.markers, func(marker string) bool { return strings.EqualFold(marker, "NA") })
}
