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

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

// rulesOf returns the unique indexes, and the rule for target.Collection.MayRefuse.
func rulesOf(indexes []index, collation bson.Raw) (unique [][]string, mayRefuse func(bsoncore.Document) bool) {
	var compound [][]string // the paths of the compound indexes' fields
	for _, index := range indexes {
		if index.Unique && !slices.Equal(index.fields(), []string{document.IDField}) {
			unique = append(unique, index.uniqueFields(collation))
		}
		for _, key := range index.Key {
			if _, isSpecial := key.Value.(string); isSpecial && key.Key != document.IDField {
				mayRefuse = anyDocument // text, geospatial and hashed indexes take only some values
			}
			if len(index.Key) > 1 {
				compound = append(compound, strings.Split(key.Key, "."))
			}
		}
	}
	if mayRefuse == nil && compound != nil { // such an index takes an array in only one of its fields
		mayRefuse = func(doc bsoncore.Document) bool {
			return slices.ContainsFunc(compound, func(path []string) bool { return meetsArray(doc, path) })
		}
	}
	return unique, mayRefuse
}

func anyDocument(bsoncore.Document) bool { return true }

func meetsArray(doc []byte, path []string) bool {
	value, _ := document.Get(doc, path[0])
	if value.Type == bsoncore.TypeEmbeddedDocument && len(path) > 1 {
		return meetsArray(value.Data, path[1:])
	}
	return value.Type == bsoncore.TypeArray
}

type index struct {
	Name      string
	Key       bson.D
	Unique    bool
	Hidden    bool
	Sparse    bool
	Collation bson.Raw
	Partial   bson.Raw `bson:"partialFilterExpression"`
}

func (i index) fields() (fields []string) {
	for _, key := range i.Key {
		fields = append(fields, key.Key)
	}
	return fields
}

func (i index) sortsByID() bool { return len(i.Key) > 0 && i.Key[0].Key == document.IDField }

// uniqueFields marks the fields of an index with a collation of its own, as different keys can clash there.
func (i index) uniqueFields(collation bson.Raw) []string {
	fields := i.fields()
	if own := unlessSimple(i.Collation); own == nil || bytes.Equal(own, collation) {
		return fields
	}
	for k := range fields {
		fields[k] += " (collated)"
	}
	return fields
}

// indexes returns none for a view.
func (t *Target) indexes(ctx context.Context) (indexes []index, err error) {
	cursor, err := t.collection.Indexes().List(ctx)
	if err == nil {
		err = cursor.All(ctx, &indexes)
	}
	if command, _ := errors.AsType[mongo.CommandError](err); command.Code == codeNotOnView {
		return nil, nil
	}
	return indexes, err
}

// CheckMatch implements target.Target. An index serves if it starts with all the fields, in any
// order, or is unique on some of them.
func (t *Target) CheckMatch(ctx context.Context, fields []string) error {
	if err := checkPaths("--match", fields...); err != nil {
		return err
	}
	indexes, err := t.indexes(ctx)
	if err != nil {
		return classify(err)
	}
	collation := t.layout().collation
	hasOther := false
	for _, index := range append(indexes, index{Key: bson.D{{Key: document.IDField}}, Unique: true, Collation: collation}) {
		leading := index.fields()
		if n := slices.IndexFunc(leading, func(field string) bool { return !slices.Contains(fields, field) }); n >= 0 {
			leading = leading[:n]
		}
		if !index.Hidden && index.Partial == nil &&
			(len(leading) == len(fields) || index.Unique && len(leading) == len(index.Key)) {
			if bytes.Equal(unlessSimple(index.Collation), collation) {
				return nil
			}
			hasOther = true
		}
	}
	if hasOther && collation == nil {
		return target.Faultf(target.Unsupported,
			"--match compares values exactly, but the index on its fields has a collation, "+
				"under which different values are one; match by other fields")
	}
	return &target.Fault{Kind: target.Unsupported, Err: fmt.Errorf(
		"--match needs an index on %s with no collation of its own, or every batch would scan the collection; "+
			"have it made with --ensure-index %s",
		strings.Join(fields, ","), usage.Quote(target.UniqueOn(fields).String()))}
}
