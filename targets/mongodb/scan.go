package mongodb

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

// Scan implements target.Target, in the order of the IDs if an index has them.
func (t *Target) Scan(ctx context.Context, scan target.Scan, visit func(target.Stored) error) error {
	layout := t.layout()
	switch {
	case scan.After != nil && layout.noIDs:
		return errors.New("the cursor was lost, and a view or a time series has no unique IDs to continue from; run it again")
	case scan.After != nil && layout.lacksIDSort:
		return errors.New("the cursor was lost, and the collection has no index on _id to continue by; make one, or run it again")
	}
	filter, err := scanFilter(scan)
	if err != nil {
		return err
	}
	const batch = 4000 // so that a reply of small documents stays within a few megabytes
	settings := options.Find().SetLimit(scan.Limit).SetBatchSize(batch)
	if !layout.lacksIDSort {
		settings.SetSort(bson.D{{Key: document.IDField, Value: 1}})
	}
	if scan.KeysOnly {
		settings.SetProjection(projection(scan.Match)).SetBatchSize(10 * batch)
	}
	if !scan.KeysOnly && !layout.lacksIDSort && t.server().dropsOperatorFields() {
		isUnderWay := false
		wrapped := &options.FindOptionsBuilder{Opts: slices.Clone(settings.Opts)}
		err := find(ctx, t.collection, filter, wrapped.SetProjection(bson.M{"whole": "$$ROOT"}),
			scan.Timeout, func(doc bsoncore.Document) error {
				isUnderWay = true
				return visit(target.Stored{Doc: doc.Lookup("whole").Data})
			})
		if isUnderWay || !isDeclined(err) { // a service that only poses as a router may lack $$ROOT
			return err
		}
	}
	err = find(ctx, t.collection, filter, settings, scan.Timeout, func(doc bsoncore.Document) error {
		return visit(target.Stored{Doc: doc})
	})
	if target.KindOf(err) == target.Invalid && scan.Query != nil {
		return target.Faultf(target.Unsupported, "--query: %w", err)
	}
	return err
}

func scanFilter(scan target.Scan) (bson.D, error) {
	conditions := bson.A{bson.D{}}
	if scan.FirstID.Type != 0 {
		conditions = append(conditions, between(document.IDField, rawValue(scan.FirstID), rawValue(scan.LastID)))
	}
	if scan.Query != nil {
		conditions = append(conditions, bson.Raw(scan.Query))
	}
	if scan.DateField != "" {
		if err := checkPaths("--date-field", scan.DateField); err != nil {
			return nil, err
		}
		bounds := bson.D{{Key: "$type", Value: "date"}}
		for operator, bound := range map[string]time.Time{"$gte": scan.Since, "$lt": scan.Until} {
			if !bound.IsZero() {
				bounds = append(bounds, bson.E{Key: operator, Value: bound.Add(time.Millisecond - 1)}) // rounded up to a stored time
			}
		}
		conditions = append(conditions, bson.D{{Key: scan.DateField, Value: bounds}})
	}
	if scan.After != nil { // a plain $gt would match only IDs of the same type
		literal := bson.D{{Key: "$literal", Value: rawValue(document.ID(scan.After))}}
		conditions = append(conditions, bson.D{{Key: "$expr", Value: bson.D{{Key: "$gt", Value: bson.A{"$_id", literal}}}}})
	}
	return bson.D{{Key: "$and", Value: conditions}}, nil
}
