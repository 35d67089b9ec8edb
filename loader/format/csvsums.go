package format

import (
	"bytes"
	"iter"
	"math"
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// columnSums has the sum of each column's numbers, as one decimal mark reads them.
type columnSums struct {
	decimalMark byte
	sums        []float64
	terms       []int // that are not 0
}

// findSums looks for a last row that has no label, and the sums of the columns. Only notes may follow it. In a table that
// is longer than its sample it can only prepare for that row.
func (r *csvReader) findSums(table []Record) {
	const enoughToExceed = 200
	if isLongerThanSample := r.err == nil && r.odd.secondTable == 0; isLongerThanSample {
		if !slices.ContainsFunc(table, r.beginsEmpty) {
			r.odd.firstSums = r.sumsOf(table[:min(len(table), enoughToExceed)])
		}
		return
	}
	for last := len(table) - 1; last >= max(len(table)-mostOddRows, 0); last-- {
		row := table[last]
		if r.isUnlabelled(row) && r.equalsSums(row, table[:last]) {
			r.odd.add(row, errTotals)
			return
		}
		if r.isFullRow(row, true) {
			return
		}
	}
}

func (r *csvReader) beginsEmpty(row Record) bool {
	text := bytes.TrimPrefix(row.Text, []byte(`""`))
	return len(text) > 0 && text[0] == r.cells.delimiter
}

// isUnlabelled reports whether a row has no words, and leaves empty a column that most rows fill.
func (r *csvReader) isUnlabelled(row Record) bool {
	cells := r.cellsOf(row)
	if slices.ContainsFunc(cells, func(cell string) bool { return r.kindOf(cell) == hasWords }) {
		return false
	}
	return slices.ContainsFunc(r.columns, func(c *column) bool {
		return c.isFilled && c.position < len(cells) && cells[c.position] == ""
	})
}

func (r *csvReader) sumsOf(rows []Record) (all []columnSums) {
	for _, mark := range []byte(".,") {
		s := columnSums{decimalMark: mark, sums: make([]float64, len(r.columns)), terms: make([]int, len(r.columns))}
		for _, row := range rows {
			for i, number := range r.numbersIn(row, mark) {
				s.sums[i] += number
				s.terms[i]++
			}
		}
		all = append(all, s)
	}
	return all
}

// equalsSums reports whether half a row's numbers or more are the sums of their columns. The others may be means.
func (r *csvReader) equalsSums(row Record, above []Record) bool {
	const rounding = 0.005 // the terms may be shown with fewer digits than were added
	isSum := func(number, sum float64) bool { return math.Abs(number-sum) <= rounding*math.Abs(number) }
	return slices.ContainsFunc(r.sumsOf(above), func(s columnSums) bool {
		fitting, numbers := r.countFitting(row, s, isSum)
		return fitting > 0 && 2*fitting >= numbers
	})
}

// exceedsFirstSums asks that of all a row's numbers, as a counter alone soon exceeds the sum of its first values.
func (r *csvReader) exceedsFirstSums(row Record) bool {
	exceeds := func(number, sum float64) bool { return math.Abs(number) > math.Abs(sum) }
	return r.isUnlabelled(row) && slices.ContainsFunc(r.odd.firstSums, func(s columnSums) bool {
		fitting, numbers := r.countFitting(row, s, exceeds)
		return fitting > 0 && fitting == numbers
	})
}

// countFitting compares a row's numbers with the sums of their columns. A sum of very few terms may fit by chance.
func (r *csvReader) countFitting(row Record, s columnSums, fits func(number, sum float64) bool) (fitting, numbers int) {
	const fewestTerms = 3
	for i, number := range r.numbersIn(row, s.decimalMark) {
		numbers++
		if s.terms[i] >= fewestTerms && fits(number, s.sums[i]) {
			fitting++
		}
	}
	return fitting, numbers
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
