package extjson

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"uuid"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// A wrapper is an object, such as {"$oid":"…"}, that stands for a value of another type.
type wrapper struct {
	form      string // shown when it is malformed
	companion string // the one other name that the object may hold
	// convert appends the value's data. Wrappers within it have been converted already.
	convert func(w wrapped) ([]byte, bsoncore.Type, bool)
}

type wrapped struct {
	dst              []byte
	value, companion bsoncore.Value
	field            []byte
	values           *document.Values
}

// escapeKeyword wraps an object that would otherwise be read as another value.
const escapeKeyword = "$object"

var wrappers = map[string]wrapper{
	"$oid":               {form: `"24 hex digits"`, convert: objectID},
	"$numberInt":         {form: `"a 32-bit integer"`, convert: numberInt},
	"$numberLong":        {form: `"a 64-bit integer"`, convert: numberLong},
	"$numberDouble":      {form: `"a number"`, convert: numberDouble},
	"$numberDecimal":     {form: `"a number of at most 34 digits"`, convert: numberDecimal},
	"$date":              {form: `"2031-02-03T04:05:06Z", a time with its zone, or milliseconds since 1970`, convert: date},
	"$binary":            {form: `{"base64":"…","subType":"00"}`, companion: "$type", convert: binaryData},
	"$uuid":              {form: `"8-4-4-4-12 hex digits"`, convert: hyphenatedUUID},
	"$timestamp":         {form: `{"t":1,"i":1}`, convert: timestamp},
	"$regularExpression": {form: `{"pattern":"…","options":"…"}`, convert: regularExpression},
	"$regex":             {form: `"…","$options":"…"`, companion: "$options", convert: legacyRegex},
	"$code":              {form: `"…"`, companion: "$scope", convert: code},
	"$symbol":            {form: `"…"`, convert: symbol},
	"$dbPointer":         {form: `{"$ref":"…","$id":{"$oid":"…"}}`, convert: dbPointer},
	"$minKey":            {form: `1`, convert: marker(bsoncore.TypeMinKey)},
	"$maxKey":            {form: `1`, convert: marker(bsoncore.TypeMaxKey)},
	"$undefined":         {form: `true`, convert: undefined},
	"$geoPoint":          {form: `{"latitude":-90…90,"longitude":-180…180}`, convert: geoPoint},
	"$reference":         {form: `"collection/document"`, convert: reference},
	escapeKeyword:        {form: `{…}`, convert: escaped},
}

// IsKeyword reports whether a field's name marks its object as a value of another type.
func IsKeyword(name string) bool {
	_, isWrapper := wrappers[name]
	return isWrapper || slices.ContainsFunc(firestoreForms, func(form firestoreForm) bool { return form.first == name })
}

// needsEscape reports whether the decoder might take an object for another value.
func needsEscape(object []byte) bool {
	for field := range document.Fields(object) {
		if _, isWrapper := wrappers[string(field.Name)]; isWrapper {
			return true
		}
	}
	form, _, _ := firestoreFormOf(object)
	return form != nil
}

// unwrap replaces the object at start with the value that it stands for, if it is a wrapper.
func (d *Decoder) unwrap(name []byte, start int) (bsoncore.Type, error) {
	d.wrapper = append(d.wrapper[:0], d.out[start:]...)
	var (
		found   wrapper
		keyword []byte
		others  int
		w       = wrapped{dst: d.out[:start], field: name, values: d.values}
	)
	for field := range document.Fields(d.wrapper) {
		if known, ok := wrappers[string(field.Name)]; ok && keyword == nil {
			found = known
			keyword = field.Name
			w.value = field.Value
		} else {
			others++
		}
	}
	if others == 1 && found.companion != "" {
		if companion, ok := document.Get(d.wrapper, found.companion); ok {
			w.companion, others = companion, 0
		}
	}
	isQuery := string(keyword) == "$regex" && (w.value.Type != bsoncore.TypeString || w.companion.Type != bsoncore.TypeString)
	if keyword == nil || isQuery {
		return bsoncore.TypeEmbeddedDocument, nil
	}
	if others == 0 {
		if out, kind, ok := found.convert(w); ok {
			d.out = out
			return kind, nil
		}
	}
	return 0, fmt.Errorf(`invalid Extended JSON: write {"%s":%s}, with no other field`, keyword, found.form)
}

func text(v bsoncore.Value) ([]byte, bool) {
	if v.Type != bsoncore.TypeString {
		return nil, false
	}
	return document.Text(v), true
}

// pair returns the fields of an object that has these two and no other.
func pair(v bsoncore.Value, first, second string) (a, b bsoncore.Value) {
	if v.Type != bsoncore.TypeEmbeddedDocument {
		return a, b
	}
	for field := range document.Fields(v.Data) {
		switch string(field.Name) {
		case first:
			a = field.Value
		case second:
			b = field.Value
		default:
			return bsoncore.Value{}, bsoncore.Value{}
		}
	}
	return a, b
}

func objectID(w wrapped) ([]byte, bsoncore.Type, bool) {
	digits, _ := text(w.value)
	dst, err := hex.AppendDecode(w.dst, digits)
	return dst, bsoncore.TypeObjectID, err == nil && len(digits) == 24
}

func numberInt(w wrapped) ([]byte, bsoncore.Type, bool) {
	digits, _ := text(w.value)
	n, err := strconv.ParseInt(string(digits), 10, 32)
	return bsoncore.AppendInt32(w.dst, int32(n)), bsoncore.TypeInt32, err == nil
}

