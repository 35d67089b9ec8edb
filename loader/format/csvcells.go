package format

import (
	"bytes"
	"encoding/hex"
	"math"
	"net/netip"
	"regexp"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/convert"
	"github.com/docload/docload/loader/document"
)

// appendCell appends the data of a cell that is not empty. It returns no type for one that stands for an empty cell.
func (r *csvReader) appendCell(dst []byte, c *column, cell []byte, scratch *Scratch) ([]byte, bsoncore.Type, error) {
	if r.options.isSheet {
		return r.appendSheetCell(dst, c, cell, scratch)
	}
	if c.inferred != typeString {
		out, kind, fits := c.appendInferred(dst, cell)
		if !fits && len(trimPadding(cell)) < len(cell) {
			out, kind, fits = c.appendInferred(dst, trimPadding(cell))
		}
		if fits {
			return out, kind, nil
		}
	}
	switch {
	case c.isNonText && len(trimPadding(cell)) == 0:
		return dst, 0, nil
	case r.nulls.inText(cell), c.isNonText && r.nulls.inNumbers(cell):
		scratch.Values.Warnings.Add(c.path, "a marker of a missing value is taken for an empty cell; --null lists others", 1)
		return dst, 0, nil
	case c.declared != nil:
		return r.appendDeclared(dst, c, cell, scratch)
	case c.inferred != typeString:
		scratch.Values.Warnings.Add(c.path,
			"the cell does not fit the column's inferred type, "+c.inferred+", and stays text; choose a type with --type", 1)
	case c.isKey:
		dst, kind := appendKey(dst, cell)
		return dst, kind, nil
	}
	return document.AppendText(dst, cell), bsoncore.TypeString, nil
}

func appendKey(dst, cell []byte) ([]byte, bsoncore.Type) {
	if out, isObjectID := appendObjectID(dst, cell); isObjectID {
		return out, bsoncore.TypeObjectID
	}
	return document.AppendText(dst, cell), bsoncore.TypeString
}

func (r *csvReader) appendDeclared(dst []byte, c *column, cell []byte, scratch *Scratch) ([]byte, bsoncore.Type, error) {
	dst, kind, err := scratch.converter.AppendText(dst, *c.declared, cell, c.name)
	if err != nil {
		err = document.Under(c.name, err)
	}
	return dst, kind, err
}

// appendInferred appends a cell as the column's type, if it fits that without loss. A fraction among
// integers is a double.
func (c *column) appendInferred(dst, cell []byte) ([]byte, bsoncore.Type, bool) {
	switch c.inferred {
	case typeBool:
		return bsoncore.AppendBoolean(dst, len(cell) == len("true")), bsoncore.TypeBoolean, isBool(cell)
	case typeObjectID:
		dst, fits := appendObjectID(dst, cell)
		return dst, bsoncore.TypeObjectID, fits
	}
	out, kind, fits := appendNumber(dst, cell, c.inferred == typeInt, c.mark)
	if !fits {
		if sign := infinitySign(cell); sign != 0 {
			return bsoncore.AppendDouble(dst, math.Inf(sign)), bsoncore.TypeDouble, true
		}
		plain := ungrouped(cell, c.mark)
		if plain != nil && (c.isMarkSure || convert.DecimalMarkOf(cell) == c.mark || !bytes.ContainsAny(cell, ".,")) {
			return appendNumber(dst, plain, c.inferred == typeInt, c.mark)
		}
	}
	mayBeGrouped := kind == bsoncore.TypeDouble && c.inferred == typeInt && !c.isMarkSure && convert.DecimalMarkOf(cell) == 0
	return out, kind, fits && !mayBeGrouped
}

func isBool(cell []byte) bool {
	switch string(cell) {
	case "true", "false", "True", "False", "TRUE", "FALSE":
		return true
	}
	return len(cell) <= len("false") && (bytes.EqualFold(cell, []byte("true")) || bytes.EqualFold(cell, []byte("false")))
}

