// Package guard notices, before a file is written, what would double the stored documents.
package guard

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/convert"
	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/target"
)

// Settings say what is guarded.
type Settings struct {
	Fields   []string // of the key; none to guard nothing
	TypedIDs bool     // see target.Limits
	// NameInFile returns the name that --type knows a field by.
	NameInFile func(field string) string
}

// Guard compares the types of each file's keys with those of the stored ones. One goroutine may use it.
type Guard struct {
	fields     []string // nil where the types of keys do not matter
	nameInFile func(string) string
	// stored has, for each key field, a stored value if all that were sampled are of one kind. It is
	// nil while the collection is empty, and the first file then sets it.
	stored []bsoncore.Value
}

// New samples the collection. It returns a usage error if --id would not find the documents that are there.
func New(
	ctx context.Context,
	collection client.Collection,
	found target.Collection,
	keying *record.Keying,
	settings Settings,
) (*Guard, error) {
	g := &Guard{nameInFile: settings.NameInFile}
	if len(settings.Fields) == 0 {
		return g, nil
	}
	// IDs of several types in an empty collection may well be an export of one that has them.
	if settings.TypedIDs && (!found.Empty || settings.Fields[0] != document.IDField) {
		g.fields = settings.Fields
	}
	if found.Empty {
		return g, nil
	}
	sortBy := document.IDField
	if len(keying.Match()) > 0 {
		sortBy = keying.Match()[0]
	}
	sample, err := collection.Sample(ctx, sortBy, settings.Fields)
	if err != nil {
		return nil, err
	}
	for _, field := range g.fields {
		if len(keying.ID()) == 1 {
			field = document.IDField
		}
		g.stored = append(g.stored, soleKind(valuesAt(sample, field)))
	}
	if len(keying.ID()) > 0 {
		err = checkStoredIDs(ctx, sample, keying, found)
	}
	return g, err
}

func valuesAt(docs []bsoncore.Document, field string) (values []bsoncore.Value) {
	for _, doc := range docs {
		if value, found := document.Lookup(doc, field); found && value.Type != bsoncore.TypeNull {
			values = append(values, value)
		}
	}
	return values
}

func checkStoredIDs(ctx context.Context, sample []bsoncore.Document, keying *record.Keying, collection target.Collection) error {
	for _, doc := range sample {
		value, err := keying.ValueOf(doc, new([]byte))
		if err != nil {
			continue
		}
		wanted, err := keying.AppendKey(nil, value)
		actual, _ := keying.AppendKey(nil, document.LocalID(document.ID(doc)))
		if err != nil || bytes.Equal(wanted, actual) {
			continue
		}
		if collection.Collate != nil {
			firsts, err := collection.Collate(ctx, []bsoncore.Value{value, document.ID(doc)})
			if err != nil {
				return err
			}
			if firsts[1] == 0 {
				continue
			}
		}
		fields := strings.Join(keying.ID(), ",")
		found := fmt.Sprintf("--id %s would double the stored documents, which have other IDs: the one with %s is stored as %s",
			fields, extjson.Show(value), extjson.Show(document.ID(doc)))
		mixed := usage.Choice{Flag: "--mixed-ids", Effect: "load beside them"}
		if collection.TimeField != "" {
			return usage.Ask(found+
				"; a time series cannot find them by a field, so leave --id out or load into a new collection", mixed)
		}
		return usage.Ask(found,
			usage.Choice{
				Flag:   "--match " + fields,
				Effect: "in place of --id, on MongoDB, keeps their IDs; otherwise load into a new collection",
			},
			mixed)
	}
	return nil
}

// soleKind returns one of the values if all are of one kind.
func soleKind(values []bsoncore.Value) bsoncore.Value {
	if len(values) == 0 || len(otherKinds(values, values[0])) > 0 {
		return bsoncore.Value{}
	}
	return document.Clone(values[0])
}

func otherKinds(values []bsoncore.Value, model bsoncore.Value) []bsoncore.Value {
	return slices.DeleteFunc(slices.Clone(values), func(v bsoncore.Value) bool {
		return document.Kind(v) == document.Kind(model)
	})
}

// ForFile returns a check of a file's records that looks at the first of them that have keys.
func (g *Guard) ForFile(name string) func([]record.Record) error {
	checked := g.fields == nil
	return func(records []record.Record) error {
		if checked {
			return nil
		}
		var keys []bsoncore.Value
		for i := range records {
			r := &records[i]
			_, isPath := document.AsPath(r.Lookup)
			if (r.Outcome == record.Undecided || r.IsRecognized) && !r.HasGeneratedKey && !isPath {
				keys = append(keys, r.Lookup)
			}
		}
		checked = len(keys) > 0
		if !checked {
			return nil
		}
		return g.checkKinds(name, keys)
	}
}

func (g *Guard) checkKinds(file string, keys []bsoncore.Value) error {
	for i, field := range g.fields {
		offered := keys
		if len(g.fields) > 1 {
			offered = nil
			for _, key := range keys {
				offered = append(offered, key.Document().Lookup(field))
			}
		}
		if len(g.stored) == i {
			g.stored = append(g.stored, soleKind(offered))
		}
		stored := g.stored[i]
		if strays := otherKinds(offered, stored); stored.Type != 0 && 2*len(strays) > len(offered) {
			found := fmt.Sprintf("%s: its keys would miss the stored documents: "+
				"there %s is of type %s, as in %.40s, but in the collection of type %s, as in %.40s",
				file, field, document.Kind(strays[0]), extjson.Show(strays[0]), document.Kind(stored), extjson.Show(stored))
			mixed := usage.Choice{
				Flag:   "--mixed-ids",
				Effect: "the field and the collection are right, and these really are other keys",
			}
			return usage.Ask(found, append(g.conversion(field, strays, stored.Type), mixed)...)
		}
	}
	return nil
}

var typeNames = map[bsoncore.Type]string{
	bsoncore.TypeString:     "string",
	bsoncore.TypeInt32:      "int",
	bsoncore.TypeInt64:      "int",
	bsoncore.TypeDouble:     "double",
	bsoncore.TypeDecimal128: "decimal",
	bsoncore.TypeObjectID:   "objectid",
	bsoncore.TypeDateTime:   "date",
	bsoncore.TypeBoolean:    "bool",
	bsoncore.TypeBinary:     "binary",
}

// conversion advises --type only if it has tried that on the keys.
func (g *Guard) conversion(field string, strays []bsoncore.Value, stored bsoncore.Type) []usage.Choice {
	wanted, err := convert.Parse(typeNames[stored])
	if err != nil {
		return nil
	}
	converter := convert.New(&document.Values{})
	converted := 0
	for _, value := range strays {
		if _, _, err := converter.Append(nil, wanted, value, field); err == nil {
			converted++
		}
	}
	if 2*converted <= len(strays) {
		return nil
	}
	return []usage.Choice{{
		Flag:   fmt.Sprintf("--type %s=%s", g.nameInFile(field), wanted),
		Effect: "they are the same keys, so give them the stored type",
	}}
}
