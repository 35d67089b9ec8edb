package format

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/docload/docload/internal/convert"
)

// The types that are inferred. The history stores these names.
const (
	typeString      = "string"
	typeInt         = "int"
	typeDouble      = "double"
	typeCommaDouble = "double,"
	typeBool        = "bool"
	typeArray       = "array"
)

// marks is a set of decimal marks.
type marks struct{ point, comma bool }

func (m *marks) add(mark byte) { m.point, m.comma = m.point || mark == '.', m.comma || mark == ',' }

// sole returns the one mark in the set, or 0.
func (m marks) sole() byte {
	switch m {
	case marks{point: true}:
		return '.'
	case marks{comma: true}:
		return ','
	}
	return 0
}

// evidence is what a sample shows of one column.
type evidence struct {
	filled, notBool, notInt bool
	notDouble               marks // with which of them it is none
	shown                   marks // by numbers that could have no other

	numbers, words int // counted until there are too many words for them to be strays
	word           []byte
	fractions      bool
	wordLine       int64
}

// mostStrayWords covers a row of units and one of totals.
const mostStrayWords = 2

func (e *evidence) countWords(cell []byte, line int64) {
	if len(cell) == 0 || e.words > mostStrayWords {
		return
	}
	_, isScientific := scientificNumber(cell)
	switch mark, isPlain := plainNumber(cell); {
	case isPlain || isScientific:
		e.numbers, e.fractions = e.numbers+1, e.fractions || mark != 0 || isScientific
	case '0' <= cell[0] && cell[0] <= '9' || cell[0] == '+': // a code, which is text by right
		e.words = mostStrayWords + 1
	case e.words == 0:
		e.words, e.word, e.wordLine = 1, bytes.Clone(cell), line
	default:
		e.words++
	}
}

func (e *evidence) add(cell []byte) {
	if len(cell) == 0 {
		return
	}
	const longestNumber = 40
	if e.filled = true; len(cell) < longestNumber && cell[0] <= '9' && e.shown.sole() == 0 {
		mark, _ := scientificNumber(cell)
		e.shown.add(cmp.Or(mark, convert.ShowsMark(cell)))
	}
	var buffer [8]byte
	misfits := func(inferred string, mark byte) bool {
		_, _, fits := appendInferred(buffer[:0], cell, inferred, mark)
		return !fits
	}
	e.notBool, e.notInt = e.notBool || misfits(typeBool, 0), e.notInt || misfits(typeInt, 0)
	if e.notInt || len(cell) > 15 { // a short integer is a double too
		e.notDouble = marks{point: e.notDouble.point || misfits(typeDouble, '.'), comma: e.notDouble.comma || misfits(typeDouble, ',')}
	}
}

// inferTypes gives each column that has no declared type the one that all its sampled cells fit.
func (r *csvReader) inferTypes() error {
	found := make([]evidence, len(r.columns))
	var scratch Scratch
	for _, record := range r.ahead {
		if cells, err := r.rows.split(record.Text, len(found), &scratch); err == nil && record.Err == nil && len(cells) <= len(found) {
			for i, cell := range cells {
				found[i].add(cell)
				found[i].countWords(cell, record.Line)
			}
		}
	}
	fileMark := r.fileMark(found)
	r.layout.PointMayGroup = fileMark != '.' || slices.ContainsFunc(r.columns, func(c *column) bool {
		return found[c.position].shown.comma && (c.declared != nil || slices.Contains(r.options.Untyped, c.name))
	})
	inferred := map[string]string{}
	for i, c := range r.columns {
		c.inferred, c.mark = typeString, cmp.Or(r.options.decimalMark(), found[i].shown.sole(), fileMark)
		// An empty column says nothing of its type, unless rows beyond the sample may be stored as text.
		if c.declared == nil && !slices.Contains(r.options.Untyped, c.name) && (found[i].filled || r.err != io.EOF) {
			inferred[c.name] = found[i].typeWith(c.mark)
		}
	}
	agreed, err := r.options.agree(inferred)
	for i, c := range r.columns {
		if _, ok := inferred[c.name]; ok {
			r.adopt(c, agreed[c.name], found[i])
		}
		switch {
		case c.declared != nil:
			r.layout.Types = append(r.layout.Types, c.name+": "+c.declared.String())
		case slices.Contains(r.options.Untyped, c.name):
			r.layout.Types = append(r.layout.Types, c.name+": string, or as --type says")
		case !c.unnamed || found[i].filled:
			r.layout.Types = append(r.layout.Types, c.name+": "+c.inferred)
		}
	}
	return err
}

// fileMark returns the mark for a column that does not show its own, or 0 if there is no telling.
func (r *csvReader) fileMark(found []evidence) byte {
	var shown marks
	for _, e := range found {
		shown.add(e.shown.sole())
	}
	switch {
	case shown.sole() == ',':
		return ','
	case r.rows.delimiter == ';' && !shown.point: // semicolons come from places where 1.234 is over a thousand
		return 0
	}
	return '.'
}

func (e evidence) numberType() string {
	if e.fractions {
		return typeDouble
	}
	return typeInt
}

func (e evidence) typeWith(mark byte) string {
	switch {
	case !e.filled:
	case !e.notBool:
		return typeBool
	case !e.notInt:
		return typeInt
	case mark == '.' && !e.notDouble.point:
		return typeDouble
	case mark == ',' && !e.notDouble.comma:
		return typeCommaDouble
	}
	return typeString
}

// adopt gives a column the collection's type. Its mark too, unless this file shows another.
func (r *csvReader) adopt(c *column, agreed string, e evidence) {
	switch agreed {
	case typeInt, typeBool:
		c.inferred = agreed
	case typeDouble:
		c.inferred, c.mark = typeDouble, cmp.Or(c.mark, '.')
	case typeCommaDouble:
		c.inferred, c.mark = typeDouble, cmp.Or(r.options.decimalMark(), e.shown.sole(), ',')
	default:
		if e.numbers > 2*e.words && e.words > 0 && e.words <= mostStrayWords {
			r.layout.Notes = append(r.layout.Notes, fmt.Sprintf("column %q stays text because of line %d, %.40q, and later files follow; "+
				"if it should hold numbers, give --type %[1]s=%[4]s and remove or mend that line", c.name, e.wordLine, e.word, e.numberType()))
		}
		if e.notInt && e.typeWith(c.mark) == typeString && e.notDouble != (marks{point: true, comma: true}) {
			r.layout.Notes = append(r.layout.Notes, fmt.Sprintf(
				"column %q stays text, as its marks may part thousands or decimals; give --type %[1]s=double and --decimal-mark", c.name))
		}
	}
}
