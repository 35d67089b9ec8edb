package xlsx

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/format"
)

// Excel has no more columns than this. Other programs write more rows than it does.
const mostColumns, mostRows = 1 << 14, 1 << 25

// table reads a sheet as the text that format.OpenSheet takes.
type table struct {
	book    *workbook
	tokens  *format.XMLTokens
	strings sharedStrings
	styles  []numberKind

	text   []byte // that has not been read
	buffer []byte
	value  []byte
	row    int // the last one's number
	width  int // of the widest so far, up to its last filled cell
	err    error
}

func (w *workbook) openTable(s sheet, content format.Content) (_ *table, err error) {
	t := &table{book: w}
	if t.styles, err = w.readStyles(); err != nil {
		return nil, err
	}
	if t.tokens, err = w.tokensOf(s.member); err == nil && w.members[strings.ToLower(w.strings)] != nil {
		t.strings.tokens, err = w.tokensOf(w.strings)
	}
	if err != nil {
		return nil, damaged(err)
	}
	content.OnClose(t.strings.texts.close)
	content.OnClose(t.strings.ends.close)
	t.readFirstRows()
	return t, nil
}

// readFirstRows gives them all one width, as a spreadsheet does when it saves CSV. The header then has every column.
func (t *table) readFirstRows() {
	const firstRows, mostBytes = 1000, 4 << 20
	var rows []byte
	for count := 0; count < firstRows && len(rows) < mostBytes && t.err == nil; count++ {
		rows, t.err = t.appendRow(rows)
	}
	for line := range bytes.Lines(rows) {
		if cells := bytes.Count(line, []byte("\t")) + 1; len(line) > 1 {
			t.text = append(append(t.text, line[:len(line)-1]...), bytes.Repeat([]byte("\t"), t.width-cells)...)
		}
		t.text = append(t.text, '\n')
	}
}

func (t *table) Read(p []byte) (int, error) {
	if len(t.text) == 0 {
		for t.buffer = t.buffer[:0]; len(t.buffer) < len(p) && t.err == nil; {
			t.buffer, t.err = t.appendRow(t.buffer)
		}
		t.text = t.buffer
	}
	if len(t.text) == 0 {
		return 0, t.err
	}
	n := copy(p, t.text)
	t.text = t.text[n:]
	return n, nil
}

// appendRow appends the next row, after an empty line for each that the sheet leaves out. It appends no part of one.
func (t *table) appendRow(dst []byte) ([]byte, error) {
	for {
		switch err := t.next(); {
		case err != nil:
			return dst, damaged(err)
		case t.tokens.Closes("sheetData"), t.tokens.Is("sheetData") && t.tokens.IsEmpty:
			return dst, t.finish()
		case t.tokens.Is("row"):
			out, err := t.appendCells(dst)
			if err != nil {
				return dst, damaged(fmt.Errorf("row %d: %w", t.row, err))
			}
			return append(out, '\n'), nil
		}
	}
}

// next is for a place where the sheet must not end.
func (t *table) next() error {
	if err := t.tokens.Next(); err != io.EOF {
		return err
	}
	return errors.New("the sheet ends too early")
}

// finish returns io.EOF once the checksums hold.
func (t *table) finish() error {
	err := t.strings.finish()
	for err == nil {
		err = t.tokens.Next()
	}
	if err != io.EOF {
		return damaged(err)
	}
	return io.EOF
}

var errOutOfOrder = errors.New("rows or cells are out of order, or beyond the largest sheet")

func (t *table) appendCells(dst []byte) (_ []byte, err error) {
	number := t.row + 1
	if stated := t.tokens.Attribute("r"); stated != "" {
		number, _ = strconv.Atoi(stated)
	}
	if number <= t.row || number > mostRows {
		return nil, errOutOfOrder
	}
	for t.row++; t.row < number; t.row++ {
		dst = append(dst, '\n')
	}
	start := len(dst)
	column := 0
	written := 1 // written counts the cells that dst has begun
	for isEnd := t.tokens.IsEmpty; !isEnd; isEnd = t.tokens.Closes("row") {
		if err := t.next(); err != nil {
			return nil, err
		}
		if !t.tokens.Is("c") {
			continue
		}
		c := t.cellAfter(column)
		if c.column <= column || c.column > mostColumns || len(dst)-start > format.MaxRecordBytes {
			return nil, errOutOfOrder
		}
		column = c.column
		if err := t.readValue(&c); err != nil {
			return nil, err
		}
		if len(t.value) == 0 && !c.isUnsaved {
			continue
		}
		for ; written < column; written++ {
			dst = append(dst, '\t')
		}
		t.width = max(t.width, column)
		if dst, err = t.appendValue(dst, c); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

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
		text, err := t.strings.get(int64(number))
		return format.AppendTextCell(dst, text), err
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
