package format

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/convert"
	"github.com/docload/docload/loader/document"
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

// plainNumber reports whether a cell is a number that loses nothing by becoming one: no plus sign,
// leading zero, exponent or grouping. The mark is what parts its fraction off, or 0.
func plainNumber(cell []byte) (mark byte, ok bool) {
	digits := bytes.TrimPrefix(cell, []byte("-"))
	whole := len(digits)
	for i, c := range digits {
		if '0' <= c && c <= '9' {
			continue
		}
		if c != '.' && c != ',' || mark != 0 || i == len(digits)-1 {
			return 0, false
		}
		mark, whole = c, i
	}
	return mark, whole == 1 && string(cell) != "-0" || whole > 1 && digits[0] != '0'
}

// appendInferred appends a cell as the given type, if it fits that without loss.
func appendInferred(dst, cell []byte, inferred string, decimalMark byte) ([]byte, bsoncore.Type, bool) {
	if inferred == typeBool {
		isTrue := bytes.EqualFold(cell, []byte("true"))
		return bsoncore.AppendBoolean(dst, isTrue), bsoncore.TypeBoolean, isTrue || bytes.EqualFold(cell, []byte("false"))
	}
	mark, ok := plainNumber(cell)
	switch {
	case !ok && inferred == typeDouble && scientific.Match(cell):
		return appendScientific(dst, cell, decimalMark)
	case !ok, mark != 0 && (inferred != typeDouble || mark != decimalMark):
		return dst, 0, false
	case inferred == typeInt:
		dst, kind, err := document.AppendNumber(dst, cell)
		return dst, kind, err == nil && kind != bsoncore.TypeDecimal128
	case mark == ',':
		cell = bytes.Replace(cell, []byte(","), []byte("."), 1)
	}
	f, err := document.ParseDouble(cell)
	if alwaysExact := len(cell) <= 15; !alwaysExact {
		if mark != 0 {
			cell = bytes.TrimSuffix(bytes.TrimRight(cell, "0"), []byte("."))
		}
		ok = strconv.FormatFloat(f, 'f', -1, 64) == string(cell)
	}
	return bsoncore.AppendDouble(dst, f), bsoncore.TypeDouble, ok && err == nil
}

// scientific is an exponent as spreadsheets and Python write it. 12e3 and 3E-12 may be codes.
var scientific = regexp.MustCompile(`^-?[1-9]([.,][0-9]{1,16}[eE]|e)[-+][0-9]{2,3}$`)

func appendScientific(dst, cell []byte, decimalMark byte) ([]byte, bsoncore.Type, bool) {
	if at := bytes.IndexAny(cell, ".,"); at >= 0 && cell[at] != decimalMark {
		return dst, 0, false
	}
	f, err := document.ParseDouble(bytes.Replace(cell, []byte(","), []byte("."), 1))
	return bsoncore.AppendDouble(dst, f), bsoncore.TypeDouble, err == nil
}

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
	wordLine       int64
}

// mostStrayWords covers a row of units and one of totals.
const mostStrayWords = 2

func (e *evidence) countWords(cell []byte, line int64) {
	if len(cell) == 0 || e.words > mostStrayWords {
		return
	}
	switch _, isNumber := plainNumber(cell); {
	case isNumber:
		e.numbers++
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
		e.shown.add(convert.ShowsMark(cell))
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
	r.layout.PointMayGroup = fileMark != '.'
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
			r.layout.Notes = append(r.layout.Notes, fmt.Sprintf("column %q stays text because of line %d, %.40q; if that line is units, "+
				"a total or another header, remove it, or give --type %[1]s=double to have it rejected", c.name, e.wordLine, e.word))
		}
		if e.notInt && e.typeWith(c.mark) == typeString && e.notDouble != (marks{point: true, comma: true}) {
			r.layout.Notes = append(r.layout.Notes, fmt.Sprintf(
				"column %q stays text, as its marks may part thousands or decimals; give --type %[1]s=double and --decimal-mark", c.name))
		}
	}
}
