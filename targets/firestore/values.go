package firestore

import (
	"bytes"
	"encoding/binary"
	"math"
	"regexp"
	"slices"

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
		return closeMessage(m.appendEntries(dst, mapFields, document.Elements(v.Data)), start)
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
		return m.appendValue(dst, document.Object(document.VectorMap(numbers)))
	}
	_, data := v.Binary()
	return appendBytes(dst, valueBytes, data)
}