// infinitySign reads an infinity as R, Python and JavaScript write it. It returns 0 for any other cell.
func infinitySign(cell []byte) int {
	switch string(cell) {
	case "Inf", "inf", "Infinity":
		return 1
	case "-Inf", "-inf", "-Infinity":
		return -1
	}
	return 0
}

// appendObjectID reads a cell as mongoexport writes an ObjectID.
func appendObjectID(dst, cell []byte) ([]byte, bool) {
	digits, isCall := bytes.CutPrefix(cell, []byte("ObjectId("))
	if !isCall || !bytes.HasSuffix(digits, []byte(")")) {
		return dst, false
	}
	digits = bytes.Trim(digits[:len(digits)-1], `"'`)
	out, err := hex.AppendDecode(dst, digits)
	return out, err == nil && len(digits) == 24
}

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
	return mark, whole == 0 && mark != 0 || whole == 1 && string(cell) != "-0" || whole > 1 && digits[0] != '0'
}

// appendNumber appends a number that has no grouping, if it loses nothing. A whole one is an integer if
// that is preferred, and otherwise a double.
func appendNumber(dst, cell []byte, prefersInt bool, decimalMark byte) ([]byte, bsoncore.Type, bool) {
	if prefersInt {
		out, kind, _ := document.AppendNumber(dst, cell)
		if isInt := kind == bsoncore.TypeInt32 || kind == bsoncore.TypeInt64; isInt && string(cell) != "-0" {
			return out, kind, true
		}
	}
	if decimalMark == '.' {
		if f, isShort := document.ParseShortFraction(cell); isShort { // most are, and need none of the checks below
			return bsoncore.AppendDouble(dst, f), bsoncore.TypeDouble, true
		}
	}
	mark, ok := plainNumber(cell)
	hasExponent := !ok
	if hasExponent {
		mark, ok = scientificNumber(cell)
	}
	switch {
	case !ok, mark != 0 && mark != decimalMark:
		return dst, 0, false
	case prefersInt && mark == 0 && !hasExponent:
		return dst, 0, false // past 64 bits
	case mark == ',':
		cell = bytes.Replace(cell, []byte(","), []byte("."), 1)
	}
	f, err := document.ParseDouble(cell)
	if mayRound := len(cell) > 15 && !hasExponent; mayRound { // the pattern bounds an exponent's digits
		ok = isExact(f, cell, mark != 0)
	}
	return bsoncore.AppendDouble(dst, f), bsoncore.TypeDouble, ok && err == nil
}

// isExact reports whether a double gives back the digits that it was made of.
func isExact(f float64, written []byte, hasFraction bool) bool {
	written = bytes.TrimLeft(written, "-0")
	precision := 0
	if hasFraction {
		written = bytes.TrimSuffix(bytes.TrimRight(written, "0"), []byte("."))
		_, fraction, _ := bytes.Cut(written, []byte("."))
		precision = len(fraction)
	}
	gives := func(precision int) bool {
		return bytes.Equal(bytes.TrimLeft(strconv.AppendFloat(nil, f, 'f', precision, 64), "-0"), written)
	}
	return gives(-1) || hasFraction && gives(precision) // as %.17g writes 0.1
}

// ungrouped returns a grouped number without its grouping, or nil. An address such as 192.168.100.200 is none.
func ungrouped(cell []byte, decimalMark byte) []byte {
	plain, isGrouped := convert.Ungroup(cell, decimalMark)
	if !isGrouped {
		return nil
	}
	if _, err := netip.ParseAddr(string(cell)); err == nil {
		return nil
	}
	return plain
}

// scientific is an exponent as spreadsheets and Python write it. 12e3 and 3E-12 may be codes.
var scientific = regexp.MustCompile(`^-?[0-9](([.,][0-9]{1,18}[eE]|e)[-+]|E\+|E-0)[0-9]{1,3}$`)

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
