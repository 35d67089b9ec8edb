package extjson

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json/jsontext"
	"fmt"
	"math"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// Encoder writes BSON as Extended JSON that Decoder reads back. The zero value writes the relaxed
// form, which keeps everything but the width of integers.
type Encoder struct {
	Canonical bool
	// KeepsWidths has the relaxed form mark the 64-bit integers that would be read back narrower.
	KeepsWidths bool
}

// AppendDocument appends a document on one line. It fails only on text that is not UTF-8.
func (e Encoder) AppendDocument(dst, doc []byte) ([]byte, error) {
	return e.appendFields(dst, doc, '{', '}')
}

// Show returns a value in the relaxed form, for a message.
func Show(v bsoncore.Value) string {
	shown, _ := Encoder{}.AppendValue(nil, v) // invalid text is shown with replacement characters
	return string(shown)
}

func (e Encoder) appendFields(dst, doc []byte, opening, closing byte) (_ []byte, err error) {
	separator := opening
	for field := range document.Fields(doc) {
		dst = append(dst, separator)
		separator = ','
		if opening == '{' {
			if dst, err = appendQuoted(dst, field.Name); err != nil {
				return dst, document.Under(string(field.Name), err)
			}
			dst = append(dst, ':')
		}
		if dst, err = e.AppendValue(dst, field.Value); err != nil {
			return dst, document.Under(string(field.Name), err)
		}
	}
	if separator == opening {
		dst = append(dst, opening)
	}
	return append(dst, closing), nil
}

// appendObject appends an inner object so that it is read back as one, whatever it looks like.
func (e Encoder) appendObject(dst, object []byte) ([]byte, error) {
	mayHaveKeyword := bytes.IndexByte(object, '$') >= 0 || bytes.IndexByte(object, '_') >= 0
	if !mayHaveKeyword || !needsEscape(object) {
		return e.AppendDocument(dst, object)
	}
	dst, err := e.AppendDocument(append(dst, `{"`+escapeKeyword+`":`...), object)
	return append(dst, '}'), err
}

func appendQuoted(dst, text []byte) ([]byte, error) { return jsontext.AppendQuote(dst, text) }

// AppendValue appends one value.
func (e Encoder) AppendValue(dst []byte, v bsoncore.Value) ([]byte, error) {
	switch v.Type {
	case bsoncore.TypeString:
		return appendQuoted(dst, document.Text(v))
	case bsoncore.TypeEmbeddedDocument:
		return e.appendObject(dst, v.Data)
	case bsoncore.TypeArray:
		return e.appendFields(dst, v.Data, '[', ']')
	case bsoncore.TypeInt32:
		return appendInt(dst, int64(v.Int32()), `{"$numberInt":"`, e.Canonical), nil
	case bsoncore.TypeInt64:
		n := v.Int64()
		return appendInt(dst, n, `{"$numberLong":"`, e.Canonical || e.KeepsWidths && n == int64(int32(n))), nil
	case bsoncore.TypeDouble:
		return e.appendDouble(dst, v.Double()), nil
	case bsoncore.TypeBoolean:
		return strconv.AppendBool(dst, v.Boolean()), nil
	case bsoncore.TypeNull:
		return append(dst, "null"...), nil
	case bsoncore.TypeObjectID:
		return append(hex.AppendEncode(append(dst, `{"$oid":"`...), v.Data), `"}`...), nil
	case bsoncore.TypeDateTime:
		if t, _ := document.AsTime(v); !e.Canonical && t.Year() >= 1970 && t.Year() <= 9999 {
			return appendDate(dst, t), nil
		}
		return append(appendInt(append(dst, `{"$date":`...), v.DateTime(), `{"$numberLong":"`, true), '}'), nil
	case bsoncore.TypeBinary:
		return appendBinary(dst, v)
	default:
		return e.appendRare(dst, v)
	}
}

func appendInt(dst []byte, n int64, wrapper string, wrapped bool) []byte {
	if !wrapped {
		return strconv.AppendInt(dst, n, 10)
	}
	return append(strconv.AppendInt(append(dst, wrapper...), n, 10), `"}`...)
}

