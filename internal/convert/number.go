package convert

import (
	"bytes"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// mayBeGrouped reports whether the one mark in a number, as in 1,234, could part thousands.
func mayBeGrouped(number []byte, mark byte) bool {
	whole, rest, _ := bytes.Cut(bytes.TrimLeft(number, "+-"), []byte{mark})
	return len(rest) == 3 && len(whole) >= 1 && len(whole) <= 3 && whole[0] != '0'
}

// DecimalMarkOf returns the decimal mark of a number that could have no other, or 0.
func DecimalMarkOf(number []byte) byte {
	at := bytes.LastIndexAny(number, ".,")
	if at < 0 || at == len(number)-1 || len(bytes.Trim(number, "-0123456789., '\u00a0\u202f")) > 0 {
		return 0
	}
	switch mark := number[at]; {
	case bytes.IndexAny(number, ".,") == at:
		if !mayBeGrouped(number, mark) {
			return mark
		}
	case groupedByCommas.Match(number):
		return '.'
	case groupedByPoints.Match(number) && (mark == ',' || bytes.Count(number, []byte(".")) != pointsInAddress):
		return ','
	}
	return 0
}

// pointsInAddress is how many an IP address has, which may pass for a grouped number.
const pointsInAddress = 3

// Ungroup returns a number without what groups its thousands, and reports whether it had any. The
// decimal mark stays as it is.
func Ungroup(number []byte, decimalMark byte) ([]byte, bool) {
	pattern := groupedByCommas
	if decimalMark == ',' {
		pattern = groupedByPoints
	}
	if len(number) < len("1,000") || !pattern.Match(number) {
		return nil, false
	}
	return bytes.Map(func(r rune) rune {
		if '0' <= r && r <= '9' || r == '-' || r == '+' || r == rune(decimalMark) {
			return r
		}
		return -1
	}, number), true
}

// grouped matches a number whose thousands are all parted alike, so that 1 234,567 has a fraction. With
// commas, India's 12,34,567 is one too.
func grouped(separator, mark, indian string) *regexp.Regexp {
	return regexp.MustCompile(`^[-+]?[1-9]\d{0,2}((` + separator + `\d{3})+|` + indian + `([ '\x{a0}\x{202f}]\d{3})+)(` +
		mark + `\d+)?$`)
}

var (
	groupedByCommas = grouped(`,`, `\.`, `(,\d\d)+,\d{3}|`)
	groupedByPoints = grouped(`\.`, `,`, "")

	errAmbiguousMark = errors.New("its mark may part thousands or decimals; give --decimal-mark")
)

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
