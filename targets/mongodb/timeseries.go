package mongodb

import (
	"bytes"
	"context"
	"math"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

// A bucket's ID starts with 32 bits of the time at which it begins, and a bucket spans at most a year. Where
// those bits overflow, some releases search the wrong buckets, and miss documents. In milliseconds:
const (
	earliestSearchable = 366 * 24 * 60 * 60 * 1000
	latestSearchable   = math.MaxInt32 * 1000
)

// fetchMeasurements is Fetch for a time series. What it misses is inserted again, so it reads the primary's
// latest. What it finds is never sent again, so it visits nothing until that is sure to last.
func (t *Target) fetchMeasurements(ctx context.Context, lookup target.Lookup, visit func(target.Stored)) error {
	timeField := t.layout().timeField
	filter := measurementFilter(lookup, timeField)
	settings := options.Find().SetBatchSize(int32(len(lookup.Keys) + 1))
	if lookup.KeysOnly && isPlainPath([]string{timeField}) {
		settings.SetProjection(projection([]string{timeField}))
	}
	var seen []bsoncore.Document
	latest := t.collection.Clone(options.Collection().SetReadConcern(readconcern.Local()))
	err := find(ctx, latest, filter, settings, 0, func(doc bsoncore.Document) error {
		doc, _ = withIDFirst(doc) // it was found by its ID
		seen = append(seen, doc)
		return nil
	})
	if err != nil {
		return err
	}
	if err := confirmDurable(ctx, t.collection, filter, int64(len(seen))); err != nil {
		return err
	}
	for _, doc := range seen {
		visit(target.Stored{Doc: doc})
	}
	return nil
}

// measurementFilter gives ranges where it can. A time series has no index on IDs, but each bucket knows
// the least and the greatest value of every field.
func measurementFilter(lookup target.Lookup, timeField string) bson.D {
	var conditions bson.A
	p := lookup.Period
	if p != nil && p.First >= earliestSearchable && p.Last <= latestSearchable && isPlainPath([]string{timeField}) {
		conditions = append(conditions, between(timeField, bson.DateTime(p.First), bson.DateTime(p.Last)))
	}
	if slices.ContainsFunc(lookup.Keys, func(id bsoncore.Value) bool { return id.Type != bsoncore.TypeObjectID }) {
		return bson.D{{Key: "$and", Value: append(conditions, keyFilter(lookup))}}
	}
	byBytes := func(a, b bsoncore.Value) int { return bytes.Compare(a.Data, b.Data) }
	least := slices.MinFunc(lookup.Keys, byBytes)
	greatest := slices.MaxFunc(lookup.Keys, byBytes)
	// Of an $in the server would make a condition on the buckets for each ID. In 8.0 that takes 50 ms for 500.
	isSought := bson.M{"$nor": bson.A{bson.M{document.IDField: bson.M{"$nin": rawArray(bsoncore.BuildArray(nil,
		lookup.Keys...))}}}}
	return bson.D{{
		Key:   "$and",
		Value: append(conditions, between(document.IDField, rawValue(least), rawValue(greatest)), isSought),
	}}
}

// withIDFirst returns a copy of a document that starts with its ID. A time series returns fields in any order.
func withIDFirst(doc bsoncore.Document) (_ bsoncore.Document, hasID bool) {
	var id, rest []byte
	for field := range document.Fields(doc) {
		if string(field.Name) == document.IDField {
			id = field.Raw
		} else {
			rest = append(rest, field.Raw...)
		}
	}
	return bsoncore.BuildDocument(nil, id, rest), id != nil
}
