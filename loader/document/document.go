// Package document reads and combines raw BSON, the one form that a record has between a format
// and a target. Its functions trust their input to be well formed.
package document

import (
	"bytes"
	"encoding/binary"
	"iter"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// IDField names the field that holds a document's ID. In a prepared or stored document it is first.
const IDField = "_id"

// Decoders refuse a record past these limits, which lie above what any target accepts.
const (
	MaxDepth = 190
	MaxBytes = 17 << 20
)

// Field is one element of a document or array. Its slices point into that document.
type Field struct {
	Name  []byte
	Value bsoncore.Value
	Raw   []byte // type, name and value together
}

// Fields yields the elements of a document or array in order.
func Fields(doc []byte) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for rest := Elements(doc); len(rest) > 0; {
			nameEnd, end := measure(rest)
			if !yield(Field{
				Name:  rest[1:nameEnd],
				Value: bsoncore.Value{Type: bsoncore.Type(rest[0]), Data: rest[nameEnd+1 : end]},
				Raw:   rest[:end],
			}) {
				return
			}
			rest = rest[end:]
		}
	}
}

// Elements returns a document or array without its length and its final NUL.
func Elements(doc []byte) []byte { return doc[4 : len(doc)-1] }

// ReadField reads the element that starts at elements[0].
func ReadField(elements []byte) Field {
	nameEnd, end := measure(elements)
	return Field{
		Name:  elements[1:nameEnd],
		Value: bsoncore.Value{Type: bsoncore.Type(elements[0]), Data: elements[nameEnd+1 : end]},
		Raw:   elements[:end],
	}
}

// measure finds where the first element's name and the element itself end. It knows the common types
// itself, as bsoncore's checks made walking a tenth of a load's CPU.
func measure(elements []byte) (nameEnd, end int) {
	for nameEnd = 1; elements[nameEnd] != 0; {
		nameEnd++
	}
	data := nameEnd + 1
	switch kind := bsoncore.Type(elements[0]); kind {
	case bsoncore.TypeString:
		return nameEnd, data + 4 + int(binary.LittleEndian.Uint32(elements[data:]))
	case bsoncore.TypeEmbeddedDocument, bsoncore.TypeArray:
		return nameEnd, data + int(binary.LittleEndian.Uint32(elements[data:]))
	case bsoncore.TypeInt32:
		return nameEnd, data + 4
	case bsoncore.TypeDouble, bsoncore.TypeInt64, bsoncore.TypeDateTime:
		return nameEnd, data + 8
	case bsoncore.TypeBoolean:
		return nameEnd, data + 1
	default:
		value, _, _ := bsoncore.ReadValue(elements[data:], kind)
		return nameEnd, data + len(value.Data)
	}
}

// ID returns the ID of a prepared or stored document.
func ID(doc []byte) bsoncore.Value { return ReadField(doc[4:]).Value }

// Body returns the elements that follow the ID of a prepared or stored document.
func Body(doc []byte) []byte { return doc[4+len(ReadField(doc[4:]).Raw) : len(doc)-1] }

// WithID returns a prepared or stored document under another ID.
func WithID(doc []byte, id bsoncore.Value) []byte {
	return bsoncore.BuildDocument(nil, bsoncore.AppendValueElement(nil, IDField, id), Body(doc))
}

// WithIDOf returns a prepared document's fields under the ID of another, which may be spelled differently.
func WithIDOf(doc, other []byte) []byte {
	if ID(doc).Equal(ID(other)) {
		return doc
	}
	return WithID(doc, ID(other))
}

// Get returns the top-level field with exactly this name.
func Get(doc []byte, name string) (bsoncore.Value, bool) {
	for rest := Elements(doc); len(rest) > 0; {
		nameEnd, end := measure(rest)
		if string(rest[1:nameEnd]) == name {
			return bsoncore.Value{Type: bsoncore.Type(rest[0]), Data: rest[nameEnd+1 : end]}, true
		}
		rest = rest[end:]
	}
	return bsoncore.Value{}, false
}

// OwnID returns a record's own ID. Most records have it first, or have none, which one search of their bytes shows.
func OwnID(record []byte) (bsoncore.Value, bool) {
	const name, firstName = IDField + "\x00", 5 // past the length and a type
	if end := firstName + len(name); end <= len(record) && string(record[firstName:end]) == name {
		return ID(record), true
	}
	if !bytes.Contains(record, []byte(name)) {
		return bsoncore.Value{}, false
	}
	return Get(record, IDField)
}

// Lookup returns the field that a user's dotted path names: the one with that very name, else the
// one reached through nested objects.
func Lookup(doc []byte, path string) (bsoncore.Value, bool) {
	if value, ok := Get(doc, path); ok {
		return value, true
	}
	first, rest, dotted := strings.Cut(path, ".")
	if !dotted {
		return bsoncore.Value{}, false
	}
	if parent, ok := Get(doc, first); ok && parent.Type == bsoncore.TypeEmbeddedDocument {
		return Lookup(parent.Data, rest)
	}
	return bsoncore.Value{}, false
}

// IsContainer reports whether the value is an object or an array.
func IsContainer(v bsoncore.Value) bool {
	return v.Type == bsoncore.TypeEmbeddedDocument || v.Type == bsoncore.TypeArray
}

// Clone returns a value that has its own memory.
func Clone(v bsoncore.Value) bsoncore.Value {
	return bsoncore.Value{Type: v.Type, Data: bytes.Clone(v.Data)}
}

// Text returns the bytes of a string, symbol or code value without copying them.
func Text(v bsoncore.Value) []byte { return v.Data[4 : len(v.Data)-1] }

// String makes a string value.
func String(text string) bsoncore.Value {
	return bsoncore.Value{Type: bsoncore.TypeString, Data: bsoncore.AppendString(nil, text)}
}

// Object makes a value of a document.
func Object(doc []byte) bsoncore.Value {
	return bsoncore.Value{Type: bsoncore.TypeEmbeddedDocument, Data: doc}
}

// AppendText appends the data of a string value.
func AppendText(dst, text []byte) []byte {
	return append(append(bsoncore.AppendInt32(dst, int32(len(text)+1)), text...), 0)
}

// AppendHeader appends an element's type and name. The name must not hold a NUL.
func AppendHeader(dst []byte, kind bsoncore.Type, name []byte) []byte {
	return append(append(append(dst, byte(kind)), name...), 0)
}

// AppendItemHeader appends the type and name of an array's element.
func AppendItemHeader(dst []byte, kind bsoncore.Type, index int) []byte {
	if index < 10 {
		return append(dst, byte(kind), '0'+byte(index), 0)
	}
	return append(strconv.AppendInt(append(dst, byte(kind)), int64(index), 10), 0)
}

// AppendField appends a whole element.
func AppendField(dst, name []byte, v bsoncore.Value) []byte {
	return append(AppendHeader(dst, v.Type, name), v.Data...)
}

// Open starts a document or array at the end of dst. Pass both results to Close.
func Open(dst []byte) (out []byte, start int) { return append(dst, 0, 0, 0, 0), len(dst) }

// Close ends the document or array that Open started.
func Close(dst []byte, start int) []byte {
	dst = append(dst, 0)
	return bsoncore.UpdateLength(dst, int32(start), int32(len(dst)-start))
}
