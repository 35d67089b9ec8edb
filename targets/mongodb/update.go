package mongodb

import (
	"bytes"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

// appendModification appends a replacement, a $set or, where those would not do, a pipeline.
func appendModification(dst []byte, w *target.Write, in *layout) ([]byte, bsoncore.Type) {
	switch {
	case w.Op == target.Patch && fitsSet(w.Changes):
		var fields []byte
		for _, change := range w.Changes {
			fields = bsoncore.AppendValueElement(fields, strings.Join(change.Path, "."), change.New)
		}
		return bsoncore.BuildDocument(dst, bsoncore.BuildDocumentElement(nil, "$set", fields)), bsoncore.TypeEmbeddedDocument
	case w.Op == target.Patch:
		return appendPipeline(dst, withChanges(document.String("$$ROOT"), w.Changes, 0))
	case hasOperatorField(w.Doc), in.takesNoReplacement, len(w.Keep) > 0:
		storedID := object(document.IDField, document.String("$_id")) // it may be spelt otherwise, and cannot change
		return appendPipeline(dst, merged(storedID, keeping(bsoncore.BuildDocument(nil, document.Body(w.Doc)), w.Keep, "$")))
	}
	return bsoncore.BuildDocument(dst, document.Body(w.Doc)), bsoncore.TypeEmbeddedDocument
}

// keeping returns an expression for an object with the stored values at some paths, as they are when it is
// written. The prefix leads to the stored object.
func keeping(doc []byte, paths [][]string, prefix string) bsoncore.Value {
	var stored []byte
	for i, path := range paths {
		name := path[0]
		rests, isNamed := document.Below(paths, name)
		inner, _ := document.Get(doc, name)
		switch {
		case slices.IndexFunc(paths, func(other []string) bool { return other[0] == name }) < i:
		case isNamed:
			stored = bsoncore.AppendStringElement(stored, name, prefix+name)
		case inner.Type == 0:
			stored = bsoncore.AppendValueElement(stored, name, keepingWithin(bsoncore.BuildDocument(nil), rests, prefix+name))
		case inner.Type == bsoncore.TypeEmbeddedDocument:
			stored = bsoncore.AppendValueElement(stored, name, keepingWithin(inner.Data, rests, prefix+name))
		}
	}
	own := literal(document.Object(document.Without(doc, paths)))
	if stored == nil {
		return own
	}
	return merged(own, bsoncore.BuildDocumentValue(stored))
}

// keepingWithin is keeping for an inner object. Only a stored object has anything to keep: a path into an
// array would give a list.
func keepingWithin(doc []byte, paths [][]string, stored string) bsoncore.Value {
	isObject := object("$eq", list(object("$type", document.String(stored)), document.String("object")))
	return object("$cond", list(isObject, unlessEmpty(keeping(doc, paths, stored+".")), document.String("$$REMOVE")))
}

func list(items ...bsoncore.Value) bsoncore.Value {
	return bsoncore.Value{Type: bsoncore.TypeArray, Data: bsoncore.BuildArray(nil, items...)}
}

func unlessEmpty(expression bsoncore.Value) bsoncore.Value {
	inner := document.String("$$inner")
	choice := object("$cond",
		list(object("$eq", list(inner, literal(bsoncore.BuildDocumentValue()))), document.String("$$REMOVE"), inner))
	return object("$let", bsoncore.BuildDocumentValue(bsoncore.AppendValueElement(nil, "vars", object("inner", expression)),
		bsoncore.AppendValueElement(nil, "in", choice)))
}

// The server's time for a $set grows with the square of its fields: 7 s for 40,000.
const mostFieldsInSet = 200

// A pipeline nests three levels for each of a path's, and the server parses only 200.
const deepestPathInPipeline = 50

// fitsSet reports whether a $set would read each name as a name. Where a pipeline can do the work, the
// $set must also be quick and keep the new fields' order.
func fitsSet(changes []document.Change) bool {
	isExact := len(changes) <= mostFieldsInSet
	isTooDeep := false
	for i, change := range changes {
		if !isPlainPath(change.Path) {
			return false
		}
		isExact = isExact && (i == 0 || !setWouldSwap(changes[i-1], change))
		isTooDeep = isTooDeep || len(change.Path) > deepestPathInPipeline
	}
	return isExact || isTooDeep
}

// setWouldSwap reports whether a $set may add two fields the other way round. It adds the fields of
// an object in the order of their names, and names that are numbers by their values.
func setWouldSwap(first, second document.Change) bool {
	last := len(first.Path) - 1
	if first.Old.Type != 0 || second.Old.Type != 0 || !slices.Equal(first.Path[:last], second.Path[:len(second.Path)-1]) {
		return false
	}
	mayBeNumber := first.Path[last][0] <= '9'
	return mayBeNumber || first.Path[last] > second.Path[last]
}

func hasOperatorField(doc []byte) bool {
	if bytes.IndexByte(doc, '$') < 0 {
		return false
	}
	for field := range document.Fields(doc) {
		if isOperator(field.Name) {
			return true
		}
	}
	return false
}

func object(name string, value bsoncore.Value) bsoncore.Value {
	return bsoncore.BuildDocumentValue(bsoncore.AppendValueElement(nil, name, value))
}

func literal(value bsoncore.Value) bsoncore.Value { return object("$literal", value) }

func appendPipeline(dst []byte, replacement bsoncore.Value) ([]byte, bsoncore.Type) {
	return bsoncore.BuildArray(dst, object("$replaceWith", replacement)), bsoncore.TypeArray
}

// withChanges returns an expression for the input object with the changes made. The values go in one
// literal, and the inner objects with plain names in one more layer, so that a wide patch stays small.
func withChanges(input bsoncore.Value, changes []document.Change, depth int) bsoncore.Value {
	layers := []bsoncore.Value{input}
	var values, objects []byte
	for _, branch := range document.Branches(changes, depth) {
		path := branch[0].Path[:depth+1]
		switch name := path[depth]; {
		case len(branch[0].Path) == len(path):
			values = bsoncore.AppendValueElement(values, name, branch[0].New)
		case isPlainPath(path):
			inner := document.String("$" + strings.Join(path, "."))
			objects = bsoncore.AppendValueElement(objects, name, withChanges(inner, branch, depth+1))
		default:
			field := bsoncore.AppendValueElement(nil, "field", literal(document.String(name)))
			inner := object("$getField", bsoncore.BuildDocumentValue(field, bsoncore.AppendValueElement(nil, "input", input)))
			empty := bsoncore.AppendValueElement(nil, "input", literal(bsoncore.BuildDocumentValue()))
			value := bsoncore.AppendValueElement(nil, "value", withChanges(inner, branch, depth+1))
			layers = append(layers, object("$setField", bsoncore.BuildDocumentValue(field, empty, value)))
		}
	}
	if objects != nil {
		layers = append(layers, bsoncore.BuildDocumentValue(objects))
	}
	if values != nil {
		layers = append(layers, literal(bsoncore.BuildDocumentValue(values)))
	}
	return merged(layers...)
}

func merged(layers ...bsoncore.Value) bsoncore.Value {
	return object("$mergeObjects", list(layers...))
}
