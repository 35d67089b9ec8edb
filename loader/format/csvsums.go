package format

import (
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

// findSums looks for a last row that has no label, and the sums of the columns. In a table that is longer than
// its sample it can only prepare for that row.
func (r *csvReader) findSums(table []Record) {
	const enoughToExceed = 200
	beginsEmpty := func(row Record) bool { return len(row.Text) == 0 || row.Text[0] == r.cells.delimiter }
	first := slices.IndexFunc(table, beginsEmpty)
	switch isLongerThanSample := r.err == nil && r.odd.secondTable == 0; {
	case first < 0 && isLongerThanSample:
		r.odd.firstSums = r.sumsOf(table[:min(len(table), enoughToExceed)])
	case first < 0, isLongerThanSample:
	case slices.ContainsFunc(table[first+1:], func(row Record) bool { return r.isFullRow(row, true) }):
	case r.holdsSums(table[first], r.sumsOf(table[:first]), equalsSum):
		r.odd.add(table[first], errTotals)
	}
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

func equalsSum(number, sum float64) bool {
	const tolerance = 1e-9
	return math.Abs(number-sum) <= tolerance*math.Abs(number)
}

func exceedsSum(number, sum float64) bool { return sum > 0 && number > sum }

// holdsSums reports whether a row has no label and no text, and half its numbers or more fit their columns' sums.
// A sum of very few terms may fit by chance.
func (r *csvReader) holdsSums(row Record, all []columnSums, fits func(number, sum float64) bool) bool {
	const fewestTerms = 3
	cells := r.cellsOf(row)
	if len(cells) < 2 || cells[0] != "" || slices.ContainsFunc(cells, func(cell string) bool { return r.kindOf(cell) == hasWords }) {
		return false
	}
	return slices.ContainsFunc(all, func(s columnSums) bool {
		var numbers, fitting int
		for i, number := range r.numbersIn(row, s.decimalMark) {
			numbers++
			if s.terms[i] >= fewestTerms && fits(number, s.sums[i]) {
				fitting++
			}
		}
		return fitting > 0 && 2*fitting >= numbers
	})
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
