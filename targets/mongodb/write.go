package mongodb

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/document"
)

// command is one of the server's write commands. They are built here from ready BSON: the driver's
// own methods would decode and copy each document several times, at six times the CPU.
type command struct {
	name, list string
	ops        []loader.Op
	statement  func(dst []byte, w *loader.Write) []byte
}

// Updates go before inserts, as they may free a value in a unique index.
var commands = []command{
	{"delete", "deletes", []loader.Op{loader.Delete}, appendDelete},
	{"update", "updates", []loader.Op{loader.Put, loader.Replace, loader.Patch}, appendUpdate},
	{"insert", "documents", []loader.Op{loader.Create}, func(dst []byte, w *loader.Write) []byte { return append(dst, w.Doc...) }},
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

var errOutdated = &loader.Fault{Kind: loader.Conflict, Err: errors.New("the document changed after it was read")}

// Write implements loader.Target.
func (t *Target) Write(ctx context.Context, writes []*loader.Write) error {
	chosen := make([]*loader.Write, 0, len(writes))
	for _, c := range commands {
		chosen = chosen[:0]
		for _, w := range writes {
			switch {
			case !slices.Contains(c.ops, w.Op):
			case t.movesShard(w):
				if err := t.move(ctx, w); err != nil {
					return err
				}
			default:
				chosen = append(chosen, w)
			}
		}
		if len(chosen) > 0 {
			if err := t.send(ctx, c, chosen); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Target) send(ctx context.Context, c command, writes []*loader.Write) error {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	size := 0
	for _, w := range writes {
		size += w.Size
	}
	statements, start := document.Open(slices.Grow((*buffer)[:0], size))
	for i, w := range writes {
		statements = append(strconv.AppendInt(append(statements, byte(bsoncore.TypeEmbeddedDocument)), int64(i), 10), 0)
		statements = c.statement(statements, w)
	}
	*buffer = document.Close(statements, start)
	reply, err := t.db.RunCommand(ctx, bson.D{
		{Key: c.name, Value: t.Name()}, {Key: "ordered", Value: false}, {Key: "writeConcern", Value: t.concern}, {Key: c.list, Value: rawArray(*buffer)},
	}).Raw()
	exception, hasOutcomes := errors.AsType[mongo.WriteException](err)
	if err != nil && (!hasOutcomes || exception.WriteConcernError != nil) {
		return classify(err)
	}
	matched, _ := reply.Lookup("n").AsInt64OK()
	short := int(matched)+len(exception.WriteErrors) < len(writes)
	for _, e := range exception.WriteErrors {
		w := writes[e.Index]
		if w.Err = writeError(e); e.Code == codeDuplicateKey && w.Op == loader.Create {
			w.Err = &loader.Fault{Kind: loader.Conflict, Err: w.Err}
		}
		if kind := loader.KindOf(w.Err); short && kind != loader.Refused && kind != loader.Conflict {
			return w.Err // the command was interrupted, and says nothing of the rest
		}
	}
	// The reply counts the matches, but does not say which statement had none.
	for _, w := range writes {
		switch {
		case !short || w.Err != nil || w.Op == loader.Delete && len(w.Guard) == 0:
		case w.Op == loader.Create:
			return &loader.Fault{Kind: loader.Transient, Err: errors.New("the server accounted for only some of the batch")}
		default:
			w.Err = errOutdated
		}
	}
	return nil
}

func appendFilter(dst []byte, w *loader.Write) []byte {
	dst, start := document.Open(dst)
	return document.Close(append(appendEquals(dst, document.IDField, w.ID), w.Guard...), start)
}

func appendDelete(dst []byte, w *loader.Write) []byte {
	dst, start := document.Open(dst)
	dst = appendFilter(bsoncore.AppendHeader(dst, bsoncore.TypeEmbeddedDocument, "q"), w)
	return document.Close(bsoncore.AppendInt32Element(dst, "limit", 1), start)
}

func appendUpdate(dst []byte, w *loader.Write) []byte {
	dst, start := document.Open(dst)
	dst = appendFilter(bsoncore.AppendHeader(dst, bsoncore.TypeEmbeddedDocument, "q"), w)
	header := len(dst)
	dst, kind := appendModification(bsoncore.AppendHeader(dst, 0, "u"), w)
	if dst[header] = byte(kind); w.Op == loader.Put {
		dst = bsoncore.AppendBooleanElement(dst, "upsert", true)
	}
	return document.Close(dst, start)
}

// appendModification appends a replacement, a $set or, for names that those would misread, a pipeline.
func appendModification(dst []byte, w *loader.Write) ([]byte, bsoncore.Type) {
	if w.Op == loader.Patch {
		if slices.ContainsFunc(w.Changes, func(c document.Change) bool { return !isPlainPath(c.Path) }) {
			return appendPipeline(dst, setFields(document.String("$$ROOT"), w.Changes, 0))
		}
		var fields []byte
		for _, change := range w.Changes {
			fields = bsoncore.AppendValueElement(fields, strings.Join(change.Path, "."), change.New)
		}
		return bsoncore.BuildDocument(dst, bsoncore.BuildDocumentElement(nil, "$set", fields)), bsoncore.TypeEmbeddedDocument
	}
	body := document.Body(w.Doc)
	if bytes.IndexByte(body, '$') >= 0 {
		for field := range document.Fields(w.Doc) {
			if isOperator(field.Name) {
				return appendPipeline(dst, literal(bsoncore.BuildDocumentValue(bsoncore.AppendValueElement(nil, document.IDField, w.ID), body)))
			}
		}
	}
	return bsoncore.BuildDocument(dst, body), bsoncore.TypeEmbeddedDocument
}

func object(name string, value bsoncore.Value) bsoncore.Value {
	return bsoncore.BuildDocumentValue(bsoncore.AppendValueElement(nil, name, value))
}

func literal(value bsoncore.Value) bsoncore.Value { return object("$literal", value) }

func appendPipeline(dst []byte, replacement bsoncore.Value) ([]byte, bsoncore.Type) {
	return bsoncore.BuildArray(dst, object("$replaceWith", replacement)), bsoncore.TypeArray
}

// setFields returns an expression for the input object with the changes made.
func setFields(input bsoncore.Value, changes []document.Change, depth int) bsoncore.Value {
	layers := []bsoncore.Value{input}
	for _, branch := range document.Branches(changes, depth) {
		name := bsoncore.AppendValueElement(nil, "field", literal(document.String(branch[0].Path[depth])))
		value := literal(branch[0].New)
		if len(branch[0].Path) > depth+1 {
			value = setFields(object("$getField", bsoncore.BuildDocumentValue(name, bsoncore.AppendValueElement(nil, "input", input))), branch, depth+1)
		}
		empty := bsoncore.AppendValueElement(nil, "input", literal(bsoncore.BuildDocumentValue()))
		layers = append(layers, object("$setField", bsoncore.BuildDocumentValue(name, empty, bsoncore.AppendValueElement(nil, "value", value))))
	}
	return object("$mergeObjects", bsoncore.Value{Type: bsoncore.TypeArray, Data: bsoncore.BuildArray(nil, layers...)})
}

// movesShard reports whether a write may change the document's shard key.
func (t *Target) movesShard(w *loader.Write) bool {
	return slices.ContainsFunc(t.shardFields(), func(field string) bool {
		path := strings.Split(field, ".")
		switch w.Op {
		case loader.Replace:
			value := w.Doc.Lookup(path...)
			return value.Type == 0 || !bytes.Contains(w.Guard, appendEquals(nil, field, value))
		case loader.Patch:
			return slices.ContainsFunc(w.Changes, func(c document.Change) bool { return c.Path[0] == path[0] })
		}
		return false
	})
}

// move sends one write as the server needs it to change a shard key: alone, and retryable.
func (t *Target) move(ctx context.Context, w *loader.Write) error {
	filter := bson.Raw(appendFilter(nil, w))
	var result *mongo.UpdateResult
	var err error
	switch modification, kind := appendModification(nil, w); {
	case kind == bsoncore.TypeArray:
		result, err = t.collection.UpdateOne(ctx, filter, []bson.Raw{document.ReadField(modification[4:]).Value.Data})
	case w.Op == loader.Patch:
		result, err = t.collection.UpdateOne(ctx, filter, bson.Raw(modification))
	default:
		result, err = t.collection.ReplaceOne(ctx, filter, bson.Raw(modification))
	}
	switch err = classify(err); {
	case loader.KindOf(err) == loader.Refused:
		w.Err = err
	case err != nil:
		return err
	case result.MatchedCount == 0:
		w.Err = errOutdated
	}
	return nil
}
