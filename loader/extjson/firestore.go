package extjson

import (
	"time"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// firestoreForm is an object of two fields, as which Firestore's SDKs and backup tools write a value.
// Unlike a wrapper it is not reserved, so one that does not convert stays an object.
type firestoreForm struct {
	first, second string
	convert       func(w wrapped) ([]byte, bsoncore.Type, bool) // takes the two as value and companion
}

var firestoreForms = []firestoreForm{
	{"_seconds", "_nanoseconds", secondsAndNanoseconds},
	{"_latitude", "_longitude", latitudeAndLongitude},
	{"__datatype__", "value", namedType},
	{document.VectorTypeField, document.VectorValueField, vector},
}

// firestoreFormOf returns the form whose names an object has, or nil.
func firestoreFormOf(object []byte) (_ *firestoreForm, first, second bsoncore.Value) {
	for i := range firestoreForms {
		form := &firestoreForms[i]
		first, second = pair(document.Object(object), form.first, form.second)
		if first.Type != 0 && second.Type != 0 {
			return form, first, second
		}
	}
	return nil, first, second
}

// unwrapFirestore replaces the object at start with the value that it stands for, if it stands for one.
func (d *Decoder) unwrapFirestore(name []byte, start int) bsoncore.Type {
	form, first, second := firestoreFormOf(d.out[start:])
	if form == nil {
		return bsoncore.TypeEmbeddedDocument
	}
	data, kind, ok := form.convert(wrapped{dst: d.wrapper[:0], value: first, companion: second, field: name, values: d.values})
	if !ok {
		return bsoncore.TypeEmbeddedDocument
	}
	d.out = append(d.out[:start], data...)
	d.wrapper = data
	return kind
}

func secondsAndNanoseconds(w wrapped) ([]byte, bsoncore.Type, bool) {
	const startOfYear1, startOfYear10000 = -62135596800, 253402300800
	seconds, hasSeconds := document.AsInt(w.value)
	nanoseconds, hasNanoseconds := document.AsInt(w.companion)
	if !hasSeconds || !hasNanoseconds || seconds < startOfYear1 ||
		seconds >= startOfYear10000 || nanoseconds < 0 || nanoseconds >= 1e9 {
		return nil, 0, false
	}
	dst, kind := w.values.AppendTime(w.dst, time.Unix(seconds, nanoseconds), w.field)
	return dst, kind, true
}

func latitudeAndLongitude(w wrapped) ([]byte, bsoncore.Type, bool) {
	latitude, hasLatitude := document.AsFloat(w.value)
	longitude, hasLongitude := document.AsFloat(w.companion)
	point := document.GeoPoint{Latitude: latitude, Longitude: longitude}
	dst, kind := w.values.AppendGeoPoint(w.dst, point)
	return dst, kind, hasLatitude && hasLongitude && point.Check() == nil
}

// namedType finds a time or a point converted already, as inner objects come first.
func namedType(w wrapped) ([]byte, bsoncore.Type, bool) {
	var isConverted bool
	switch name, _ := text(w.value); string(name) {
	case "documentReference":
		w.value = w.companion
		return reference(w)
	case "timestamp":
		_, isConverted = document.AsTime(w.companion)
	case "geopoint":
		_, isNative := document.AsGeoPoint(w.companion)
		geometry, _ := pair(w.companion, "type", "coordinates")
		isConverted = isNative || geometry.Equal(document.String("Point"))
	}
	return append(w.dst, w.companion.Data...), w.companion.Type, isConverted
}

func vector(w wrapped) ([]byte, bsoncore.Type, bool) {
	numbers, areNumbers := document.AsNumbers(w.companion)
	if !areNumbers || !w.value.Equal(document.String(document.VectorTypeName)) {
		return nil, 0, false
	}
	dst, kind := w.values.AppendVector(w.dst, numbers)
	return dst, kind, true
}
