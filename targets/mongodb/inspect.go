package mongodb

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

// layout is what reading and writing must know of a collection.
type layout struct {
	noIDs       bool   // see target.Collection
	timeField   string // likewise
	collation   bson.Raw
	shardKey    []string // its fields, other than _id
	lacksIDSort bool     // sorting by ID would read the whole collection
	// takesNoReplacement is for shards with a collation. A 7.0 router cannot tell which one a replacement is for.
	takesNoReplacement bool
}

// layout returns what the last Inspect found.
func (t *Target) layout() *layout {
	if found := t.inspected.Load(); found != nil {
		return found
	}
	return &layout{}
}

// Inspect implements target.Target. A user with few privileges may not be shown the collection's
// identity, indexes or shard key, and then does without what they tell.
func (t *Target) Inspect(ctx context.Context, create bool) (target.Collection, error) {
	if create {
		if err := t.create(ctx); err != nil {
			return target.Collection{}, err
		}
	}
	var (
		isEmpty, indexesHidden bool
		entry                  catalogEntry
		indexes                []index
		shards                 sharding
		asking                 errgroup.Group // at once, as each costs a round trip
	)
	asking.Go(func() (err error) {
		isEmpty, err = t.isEmpty(ctx)
		return err
	})
	asking.Go(func() (err error) {
		entry, err = t.readCatalog(ctx)
		return err
	})
	asking.Go(func() (err error) {
		indexes, err = t.indexes(ctx)
		indexesHidden = err != nil
		return unlessDenied(err)
	})
	asking.Go(func() (err error) {
		shards, err = t.inspectSharding(ctx)
		return err
	})
	if err := asking.Wait(); err != nil {
		return target.Collection{}, err
	}

	known := &layout{noIDs: entry.noIDs, timeField: entry.timeField(), collation: entry.collation(), shardKey: shards.fields}
	known.lacksIDSort = known.noIDs ||
		!isEmpty && !entry.missing && !indexesHidden && !entry.isClustered() && !slices.ContainsFunc(indexes, index.sortsByID)
	known.takesNoReplacement = known.collation != nil && (shards.isSharded || shards.isHidden)
	t.inspected.Store(known)
	found := target.Collection{
		ID:        entry.id,
		HistoryID: entry.historyID,
		Empty:     isEmpty,
		Missing:   entry.missing,
		NoIDs:     known.noIDs,
		TimeField: known.timeField,
		LooseIDs:  shards.loosensIDs(known.collation),
		IsCapped:  entry.isCapped(),
	}
	found.Unique, found.MayRefuse = rulesOf(indexes, known.collation)
	if entry.mayValidate() || indexesHidden {
		found.MayRefuse = anyDocument
	}
	if known.collation != nil && !known.noIDs {
		found.Collate = t.collate
	}
	return found, nil
}

func (t *Target) isEmpty(ctx context.Context) (bool, error) {
	err := t.collection.FindOne(ctx, bson.D{}, options.FindOne().SetProjection(bson.D{{Key: document.IDField, Value: 1}})).Err()
	if errors.Is(err, mongo.ErrNoDocuments) {
		return true, nil
	}
	return false, classify(err)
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

// checkPaths refuses the paths that a query would take for operators.
func checkPaths(flag string, paths ...string) error {
	for _, path := range paths {
		if !isPlainPath(strings.Split(path, ".")) {
			return target.Faultf(target.Unsupported, "%s: MongoDB cannot query the field %q; give it a plain name with --rename",
				flag, path)
		}
	}
	return nil
}

func isPlainPath(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		return name == "" || name[0] == '$' || strings.Contains(name, ".")
	})
}
