package mongodb

import (
	"context"
	"errors"
	"slices"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

// command is one of the server's write commands. They are built here from ready BSON: the driver's
// own methods would decode and copy each document several times, at six times the CPU.
type command struct {
	name, list string
	ops        []target.Op
	statement  func(dst []byte, w *target.Write, in *layout) []byte
}

var inserts = []target.Op{target.Create, target.Append}

var commands = []command{
	{"delete", "deletes", []target.Op{target.Delete}, appendDelete},
	{"update", "updates", []target.Op{target.Put, target.Replace, target.Patch}, appendUpdate},
	{"insert", "documents", inserts, func(dst []byte, w *target.Write, _ *layout) []byte { return append(dst, w.Doc...) }},
}

// statements returns the command's list, which may point into the buffer.
func (c command) statements(buffer *[]byte, writes []*target.Write, in *layout) bson.E {
	sole := func(statement []byte) bson.E { return bson.E{Key: c.list, Value: bson.A{bson.Raw(statement)}} }
	switch w := writes[0]; {
	case len(writes) == 1 && slices.Contains(inserts, w.Op): // it may be huge, and the driver makes four copies already
		return sole(w.Doc)
	case len(writes) > 1 && canDeleteTogether(writes):
		return sole(deleteOfUnchanged(writes))
	}
	list, start := document.Open(slices.Grow((*buffer)[:0], target.SizeOf(writes)))
	for i, w := range writes {
		list = document.AppendItemHeader(list, bsoncore.TypeEmbeddedDocument, i)
		list = c.statement(list, w, in)
	}
	*buffer = document.Close(list, start)
	return bson.E{Key: c.list, Value: rawArray(*buffer)}
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

var errOutdated = target.Faultf(target.Conflict, "the document changed after it was read")

// Write implements target.Target.
func (t *Target) Write(ctx context.Context, writes []*target.Write) error {
	chosen := make([]*target.Write, 0, len(writes))
	for _, c := range commands {
		for _, w := range writes {
			switch {
			case !slices.Contains(c.ops, w.Op):
			case t.movesShard(w):
				if err := t.send(ctx, c, chosen); err != nil { // those before it keep their turn
					return err
				}
				chosen = chosen[:0]
				if err := t.move(ctx, w); err != nil {
					return err
				}
			default:
				chosen = append(chosen, w)
			}
		}
		if err := t.send(ctx, c, chosen); err != nil {
			return err
		}
		chosen = chosen[:0]
	}
	return nil
}

func (t *Target) send(ctx context.Context, c command, writes []*target.Write) error {
	if len(writes) == 0 {
		return nil
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	reply, err := t.db.RunCommand(ctx, bson.D{
		{Key: c.name, Value: t.Name()}, {Key: "ordered", Value: false},
		{Key: "writeConcern", Value: t.concern}, c.statements(buffer, writes, t.layout()),
	}).Raw()
	exception, hasOutcomes := errors.AsType[mongo.WriteException](err)
	if err != nil && (!hasOutcomes || exception.WriteConcernError != nil) {
		return classify(err)
	}
	if !t.hasWeakConcern && t.mayHideConcernError(exception, len(writes)) {
		if err := confirmDuplicates(ctx, t.collection, idsOf(writes)); err != nil {
			return err
		}
	}
	matched, _ := reply.Lookup("n").AsInt64OK()
	short := int(matched)+len(exception.WriteErrors) < len(writes)
	for _, e := range exception.WriteErrors {
		w := writes[e.Index]
		w.Err = writeError(e)
		switch {
		case e.Code == codeDuplicateKey && w.Op == target.Create:
			w.Err = fault(target.Conflict, w.Err)
		case e.Code == codeDuplicateKey && w.Op == target.Append: // only the server's own buckets have unique IDs
			w.Err = fault(target.Transient, w.Err)
		}
		if kind := target.KindOf(w.Err); short && kind != target.Refused && kind != target.Conflict {
			return interrupted(w.Err)
		}
	}
	// The reply counts the matches, but does not say which statement had none.
	for _, w := range writes {
		switch {
		case !short || w.Err != nil || w.Op == target.Delete && len(w.Guard) == 0 && w.Before == nil:
		case slices.Contains(inserts, w.Op):
			return target.Faultf(target.Transient, "the server accounted for only some of the batch")
		default:
			w.Err = errOutdated
		}
	}
	return nil
}

// interrupted is for an error that has cut a command short. The reply says nothing of the other writes, so
// even after an overload they may have been applied.
func interrupted(err error) error {
	if target.KindOf(err) == target.Throttled {
		return fault(target.Transient, err)
	}
	return err
}

func idsOf(writes []*target.Write) (ids []bsoncore.Value) {
	for _, w := range writes {
		ids = append(ids, w.ID)
	}
	return ids
}
