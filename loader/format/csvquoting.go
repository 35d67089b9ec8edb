package format

import (
	"bytes"
	"errors"
	"regexp"
)

// The choices of Options.Quoting.
const (
	QuotingRFC       = "rfc"
	QuotingNone      = "none"
	QuotingBackslash = "backslash" // as MySQL and PostgreSQL write tables
)

// dialectWith returns the dialect that a delimiter has under the options. A CSV follows RFC 4180. A TSV may
// come from a spreadsheet, which quotes, or from a program for which a quote is text.
func (o setup) dialectWith(delimiter byte, head []byte) dialect {
	d := dialect{delimiter: delimiter, padded: o.Delimiter == spacesDelimiter, escapes: o.Quoting == QuotingBackslash}
	switch {
	case o.Quoting == QuotingNone, d.escapes && delimiter == '\t' && !showsEnclosing(head):
		d.quotes = quotesAreText
	case o.Quoting == "" && delimiter == '\t' && !o.Verbatim:
		d.quotes = quotesMayEnclose
	}
	return d
}

var quotedNames = regexp.MustCompile(`^("[^"\t]*"\t)+"[^"\t]*"\r?\n`)

// showsEnclosing looks for what PostgreSQL never writes: an escaped quote, or a line of quoted names.
func showsEnclosing(head []byte) bool {
	for at, c := range head {
		if c == '"' && isEscaped(head, at) {
			return true
		}
	}
	return quotedNames.Match(head)
}

// quoteEvidence is what one row of a TSV shows of its quotes.
type quoteEvidence uint8

const (
	quotesUnseen   quoteEvidence = iota // it has none, or none that tells
	quotesInside                        // one stands within an unquoted cell, which no spreadsheet writes
	quotesProven                        // a quoted cell holds a doubled quote, a tab or a line break
	quotesDoubtful                      // such a cell may have swallowed rows
	quotesStray                         // as quoting they would break the row, or merge whole rows or cells
)

// judgeQuotes looks at a row of a table with so many columns. Without a newline it takes lines for one.
func (d dialect) judgeQuotes(row []byte, width int, newline byte) quoteEvidence {
	if bytes.IndexByte(row, '"') < 0 {
		return quotesUnseen
	}
	d.quotes = quotesEnclose
	cells, err := d.split(row, maxColumns, &Scratch{})
	if err != nil {
		return quotesStray
	}
	evidence := quotesUnseen
	delimiters := bytes.Count(row, []byte{d.delimiter})
	switch hidesDelimiters := delimiters >= len(cells); {
	case hidesDelimiters && newline != 0 && bytes.IndexByte(row, newline) >= 0:
		return d.judgeLines(bytes.Split(row, []byte{newline}), width)
	case hidesDelimiters && delimiters+1 == width && !bytes.ContainsAny(row, "\r\n"):
		return quotesStray
	case hidesDelimiters, bytes.ContainsAny(row, "\r\n"):
		return quotesProven
	}
	for i, written := range bytes.Split(row, []byte{d.delimiter}) {
		switch isQuoted := len(written) > len(cells[i]) && bytes.HasPrefix(bytes.TrimLeft(written, " "), []byte(`"`)); {
		case bytes.IndexByte(cells[i], '"') < 0:
		case isQuoted:
			return quotesProven
		default:
			evidence = quotesInside
		}
	}
	return evidence
}

// judgeLines tells a cell of several lines from rows between two stray quotes.
func (d dialect) judgeLines(lines [][]byte, width int) quoteEvidence {
	cellsIn := func(line []byte) int { return bytes.Count(line, []byte{d.delimiter}) + 1 }
	if width == 0 {
		width = cellsIn(lines[0])
	}
	rows := 0
	filled := 0
	areAlike := true
	for _, line := range lines[1:] {
		areAlike = areAlike && (!isFigure(lines[0]) || isFigure(line) || len(bytes.TrimSpace(line)) == 0)
		if cellsIn(line) == width {
			rows++
		}
		if len(bytes.TrimSpace(line)) > 0 || cellsIn(line) == width {
			filled++
		}
	}
	switch {
	case rows == 0:
		return quotesProven
	case rows == filled && cellsIn(lines[0]) == width && areAlike:
		return quotesStray
	}
	return quotesDoubtful
}

// settleQuotes decides from the sample how a TSV's rows are split. They are cut as before, so that a
// stray quote past the sample merges no rows either.
func (r *csvReader) settleQuotes(header []byte) {
	r.cells = r.rows.dialect
	if r.cells.quotes != quotesMayEnclose {
		return
	}
	var seen [quotesStray + 1]bool
	var line int64 // of the first quote that is text
	for _, record := range r.ahead {
		evidence := r.cells.judgeQuotes(record.Text, r.rows.width, r.rows.newline)
		if line == 0 && (evidence == quotesStray || evidence == quotesInside) {
			line = record.Line
		}
		seen[evidence] = true
	}
	switch {
	case r.options.OriginalQuoting != "":
		r.layout.Quoting = r.options.OriginalQuoting
	case seen[quotesProven] || bytes.HasPrefix(header, []byte(`"`)):
		r.layout.Quoting = QuotingRFC
		r.trustsQuotes = !seen[quotesStray]
	case line > 0 && !seen[quotesDoubtful]:
		r.layout.Quoting = QuotingNone
		r.layout.note("quotes are read as text, as line %d shows that they enclose no cell; --quoting rfc overrules that", line)
	}
	switch r.layout.Quoting {
	case QuotingRFC:
		r.cells.quotes = quotesEnclose
	case QuotingNone:
		r.cells.quotes = quotesAreText
	}
}

// escapedNull stands for a cell that is \N under --quoting backslash. No valid text is equal to it.
const escapedNull = "\xff"

// unescape reads an unquoted cell, and returns its length in the row.
func (d dialect) unescape(row []byte, scratch *Scratch) (cell []byte, end int) {
	start := len(scratch.text)
	scratch.text, end = appendUnescaped(scratch.text, row, d.delimiter)
	if string(row[:end]) == `\N` {
		scratch.text = append(scratch.text[:start], escapedNull...)
	}
	return scratch.text[start:], end
}

var escapedControls = map[byte]byte{'0': 0, 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v', 'Z': 0x1a}

// appendUnescaped reads up to a stop that is not escaped, or to the end, and returns that offset.
func appendUnescaped(dst, text []byte, stop byte) (_ []byte, end int) {
	for ; end < len(text) && text[end] != stop; end++ {
		c := text[end]
		if c == '\\' && end+1 < len(text) {
			end++
			c = text[end]
			if control, isControl := escapedControls[c]; isControl {
				c = control
			}
		}
		dst = append(dst, c)
	}
	return dst, end
}

var (
	nullCell    = regexp.MustCompile(`(^|[\t,;|])\\N($|[\t,;|\r\n])`)
	escapedCell = regexp.MustCompile(`\\[nrt\\\t]|\\$`)

	errMayBeEscaped = errors.New(`the row has a backslash, and the file writes \N as MySQL and PostgreSQL do; ` +
		`give --quoting backslash if it is an escape, or --quoting none or rfc if it is text`)
)

// showsEscapedNull reports whether some text has a cell that is \N.
func showsEscapedNull(text []byte) bool {
	return bytes.Contains(text, []byte(`\N`)) && nullCell.Match(text)
}