func (e Encoder) appendDouble(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, `{"$numberDouble":"NaN"}`...)
	case math.IsInf(f, 1):
		return append(dst, `{"$numberDouble":"Infinity"}`...)
	case math.IsInf(f, -1):
		return append(dst, `{"$numberDouble":"-Infinity"}`...)
	case e.Canonical:
		return append(Encoder{}.appendDouble(append(dst, `{"$numberDouble":"`...), f), `"}`...)
	}
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e18) {
		return strconv.AppendFloat(dst, f, 'E', -1, 64)
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...) // or it would be read back as an integer
	}
	return dst
}

func appendDate(dst []byte, t time.Time) []byte {
	return append(t.AppendFormat(append(dst, `{"$date":"`...), time.RFC3339Nano), `"}`...)
}

func appendBinary(dst []byte, v bsoncore.Value) ([]byte, error) {
	if t, ok := document.AsTime(v); ok {
		return appendDate(dst, t), nil
	}
	if point, ok := document.AsGeoPoint(v); ok {
		dst = Encoder{}.appendDouble(append(dst, `{"$geoPoint":{"latitude":`...), point.Latitude)
		return append(Encoder{}.appendDouble(append(dst, `,"longitude":`...), point.Longitude), "}}"...), nil
	}
	if path, ok := document.AsReference(v); ok {
		return appendAround(dst, `{"$reference":`, path, "}")
	}
	if numbers, ok := document.AsVector(v); ok {
		return Encoder{}.AppendDocument(dst, document.VectorMap(numbers))
	}
	subtype, data := v.Binary()
	dst = base64.StdEncoding.AppendEncode(append(dst, `{"$binary":{"base64":"`...), data)
	return append(hex.AppendEncode(append(dst, `","subType":"`...), []byte{subtype}), `"}}`...), nil
}

func appendAround(dst []byte, before string, text []byte, after string) ([]byte, error) {
	dst, err := appendQuoted(append(dst, before...), text)
	return append(dst, after...), err
}

func (e Encoder) appendRare(dst []byte, v bsoncore.Value) (_ []byte, err error) {
	switch v.Type {
	case bsoncore.TypeDecimal128:
		return appendAround(dst, `{"$numberDecimal":`, []byte(document.AsDecimal(v).String()), "}")
	case bsoncore.TypeTimestamp:
		t, i := v.Timestamp()
		return fmt.Appendf(dst, `{"$timestamp":{"t":%d,"i":%d}}`, t, i), nil
	case bsoncore.TypeRegex:
		pattern, options := v.Regex()
		if dst, err = appendAround(dst, `{"$regularExpression":{"pattern":`, []byte(pattern), ","); err != nil {
			return dst, err
		}
		return appendAround(dst, `"options":`, []byte(options), "}}")
	case bsoncore.TypeSymbol:
		return appendAround(dst, `{"$symbol":`, document.Text(v), "}")
	case bsoncore.TypeJavaScript:
		return appendAround(dst, `{"$code":`, document.Text(v), "}")
	case bsoncore.TypeCodeWithScope:
		source, scope := v.CodeWithScope()
		if dst, err = appendAround(dst, `{"$code":`, []byte(source), `,"$scope":`); err == nil {
			dst, err = e.appendObject(dst, scope)
		}
		return append(dst, '}'), err
	case bsoncore.TypeDBPointer:
		namespace, id := v.DBPointer()
		return appendAround(dst, `{"$dbPointer":{"$ref":`, []byte(namespace), fmt.Sprintf(`,"$id":{"$oid":"%x"}}}`, id))
	case bsoncore.TypeMinKey:
		return append(dst, `{"$minKey":1}`...), nil
	case bsoncore.TypeMaxKey:
		return append(dst, `{"$maxKey":1}`...), nil
	default:
		return append(dst, `{"$undefined":true}`...), nil
	}
}
