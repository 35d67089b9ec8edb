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
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

// inspectIndexes returns the unique indexes, and the rule for target.Collection.MayRefuse.
func (t *Target) inspectIndexes(ctx context.Context) (unique [][]string, mayRefuse func(bsoncore.Document) bool, err error) {
	indexes, err := t.indexes(ctx)
	if command, _ := errors.AsType[mongo.CommandError](err); command.Code == codeNotOnView {
		return nil, nil, nil
	}
	var compound [][]string // the paths of the compound indexes' fields
	for _, index := range indexes {
		if index.Unique && !slices.Equal(index.fields(), []string{document.IDField}) {
			unique = append(unique, index.uniqueFields())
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
	return unique, mayRefuse, err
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

// uniqueFields marks the fields of an index with a collation, as different values can clash there.
func (i index) uniqueFields() []string {
	fields := i.fields()
	for k := 0; i.Collation != nil && k < len(fields); k++ {
		fields[k] += " (collated)"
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
		return &target.Fault{Kind: target.Unsupported, Err: errors.New(
			"--match compares values exactly, but the index on its fields has a collation, under which different values are one; match by other fields")}
	}
	var keys []string
	for _, field := range fields {
		keys = append(keys, strconv.Quote(field)+": 1")
	}
	return &target.Fault{Kind: target.Unsupported, Err: fmt.Errorf(
		"--match needs an index on %s, or every batch would scan the collection; make it in mongosh with db.getSiblingDB(%q).getCollection(%q).createIndex({%s}, {unique: true})",
		strings.Join(fields, ","), t.db.Name(), t.Name(), strings.Join(keys, ", "))}
}
