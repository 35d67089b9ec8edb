package firestore

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strconv"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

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
	header := len(dst)
	kind := bsoncore.TypeNull
	native := document.Values{Native: true}
	dst = document.AppendHeader(dst, kind, name)
	var start int
	switch v := value.GetValueType().(type) {
	case *pb.Value_StringValue:
		dst = bsoncore.AppendString(dst, v.StringValue)
		kind = bsoncore.TypeString
	case *pb.Value_IntegerValue:
		dst = bsoncore.AppendInt64(dst, v.IntegerValue)
		kind = bsoncore.TypeInt64
	case *pb.Value_DoubleValue:
		if math.IsNaN(v.DoubleValue) {
			v.DoubleValue = document.NaN()
		}
		dst = bsoncore.AppendDouble(dst, v.DoubleValue)
		kind = bsoncore.TypeDouble
	case *pb.Value_BooleanValue:
		dst = bsoncore.AppendBoolean(dst, v.BooleanValue)
		kind = bsoncore.TypeBoolean
	case *pb.Value_BytesValue:
		dst = bsoncore.AppendBinary(dst, 0, v.BytesValue)
		kind = bsoncore.TypeBinary
	case *pb.Value_TimestampValue:
		dst, kind = native.AppendTime(dst, v.TimestampValue.AsTime(), name)
	case *pb.Value_GeoPointValue:
		dst, kind = native.AppendGeoPoint(dst, document.GeoPoint{
			Latitude:  v.GeoPointValue.GetLatitude(),
			Longitude: v.GeoPointValue.GetLongitude(),
		})
	case *pb.Value_ReferenceValue:
		target := reference([]byte(v.ReferenceValue), m.database)
		dst = append(dst, target.Data...)
		kind = target.Type
	case *pb.Value_MapValue:
		if numbers, isVector := vectorOf(v.MapValue.GetFields()); isVector {
			dst, kind = native.AppendVector(dst, numbers)
			break
		}
		dst, start = document.Open(dst)
		dst = document.Close(m.appendDecodedFields(dst, v.MapValue.GetFields()), start)
		kind = bsoncore.TypeEmbeddedDocument
	case *pb.Value_ArrayValue:
		dst, start = document.Open(dst)
		for i, item := range v.ArrayValue.GetValues() {
			dst = m.appendDecodedField(dst, strconv.AppendInt(nil, int64(i), 10), item)
		}
		dst = document.Close(dst, start)
		kind = bsoncore.TypeArray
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
