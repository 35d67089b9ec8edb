package format

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/convert"
	"github.com/docload/docload/loader/document"
)

// The types that are inferred. The history stores these names.
const (
	typeString = "string"
	typeInt    = "int"
	typeDouble = "double"
	typeBool   = "bool"
	typeArray  = "array"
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

// evidence is what a sample shows of one column.
type evidence struct {
	filled                     bool
	notBool, notInt, notDouble bool
	mark                       byte // the one that its numbers have
	markIsDecimal              bool // one of them cannot be a thousands separator
}

func (e *evidence) add(cell []byte) {
	if len(cell) == 0 || e.notBool && e.notInt && e.notDouble {
		return
	}
	e.filled = true
	if mark, ok := plainNumber(cell); ok && mark != 0 && (e.mark == 0 || e.mark == mark) {
		e.mark, e.markIsDecimal = mark, e.markIsDecimal || !convert.MayBeGrouped(cell, mark)
	}
	var buffer [8]byte
	misfits := func(inferred string) bool {
		_, _, fits := appendInferred(buffer[:0], cell, inferred, e.mark)
		return !fits
	}
	e.notBool, e.notInt, e.notDouble = e.notBool || misfits(typeBool), e.notInt || misfits(typeInt), e.notDouble || misfits(typeDouble)
}

// inferTypes gives each column that has no declared type the one that all its sampled cells fit.
func (r *csvReader) inferTypes() error {
	found := make([]evidence, len(r.columns))
	var scratch Scratch
	for _, record := range r.ahead {
		if cells, err := r.rows.split(record.Text, len(found), &scratch); err == nil && record.Err == nil && len(cells) <= len(found) {
			for i, cell := range cells {
				found[i].add(cell)
			}
		}
	}
	inferred := map[string]string{}
	for i, c := range r.columns {
		c.inferred = typeString
		// An empty column says nothing of its type, unless rows beyond the sample may be stored as text.
		if c.declared == nil && !slices.Contains(r.options.Untyped, c.name) && (found[i].filled || r.err != io.EOF) {
			inferred[c.name] = r.typeOf(c, found[i], found)
		}
	}
	agreed, err := r.options.agree(inferred)
	for _, c := range r.columns {
		if _, ok := inferred[c.name]; ok && slices.Contains([]string{typeInt, typeDouble, typeBool}, agreed[c.name]) {
			c.inferred = agreed[c.name]
		}
		if c.declared != nil {
			r.layout.Types = append(r.layout.Types, c.name+": "+c.declared.String())
		} else if !c.unnamed || found[c.position].filled {
			r.layout.Types = append(r.layout.Types, c.name+": "+c.inferred)
		}
	}
	return err
}

// typeOf settles a column's decimal mark and returns its type.
func (r *csvReader) typeOf(c *column, e evidence, all []evidence) string {
	fileHas := func(mark byte) bool {
		return slices.ContainsFunc(all, func(e evidence) bool { return !e.notDouble && e.markIsDecimal && e.mark == mark })
	}
	switch c.mark = '.'; {
	case r.options.DecimalMark != "":
		c.mark = r.options.DecimalMark[0]
	case e.markIsDecimal:
		c.mark = e.mark
	case e.notDouble:
	case fileHas(',') && !fileHas('.'):
		c.mark = ','
	case e.mark == '.' && r.rows.delimiter == ';' && !fileHas('.'):
		c.mark = 0 // semicolons come from places where 1.234 is over a thousand
	}
	switch {
	case !e.filled:
		return typeString
	case !e.notBool:
		return typeBool
	case !e.notInt:
		return typeInt
	case !e.notDouble && e.mark == c.mark && e.mark != 0:
		return typeDouble
	case !e.notDouble && e.mark != 0:
		r.layout.Notes = append(r.layout.Notes, fmt.Sprintf(
			"column %q stays text, as its %q may part thousands or decimals; give --type %s=double and --decimal-mark", c.name, e.mark, c.name))
	}
	return typeString
}
