package mongodb

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/target"
)

// mayHideConcernError reports whether a reply may lack an error of the write concern that matters. An older
// mongos leaves that out if every write has failed. That is just what a batch does that is sent again
// after such an error: it meets its own documents, which may not last.
func (d *Database) mayHideConcernError(reply mongo.WriteException, writes int) bool {
	return d.server().isRouter() && reply.WriteConcernError == nil &&
		len(reply.WriteErrors) == writes && reply.HasErrorCode(codeDuplicateKey)
}

// confirmDuplicates returns a Transient fault unless the stored documents with these IDs are sure to last.
func confirmDuplicates(ctx context.Context, in *mongo.Collection, ids []bsoncore.Value) error {
	filter := keyFilter(target.Lookup{Keys: ids})
	stored, err := in.CountDocuments(ctx, filter)
	if err != nil {
		return classify(err)
	}
	return confirmDurable(ctx, in, filter, stored)
}

var errNotDurable = target.Faultf(target.Transient,
	"the write concern was not met: some documents are on the primary, but not yet on a majority")

// confirmDurable returns a Transient fault unless a majority has as many of a filter's documents as were seen.
func confirmDurable(ctx context.Context, in *mongo.Collection, filter bson.D, seen int64) error {
	if seen == 0 {
		return nil
	}
	durable, err := in.Clone(options.Collection().SetReadConcern(readconcern.Majority())).CountDocuments(ctx, filter)
	if err == nil && durable < seen {
		return errNotDurable
	}
	return classify(err)
}
