package format

import (
	"iter"
	"slices"
	"strings"
)

// statisticWords label a row only below one of totals. Elsewhere they may name a record, such as a grade.
var statisticWords = []string{"average", "mean", "median", "min", "minimum", "max", "maximum", "count"}

func isEmptyCell(cell string) bool { return strings.TrimSpace(cell) == "" }

func (r *csvReader) filledCellsOf(row Record) []string {
	return slices.DeleteFunc(r.cellsOf(row), isEmptyCell)
}

// isNote reports whether a row fills one cell at most.
func (r *csvReader) isNote(row Record) bool { return len(r.filledCellsOf(row)) <= 1 }

// labelOf returns a row's first filled cell.
func (r *csvReader) labelOf(row Record) []byte {
	if filled := r.filledCellsOf(row); len(filled) > 0 {
		return []byte(filled[0])
	}
	return nil
}

// isSummary reports whether a row has the label of a total or another statistic.
func (r *csvReader) isSummary(row Record) bool {
	label := r.labelOf(row)
	return isTotalLabel(label) || hasLabel(label, statisticWords)
}

// isCompleteRecord reports whether a row shows that the table goes on. One with a gap does not, as it may be a note.
func (r *csvReader) isCompleteRecord(row Record) bool {
	return !r.isNote(row) && !r.hasGap(row) && !r.isSummary(row) && !r.odd.isHeader(row)
}

// recordFollows looks only at the next row.
func (r *csvReader) recordFollows(below iter.Seq[Record]) bool {
	for row := range below {
		return !r.odd.isInSecondTable(row.Line) && r.isCompleteRecord(row)
	}
	return false
}

// footerIn returns the rest of the table, if that is short and has no complete record.
func (r *csvReader) footerIn(below iter.Seq[Record]) (footer []Record, isFooter bool) {
	const mostFooterRows = 20
	for row := range below {
		if r.odd.isInSecondTable(row.Line) {
			break
		}
		if len(footer) == mostFooterRows || r.isCompleteRecord(row) {
			return nil, false
		}
		footer = append(footer, row)
	}
	return footer, true
}

// isInFooter judges a row that is just below totals. One that more totals follow is a record, unless its label says otherwise.
func (r *csvReader) isInFooter(row Record, below iter.Seq[Record]) bool {
	footer, isFooter := r.footerIn(below)
	if !isFooter || r.isSummary(row) {
		return isFooter
	}
	holdsTotals := func(later Record) bool { return isTotalLabel(r.labelOf(later)) && !r.isNote(later) }
	return (r.isNote(row) || r.isUnlabelled(row)) && !slices.ContainsFunc(footer, holdsTotals)
}
