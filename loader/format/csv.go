package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/docload/docload/loader/document"
)

// What an empty cell becomes.
const (
	EmptyOmit = "omit"
	EmptyNull = "null"
	EmptyText = "text"
)

func (o Options) checkCSV() error {
	switch {
	case !slices.Contains([]string{"", EmptyOmit, EmptyNull, EmptyText}, o.Empty):
		return fmt.Errorf("--empty %q is not one of omit, null and text", o.Empty)
	case !slices.Contains([]string{"", ".", ","}, o.DecimalMark):
		return fmt.Errorf("--decimal-mark %q is neither . nor ,", o.DecimalMark)
	case o.Delimiter != "" && (o.delimiter() == 0 || bytes.ContainsRune([]byte("\"\r\n"), rune(o.delimiter()))):
		return fmt.Errorf("--delimiter %q is neither one ASCII character nor tab", o.Delimiter)
	case o.HeaderLine < 0:
		return errors.New("--header-line counts from 1")
	}
	return nil
}

func (o Options) delimiter() byte {
	if o.Delimiter == "tab" || o.Delimiter == `\t` {
		return '\t'
	}
	if len(o.Delimiter) != 1 {
		return 0
	}
	return o.Delimiter[0]
}

func (o Options) decimalMark() byte {
	if o.DecimalMark == "" {
		return 0
	}
	return o.DecimalMark[0]
}

// dialect is how a table's text is punctuated.
type dialect struct {
	delimiter byte
	padded    bool // spaces stand around the delimiters, as people type them
}

// rowCutter cuts a table into rows, with RFC 4180 quoting.
type rowCutter struct {
	*window
	dialect
	unterminated bool // the last row had no line break
}

// next returns the next row that is not empty.
func (c *rowCutter) next() (Record, error) {
	for c.has(0) {
		record, err := c.row()
		if err != nil || record.Err != nil || !c.isEmpty(record.Text) {
			return record, err
		}
	}
	return Record{}, c.failure(io.EOF)
}

func (c *rowCutter) isEmpty(row []byte) bool {
	const endOfFileMark = 0x1a
	for i := 0; i < len(row); i++ {
		switch b := row[i]; {
		case b == c.delimiter, b == ' ', b == '\t', b == endOfFileMark:
		case bytes.HasPrefix(row[i:], []byte(`""`)) && (i+2 == len(row) || row[i+2] == c.delimiter):
			i++
		default:
			return false
		}
	}
	return true
}

func (c *rowCutter) row() (Record, error) {
	end := -1
	for at := 0; ; {
		if end < at {
			if end = c.find(at, c.newline); end < 0 {
				if c.full() || c.failure(nil) != nil {
					return c.restOfLine()
				}
				end = len(c.data)
			}
		}
		quote := bytes.IndexByte(c.data[at:end], '"')
		if quote < 0 {
			c.unterminated = end == len(c.data)
			record := c.take(min(end+1, len(c.data)))
			record.Text = bytes.TrimRight(record.Text, "\r\n")
			return record, nil
		}
		if at += quote + 1; !c.startsCell(at - 1) {
			continue // as in 5" nail
		}
		opening := at
		if at = c.closingQuote(at); at < 0 || at > end && !c.endsCell(at) {
			line := c.line + int64(bytes.Count(c.data[:opening], []byte{c.newline}))
			return Record{}, c.failure(fmt.Errorf(`line %d: the quote that opens here is not closed, or not within %d MiB; close it, or put the cell in quotes and write the one within it as ""`, line, MaxRecordBytes>>20))
		}
	}
}

func (c *rowCutter) startsCell(at int) bool {
	for c.padded && at > 0 && c.data[at-1] == ' ' {
		at--
	}
	return at == 0 || c.data[at-1] == c.delimiter
}

func (c *rowCutter) endsCell(at int) bool {
	for c.has(at) && c.data[at] == ' ' && c.delimiter != ' ' {
		at++
	}
	return !c.has(at) || c.data[at] == c.delimiter || c.data[at] == '\r' || c.data[at] == '\n'
}

// closingQuote returns the offset past the quote that ends a cell, or -1.
func (c *rowCutter) closingQuote(at int) int {
	for {
		if at = c.find(at, '"'); at < 0 {
			return -1
		}
		if !c.hasAt(at+1, `"`) {
			return at + 1
		}
		at += 2
	}
}

var errStrayQuote = errors.New(`text follows a cell's closing quote; write a quote within a quoted cell as ""`)

