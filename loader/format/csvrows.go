package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// dialect is how a table's text is punctuated.
type dialect struct {
	delimiter byte
	padded    bool // spaces stand around the delimiters, as people type them
	quotes    quotes
	escapes   bool // a backslash takes the meaning from the next character
}

// quotes says what a quote at the start of a cell means.
type quotes uint8

const (
	quotesEnclose    quotes = iota // the cell, as RFC 4180 has it
	quotesMayEnclose               // the cell, unless that breaks the row; see judgeQuotes
	quotesAreText
)

// rowCutter cuts a table into rows.
type rowCutter struct {
	*window
	dialect
	comments     commentRule
	width        int  // the table's; 0 until it is known
	unterminated bool // the last row had no line break
}

// next returns the next row that is neither empty nor a comment.
func (c *rowCutter) next() (Record, error) {
	for c.has(0) {
		isSkipped, doubt := c.skipComment()
		if isSkipped {
			continue
		}
		record, err := c.row()
		if record.Err == nil {
			record.Err = doubt
		}
		if err != nil || record.Err != nil || !c.isEmpty(record.Text) {
			return record, err
		}
	}
	return Record{}, c.failure(io.EOF)
}

func (d dialect) isEmpty(row []byte) bool {
	const endOfFileMark = 0x1a
	for i := 0; i < len(row); i++ {
		switch b := row[i]; {
		case b == d.delimiter, b == ' ', b == '\t', b == endOfFileMark:
		case bytes.HasPrefix(row[i:], []byte(`""`)) && (i+2 == len(row) || row[i+2] == d.delimiter):
			i++
		default:
			return false
		}
	}
	return true
}

// lineEnd returns the offset of the next line break that is not escaped, or else of the data's end.
func (c *rowCutter) lineEnd(from int) int {
	end := c.find(from, c.newline)
	for c.escapes && end >= 0 && isEscaped(c.data, end) {
		end = c.find(end+1, c.newline)
	}
	if end < 0 {
		return len(c.data)
	}
	return end
}

