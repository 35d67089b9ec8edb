package format

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"unicode"

	"github.com/docload/docload/internal/usage"
)

// findOddRows learns from the sample of a table which columns hold figures. If it has odd rows, it returns the others.
func (r *csvReader) findOddRows(table []Record, found []*evidence, known map[string]string) (rest []Record, hasOdd bool) {
	r.odd.figures = make([]bool, len(r.columns))
	for i, c := range r.columns {
		e := found[i]
		c.isFilled = 2*(e.figures+e.words) >= len(table)
		hasFewWords := e.figures > e.words && e.words <= max(mostOddRows, e.figures/10)
		r.odd.figures[i] = hasFewWords || isNumberType(known[c.path]) && e.words <= mostOddRows
	}
	if r.options.OddRows == OddRowsLoad {
		return nil, false
	}
	r.findUnits(table)
	r.findSums(table)
	for i, row := range table {
		switch isOdd := r.mayBeOdd(row) && r.passOddRow(row, slices.Values(table[i+1:])) != nil; {
		case isOdd && !hasOdd:
			rest = slices.Clone(table[:i])
			hasOdd = true
		case !isOdd && hasOdd:
			rest = append(rest, row)
		}
	}
	r.odd.isBelowTotals = false // the rows are read again from the first
	return rest, hasOdd
}

func (o *oddRows) add(row Record, why error) {
	if o.byLine == nil {
		o.byLine = map[int64]error{}
	}
	o.byLine[row.Line] = why
}

func (r *csvReader) findUnits(table []Record) {
	const mostUnitRows = 2
	for _, row := range table[:min(len(table), mostUnitRows)] {
		if !r.holdsUnits(row) {
			return
		}
		r.odd.add(row, errUnits)
	}
}

// askAboutSecondHeader returns a question if the first row of units names a column that the header does not.
func (r *csvReader) askAboutSecondHeader() error {
	if len(r.ahead) == 0 || r.odd.at(r.ahead[0].Line) != errUnits || r.options.HeaderLine > 0 ||
		r.options.Fields != nil || r.options.Verbatim || r.options.IsRejects {
		return nil
	}
	row := r.ahead[0]
	cells, _ := r.cells.split(row.Text, len(r.columns), &r.odd.scratch) // holdsUnits has split it
	if !slices.ContainsFunc(r.columns[1:len(cells)],
		func(c *column) bool { return c.unnamed && !isPlaceholder(cells[c.position]) }) {
		return nil
	}
	return usage.Ask(fmt.Sprintf("the header seems to have a second row, on line %d", row.Line),
		usage.Choice{Flag: fmt.Sprint("--header-line ", row.Line), Effect: "that line names the columns"},
		usage.Choice{Flag: fmt.Sprintf("--header-line %d --fields NAMES", row.Line), Effect: "the columns have these names"})
}

// mostOddRows is how many words a column of few figures may have: a row of units, one of totals, and notes.
const mostOddRows = 5

// standsForFigure matches what a record has in place of a figure that is not known exactly.
var standsForFigure = regexp.MustCompile(`(?i)^\s*([<>~≤≥]=?\s*[.0-9]|(unknown|missing|pending|tbd|n\.?d\.?)\s*$)`)

// holdsUnits reports whether a row has no figure where others do, and a word in place of one. One such word
// beside text is a record's.
func (r *csvReader) holdsUnits(row Record) bool {
	cells, err := r.cells.split(row.Text, len(r.columns), &r.odd.scratch)
	if err != nil || len(cells) > len(r.columns) || r.odd.isHeader(row) {
		return false
	}
	var units, dashes, figureColumns, words int
	for i, cell := range cells {
		switch isWord := !isPlaceholder(cell) && !r.nulls.inNumbers(cell) && infinitySign(cell) == 0; {
		case !r.odd.figures[i]:
			if isWord {
				words++
			}
			continue
		case isFigure(cell) && !bytes.ContainsFunc(cell, unicode.IsLetter), isTotalLabel(cell), standsForFigure.Match(cell):
			return false
		case isWord && !isFigure(cell):
			units++
		case len(cell) > 0 && isPlaceholder(cell):
			dashes++
		}
		figureColumns++
	}
	return units > 0 && figureColumns > 1 || units+dashes > 0 && words == 0
}
