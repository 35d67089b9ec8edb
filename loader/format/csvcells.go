package format

import (
	"bytes"
	"regexp"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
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
	hasExponent := !ok && inferred == typeDouble
	if hasExponent {
		mark, ok = scientificNumber(cell)
	}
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
	if mayRound := len(cell) > 15 && !hasExponent; mayRound { // the pattern bounds an exponent's digits
		if mark != 0 {
			cell = bytes.TrimSuffix(bytes.TrimRight(cell, "0"), []byte("."))
		}
		ok = strconv.FormatFloat(f, 'f', -1, 64) == string(cell)
	}
	return bsoncore.AppendDouble(dst, f), bsoncore.TypeDouble, ok && err == nil
}

// scientific is an exponent as spreadsheets and Python write it. 12e3 and 3E-12 may be codes.
var scientific = regexp.MustCompile(`^-?[0-9](([.,][0-9]{1,16}[eE]|e)[-+]|E\+|E-0)[0-9]{1,3}$`)

// scientificNumber is plainNumber for a cell with an exponent.
func scientificNumber(cell []byte) (mark byte, ok bool) {
	if !bytes.ContainsAny(cell, "eE") || !scientific.Match(cell) {
		return 0, false
	}
	if at := bytes.IndexAny(cell, ".,"); at >= 0 {
		mark = cell[at]
	}
	return mark, true
}