// isEscaped reports whether an odd number of backslashes stands before an offset.
func isEscaped(text []byte, at int) bool {
	return (at-len(bytes.TrimRight(text[:at], `\`)))%2 == 1
}

func (c *rowCutter) row() (Record, error) {
	firstEnd := c.lineEnd(0)
	end, opening := c.rowEnd(firstEnd)
	var doubt error
	switch spansLines := end > firstEnd; {
	case c.quotes != quotesMayEnclose:
	case end < 0:
		end = firstEnd
	case spansLines:
		switch c.judgeQuotes(c.data[:end], c.width, c.newline) {
		case quotesStray:
			end = firstEnd
		case quotesDoubtful:
			doubt = errMayMergeRows
		}
	}
	if end < 0 {
		line := c.line + int64(bytes.Count(c.data[:opening], []byte{c.newline}))
		return Record{}, c.failure(fmt.Errorf("line %d: the quote that opens here is not closed, or not within %d MiB; %s",
			line, MaxRecordBytes>>20, quotingRemedy))
	}
	if end == len(c.data) && (c.full() || c.failure(nil) != nil) {
		return c.restOfLine()
	}
	c.unterminated = end == len(c.data)
	record := c.take(min(end+1, len(c.data)))
	record.Text = c.withoutLineBreak(record.Text)
	record.Err = doubt
	return record, nil
}

func (c *rowCutter) withoutLineBreak(row []byte) []byte {
	text := row
	for len(text) > 0 && (text[len(text)-1] == '\n' || text[len(text)-1] == '\r') {
		text = text[:len(text)-1]
	}
	if c.escapes && len(text) < len(row) && isEscaped(row, len(text)) {
		return row[:len(text)+1]
	}
	return text
}

// rowEnd returns the end of the row whose first line ends at an offset. If a quoted cell has no proper
// end, it returns -1 and where that cell opens.
func (c *rowCutter) rowEnd(lineEnd int) (end, opening int) {
	end = lineEnd
	for at, longCells := 0, 0; c.quotes != quotesAreText; {
		quote := bytes.IndexByte(c.data[at:end], '"')
		if quote < 0 {
			break
		}
		at += quote + 1
		if !c.startsCell(at - 1) {
			continue // as in 5" nail
		}
		opening = at
		at = c.closingQuote(at)
		if at < 0 || at > end && !c.endsCell(at) {
			return -1, opening
		}
		if at > end {
			end = c.lineEnd(at)
			longCells++
		}
		if c.quotes == quotesMayEnclose && c.width > 0 && longCells > c.width { // a chain of stray quotes
			return -1, opening
		}
	}
	return end, 0
}

func (c *rowCutter) startsCell(at int) bool {
	for c.padded && c.delimiter != ' ' && at > 0 && c.data[at-1] == ' ' {
		at--
	}
	return at == 0 || c.data[at-1] == c.delimiter && (!c.escapes || !isEscaped(c.data, at-1))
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
		at = c.find(at, '"')
		switch {
		case at < 0:
			return -1
		case c.escapes && isEscaped(c.data, at):
			at++
		case c.hasAt(at+1, `"`):
			at += 2
		default:
			return at + 1
		}
	}
}

const quotingRemedy = `write a quote within a quoted cell as "", ` +
	`or give --quoting backslash if the file writes \", or --quoting none if its quotes are text`

var (
	errStrayQuote   = errors.New("text follows a cell's closing quote, or it has none; " + quotingRemedy)
	errMayMergeRows = errors.New("a quoted cell runs over lines that look like rows of their own; " +
		"give --quoting rfc if it is one cell, or --quoting none if the quotes are text")
)

// split cuts a row into at most limit cells and those surplus ones that are not empty. They point
// into the row or the scratch.
func (d dialect) split(row []byte, limit int, scratch *Scratch) ([][]byte, error) {
	if !d.padded && !d.escapes && bytes.IndexByte(row, '"') < 0 {
		return d.splitPlain(row, limit, scratch), nil
	}
	if d.quotes == quotesMayEnclose && d.judgeQuotes(row, limit, 0) == quotesStray {
		d.quotes = quotesAreText
	}
	scratch.cells = scratch.cells[:0]
	scratch.text = scratch.text[:0]
	for more := true; more && len(scratch.cells) <= limit; {
		if d.padded {
			row = bytes.TrimLeft(row, " ")
		}
		var cell []byte
		var end int
		switch quoted := len(row) > 0 && row[0] == '"' && d.quotes != quotesAreText; {
		case quoted:
			var isClosed bool
			cell, row, isClosed = d.unquote(row[1:], scratch)
			end = d.cellEnd(row)
			if !isClosed || len(bytes.TrimLeft(row[:end], " ")) > 0 {
				return nil, errStrayQuote
			}
		case d.escapes:
			cell, end = d.unescape(row, scratch)
		default:
			end = d.cellEnd(row)
			cell = row[:end]
			if d.padded {
				cell = bytes.TrimRight(cell, " ")
			}
		}
		if len(scratch.cells) < limit || len(cell) > 0 {
			scratch.cells = append(scratch.cells, cell)
		}
		more = end < len(row)
		row = row[min(end+1, len(row)):]
	}
	return scratch.cells, nil
}

// splitPlain is split for the common row, in which only the delimiter has a meaning.
func (d dialect) splitPlain(row []byte, limit int, scratch *Scratch) [][]byte {
	cells := scratch.cells[:0]
	for more := true; more && len(cells) <= limit; {
		end := d.cellEnd(row)
		if len(cells) < limit || end > 0 {
			cells = append(cells, row[:end])
		}
		more = end < len(row)
		row = row[min(end+1, len(row)):]
	}
	scratch.cells = cells
	return cells
}

func (d dialect) cellEnd(row []byte) int {
	if end := bytes.IndexByte(row, d.delimiter); end >= 0 {
		return end
	}
	return len(row)
}

// unquote reads a cell whose opening quote has been passed.
func (d dialect) unquote(row []byte, scratch *Scratch) (cell, rest []byte, isClosed bool) {
	start := len(scratch.text)
	for {
		end := bytes.IndexByte(row, '"')
		if d.escapes {
			scratch.text, end = appendUnescaped(scratch.text, row, '"')
		}
		if end < 0 || end == len(row) {
			return nil, nil, false
		}
		doubled := end+1 < len(row) && row[end+1] == '"'
		switch {
		case d.escapes:
		case !doubled && len(scratch.text) == start:
			return row[:end], row[end+1:], true
		default:
			scratch.text = append(scratch.text, row[:end]...)
		}
		if !doubled {
			return scratch.text[start:], row[end+1:], true
		}
		scratch.text = append(scratch.text, '"')
		row = row[end+2:]
	}
}

// withoutMargin drops the spaces at the end of an aligned row, which would make one more cell.
func (d dialect) withoutMargin(row []byte) []byte {
	if d.padded && d.delimiter == ' ' {
		return bytes.TrimRight(row, " ")
	}
	return row
}
