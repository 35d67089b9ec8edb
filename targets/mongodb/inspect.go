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
	"golang.org/x/sync/errgroup"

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
	var asking errgroup.Group // at once, as each costs a round trip
	asking.Go(func() error {
		err := t.collection.FindOne(ctx, bson.D{}, options.FindOne().SetProjection(bson.D{{Key: document.IDField, Value: 1}})).Err()
		if found.Empty = errors.Is(err, mongo.ErrNoDocuments); found.Empty {
			return nil
		}
		return classify(err)
	})
	asking.Go(func() error { return unlessDenied(t.identify(ctx, &found)) })
	asking.Go(func() (err error) {
		found.Unique, err = t.uniqueIndexes(ctx)
		return unlessDenied(err)
	})
	asking.Go(func() (err error) {
		found.LooseIDs, err = t.inspectSharding(ctx)
		return err
	})
	err = asking.Wait()
	t.noIDs.Store(found.NoIDs)
	return found, err
}

func (t *Target) identify(ctx context.Context, found *loader.Collection) error {
	specifications, err := t.db.ListCollectionSpecifications(ctx, bson.D{{Key: "name", Value: t.Name()}})
	if found.Missing = err == nil && len(specifications) == 0; len(specifications) == 0 {
		return err
	}
	if specifications[0].UUID != nil {
		found.ID = fmt.Sprintf("%x", specifications[0].UUID.Data)
	}
	found.NoIDs = specifications[0].Type != "collection"
	return nil
}

func (t *Target) uniqueIndexes(ctx context.Context) (unique [][]string, err error) {
	indexes, err := t.indexes(ctx)
	if command, _ := errors.AsType[mongo.CommandError](err); command.Code == codeNotOnView {
		return nil, nil
	}
	for _, index := range indexes {
		if index.Unique && !slices.Equal(index.fields(), []string{document.IDField}) {
			unique = append(unique, index.fields())
		}
	}
	return unique, err
}

// Count implements loader.Target.
func (t *Target) Count(ctx context.Context) (int64, error) {
	count, err := t.collection.EstimatedDocumentCount(ctx)
	return count, classify(err)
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
	Key       bson.D
	Unique    bool
	Hidden    bool
	Collation bson.Raw
	Partial   bson.Raw `bson:"partialFilterExpression"`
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
	collated := false
	for _, index := range append(indexes, index{Key: bson.D{{Key: document.IDField}}, Unique: true}) {
		leading := index.fields()
		if n := slices.IndexFunc(leading, func(field string) bool { return !slices.Contains(fields, field) }); n >= 0 {
			leading = leading[:n]
		}
		if !index.Hidden && index.Partial == nil && (len(leading) == len(fields) || index.Unique && len(leading) == len(index.Key)) {
			if index.Collation == nil {
				return nil
			}
			collated = true
		}
	}
	if collated {
		return &loader.Fault{Kind: loader.Unsupported, Err: errors.New(
			"--match compares values exactly, but the index on its fields has a collation, under which different values are one; match by other fields")}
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