func numberLong(w wrapped) ([]byte, bsoncore.Type, bool) {
	digits, _ := text(w.value)
	n, err := strconv.ParseInt(string(digits), 10, 64)
	return bsoncore.AppendInt64(w.dst, n), bsoncore.TypeInt64, err == nil
}

func numberDouble(w wrapped) ([]byte, bsoncore.Type, bool) {
	digits, _ := text(w.value)
	f, err := document.ParseDouble(digits)
	return bsoncore.AppendDouble(w.dst, f), bsoncore.TypeDouble, err == nil
}

func numberDecimal(w wrapped) ([]byte, bsoncore.Type, bool) {
	digits, _ := text(w.value)
	dst, err := document.AppendDecimal(w.dst, string(digits))
	return dst, bsoncore.TypeDecimal128, err == nil
}

func date(w wrapped) ([]byte, bsoncore.Type, bool) {
	if milliseconds, ok := document.AsInt(w.value); ok {
		return bsoncore.AppendDateTime(w.dst, milliseconds), bsoncore.TypeDateTime, true
	}
	stamp, _ := text(w.value)
	t, hasZone, ok := document.ParseTime(stamp)
	if !ok || !hasZone { // to guess the zone could move the time by hours, and nothing would show it
		return nil, 0, false
	}
	dst, kind := w.values.AppendTime(w.dst, t, w.field)
	return dst, kind, true
}

func binaryData(w wrapped) ([]byte, bsoncore.Type, bool) {
	data, subtype := w.value, w.companion
	if subtype.Type == 0 {
		data, subtype = pair(w.value, "base64", "subType")
	}
	encoded, isText := text(data)
	digits, _ := text(subtype)
	decoded, dataErr := base64.StdEncoding.AppendDecode(nil, encoded)
	number, subtypeErr := strconv.ParseUint(string(digits), 16, 8)
	return bsoncore.AppendBinary(w.dst, byte(number), decoded), bsoncore.TypeBinary, isText &&
		errors.Join(dataErr, subtypeErr) == nil
}

func hyphenatedUUID(w wrapped) ([]byte, bsoncore.Type, bool) {
	const hyphenatedLength = 36 // Parse takes other forms too
	s, _ := w.value.StringValueOK()
	id, err := uuid.Parse(s)
	return bsoncore.AppendBinary(w.dst, bson.TypeBinaryUUID, id[:]), bsoncore.TypeBinary, err == nil && len(s) == hyphenatedLength
}

func timestamp(w wrapped) ([]byte, bsoncore.Type, bool) {
	first, second := pair(w.value, "t", "i")
	t, hasT := document.AsInt(first)
	i, hasI := document.AsInt(second)
	return bsoncore.AppendTimestamp(w.dst, uint32(t), uint32(i)), bsoncore.TypeTimestamp, hasT && hasI && (t|i)>>32 == 0
}

func regularExpression(w wrapped) ([]byte, bsoncore.Type, bool) {
	w.value, w.companion = pair(w.value, "pattern", "options")
	return legacyRegex(w)
}

func legacyRegex(w wrapped) ([]byte, bsoncore.Type, bool) {
	pattern, hasPattern := w.value.StringValueOK()
	options, hasOptions := w.companion.StringValueOK()
	if !hasPattern || !hasOptions || strings.ContainsRune(pattern+options, 0) {
		return nil, 0, false
	}
	sorted := []rune(options)
	slices.Sort(sorted)
	return bsoncore.AppendRegex(w.dst, pattern, string(sorted)), bsoncore.TypeRegex, true
}

func code(w wrapped) ([]byte, bsoncore.Type, bool) {
	source, ok := w.value.StringValueOK()
	if w.companion.Type == 0 {
		return bsoncore.AppendJavaScript(w.dst, source), bsoncore.TypeJavaScript, ok
	}
	scope, hasScope := w.companion.DocumentOK()
	return bsoncore.AppendCodeWithScope(w.dst, source, scope), bsoncore.TypeCodeWithScope, ok && hasScope
}

func symbol(w wrapped) ([]byte, bsoncore.Type, bool) {
	return append(w.dst, w.value.Data...), bsoncore.TypeSymbol, w.value.Type == bsoncore.TypeString
}

func dbPointer(w wrapped) ([]byte, bsoncore.Type, bool) {
	namespace, id := pair(w.value, "$ref", "$id")
	ok := namespace.Type == bsoncore.TypeString && id.Type == bsoncore.TypeObjectID
	return append(append(w.dst, namespace.Data...), id.Data...), bsoncore.TypeDBPointer, ok
}

func marker(kind bsoncore.Type) func(wrapped) ([]byte, bsoncore.Type, bool) {
	return func(w wrapped) ([]byte, bsoncore.Type, bool) {
		n, _ := document.AsInt(w.value)
		return w.dst, kind, n == 1
	}
}

func undefined(w wrapped) ([]byte, bsoncore.Type, bool) {
	isTrue, _ := w.value.BooleanOK()
	return w.dst, bsoncore.TypeUndefined, isTrue
}

func geoPoint(w wrapped) ([]byte, bsoncore.Type, bool) {
	w.value, w.companion = pair(w.value, "latitude", "longitude")
	return latitudeAndLongitude(w)
}

func escaped(w wrapped) ([]byte, bsoncore.Type, bool) {
	return append(w.dst, w.value.Data...), bsoncore.TypeEmbeddedDocument, w.value.Type == bsoncore.TypeEmbeddedDocument
}

func reference(w wrapped) ([]byte, bsoncore.Type, bool) {
	path, ok := text(w.value)
	dst, kind := w.values.AppendReference(w.dst, path)
	return dst, kind, ok
}
