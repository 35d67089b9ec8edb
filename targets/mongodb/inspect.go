package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/document"
)

// Inspect implements loader.Target. A user with few privileges may not be shown the collection's
// identity, indexes or shard key, and then does without what they tell.
func (t *Target) Inspect(ctx context.Context, create bool) (found loader.Collection, err error) {
	if create {
		err := t.db.CreateCollection(ctx, t.Name())
		if command, ok := errors.AsType[mongo.CommandError](err); !ok || command.Code != codeNamespaceExists {
			if err = unlessDenied(err); err != nil {
				return found, err
			}
		}
	}
	err = t.collection.FindOne(ctx, bson.D{}, options.FindOne().SetProjection(bson.D{{Key: document.IDField, Value: 1}})).Err()
	if found.Empty = errors.Is(err, mongo.ErrNoDocuments); err != nil && !found.Empty {
		return found, classify(err)
	}
	specifications, err := t.db.ListCollectionSpecifications(ctx, bson.D{{Key: "name", Value: t.Name()}})
	if err := unlessDenied(err); err != nil {
		return found, err
	}
	if len(specifications) > 0 {
		if specifications[0].UUID != nil {
			found.ID = fmt.Sprintf("%x", specifications[0].UUID.Data)
		}
		if specifications[0].Type != "collection" { // a view or a time series
			found.LooseIDs = true
			return found, nil
		}
	}
	indexes, err := t.indexes(ctx)
	if err := unlessDenied(err); err != nil {
		return found, err
	}
	for _, index := range indexes {
		if index.Unique && !slices.Equal(index.fields(), []string{document.IDField}) {
			found.Unique = append(found.Unique, index.fields())
		}
	}
	found.LooseIDs, err = t.inspectSharding(ctx)
	return found, err
}

func unlessDenied(err error) error {
	if err = classify(err); loader.KindOf(err) == loader.Denied {
		return nil
	}
	return err
}

// inspectSharding reports whether two shards could each hold a document with the same ID.
func (t *Target) inspectSharding(ctx context.Context) (bool, error) {
	if server, err := t.hello(ctx); err != nil || !server.isRouter() {
		return false, err
	}
	var sharding index
	err := t.client.Database("config").Collection("collections").FindOne(ctx, bson.D{{Key: "_id", Value: t.db.Name() + "." + t.Name()}}).Decode(&sharding)
	if errors.Is(err, mongo.ErrNoDocuments) {
		return false, nil
	}
	if err != nil {
		return true, unlessDenied(err)
	}
	fields := slices.DeleteFunc(sharding.fields(), func(field string) bool { return field == document.IDField })
	t.shardKey.Store(&fields)
	return len(fields) > 0, nil
}

func (t *Target) shardFields() []string {
	if fields := t.shardKey.Load(); fields != nil {
		return *fields
	}
	return nil
}

type index struct {
	Key     bson.D
	Unique  bool
	Hidden  bool
	Partial bson.Raw `bson:"partialFilterExpression"`
}

func (i index) fields() (fields []string) {
	for _, key := range i.Key {
		fields = append(fields, key.Key)
	}
	return fields
}

func (t *Target) indexes(ctx context.Context) (indexes []index, err error) {
	cursor, err := t.collection.Indexes().List(ctx)
	if err == nil {
		err = cursor.All(ctx, &indexes)
	}
	return indexes, err
}

// CheckMatch implements loader.Target. An index serves if it starts with all the fields, in any
// order, or is unique on some of them.
func (t *Target) CheckMatch(ctx context.Context, fields []string) error {
	if err := checkPaths("--match", fields...); err != nil {
		return err
	}
	indexes, err := t.indexes(ctx)
	if err != nil {
		return classify(err)
	}
	for _, index := range append(indexes, index{Key: bson.D{{Key: document.IDField}}, Unique: true}) {
		leading := index.fields()
		if n := slices.IndexFunc(leading, func(field string) bool { return !slices.Contains(fields, field) }); n >= 0 {
			leading = leading[:n]
		}
		if !index.Hidden && index.Partial == nil && (len(leading) == len(fields) || index.Unique && len(leading) == len(index.Key)) {
			return nil
		}
	}
	var keys []string
	for _, field := range fields {
		keys = append(keys, strconv.Quote(field)+": 1")
	}
	return &loader.Fault{Kind: loader.Unsupported, Err: fmt.Errorf(
		"--match needs an index on %s, or every batch would scan the collection; make it in mongosh with db.getSiblingDB(%q).getCollection(%q).createIndex({%s}, {unique: true})",
		strings.Join(fields, ","), t.db.Name(), t.Name(), strings.Join(keys, ", "))}
}

// checkPaths refuses the paths that a query would take for operators.
func checkPaths(flag string, paths ...string) error {
	for _, path := range paths {
		if !isPlainPath(strings.Split(path, ".")) {
			return &loader.Fault{Kind: loader.Unsupported, Err: fmt.Errorf("%s: MongoDB cannot query the field %q; give it a plain name with --rename", flag, path)}
		}
	}
	return nil
}

func isPlainPath(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return name == "" || name[0] == '$' || strings.Contains(name, ".") })
}
