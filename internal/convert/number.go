package convert

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

var errAmbiguousMark = errors.New("its mark may part thousands or decimals; give --decimal-mark")

// asNumber returns the text of a number with no grouping, and with a point as its decimal mark.
func (r request) asNumber() (string, error) {
	text := r.asText()
	if r.decimalMark == 0 && r.value.Type == bsoncore.TypeString && r.pointMayGroup && mayBeGrouped([]byte(text), '.') {
		return "", errAmbiguousMark
	}
	switch {
	case text == "" || strings.ContainsAny(text, "_xX"):
		return "", errOtherKind
	case r.value.Type != bsoncore.TypeString ||
		r.decimalMark != ',' && !strings.ContainsAny(text, ", '\u00a0\u202f") && strings.Count(text, ".") < 2:
		return text, nil
	case r.decimalMark == 0 && strings.Count(text, ",") == 1 && mayBeGrouped([]byte(text), ','):
		return "", errAmbiguousMark
	}
	if plain, isGrouped := Ungroup([]byte(text), '.'); isGrouped && r.decimalMark != ',' {
		return string(plain), nil
	}
	switch plain, isGrouped := Ungroup([]byte(text), ','); {
	case r.decimalMark == '.', !isGrouped && strings.Contains(text, "."):
		return "", errOtherKind
	case isGrouped:
		text = string(plain)
	}
	return strings.Replace(text, ",", ".", 1), nil
}

func toInt(r request) ([]byte, bsoncore.Type, error) {
	text, err := r.asNumber()
	if err != nil {
		return nil, 0, err
	}
	if r.decimalMark == 0 && text == r.asText() && r.value.Type == bsoncore.TypeString && mayBeGrouped([]byte(text), '.') {
		return nil, 0, errAmbiguousMark
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil { // 12.0 and 1e3 are whole too
		decimal, err := document.AppendDecimal(nil, text)
		if err != nil {
			return nil, 0, errOtherKind
		}
		exact, ok := document.Exact(bsoncore.Value{Type: bsoncore.TypeDecimal128, Data: decimal})
		if !ok || !exact.IsInt() || !exact.Num().IsInt64() {
			return nil, 0, errors.New("it has a fraction or needs over 64 bits; ask for double or decimal")
		}
		n = exact.Num().Int64()
	}
	if r.argument == "64" {
		return bsoncore.AppendInt64(r.dst, n), bsoncore.TypeInt64, nil
	}
	dst, kind := document.AppendInt(r.dst, n)
	if r.argument == "32" && kind != bsoncore.TypeInt32 {
		return nil, 0, errors.New("it needs over 32 bits")
	}
	return dst, kind, nil
}

func (r request) asDouble() (float64, error) {
	if f, ok := r.value.DoubleOK(); ok {
		return f, nil
	}
	text, err := r.asNumber()
	if err != nil {
		return 0, err
	}
	f, err := document.ParseDouble([]byte(text))
	if isLargeInteger := math.Abs(f) >= 1<<53 && !math.IsInf(f, 0) && !strings.ContainsAny(text, ".eE"); isLargeInteger &&
		strconv.FormatFloat(math.Abs(f), 'f', 0, 64) != strings.TrimLeft(text, "+-0") {
		return 0, errors.New("a double would round it; ask for int, decimal or string")
	}
	return f, err
}

func toDouble(r request) ([]byte, bsoncore.Type, error) {
	f, err := r.asDouble()
	return bsoncore.AppendDouble(r.dst, f), bsoncore.TypeDouble, err
}

func toDecimal(r request) ([]byte, bsoncore.Type, error) {
	text, err := r.asNumber()
	if err != nil {
		return nil, 0, err
	}
	dst, err := document.AppendDecimal(r.dst, text)
	return dst, bsoncore.TypeDecimal128, err
}
