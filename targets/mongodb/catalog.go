package mongodb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/target"
)

// catalogEntry is what the server's list of collections says of one.
type catalogEntry struct {
	id, historyID string
	missing       bool
	noIDs         bool
	hidden        bool     // this user is not shown its identity or its options
	options       bson.Raw // of a missing one, those that it will be made with
}

func (e catalogEntry) timeField() string {
	field, _ := e.options.Lookup("timeseries", "timeField").StringValueOK()
	return field
}

func (e catalogEntry) collation() bson.Raw {
	collation, _ := e.options.Lookup("collation").DocumentOK()
	return unlessSimple(collation)
}

func (e catalogEntry) isClustered() bool { return e.options.Lookup("clusteredIndex").Type != 0 }

func (e catalogEntry) isCapped() bool {
	isCapped, _ := e.options.Lookup("capped").BooleanOK()
	return isCapped
}

func (e catalogEntry) mayValidate() bool { return e.hidden || e.options.Lookup("validator").Type != 0 }

func (t *Target) readCatalog(ctx context.Context) (catalogEntry, error) {
	buckets := "system.buckets." + t.Name() // a time series is a view of these, and has no identity of its own
	names := bson.D{{Key: "name", Value: bson.D{{Key: "$in", Value: bson.A{t.Name(), buckets, history.Collection}}}}}
	specifications, err := t.db.ListCollectionSpecifications(ctx, names)
	hidden := target.KindOf(classify(err)) == target.Denied
	if hidden { // every user is still shown the types of the collections that they may use
		specifications, err = t.db.ListCollectionSpecifications(ctx, names,
			options.ListCollections().SetNameOnly(true).SetAuthorizedCollections(true))
	}
	if err != nil {
		return catalogEntry{hidden: true}, unlessDenied(err)
	}
	entry := catalogEntry{missing: true, hidden: hidden, options: bson.Raw(t.creation)}
	for _, specification := range specifications {
		var id string
		if specification.UUID != nil {
			id = fmt.Sprintf("%x", specification.UUID.Data)
		}
		switch specification.Name {
		case history.Collection:
			entry.historyID = id
		case buckets:
			entry.id = cmp.Or(id, entry.id)
		case t.Name():
			entry.id = cmp.Or(entry.id, id)
			entry.options = specification.Options
			entry.missing = false
			entry.noIDs = specification.Type != "collection"
		}
	}
	entry.noIDs = entry.noIDs || entry.timeField() != ""
	return entry, nil
}

// WithOptions implements target.Creator. The options are those of the server's create command.
func (t *Target) WithOptions(creation bsoncore.Document) (target.Target, error) {
	for field := range document.Fields(creation) {
		if isOperator(field.Name) ||
			slices.Contains([]string{"create", "viewOn", "pipeline", "writeConcern"}, string(field.Name)) {
			return nil, usage.Errorf("--create: %q is not an option of a collection that can be loaded; leave it out", field.Name)
		}
	}
	return &Target{Database: t.Database, collection: t.collection, creation: creation}, nil
}

// create makes the collection unless it exists.
func (t *Target) create(ctx context.Context) error {
	command := bson.D{{Key: "create", Value: t.Name()}, {Key: "writeConcern", Value: t.concern}}
	if t.creation != nil {
		for field := range document.Fields(t.creation) {
			command = append(command, bson.E{Key: string(field.Name), Value: rawValue(field.Value)})
		}
	}
	err := t.db.RunCommand(ctx, command).Err()
	refusal, _ := errors.AsType[mongo.CommandError](err)
	switch {
	case refusal.Code == codeNamespaceExists:
		return nil
	case t.creation == nil:
		return unlessDenied(err) // the first insert will make it
	case isDeclined(err):
		return fault(target.Unsupported, fmt.Errorf("--create: the server did not make the collection: %w", err))
	}
	return classify(err)
}

// Collections implements target.Lister. The server's own collections are neither.
func (d *Database) Collections(ctx context.Context) (names, views []string, err error) {
	listed, err := d.db.ListCollectionSpecifications(ctx, bson.D{},
		options.ListCollections().SetNameOnly(true).SetAuthorizedCollections(true))
	for _, collection := range listed {
		switch {
		case collection.Name == history.Collection || strings.HasPrefix(collection.Name, "system."):
		case collection.Type == "view":
			views = append(views, collection.Name)
		default:
			names = append(names, collection.Name)
		}
	}
	slices.Sort(names)
	slices.Sort(views)
	return names, views, classify(err)
}
