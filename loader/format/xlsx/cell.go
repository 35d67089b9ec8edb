package xlsx

import (
	"bytes"
	"math"
	"strconv"
	"time"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/format"
)

// cell is what a tag says of one.
type cell struct {
	column    int // from 1
	kind      byte
	style     int
	isUnsaved bool // it is a formula with no value
}

// The kinds of cell.
const (
	numberCell  = 'n'
	sharedCell  = 's'
	boolCell    = 'b'
	errorCell   = 'e'
	isoDateCell = 'd'
	textCell    = 't' // in the cell itself, or a formula's
)

func (t *table) cellAfter(column int) cell {
	c := cell{column: column + 1, kind: numberCell}
	for name, value := range t.tokens.Attributes {
		switch {
		case len(name) != 1 || len(value) == 0:
		case name[0] == 'r':
			c.column = columnOf(value)
		case name[0] == 's':
			c.style, _ = strconv.Atoi(string(value))
		case name[0] == 't' && len(value) == 1:
			c.kind = value[0]
		case name[0] == 't':
			c.kind = textCell
		}
	}
	return c
}

// columnOf reads the letters of a reference such as AB7.
func columnOf(reference []byte) (column int) {
	for _, letter := range reference[:min(len(reference), 4)] {
		letter |= 0x20
		if letter < 'a' || letter > 'z' {
			break
		}
		column = 26*column + int(letter-'a') + 1
	}
	return column
}

func (t *table) readValue(c *cell) (err error) {
	t.value = t.value[:0]
	var isFormula, hasValue bool
	for isEnd := t.tokens.IsEmpty; !isEnd && err == nil; isEnd = t.tokens.Closes("c") {
		switch err = t.next(); {
		case err != nil:
		case t.tokens.Closes("v"):
			t.value, err = t.tokens.AppendText(t.value)
			t.value = unescaped(t.value)
			hasValue = true
		case t.tokens.Is("v"):
			hasValue = true
		case t.tokens.Is("is"):
			t.value, err = appendRichText(t.value, t.tokens, "is")
		case t.tokens.Is("f"):
			isFormula = true
		}
	}
	isBlank := len(t.value) == 0 && (c.kind != textCell || !hasValue) // empty text is a value
	c.isUnsaved = isFormula && (isBlank || t.book.isUncalculated && c.kind == numberCell && string(t.value) == "0")
	return err
}

func (t *table) appendValue(dst []byte, c cell) ([]byte, error) {
	switch {
	case c.isUnsaved:
		return format.AppendUnsavedCell(dst), nil
	case c.kind == textCell:
		return format.AppendTextCell(dst, t.value), nil
	case c.kind == errorCell:
		return format.AppendErrorCell(dst, t.value), nil
	case c.kind == boolCell:
		return strconv.AppendBool(dst, t.value[0] == '1' || t.value[0]|0x20 == 't'), nil
	case c.kind == isoDateCell:
		return appendISODate(dst, t.value), nil
	}
	number, err := document.ParseDouble(bytes.TrimSpace(t.value))
	switch {
	case c.kind == sharedCell && (err != nil || !(number >= 0 && number < math.MaxInt32)):
		return nil, errNoString
	case c.kind == sharedCell:
		t.shared, err = t.strings.get(t.shared, int64(number))
		return format.AppendTextCell(dst, t.shared), err
	case err != nil || math.IsInf(number, 0) || math.IsNaN(number):
		return format.AppendTextCell(dst, t.value), nil
	case isLongInteger(t.value): // which no spreadsheet writes, but a program may
		return append(dst, t.value...), nil
	case c.style >= 0 && c.style < len(t.styles):
		return t.book.appendNumber(dst, number, t.styles[c.style]), nil
	}
	return format.AppendNumberCell(dst, number), nil
}

func isLongInteger(text []byte) bool {
	const exactDigits = 15
	if len(text) <= exactDigits {
		return false
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	return err == nil && strconv.FormatInt(n, 10) == string(text)
}

// appendISODate takes a time without a day for text.
func appendISODate(dst, text []byte) []byte {
	for _, layout := range [...]string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, string(text)); err == nil {
			return format.AppendTimeCell(dst, t.Round(time.Millisecond))
		}
	}
	return format.AppendTextCell(dst, text)
}
