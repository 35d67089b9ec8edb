package mongodb

import (
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

func appendFilter(dst []byte, w *target.Write) []byte {
	dst, start := document.Open(dst)
	dst = append(appendEquals(dst, document.IDField, w.ID), w.Guard...)
	if w.Before != nil {
		dst = bsoncore.AppendValueElement(dst, "$expr", unchangedCondition(w))
	}
	return document.Close(dst, start)
}

// unchangedCondition returns a condition that the document is as it was read. A huge one has no room for a second copy
// in its statement, and only its size is compared.
func unchangedCondition(w *target.Write) bsoncore.Value {
	const roomInStatement = 15 << 20
	now := document.String("$$ROOT")
	before := literal(document.Object(w.Before))
	if len(w.Before)+len(w.Doc) > roomInStatement {
		now = object("$bsonSize", now)
		before = bsoncore.Value{Type: bsoncore.TypeInt32, Data: w.Before[:4]}
	}
	return object("$eq", list(now, before))
}

func appendDelete(dst []byte, w *target.Write, _ *layout) []byte {
	dst, start := document.Open(dst)
	dst = appendFilter(bsoncore.AppendHeader(dst, bsoncore.TypeEmbeddedDocument, "q"), w)
	return document.Close(bsoncore.AppendInt32Element(dst, "limit", 1), start)
}

// canDeleteTogether reports whether the writes are deletes with no other condition than their Before.
func canDeleteTogether(writes []*target.Write) bool {
	const roomInStatement = 7 << 20
	isOther := func(w *target.Write) bool { return w.Op != target.Delete || w.Before == nil || len(w.Guard) > 0 }
	return !slices.ContainsFunc(writes, isOther) && target.SizeOf(writes) < roomInStatement
}

// deleteOfUnchanged returns one statement for them all. The server plans each statement that has an $expr by
// itself, which takes three times as long as the delete.
func deleteOfUnchanged(writes []*target.Write) []byte {
	var documents []bsoncore.Value
	for _, w := range writes {
		documents = append(documents, document.Object(w.Before))
	}
	filter := bsoncore.BuildDocument(nil,
		bsoncore.AppendValueElement(nil, document.IDField, object("$in", list(idsOf(writes)...))),
		bsoncore.AppendValueElement(nil, "$expr", object("$in", list(document.String("$$ROOT"), literal(list(documents...))))),
	)
	const noLimit = 0
	return bsoncore.NewDocumentBuilder().AppendDocument("q", filter).AppendInt32("limit", noLimit).Build()
}

func appendUpdate(dst []byte, w *target.Write, in *layout) []byte {
	dst, start := document.Open(dst)
	dst = appendFilter(bsoncore.AppendHeader(dst, bsoncore.TypeEmbeddedDocument, "q"), w)
	header := len(dst)
	dst, kind := appendModification(bsoncore.AppendHeader(dst, 0, "u"), w, in)
	dst[header] = byte(kind)
	if w.Op == target.Put {
		dst = bsoncore.AppendBooleanElement(dst, "upsert", true)
	}
	return document.Close(dst, start)
}
