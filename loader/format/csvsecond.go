package format

import (
	"bytes"
	"fmt"
	"slices"
)

// cellKinds is what some cells hold. Empty cells and markers add nothing.
type cellKinds uint8

const (
	hasFigures cellKinds = 1 << iota
	hasWords
)

func (r *csvReader) kindOf(cell string) cellKinds {
	switch text := []byte(cell); {
	case isFigure(text):
		return hasFigures
	case isPlaceholder(text), r.nulls.inNumbers(text):
		return 0
	}
	return hasWords
}

func (r *csvReader) cellsOf(row Record) []string {
	cells, _ := r.cells.split(row.Text, maxColumns, &r.odd.scratch) // a row that does not split has no cells
	return surveyedRowOf(row.Line, cells).cells
}

// kindsIn returns what each column holds in the first of some rows.
func (r *csvReader) kindsIn(rows []Record) []cellKinds {
	kinds := make([]cellKinds, len(r.columns))
	for _, row := range rows[:min(len(rows), surveyRows)] {
		cells := r.cellsOf(row)
		for i, cell := range cells[:min(len(cells), len(kinds))] {
			kinds[i] |= r.kindOf(cell)
		}
	}
	return kinds
}

// cutSecondTable returns the sample without a second table, and notes where that begins. A second table follows an
// empty line, and perhaps a title. It has a header of its own, and other columns than the first.
func (r *csvReader) cutSecondTable() []Record {
	const fewestRows = 2
	rows := r.ahead
	if r.options.OddRows == OddRowsLoad || r.options.IsRejects {
		return rows
	}
	for start := fewestRows; start < len(rows); start++ {
		above := rows[start-1]
		if rows[start].Line <= above.Line+1+int64(bytes.Count(above.Text, []byte("\n"))) {
			continue
		}
		header := start
		for header < min(start+mostOddRows, len(rows)-1) && (surveyedRow{cells: r.cellsOf(rows[header])}).isTitle() {
			header++
		}
		if r.isAnotherHeader(rows[:start], rows[header], rows[header+1:]) {
			r.odd.secondTable = rows[start].Line
			r.odd.errInSecondTable = oddRowError(fmt.Sprintf("the row seems to be in a second table; "+
				"--limit %d loads only the first, --header-line %d the second, and --odd-rows load both as one",
				start, rows[header].Line))
			return rows[:start]
		}
	}
	return rows
}

// isAnotherHeader reports whether a row names every column of figures below it, and those rows do not fit the ones above.
func (r *csvReader) isAnotherHeader(above []Record, row Record, below []Record) bool {
	names := r.kindsIn([]Record{row})
	if slices.Contains(names, hasFigures) {
		return false
	}
	first, second := r.kindsIn(above), r.kindsIn(below)
	differs := false
	for i, kind := range second {
		if kind == hasFigures && names[i] != hasWords {
			return false
		}
		isOtherKind := kind != 0 && first[i] != 0 && kind&first[i] == 0
		isGone := first[i] != 0 && kind == 0 && names[i] == 0
		differs = differs || isOtherKind || isGone
	}
	return differs && slices.Contains(second, hasFigures)
}
