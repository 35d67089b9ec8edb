package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/target"
)

// Inspect implements target.Target. A user with few privileges may not be shown the collection's
// identity, indexes or shard key, and then does without what they tell.
func (t *Target) Inspect(ctx context.Context, create bool) (found target.Collection, err error) {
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
		found.Empty = errors.Is(err, mongo.ErrNoDocuments)
		if found.Empty {
			return nil
		}
		return classify(err)
	})
	var mayValidate, indexesHidden bool
	asking.Go(func() (err error) {
		mayValidate, err = t.identify(ctx, &found)
		return unlessDenied(err)
	})
	asking.Go(func() (err error) {
		found.Unique, found.MayRefuse, err = t.inspectIndexes(ctx)
		indexesHidden = err != nil
		return unlessDenied(err)
	})
	asking.Go(func() (err error) {
		found.LooseIDs, err = t.inspectSharding(ctx)
		return err
	})
	err = asking.Wait()
	if mayValidate || indexesHidden {
		found.MayRefuse = anyDocument
	}
	t.noIDs.Store(found.NoIDs)
	return found, err
}

// identify also reports whether the collection has a validator, or may have one.
func (t *Target) identify(ctx context.Context, found *target.Collection) (mayValidate bool, err error) {
	names := bson.D{{Key: "$in", Value: bson.A{t.Name(), history.Collection}}}
	specifications, err := t.db.ListCollectionSpecifications(ctx, bson.D{{Key: "name", Value: names}})
	if err != nil {
		return true, err
	}
	found.Missing = true
	for _, specification := range specifications {
		var id string
		if specification.UUID != nil {
			id = fmt.Sprintf("%x", specification.UUID.Data)
		}
		if specification.Name == history.Collection {
			found.HistoryID = id
			continue
		}
		found.ID, found.Missing, found.NoIDs = id, false, specification.Type != "collection"
		mayValidate = specification.Options.Lookup("validator").Type != 0
	}
	return mayValidate, nil
}

// Count implements target.Target.
func (t *Target) Count(ctx context.Context) (int64, error) {
	count, err := t.collection.EstimatedDocumentCount(ctx)
	return count, classify(err)
}

func unlessDenied(err error) error {
	if err = classify(err); target.KindOf(err) == target.Denied {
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

// checkPaths refuses the paths that a query would take for operators.
func checkPaths(flag string, paths ...string) error {
	for _, path := range paths {
		if !isPlainPath(strings.Split(path, ".")) {
			return &target.Fault{Kind: target.Unsupported, Err: fmt.Errorf("%s: MongoDB cannot query the field %q; give it a plain name with --rename", flag, path)}
		}
	}
	return nil
}

func isPlainPath(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return name == "" || name[0] == '$' || strings.Contains(name, ".") })
}
