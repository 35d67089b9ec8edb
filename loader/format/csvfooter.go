package format

import (
	"bytes"
	"iter"
)

// meanWords label a row only below one of totals. Elsewhere they may name a record, such as a grade.
var meanWords = []string{"average", "mean", "median"}

// isNoteOrSummary reports whether a row fills only its first cell, or has the label of a total or a mean there.
func (r *csvReader) isNoteOrSummary(row Record) bool {
	label, rest, _ := bytes.Cut(row.Text, []byte{r.cells.delimiter})
	label = bytes.Trim(label, `"`)
	return r.cells.isEmpty(rest) || isTotalLabel(label) || hasLabel(label, meanWords)
}

// isInFooter reports whether a row is one that may follow a table's last totals.
func (r *csvReader) isInFooter(row Record) bool { return r.isNoteOrSummary(row) || r.isUnlabelled(row) }

// recordFollows looks only at the next row.
func (r *csvReader) recordFollows(below iter.Seq[Record]) bool {
	for row := range below {
		return !r.odd.isInSecondTable(row.Line) && !r.isNoteOrSummary(row)
	}
	return false
}

// onlyFooterFollows reports whether the table ends soon, and with no record more.
func (r *csvReader) onlyFooterFollows(below iter.Seq[Record]) bool {
	const mostFooterRows = 20
	count := 0
	for row := range below {
		if r.odd.isInSecondTable(row.Line) {
			break
		}
		count++
		if count >= mostFooterRows || !r.isInFooter(row) {
			return false
		}
	}
	return true
}
