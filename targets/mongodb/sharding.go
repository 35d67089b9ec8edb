package mongodb

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

// movesShard reports whether a write may change the document's shard key.
func (t *Target) movesShard(w *target.Write) bool {
	return slices.ContainsFunc(t.layout().shardKey, func(field string) bool {
		path := strings.Split(field, ".")
		switch w.Op {
		case target.Replace:
			value := w.Doc.Lookup(path...)
			return value.Type == 0 || !bytes.Contains(w.Guard, appendEquals(nil, field, value))
		case target.Patch:
			return slices.ContainsFunc(w.Changes, func(c document.Change) bool { return c.Path[0] == path[0] })
		}
		return false
	})
}

// move sends one write as the server needs it to change a shard key: alone, and retryable.
func (t *Target) move(ctx context.Context, w *target.Write) error {
	filter := bson.Raw(appendFilter(nil, w))
	var result *mongo.UpdateResult
	var err error
	switch modification, kind := appendModification(nil, w, t.layout()); {
	case kind == bsoncore.TypeArray:
		result, err = t.collection.UpdateOne(ctx, filter, []bson.Raw{document.ReadField(modification[4:]).Value.Data})
	case w.Op == target.Patch:
		result, err = t.collection.UpdateOne(ctx, filter, bson.Raw(modification))
	default:
		result, err = t.collection.ReplaceOne(ctx, filter, bson.Raw(modification))
	}
	switch err = classify(err); {
	case target.KindOf(err) == target.Refused:
		w.Err = err
	case err != nil:
		return err
	case result.MatchedCount == 0:
		w.Err = errOutdated
	}
	return nil
}

// sharding is how a collection is spread over shards.
type sharding struct {
	isSharded bool
	isHidden  bool     // the server does not tell
	fields    []string // of the shard key, other than _id
}

// loosensIDs reports whether two shards could each hold a document with the same ID. Shards go by a
// key's bytes, so under a collation that is always so.
func (s sharding) loosensIDs(collation bson.Raw) bool {
	return s.isHidden || len(s.fields) > 0 || s.isSharded && collation != nil
}

func (t *Target) inspectSharding(ctx context.Context) (sharding, error) {
	if server, err := t.recentHello(ctx); err != nil || !server.isRouter() {
		return sharding{}, err
	}
	var key index
	err := t.client.Database("config").Collection("collections").FindOne(ctx,
		bson.D{{Key: "_id", Value: t.db.Name() + "." + t.Name()}}).Decode(&key)
	switch {
	case errors.Is(err, mongo.ErrNoDocuments):
		return sharding{}, nil
	case isDeclined(err):
		return sharding{isHidden: true}, nil
	case err != nil:
		return sharding{}, classify(err)
	}
	return sharding{
		isSharded: true,
		fields:    slices.DeleteFunc(key.fields(), func(field string) bool { return field == document.IDField }),
	}, nil
}