// split cuts a row into at most limit cells and those surplus ones that are not empty. They point
// into the row or the scratch.
func (d dialect) split(row []byte, limit int, scratch *Scratch) ([][]byte, error) {
	scratch.cells, scratch.text = scratch.cells[:0], scratch.text[:0]
	for more := true; more && len(scratch.cells) <= limit; {
		if d.padded {
			row = bytes.TrimLeft(row, " ")
		}
		var cell []byte
		quoted := len(row) > 0 && row[0] == '"'
		if quoted {
			cell, row = unquote(row[1:], scratch)
		}
		end := bytes.IndexByte(row, d.delimiter)
		if more = end >= 0; !more {
			end = len(row)
		}
		switch {
		case quoted && len(bytes.TrimLeft(row[:end], " ")) > 0:
			return nil, errStrayQuote
		case !quoted && d.padded:
			cell = bytes.TrimRight(row[:end], " ")
		case !quoted:
			cell = row[:end]
		}
		if len(scratch.cells) < limit || len(cell) > 0 {
			scratch.cells = append(scratch.cells, cell)
		}
		row = row[min(end+1, len(row)):]
	}
	return scratch.cells, nil
}

// unquote reads a cell whose opening quote has been passed.
func unquote(row []byte, scratch *Scratch) (cell, rest []byte) {
	start := len(scratch.text)
	for {
		part, after, _ := bytes.Cut(row, []byte(`"`))
		doubled := len(after) > 0 && after[0] == '"'
		if !doubled && len(scratch.text) == start {
			return part, after
		}
		scratch.text = append(scratch.text, part...)
		if !doubled {
			return scratch.text[start:], after
		}
		scratch.text, row = append(scratch.text, '"'), after[1:]
	}
}

// csvReader reads CSV and TSV.
type csvReader struct {
	sampler
	rows    rowCutter
	options setup
	layout  Layout
	columns []*column
	fields  []*csvField // the columns, nested as their dotted names say
}

func newTSV(w *window, options setup) (Reader, error) { return newTable(w, options, "\t,;|") }

func newCSV(w *window, options setup) (Reader, error) { return newTable(w, options, delimiters) }

func newTable(w *window, options setup, candidates string) (Reader, error) {
	r := &csvReader{rows: rowCutter{window: w}, options: options}
	r.cut = r.nextRow
	if err := r.readHeader(candidates); err == io.EOF && options.HeaderLine > 1 {
		return nil, fmt.Errorf("the file ends before --header-line %d", options.HeaderLine)
	} else if err == io.EOF {
		return r, nil
	} else if err != nil {
		return nil, err
	}
	r.fill()
	return r, r.inferTypes()
}

func (r *csvReader) Layout() *Layout { return &r.layout }

func (r *csvReader) nextRow() (Record, error) {
	record, err := r.rows.next()
	if err == nil && r.rows.unterminated {
		if cells, err := r.rows.split(record.Text, len(r.columns), &Scratch{}); err == nil && len(cells) < r.namedColumns() {
			record.Err = errors.New("the last row lacks cells and a line break; was the file cut short?")
		}
	}
	return record, err
}

func (r *csvReader) Decode(dst, text []byte, scratch *Scratch) ([]byte, error) {
	cells, err := r.rows.split(text, len(r.columns), scratch)
	switch {
	case err != nil:
		return dst, err
	case len(cells) > len(r.columns):
		return dst, fmt.Errorf("the row has more cells than the header's %d; put quotes around a cell that holds %q, or name the header with --header-line", len(r.columns), r.rows.delimiter)
	case !utf8.Valid(text):
		at := slices.IndexFunc(cells, func(cell []byte) bool { return !utf8.Valid(cell) })
		return dst, document.Under(r.columns[max(at, 0)].name, document.ErrNotUTF8)
	case len(cells) < r.namedColumns():
		scratch.Values.Warnings.Add("", "the row has fewer cells than the header; the rest are taken as empty", 1)
	}
	if isTotal(cells[0]) {
		scratch.Values.Warnings.Add(r.columns[0].name, "a row labelled as a total is read as a record; if it is a sum, see that it is not loaded", 1)
	}
	return r.appendFields(dst, r.fields, cells, scratch)
}

func isTotal(label []byte) bool {
	return slices.ContainsFunc([]string{"total", "totals", "total:", "subtotal", "grand total"}, func(word string) bool {
		return len(label) == len(word) && strings.EqualFold(string(label), word)
	})
}

// namedColumns leaves out those that delimiters at the header's end made.
func (r *csvReader) namedColumns() int {
	n := len(r.columns)
	for n > 0 && r.columns[n-1].unnamed {
		n--
	}
	return n
}
