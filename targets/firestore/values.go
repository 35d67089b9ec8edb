package firestore

import (
	"bytes"
	"encoding/binary"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/docload/docload/loader/document"
)

// Field numbers of google.firestore.v1. Documents go to the wire format directly: as messages they
// would take tens of times their size in memory.
const (
	documentFields = 2
	mapFields      = 1
	arrayValues    = 1
	entryKey       = 1
	entryValue     = 2

	valueBoolean   = 1
	valueInteger   = 2
	valueDouble    = 3
	valueReference = 5
	valueMap       = 6
	valueGeoPoint  = 8
	valueArray     = 9
	valueTimestamp = 10
	valueNull      = 11
	valueString    = 17
	valueBytes     = 18
)

var fullName = regexp.MustCompile(`^projects/[^/]+/databases/[^/]+/documents/`)

func isFullName(path []byte) bool { return fullName.Match(path) }

// reference makes a reference value. Within its own database it holds only the document's path, so
// that it can be exported and loaded into another.
func reference(path []byte, database string) bsoncore.Value {
	data, kind := (&document.Values{Native: true}).AppendReference(nil, bytes.TrimPrefix(path, []byte(database+"/documents/")))
	return bsoncore.Value{Type: kind, Data: data}
}

// encode returns a document with the given elements as its fields. They ride in the message as
// unknown fields, which are sent as they are.
func (m Model) encode(name string, elements []byte) *pb.Document {
	doc := &pb.Document{Name: name}
	doc.ProtoReflect().SetUnknown(m.appendEntries(make([]byte, 0, len(elements)+len(elements)/4), documentFields, elements))
	return doc
}

func (m Model) appendEntries(dst []byte, number protowire.Number, elements []byte) []byte {
	for len(elements) > 0 {
		field := document.ReadField(elements)
		elements = elements[len(field.Raw):]
		if string(field.Name) == document.InnerIDField { // Prepare allows it only at the top
			field.Name = []byte(document.IDField)
		}
		var entry, value int
		dst, entry = openMessage(dst, number)
		dst, value = openMessage(appendBytes(dst, entryKey, field.Name), entryValue)
		dst = closeMessage(closeMessage(m.appendValue(dst, field.Value), value), entry)
	}
	return dst
}

// openMessage leaves one byte for the length, which is enough for most.
func openMessage(dst []byte, number protowire.Number) (out []byte, start int) {
	dst = append(protowire.AppendTag(dst, number, protowire.BytesType), 0)
	return dst, len(dst)
}

func closeMessage(dst []byte, start int) []byte {
	var buffer [binary.MaxVarintLen64]byte
	return slices.Replace(dst, start-1, start, protowire.AppendVarint(buffer[:0], uint64(len(dst)-start))...)
}

func appendBytes(dst []byte, number protowire.Number, data []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, number, protowire.BytesType), data)
}

func appendInteger(dst []byte, number protowire.Number, n int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.VarintType), uint64(n))
}

func appendDouble(dst []byte, number protowire.Number, f float64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(dst, number, protowire.Fixed64Type), math.Float64bits(f))
}

func (m Model) appendValue(dst []byte, v bsoncore.Value) []byte {
	var start int
	switch v.Type {
	case bsoncore.TypeString:
		return appendBytes(dst, valueString, document.Text(v))
	case bsoncore.TypeInt32, bsoncore.TypeInt64:
		return appendInteger(dst, valueInteger, v.AsInt64())
	case bsoncore.TypeDouble:
		return appendDouble(dst, valueDouble, v.Double())
	case bsoncore.TypeBoolean:
		return appendInteger(dst, valueBoolean, int64(v.Data[0]))
	case bsoncore.TypeNull:
		return appendInteger(dst, valueNull, 0)
	case bsoncore.TypeEmbeddedDocument:
		dst, start = openMessage(dst, valueMap)
		return closeMessage(m.appendEntries(dst, mapFields, v.Data[4:len(v.Data)-1]), start)
	case bsoncore.TypeArray:
		dst, start = openMessage(dst, valueArray)
		for item := range document.Fields(v.Data) {
			var value int
			dst, value = openMessage(dst, arrayValues)
			dst = closeMessage(m.appendValue(dst, item.Value), value)
		}
		return closeMessage(dst, start)
	}
	if t, ok := document.AsTime(v); ok {
		dst, start = openMessage(dst, valueTimestamp)
		return closeMessage(appendInteger(appendInteger(dst, 1, t.Unix()), 2, int64(t.Nanosecond())), start)
	}
	if point, ok := document.AsGeoPoint(v); ok {
		dst, start = openMessage(dst, valueGeoPoint)
		return closeMessage(appendDouble(appendDouble(dst, 1, point.Latitude), 2, point.Longitude), start)
	}
	if path, ok := document.AsReference(v); ok {
		if !isFullName(path) {
			path = append([]byte(m.root()+"/"), path...)
		}
		return appendBytes(dst, valueReference, path)
	}
	if numbers, ok := document.AsVector(v); ok {
		return m.appendValue(dst, bsoncore.Value{Type: bsoncore.TypeEmbeddedDocument, Data: document.VectorMap(numbers)})
	}
	_, data := v.Binary()
	return appendBytes(dst, valueBytes, data)
}

