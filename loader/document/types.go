package document

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"time"
	"uuid"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// Values makes the values that targets store differently, and counts the warnings of one goroutine.
type Values struct {
	// Native is set where the target has times in microseconds, geopoints, references and vectors. BSON
	// has none of them, so they travel as tagged binary values. Elsewhere they take the nearest BSON form.
	Native bool
	// Exact and Literal have the paths whose numbers are to be given a type, and so must not become
	// doubles first. They are read as decimals and as text.
	Exact, Literal []string
	// PointMayGroup says that the file in hand seems to come from where 1.500 is over a thousand.
	PointMayGroup bool
	Warnings      Warnings
}

// The tag is long enough that no binary value of a user's begins with it by chance.
const (
	nativeTag     = "\xfd\x00docload\x00"
	kindTime      = 't'
	kindExactTime = 'n'
	kindGeoPoint  = 'g'
	kindReference = 'r'
	kindVector    = 'v'
)

func appendNative(dst []byte, kind byte, payload []byte) ([]byte, bsoncore.Type) {
	dst = bsoncore.AppendInt32(dst, int32(len(nativeTag)+len(payload)))
	return append(append(append(dst, nativeTag...), kind), payload...), bsoncore.TypeBinary
}

func nativePayload(v bsoncore.Value, kind byte) ([]byte, bool) {
	if v.Type != bsoncore.TypeBinary {
		return nil, false
	}
	return bytes.CutPrefix(v.Data[4:], append([]byte(nativeTag), kind))
}

// AppendTime appends the data of a time value. Equal times give equal bytes.
func (v *Values) AppendTime(dst []byte, t time.Time, field []byte) ([]byte, bsoncore.Type) {
	unit := time.Millisecond
	warning := "time cut to milliseconds, the finest that the target stores"
	if v.Native {
		unit = time.Microsecond
		warning = "time cut to microseconds, the finest that the target stores"
	}
	if t.Nanosecond()%int(unit) != 0 {
		v.Warnings.Add(string(field), warning, 1)
	}
	if v.Native && t.UnixMicro()%1000 != 0 {
		return appendNative(dst, kindTime, bsoncore.AppendInt64(nil, t.UnixMicro()))
	}
	return bsoncore.AppendDateTime(dst, t.UnixMilli()), bsoncore.TypeDateTime
}

// AppendExactTime appends the data of a time that is not cut yet. Values.AppendWithTimesCut must come before a target sees it.
func AppendExactTime(dst []byte, t time.Time) ([]byte, bsoncore.Type) {
	if t.Nanosecond()%int(time.Millisecond) == 0 {
		return bsoncore.AppendDateTime(dst, t.UnixMilli()), bsoncore.TypeDateTime
	}
	var payload [12]byte
	return appendNative(dst, kindExactTime,
		bsoncore.AppendInt32(bsoncore.AppendInt64(payload[:0], t.Unix()), int32(t.Nanosecond())))
}

func asExactTime(v bsoncore.Value) (time.Time, bool) {
	payload, isExact := nativePayload(v, kindExactTime)
	if !isExact || len(payload) != 12 {
		return time.Time{}, false
	}
	return time.Unix(int64(binary.LittleEndian.Uint64(payload)), int64(binary.LittleEndian.Uint32(payload[8:]))).UTC(), true
}

// AppendWithTimesCut appends a document with each exact time as AppendTime makes it.
func (v *Values) AppendWithTimesCut(dst, doc []byte) []byte {
	if !bytes.Contains(doc, []byte(nativeTag)) {
		return append(dst, doc...)
	}
	dst, start := Open(dst)
	for field := range Fields(doc) {
		header := len(dst)
		switch t, isExact := asExactTime(field.Value); {
		case isExact:
			var kind bsoncore.Type
			dst, kind = v.AppendTime(AppendHeader(dst, 0, field.Name), t, field.Name)
			dst[header] = byte(kind)
		case IsContainer(field.Value):
			dst = v.AppendWithTimesCut(AppendHeader(dst, field.Value.Type, field.Name), field.Value.Data)
		default:
			dst = append(dst, field.Raw...)
		}
	}
	return Close(dst, start)
}

// AsTime reads a time of any precision.
func AsTime(v bsoncore.Value) (time.Time, bool) {
	if v.Type == bsoncore.TypeDateTime {
		return time.UnixMilli(v.DateTime()).UTC(), true
	}
	if payload, ok := nativePayload(v, kindTime); ok && len(payload) == 8 {
		return time.UnixMicro(int64(binary.LittleEndian.Uint64(payload))).UTC(), true
	}
	return asExactTime(v)
}

// GeoPoint is a place, in degrees.
type GeoPoint struct{ Latitude, Longitude float64 }

// Check reports a point that is not on the globe.
func (p GeoPoint) Check() error {
	if math.Abs(p.Latitude) <= 90 && math.Abs(p.Longitude) <= 180 {
		return nil
	}
	return errors.New("a latitude lies within ±90 and a longitude within ±180; are they swapped?")
}

// AppendGeoPoint appends the data of a native geopoint, or else of a GeoJSON point.
func (v *Values) AppendGeoPoint(dst []byte, p GeoPoint) ([]byte, bsoncore.Type) {
	if v.Native {
		return appendNative(dst, kindGeoPoint, bsoncore.AppendDouble(bsoncore.AppendDouble(nil, p.Latitude), p.Longitude))
	}
	coordinates := bsoncore.NewArrayBuilder().AppendDouble(p.Longitude).AppendDouble(p.Latitude).Build()
	point := bsoncore.NewDocumentBuilder().AppendString("type", "Point").AppendArray("coordinates", coordinates).Build()
	return append(dst, point...), bsoncore.TypeEmbeddedDocument
}

// AsGeoPoint reads a native geopoint.
func AsGeoPoint(v bsoncore.Value) (GeoPoint, bool) {
	payload, isPoint := nativePayload(v, kindGeoPoint)
	latitude, payload, _ := bsoncore.ReadDouble(payload)
	longitude, _, whole := bsoncore.ReadDouble(payload)
	return GeoPoint{Latitude: latitude, Longitude: longitude}, isPoint && whole
}

// AppendReference appends the data of a native reference to the document at path, or else the path
// as a string.
func (v *Values) AppendReference(dst, path []byte) ([]byte, bsoncore.Type) {
	if v.Native {
		return appendNative(dst, kindReference, path)
	}
	return AppendText(dst, path), bsoncore.TypeString
}

// AsReference reads the path of a native reference.
func AsReference(v bsoncore.Value) ([]byte, bool) { return nativePayload(v, kindReference) }

// AppendUUID appends the usual text of 16 bytes.
func AppendUUID(dst, id []byte) []byte {
	return append(dst, uuid.UUID(id).String()...)
}

// AsUUID returns the 16 bytes of a value that is a UUID.
func AsUUID(v bsoncore.Value) (_ []byte, isUUID bool) {
	subtype, data, isBinary := v.BinaryOK()
	return data, isBinary && subtype == bson.TypeBinaryUUID && len(data) == 16
}
