package mongodb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

// MissingIndexes implements target.Indexer. A unique index also stands for a plain one. One that is still being
// built is missing, as it refuses nothing yet and may fail.
func (t *Target) MissingIndexes(ctx context.Context, wanted []target.Index) (missing []target.Index, err error) {
	present, err := t.readyIndexes(ctx)
	if err != nil {
		return nil, classify(err)
	}
	collation := t.layout().collation
	present = append(present, index{Key: bson.D{{Key: document.IDField, Value: int32(1)}}, Unique: true, Collation: collation})
	for _, x := range wanted {
		if err := checkPaths("--ensure-index", x.Paths()...); err != nil && x.Specification == nil {
			return nil, err
		}
		if !slices.ContainsFunc(present, func(stored index) bool { return stored.serves(x, collation) }) {
			missing = append(missing, x)
		}
	}
	return missing, nil
}

// readyIndexes takes all for ready where the server cannot tell.
func (t *Target) readyIndexes(ctx context.Context) (ready []index, err error) {
	var listed []bson.Raw
	cursor, err := t.db.RunCommandCursor(ctx,
		bson.D{{Key: "listIndexes", Value: t.Name()}, {Key: "includeBuildUUIDs", Value: true}})
	if isDeclined(err) {
		return t.indexes(ctx)
	}
	if err == nil {
		err = cursor.All(ctx, &listed)
	}
	for _, entry := range listed {
		var x index
		if entry.Lookup("buildUUID").Type == 0 && bson.Unmarshal(entry, &x) == nil {
			ready = append(ready, x)
		}
	}
	return ready, err
}

func (i index) serves(wanted target.Index, collation bson.Raw) bool {
	if wanted.Specification != nil {
		name, _ := wanted.Specification.Lookup("name").StringValueOK()
		return i.Name == name
	}
	isPlain := !i.Hidden && !i.Sparse && i.Partial == nil && bytes.Equal(unlessSimple(i.Collation), collation)
	return isPlain && (i.Unique || !wanted.Unique) && slices.EqualFunc(i.Key, keyOf(wanted), func(stored, key bson.E) bool {
		return stored.Key == key.Key && fmt.Sprint(stored.Value) == fmt.Sprint(key.Value) // it may be stored as any kind of number
	})
}

func keyOf(x target.Index) (key bson.D) {
	for _, field := range x.Fields {
		direction := 1
		if field.Descending {
			direction = -1
		}
		key = append(key, bson.E{Key: field.Path, Value: direction})
	}
	return key
}

// specificationOf gives an index the name that mongosh would.
func specificationOf(x target.Index) bson.D {
	var name []string
	for _, field := range keyOf(x) {
		name = append(name, fmt.Sprintf("%s_%d", field.Key, field.Value))
	}
	specification := bson.D{{Key: "key", Value: keyOf(x)}, {Key: "name", Value: strings.Join(name, "_")}}
	if x.Unique {
		return append(specification, bson.E{Key: "unique", Value: true})
	}
	return specification
}

// restored leaves out what belongs to the server that listed an index. One that was listed with no collation has none.
func restored(listed bsoncore.Document, hasDefaultCollation bool) (specification bson.D) {
	for field := range document.Fields(listed) {
		if name := string(field.Name); name != "v" && name != "ns" {
			specification = append(specification, bson.E{Key: name, Value: rawValue(field.Value)})
		}
	}
	if hasDefaultCollation && listed.Lookup("collation").Type == 0 {
		return append(specification, bson.E{Key: "collation", Value: bson.D{{Key: "locale", Value: "simple"}}})
	}
	return specification
}

// BuildIndexes implements target.Indexer, in one pass over the collection.
func (t *Target) BuildIndexes(ctx context.Context, indexes []target.Index) error {
	var specifications []bson.D
	for _, x := range indexes {
		if x.Specification != nil {
			specifications = append(specifications, restored(x.Specification, t.layout().collation != nil))
		} else {
			specifications = append(specifications, specificationOf(x))
		}
	}
	err := t.db.RunCommand(ctx, bson.D{{Key: "createIndexes", Value: t.Name()},
		{Key: "indexes", Value: specifications}, {Key: "writeConcern", Value: t.concern}}).Err()
	refusal, _ := errors.AsType[mongo.CommandError](err)
	switch {
	case refusal.Code == codeDuplicateKey:
		return fault(target.Unsupported,
			fmt.Errorf("stored documents clash in it; remove the surplus, or load without this index: %w", err))
	case refusal.Code == codeIndexOptionsConflict || refusal.Code == codeIndexKeysConflict:
		return fault(target.Unsupported,
			fmt.Errorf("the collection has one on these fields with other options; drop that, or leave this out: %w", err))
	case isDeclined(err):
		return fault(target.Unsupported, err)
	}
	return classify(err)
}

// BuildProgress implements target.Indexer. The server tells only a user with the privilege inprog.
func (t *Target) BuildProgress(ctx context.Context) string {
	var reply struct{ Inprog []struct{ Msg string } }
	err := t.client.Database("admin").RunCommand(ctx, bson.D{
		{Key: "currentOp", Value: 1}, {Key: "ns", Value: t.db.Name() + "." + t.Name()},
		{Key: "msg", Value: bson.Regex{Pattern: "^Index Build"}},
	}).Decode(&reply)
	if err != nil || len(reply.Inprog) == 0 {
		return ""
	}
	stages := strings.Split(reply.Inprog[0].Msg, "Index Build: ") // it says the stage twice
	return stages[len(stages)-1]
}