// appendDecoded appends a stored document in the form that Prepare gives.
func (m Model) appendDecoded(dst []byte, doc *pb.Document) []byte {
	if inner, hasInner := doc.GetFields()[document.IDField]; hasInner {
		delete(doc.Fields, document.IDField)
		doc.Fields[document.InnerIDField] = inner
	}
	dst, start := document.Open(dst)
	return document.Close(m.appendDecodedFields(m.appendID(dst, m.keyOf(doc.GetName())), doc.GetFields()), start)
}

func (m Model) appendDecodedFields(dst []byte, fields map[string]*pb.Value) []byte {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		dst = m.appendDecodedField(dst, bytes.ReplaceAll([]byte(name), []byte{0}, []byte(`\0`)), fields[name]) // BSON ends a name at NUL
	}
	return dst
}

func (m Model) appendDecodedField(dst, name []byte, value *pb.Value) []byte {
	header, kind, native := len(dst), bsoncore.TypeNull, document.Values{Native: true}
	dst = document.AppendHeader(dst, kind, name)
	var start int
	switch v := value.GetValueType().(type) {
	case *pb.Value_StringValue:
		dst, kind = bsoncore.AppendString(dst, v.StringValue), bsoncore.TypeString
	case *pb.Value_IntegerValue:
		dst, kind = bsoncore.AppendInt64(dst, v.IntegerValue), bsoncore.TypeInt64
	case *pb.Value_DoubleValue:
		if math.IsNaN(v.DoubleValue) {
			v.DoubleValue = document.NaN()
		}
		dst, kind = bsoncore.AppendDouble(dst, v.DoubleValue), bsoncore.TypeDouble
	case *pb.Value_BooleanValue:
		dst, kind = bsoncore.AppendBoolean(dst, v.BooleanValue), bsoncore.TypeBoolean
	case *pb.Value_BytesValue:
		dst, kind = bsoncore.AppendBinary(dst, 0, v.BytesValue), bsoncore.TypeBinary
	case *pb.Value_TimestampValue:
		dst, kind = native.AppendTime(dst, v.TimestampValue.AsTime(), name)
	case *pb.Value_GeoPointValue:
		dst, kind = native.AppendGeoPoint(dst, document.GeoPoint{Latitude: v.GeoPointValue.GetLatitude(), Longitude: v.GeoPointValue.GetLongitude()})
	case *pb.Value_ReferenceValue:
		target := reference([]byte(v.ReferenceValue), m.database)
		dst, kind = append(dst, target.Data...), target.Type
	case *pb.Value_MapValue:
		if numbers, isVector := vectorOf(v.MapValue.GetFields()); isVector {
			dst, kind = native.AppendVector(dst, numbers)
			break
		}
		dst, start = document.Open(dst)
		dst, kind = document.Close(m.appendDecodedFields(dst, v.MapValue.GetFields()), start), bsoncore.TypeEmbeddedDocument
	case *pb.Value_ArrayValue:
		dst, start = document.Open(dst)
		for i, item := range v.ArrayValue.GetValues() {
			dst = m.appendDecodedField(dst, strconv.AppendInt(nil, int64(i), 10), item)
		}
		dst, kind = document.Close(dst, start), bsoncore.TypeArray
	}
	dst[header] = byte(kind)
	return dst
}

func vectorOf(fields map[string]*pb.Value) (numbers []float64, isVector bool) {
	if fields[document.VectorTypeField].GetStringValue() != document.VectorTypeName {
		return nil, false
	}
	for _, item := range fields[document.VectorValueField].GetArrayValue().GetValues() {
		numbers = append(numbers, item.GetDoubleValue())
	}
	return numbers, true
}
