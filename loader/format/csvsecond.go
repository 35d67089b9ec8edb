package format

import (
	"fmt"
	"slices"
)

// cellKinds is what some cells hold. Empty cells, and what stands for a missing figure, add nothing.
type cellKinds uint8

const (
	hasFigures cellKinds = 1 << iota
	hasWords
)

func (r *csvReader) kindOf(cell string) cellKinds {
	switch text := []byte(cell); {
	case isFigure(text):
		return hasFigures
	case isPlaceholder(text), r.nulls.inNumbers(text), standsForFigure.Match(text):
		return 0
	}
	return hasWords
}

func (r *csvReader) cellsOf(row Record) []string {
	cells, _ := r.cells.split(row.Text, maxColumns, &r.odd.scratch) // a row that does not split has no cells
	return surveyedRowOf(row.Line, cells).cells
}

// kindsIn returns what each of so many columns holds in the first of some rows.
func (r *csvReader) kindsIn(rows []Record, columns int) []cellKinds {
	kinds := make([]cellKinds, columns)
	for _, row := range rows[:min(len(rows), surveyRows)] {
		cells := r.cellsOf(row)
		for i, cell := range cells[:min(len(cells), columns)] {
			kinds[i] |= r.kindOf(cell)
		}
	}
	return kinds
}

// secondTableError says that a row is in a second table.
type secondTableError string

func (e secondTableError) Error() string { return string(e) }

// cutSecondTable returns the sample without a second table, and notes where that begins. A second table follows an
// empty line, and perhaps a title. It has a header of its own.
func (r *csvReader) cutSecondTable() []Record {
	const fewestRows = 2
	rows := r.ahead
	if r.options.OddRows == OddRowsLoad || r.options.IsRejects {
		return rows
	}
	for start := fewestRows; start < len(rows)-1; start++ {
		above := rows[start-1]
		if !followsEmptyLine(rows[start].Line, above.Line, string(above.Text)) {
			continue
		}
		header := start
		for header < min(start+mostOddRows, len(rows)-2) && (surveyedRow{cells: r.cellsOf(rows[header])}).isTitle() {
			header++
		}
		if r.isAnotherHeader(rows[:start], rows[header], rows[header+1:]) {
			r.odd.secondTable = rows[start].Line
			r.odd.errInSecondTable = secondTableError(fmt.Sprintf("the row seems to be in a second table; "+
				"give that a file or sheet of its own, or load it with --header-line %d; --odd-rows load takes both for one",
				rows[header].Line))
			return rows[:start]
		}
	}
	return rows
}

// isAnotherHeader reports whether a row is no record, but names the columns below it. A record has figures, leaves gaps
// above figures, or has values that recur. A header begins with the first one's first name, or has a word above figures
// in a column that does not mix words and figures.
func (r *csvReader) isAnotherHeader(above []Record, row Record, below []Record) bool {
	cells := r.cellsOf(row)
	names := r.kindsIn([]Record{row}, len(cells))
	if len(cells) < 2 || len(r.columns) == 0 || slices.Contains(names, hasFigures) || r.odd.isHeader(row) || r.recursIn(below[0], cells) {
		return false
	}
	first := r.kindsIn(above, len(cells))
	isHeader := cells[0] != "" && sheetName(cells[0]) == r.columns[0].name
	for i, kind := range r.kindsIn(below, len(cells)) {
		switch {
		case kind != hasFigures:
		case i > 0 && isPlaceholder([]byte(cells[i])):
			return false
		case names[i] == hasWords && first[i] != hasFigures|hasWords:
			isHeader = true
		}
	}
	return isHeader
}

// recursIn reports whether the next row has one of a row's words in the same column.
func (r *csvReader) recursIn(nextRow Record, cells []string) bool {
	next := r.cellsOf(nextRow)
	for i, cell := range cells[:min(len(cells), len(next))] {
		if cell == next[i] && r.kindOf(cell) == hasWords {
			return true
		}
	}
	return false
}
