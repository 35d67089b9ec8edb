package mongodb

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

// find visits what a query returns. A timeout above zero bounds each round trip.
func find(
	ctx context.Context,
	in *mongo.Collection,
	filter bson.D,
	settings *options.FindOptionsBuilder,
	timeout time.Duration,
	visit func(bsoncore.Document) error,
) error {
	limit := func() (context.Context, context.CancelFunc) {
		if timeout > 0 {
			return context.WithTimeout(ctx, timeout)
		}
		return ctx, func() {}
	}
	limited, cancel := limit()
	cursor, err := in.Find(limited, filter, settings)
	cancel()
	if err != nil {
		return classify(err)
	}
	defer func() {
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = cursor.Close(closing) // the server drops a forgotten cursor in the end
	}()
	for {
		var more bool
		if cursor.RemainingBatchLength() > 0 {
			more = cursor.Next(ctx)
		} else {
			limited, cancel := limit()
			more = cursor.Next(limited)
			cancel()
		}
		if !more {
			return classify(cursor.Err())
		}
		if err := visit(bsoncore.Document(cursor.Current)); err != nil {
			return err
		}
	}
}

// projection keeps the ID and the top-level fields on these paths.
func projection(paths []string) bson.D {
	kept := bson.D{{Key: document.IDField, Value: 1}}
	for _, path := range paths {
		top := document.TopField(path)
		if isPlainPath([]string{top}) && !slices.ContainsFunc(kept, func(e bson.E) bool { return e.Key == top }) {
			kept = append(kept, bson.E{Key: top, Value: 1})
		}
	}
	return kept
}

// Sample implements target.Target.
func (t *Target) Sample(ctx context.Context, sortBy string, fields []string) (sample []bsoncore.Document, err error) {
	orders := []bson.D{{{Key: sortBy, Value: 1}}, {{Key: sortBy, Value: -1}}}
	if sortBy == document.IDField && t.layout().lacksIDSort {
		orders = []bson.D{{}}
	}
	for _, order := range orders {
		settings := options.Find().SetSort(order).SetLimit(10).SetProjection(projection(fields))
		if err := find(ctx, t.collection, bson.D{}, settings, 0, func(doc bsoncore.Document) error {
			if doc, hasID := withIDFirst(doc); hasID {
				sample = append(sample, doc)
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return sample, nil
}

// Fetch implements target.Target.
func (t *Target) Fetch(ctx context.Context, lookup target.Lookup, visit func(target.Stored)) error {
	if t.layout().timeField != "" {
		return t.fetchMeasurements(ctx, lookup, visit)
	}
	guarded := t.layout().shardKey
	settings := options.Find().SetBatchSize(int32(len(lookup.Keys) + 1)) // one more, so that the cursor is seen to end
	if lookup.KeysOnly {
		settings.SetProjection(projection(slices.Concat(lookup.Match, guarded)))
	}
	if lookup.Watch != "" && !slices.Contains(guarded, lookup.Watch) && isPlainPath(strings.Split(lookup.Watch, ".")) {
		guarded = append(slices.Clip(guarded), lookup.Watch)
	}
	var guard []byte
	return find(ctx, t.collection, keyFilter(lookup), settings, 0, func(doc bsoncore.Document) error {
		guard = guard[:0]
		for _, path := range guarded {
			if value := doc.Lookup(strings.Split(path, ".")...); value.Type != 0 {
				guard = appendEquals(guard, path, value)
			}
		}
		visit(target.Stored{Doc: doc, Guard: guard})
		return nil
	})
}

// appendEquals appends a condition in which the value is data, never an operator or a pattern.
func appendEquals(dst []byte, path string, value bsoncore.Value) []byte {
	if !document.IsContainer(value) && value.Type != bsoncore.TypeRegex {
		return bsoncore.AppendValueElement(dst, path, value) // the form that old servers look up fastest
	}
	return bsoncore.BuildDocumentElement(dst, path, bsoncore.AppendValueElement(nil, "$eq", value))
}

func rawArray(items []byte) bson.RawValue { return bson.RawValue{Type: bson.TypeArray, Value: items} }

func rawValue(v bsoncore.Value) bson.RawValue {
	return bson.RawValue{Type: bson.Type(v.Type), Value: v.Data}
}

func between[T any](field string, first, last T) bson.D {
	return bson.D{{Key: field, Value: bson.D{{Key: "$gte", Value: first}, {Key: "$lte", Value: last}}}}
}

func keyFilter(lookup target.Lookup) bson.D {
	field := document.IDField
	if len(lookup.Match) > 0 {
		field = lookup.Match[0]
	}
	if len(lookup.Match) <= 1 && !slices.ContainsFunc(lookup.Keys, hasOperator) {
		return bson.D{{Key: field, Value: bson.D{{Key: "$in", Value: rawArray(bsoncore.BuildArray(nil, lookup.Keys...))}}}}
	}
	branches, start := document.Open(nil)
	for i, key := range lookup.Keys {
		var conditions []byte
		if len(lookup.Match) <= 1 {
			conditions = appendEquals(nil, field, key)
		} else {
			for part := range document.Fields(key.Data) {
				conditions = appendEquals(conditions, string(part.Name), part.Value)
			}
		}
		branches = bsoncore.BuildDocumentElement(branches, strconv.Itoa(i), conditions)
	}
	return bson.D{{Key: "$or", Value: rawArray(document.Close(branches, start))}}
}
