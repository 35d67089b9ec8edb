package format

import (
	"bytes"
	"fmt"
	"iter"
	"math"
	"regexp"
	"slices"
	"unicode"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/usage"
)

// firstTable returns the sample as far as a second table, and notes where that begins. A second table follows
// an empty line, and perhaps a title, with another header.
func (r *csvReader) firstTable(header []byte) []Record {
	const fewestRows = 2
	if r.options.OddRows == OddRowsLoad || r.options.IsRejects {
		return r.ahead
	}
	gap := 0 // the first row after the last empty line, while only titles have followed it
	for i := 1; i < len(r.ahead)-1; i++ {
		row, above := r.ahead[i], r.ahead[i-1]
		if gap == 0 && row.Line > above.Line+1+int64(bytes.Count(above.Text, []byte("\n"))) {
			gap = i
		}
		if gap == 0 || r.isTitle(row) {
			continue
		}
		if gap >= fewestRows && !bytes.Equal(row.Text, header) && r.isAnotherHeader(row, r.ahead[i+1]) {
			r.odd.secondTable = r.ahead[gap].Line
			return r.ahead[:gap]
		}
		gap = 0
	}
	return r.ahead
}

func (r *csvReader) cellsOf(row Record) []string {
	cells, _ := r.cells.split(row.Text, maxColumns, &r.odd.scratch) // a row that does not split has no cells
	return surveyedRowOf(row.Line, cells).cells
}

func (r *csvReader) isTitle(row Record) bool { return surveyedRow{cells: r.cellsOf(row)}.isTitle() }

// isAnotherHeader reports whether a row has only names, and has them both over figures and where the first
// table has figures.
func (r *csvReader) isAnotherHeader(row, next Record) bool {
	names := r.cellsOf(row)
	isValue := func(cell string) bool {
		text := []byte(cell)
		return isFigure(text) || r.nulls.inNumbers(text) || standsForFigure.Match(text) || isTotalLabel(text)
	}
	if slices.ContainsFunc(names, isValue) {
		return false
	}
	names = slices.Clone(names)
	for i, name := range names {
		if isPlaceholder([]byte(name)) {
			names[i] = ""
		}
	}
	overFigures, _ := compareRows(names, r.cellsOf(next))
	inPlaceOfFigures, _ := compareRows(names, r.cellsOf(r.ahead[1]))
	return overFigures && inPlaceOfFigures
}

// findOddRows learns from the sample of a table which columns hold figures. If it has odd rows, it returns the others.
func (r *csvReader) findOddRows(
	table []Record, header []byte, found []*evidence, known map[string]string,
) (rest []Record, hasOdd bool) {
	r.odd.header = header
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
	r.odd.alwaysBeginsFilled = r.err == nil && found[0].figures+found[0].words == len(table)
	r.findUnits(table)
	r.findSums(table)
	for i, row := range table {
		next := func() (Record, bool) { return table[min(i+1, len(table)-1)], i+1 < len(table) }
		switch isOdd := r.mayBeOdd(row) && r.whyOdd(row, next) != nil; {
		case isOdd && !hasOdd:
			rest = slices.Clone(table[:i])
			hasOdd = true
		case !isOdd && hasOdd:
			rest = append(rest, row)
		}
	}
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

// findSums looks at the end of a table for a row that has no label, only figures, and the sum of a column.
func (r *csvReader) findSums(table []Record) {
	for i := max(len(table)-mostOddRows, 0); i < len(table); i++ {
		cells := r.cellsOf(table[i])
		isWord := func(cell string) bool { return !isFigure([]byte(cell)) && !isPlaceholder([]byte(cell)) }
		if len(cells) < 2 || cells[0] != "" || slices.ContainsFunc(cells, isWord) {
			continue
		}
		if r.holdsSum(table[i], table[:i], '.') || r.holdsSum(table[i], table[:i], ',') {
			r.odd.add(table[i], errTotals)
		}
	}
}

// holdsSum reports whether a cell is the sum of those above it. Among very few numbers that may be chance.
func (r *csvReader) holdsSum(row Record, above []Record, decimalMark byte) bool {
	const fewestTerms, tolerance = 3, 1e-9
	sums := make([]float64, len(r.columns))
	terms := make([]int, len(r.columns))
	for _, earlier := range above {
		for i, number := range r.numbersIn(earlier, decimalMark) {
			sums[i] += number
			terms[i]++
		}
	}
	for i, number := range r.numbersIn(row, decimalMark) {
		if terms[i] >= fewestTerms && math.Abs(number-sums[i]) <= tolerance*math.Abs(number) {
			return true
		}
	}
	return false
}

// numbersIn yields the numbers of a row but for zeros, each with its column.
func (r *csvReader) numbersIn(row Record, decimalMark byte) iter.Seq2[int, float64] {
	return func(yield func(int, float64) bool) {
		cells, _ := r.cells.split(row.Text, len(r.columns), &r.odd.scratch)
		for i, cell := range cells[:min(len(cells), len(r.columns))] {
			if plain := ungrouped(cell, decimalMark); plain != nil {
				cell = plain
			}
			var buffer [8]byte
			data, kind, isNumber := appendNumber(buffer[:0], cell, false, decimalMark)
			if !isNumber {
				continue
			}
			if number := (bsoncore.Value{Type: kind, Data: data}).Double(); number != 0 && !yield(i, number) {
				return
			}
		}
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
	if err != nil || len(cells) > len(r.columns) || bytes.Equal(row.Text, r.odd.header) {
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
