package xlsx

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/docload/docload/loader/format"
)

// Excel has no more columns than this. Other programs write more rows than it does.
const mostColumns, mostRows = 1 << 14, 1 << 25

// table reads a sheet as the text that format.OpenSheet takes.
type table struct {
	book   *workbook
	tokens *format.XMLTokens
	common

	text   []byte // that has not been read
	buffer []byte
	value  []byte
	shared []byte // a text of the strings
	row    int    // the last one's number
	width  int    // of the widest so far, up to its last filled cell
	err    error
}

// common is what the cells of all sheets refer to.
type common struct {
	strings *sharedStrings
	styles  []numberKind
}

// openCommon keeps so many bytes of the first strings in memory. Those must be closed.
func (w *workbook) openCommon(inMemory int) (c common, err error) {
	c.strings = &sharedStrings{texts: spill{headBytes: inMemory}, ends: spill{headBytes: inMemory}}
	if c.styles, err = w.readStyles(); err != nil || w.members[strings.ToLower(w.strings)] == nil {
		return c, err
	}
	if c.strings.tokens, err = w.tokensOf(w.strings); err != nil {
		return c, damaged(err)
	}
	return c, nil
}

func (w *workbook) openTable(s sheet, common common) (*table, error) {
	tokens, err := w.tokensOf(s.member)
	if err != nil {
		return nil, damaged(err)
	}
	t := &table{book: w, tokens: tokens, common: common}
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
	written := 1 // the cells that dst has begun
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
