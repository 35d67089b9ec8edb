package format

import (
	"bytes"
	"cmp"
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
	first, last []float64
}

// isCounter reports whether a column numbers the rows. Such a one soon exceeds the sum of its first values.
func (s columnSums) isCounter(i int) bool { return s.last[i]-s.first[i] == float64(s.terms[i]-1) }

// findSums looks for a row that has no label, and the sums of the columns. No complete record may follow it. In a table that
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
		switch row := table[last]; {
		case r.hasGap(row) && r.equalsSums(row, table[:last]):
			r.odd.add(row, errTotals)
			return
		case r.isCompleteRecord(row):
			return
		}
	}
}

func (r *csvReader) beginsEmpty(row Record) bool {
	text := bytes.TrimPrefix(row.Text, []byte(`""`))
	return len(text) > 0 && text[0] == r.cells.delimiter
}

// hasGap reports whether a row leaves empty a column that most rows fill.
func (r *csvReader) hasGap(row Record) bool {
	cells := r.cellsOf(row)
	return slices.ContainsFunc(r.columns, func(c *column) bool { return c.isFilled && c.isEmptyIn(cells) })
}

func (c *column) isEmptyIn(cells []string) bool {
	return c.position >= len(cells) || isEmptyCell(cells[c.position])
}

// isUnlabelled reports whether a row lacks all that could name a record: words, a key, and the first cell that most rows fill.
func (r *csvReader) isUnlabelled(row Record) bool {
	cells := r.cellsOf(row)
	first := slices.IndexFunc(r.columns, func(c *column) bool { return c.isFilled })
	hasKey := slices.ContainsFunc(r.columns, func(c *column) bool { return r.options.isKey(c.path) && !c.isEmptyIn(cells) })
	return first >= 0 && r.columns[first].isEmptyIn(cells) && !hasKey &&
		!slices.ContainsFunc(cells, func(cell string) bool { return r.kindOf(cell) == hasWords })
}

func (r *csvReader) sumsOf(rows []Record) (all []columnSums) {
	for _, mark := range []byte(".,") {
		width := len(r.columns)
		s := columnSums{
			decimalMark: mark,
			sums:        make([]float64, width),
			terms:       make([]int, width),
			first:       make([]float64, width),
			last:        make([]float64, width),
		}
		for _, row := range rows {
			for i, number := range r.numbersIn(row, mark) {
				s.sums[i] += number
				s.terms[i]++
				s.first[i] = cmp.Or(s.first[i], number)
				s.last[i] = number
			}
		}
		all = append(all, s)
	}
	return all
}

// equalsSums reports whether a row has the sums of the columns. With no label one sum is enough, as the other numbers may be
// means. Otherwise each cell that it fills must be one.
func (r *csvReader) equalsSums(row Record, above []Record) bool {
	const rounding = 0.005 // the terms may be shown with fewer digits than were added
	isSum := func(number float64, s columnSums, i int) bool {
		return math.Abs(number-s.sums[i]) <= rounding*math.Abs(number)
	}
	needed := 1
	if !r.isUnlabelled(row) {
		needed = len(slices.DeleteFunc(r.cellsOf(row), func(cell string) bool { return r.kindOf(cell) == 0 }))
	}
	return r.countFitting(row, r.sumsOf(above), isSum) >= max(needed, 1)
}

func (r *csvReader) exceedsFirstSums(row Record) bool {
	exceeds := func(number float64, s columnSums, i int) bool {
		return !s.isCounter(i) && math.Abs(number) > math.Abs(s.sums[i])
	}
	return r.isUnlabelled(row) && r.countFitting(row, r.odd.firstSums, exceeds) > 0
}

// countFitting compares a row's numbers with the sums of their columns, by the decimal mark under which most fit.
// A sum of very few terms may fit by chance.
func (r *csvReader) countFitting(row Record, all []columnSums, fits func(number float64, s columnSums, i int) bool) (most int) {
	const fewestTerms = 3
	for _, s := range all {
		fitting := 0
		for i, number := range r.numbersIn(row, s.decimalMark) {
			if s.terms[i] >= fewestTerms && fits(number, s, i) {
				fitting++
			}
		}
		most = max(most, fitting)
	}
	return most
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
