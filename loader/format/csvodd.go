package format

import (
	"bytes"
	"iter"
	"slices"
	"unicode"
)

// What becomes of a row of totals or units.
const (
	OddRowsReject = "reject"
	OddRowsSkip   = "skip"
	OddRowsLoad   = "load"
)

// oddRows knows the rows of a table that are no records: totals, units, footnotes, the header again, and
// a second table.
type oddRows struct {
	header  []byte
	figures []bool // by column: nearly all its cells are numbers or dates
	scratch Scratch
	// isBelowTotals says that the row before was one of totals, or a note under that.
	isBelowTotals bool

	// The rest is what the sample has shown.
	byLine           map[int64]error // the rows of units, and of sums with no label
	secondTable      int64           // its first line, or 0
	errInSecondTable error
	// firstSums are those of the first rows of a table that is longer than its sample, or nil.
	firstSums []columnSums
}

// at returns why the sample has shown that a line holds no record, or nil.
func (o *oddRows) at(line int64) error {
	if o.isInSecondTable(line) {
		return o.errInSecondTable
	}
	return o.byLine[line]
}

func (o *oddRows) isInSecondTable(line int64) bool { return o.secondTable > 0 && line >= o.secondTable }

func (o *oddRows) isHeader(row Record) bool {
	return len(row.Text) == len(o.header) && bytes.EqualFold(row.Text, o.header)
}

// oddRowError says why a row is taken for no record.
type oddRowError string

func (e oddRowError) Error() string { return string(e) }

const (
	oddRowRemedy = "; --odd-rows skip leaves such rows out, and --odd-rows load takes them for records"

	errTotals oddRowError = "the row seems to hold totals or a note, not a record" + oddRowRemedy
	errUnits  oddRowError = "the row seems to hold units, not a record" + oddRowRemedy
	errHeader oddRowError = "the row repeats the header" + oddRowRemedy
)

// judgeRow refuses an odd row, or leaves it out. In a file of rejects only a mark makes a row odd.
func (r *csvReader) judgeRow(record Record) Record {
	if record.Err != nil || r.options.OddRows == OddRowsLoad || r.options.IsRejects || !r.mayBeOdd(record) {
		return record
	}
	record.Text = bytes.Clone(record.Text)
	record.Err = r.passOddRow(record, r.upcoming)
	// A second table may have any number of rows, and is too much to leave out in silence.
	if record.Err != nil && r.options.OddRows == OddRowsSkip && !r.odd.isInSecondTable(record.Line) {
		record.Err = ErrLeftOut
	}
	return record
}

// mayBeOdd is the test that every row pays for, so it looks only at the row's start.
func (r *csvReader) mayBeOdd(row Record) bool {
	at := 0
	for at < len(row.Text) && (row.Text[at] == r.cells.delimiter || row.Text[at] == '"' || row.Text[at] == ' ') {
		at++
	}
	switch start := row.Text[at:]; {
	case r.odd.isBelowTotals, r.odd.at(row.Line) != nil, r.odd.isHeader(row):
		return true
	case r.odd.firstSums != nil && at > 0 && r.beginsEmpty(row):
		return true
	case len(start) < 3 || start[0] <= '9' && start[0] != '*' && start[0] != '(':
		return false
	case r.odd.figures[0]:
		return true
	case start[0]|0x20 == 't', start[0]|0x20 == 's', start[0]|0x20 == 'g', start[0]|0x20 == 'z':
		return isTotalLabel(bytes.TrimRight(start[:r.cells.cellEnd(start)], `"`))
	}
	return false
}

var (
	totalWords    = []string{"total", "totals", "totale", "totaal", "sum", "summe", "gesamt"}
	subtotalWords = []string{"subtotal", "sub-total", "sub total", "grand total",
		"total general", "total général", "zwischensumme", "gesamtsumme"}
)

// isTotalLabel reports whether a cell is such a word, with no other after it but in brackets.
func isTotalLabel(cell []byte) bool {
	return hasLabel(cell, totalWords) || hasLabel(cell, subtotalWords)
}

func hasLabel(cell []byte, words []string) bool {
	cell = trimPadding(cell)
	for _, word := range words {
		if len(cell) >= len(word) && cell[0]|0x20 == word[0] && bytes.EqualFold(cell[:len(word)], []byte(word)) {
			rest, _, _ := bytes.Cut(cell[len(word):], []byte("("))
			if !bytes.ContainsFunc(rest, unicode.IsLetter) {
				return true
			}
		}
	}
	return false
}

// passOddRow is whyOdd for the rows that may be odd, in their order.
func (r *csvReader) passOddRow(row Record, below iter.Seq[Record]) error {
	why := r.whyOdd(row, below)
	r.odd.isBelowTotals = why == errTotals
	return why
}

// whyOdd returns nil for a record. It looks at the rows below only if they decide.
//
//	the first filled cell                     the other cells                     the row
//	is a total's label, among figures         hold anything                       is odd
//	is such a label, in a column of text      hold figures, and text is missing   is odd
//	likewise, and there is no other text      hold figures                        is odd if it is the last
//	is other text, among figures              hold no text where others do        is odd
//	is a figure, after an empty cell          hold sums                           is odd if it is the last
//	is just below totals                      hold no text                        is odd if no record comes from here on
func (r *csvReader) whyOdd(row Record, below iter.Seq[Record]) error {
	odd := &r.odd
	if err := odd.at(row.Line); err != nil {
		return err
	}
	cells, err := r.cells.split(row.Text, len(r.columns), &odd.scratch)
	first := slices.IndexFunc(cells, func(cell []byte) bool { return len(bytes.TrimSpace(cell)) > 0 })
	switch {
	case err != nil || first < 0 || len(cells) > len(r.columns):
		return nil
	case r.rows.width < 2:
		return nil
	case odd.isHeader(row):
		return errHeader
	}
	var figures, words, textColumns int
	for i := first + 1; i < len(cells); i++ {
		switch {
		case isFigure(cells[i]):
			figures++
		case !isPlaceholder(cells[i]):
			words++
		}
	}
	for i, c := range r.columns {
		if i != first && !odd.figures[i] && c.isFilled {
			textColumns++
		}
	}
	label := bytes.Clone(cells[first]) // the scratch is used again for the rows below
	isLabelled := isTotalLabel(label)
	switch {
	case odd.figures[first] && isLabelled:
	case words > 0:
		return nil
	case odd.isBelowTotals && r.isInFooter(row, below):
	case odd.firstSums != nil && r.exceedsFirstSums(row):
		if _, isLast := r.footerIn(below); !isLast {
			return nil
		}
	case odd.figures[first]:
		if isFigure(label) || r.nulls.inNumbers(label) || figures > 0 && textColumns == 0 || first > 0 {
			return nil
		}
	case !isLabelled || figures == 0:
		return nil
	case textColumns == 0 && hasLabel(label, totalWords) && r.recordFollows(below):
		return nil
	}
	return errTotals
}

// isFigure reports whether a cell begins as a number or a date does.
func isFigure(cell []byte) bool {
	cell = bytes.TrimLeft(cell, " +-.,")
	return len(cell) > 0 && '0' <= cell[0] && cell[0] <= '9'
}

// isPlaceholder reports whether a cell is empty, or only marks a gap, as - and .. do.
func isPlaceholder(cell []byte) bool {
	return !bytes.ContainsFunc(cell, func(r rune) bool {
		return !unicode.IsSpace(r) && !unicode.Is(unicode.Dash, r) && r != '.' && r != '?' && r != '*' && r != ':' && r != '…'
	})
}
