package document

import (
	"encoding/binary"
	"math"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// Firestore sends a vector as a map of these two fields, and an export writes it so.
const (
	VectorTypeField  = "__type__"
	VectorTypeName   = "__vector__"
	VectorValueField = "value"
)

// AppendVector appends the data of a native vector, or else of an array of doubles.
func (v *Values) AppendVector(dst []byte, numbers []float64) ([]byte, bsoncore.Type) {
	if !v.Native {
		return appendDoubles(dst, numbers), bsoncore.TypeArray
	}
	payload := make([]byte, 0, 8*len(numbers))
	for _, number := range numbers {
		payload = bsoncore.AppendDouble(payload, number)
	}
	return appendNative(dst, kindVector, payload)
}

func appendDoubles(dst []byte, numbers []float64) []byte {
	dst, start := Open(dst)
	for i, number := range numbers {
		dst = AppendItemHeader(dst, bsoncore.TypeDouble, i)
		dst = bsoncore.AppendDouble(dst, number)
	}
	return Close(dst, start)
}

// AsVector reads a native vector.
func AsVector(v bsoncore.Value) ([]float64, bool) {
	payload, isVector := nativePayload(v, kindVector)
	if !isVector {
		return nil, false
	}
	numbers := make([]float64, len(payload)/8)
	for i := range numbers {
		numbers[i] = math.Float64frombits(binary.LittleEndian.Uint64(payload[8*i:]))
	}
	return numbers, true
}

// VectorMap returns the map as which Firestore sends a vector.
func VectorMap(numbers []float64) []byte {
	return bsoncore.NewDocumentBuilder().AppendString(VectorTypeField, VectorTypeName).AppendArray(VectorValueField,
		appendDoubles(nil, numbers)).Build()
}

// AsNumbers reads an array of numbers, or a binary vector of MongoDB's whose items are float32 or int8.
func AsNumbers(v bsoncore.Value) (numbers []float64, ok bool) {
	if subtype, data, isBinary := v.BinaryOK(); isBinary {
		return binaryVectorNumbers(bson.Binary{Subtype: subtype, Data: data})
	}
	if v.Type != bsoncore.TypeArray {
		return nil, false
	}
	for item := range Fields(v.Data) {
		number, isNumber := AsFloat(item.Value)
		if !isNumber {
			return nil, false
		}
		numbers = append(numbers, number)
	}
	return numbers, true
}

func binaryVectorNumbers(stored bson.Binary) ([]float64, bool) {
	vector, err := bson.NewVectorFromBinary(stored)
	if err != nil {
		return nil, false
	}
	if items, ok := vector.Float32OK(); ok {
		return widened(items), true
	}
	items, ok := vector.Int8OK()
	return widened(items), ok
}

func widened[N int8 | float32](items []N) []float64 {
	numbers := make([]float64, len(items))
	for i, item := range items {
		numbers[i] = float64(item)
	}
	return numbers
}
