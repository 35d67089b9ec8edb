package document

import (
	"bytes"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// A record names its place in a tree of collections by these fields.
const (
	// PathField has the whole path of its document, as in customers/c1/orders/o7.
	PathField = "__path__"
	// RootField has the collection that was exported, if that is more than the path's first step.
	RootField = "__root__"
	// InnerIDField stands for a field _id within a Firestore document. IDField is the document's name there.
	InnerIDField = "__id__"
	// LiteralField wraps the value of a stored field that only has the name of PathField.
	LiteralField = "$literal"
)

// AppendPathID appends the data of the ID of a document in a subcollection. That is an object which holds
// its path, so that no text of a user's is ever taken for one.
func AppendPathID(dst, path []byte) []byte {
	dst, start := Open(dst)
	return Close(AppendText(bsoncore.AppendHeader(dst, bsoncore.TypeString, PathField), path), start)
}

// AsPath reads such an ID.
func AsPath(id bsoncore.Value) (path []byte, isPath bool) {
	value, isPath := SoleField(id, PathField)
	if !isPath || value.Type != bsoncore.TypeString {
		return nil, false
	}
	return Text(value), true
}

// SoleField returns the value in an object that has a field of this name and no other.
func SoleField(object bsoncore.Value, name string) (_ bsoncore.Value, isSole bool) {
	if object.Type != bsoncore.TypeEmbeddedDocument || len(object.Data) == bsoncore.EmptyDocumentLength {
		return bsoncore.Value{}, false
	}
	field := ReadField(object.Data[4:])
	return field.Value, string(field.Name) == name && len(field.Raw)+bsoncore.EmptyDocumentLength == len(object.Data)
}

// LocalID returns the ID that a document has within its own collection.
func LocalID(id bsoncore.Value) bsoncore.Value {
	path, isPath := AsPath(id)
	if !isPath {
		return id
	}
	return String(string(path[bytes.LastIndexByte(path, '/')+1:]))
}

// MayHavePath is a quick test that most documents without a PathField fail.
func MayHavePath(doc []byte) bool { return bytes.Contains(doc, []byte(PathField+"\x00")) }

// AsRecord returns a stored document as a record that is loaded back to the same place. The root is
// the collection that it was read from.
func AsRecord(stored []byte, root string) []byte {
	if !MayHavePath(stored) {
		return stored
	}
	path, isPath := AsPath(ID(stored))
	if !isPath {
		return WithLiteralPath(stored)
	}
	head := bsoncore.AppendValueElement(nil, IDField, LocalID(ID(stored)))
	head = bsoncore.AppendStringElement(head, PathField, string(path))
	if strings.Contains(root, "/") {
		head = bsoncore.AppendStringElement(head, RootField, root)
	}
	return bsoncore.BuildDocument(nil, head, Body(stored))
}

// WithLiteralPath returns a document whose PathField, if it has one, is loaded as the plain field that it is.
func WithLiteralPath(stored []byte) []byte {
	value, hasField := Get(stored, PathField)
	if !hasField {
		return stored
	}
	return AppendWith(nil, stored, PathField, Object(Nested([]string{LiteralField}, value)))
}
