package loader

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
)

// guard notices, before a file is written, keys that would miss the stored documents and so double them.
type guard struct {
	fields []string // nil where the types of keys do not matter
	// stored has, for each key field, a stored value if all that were sampled are of one kind. It is
	// nil while the collection is empty, and the first file then sets it.
	stored  []bsoncore.Value
	checked map[*FileSummary]bool
}

func newGuard(ctx context.Context, job *Job, db *database, keying *keying, collection Collection) (*guard, error) {
	fields := job.keyFields()
	if len(fields) == 0 && job.Mode != ModeInsert {
		fields = []string{document.IDField}
	}
	g := &guard{checked: map[*FileSummary]bool{}}
	if len(fields) == 0 || job.MixedIDs {
		return g, nil
	}
	// IDs of several types in an empty collection may well be an export of one that has them.
	if db.target.Limits().TypedIDs && (!collection.Empty || fields[0] != document.IDField) {
		g.fields = fields
	}
	if collection.Empty {
		return g, nil
	}
	sortBy := document.IDField
	if len(job.Match) > 0 {
		sortBy = job.Match[0]
	}
	var sample []bsoncore.Document
	err := db.do(ctx, func(ctx context.Context) (err error) {
		sample, err = db.target.Sample(ctx, sortBy, fields)
		return err
	})
	if err == nil && len(job.ID) > 0 {
		err = checkStoredIDs(sample, keying)
	}
	for _, field := range g.fields {
		if len(job.ID) == 1 {
			field = document.IDField
		}
		var values []bsoncore.Value
		for _, doc := range sample {
			if value, found := document.Lookup(doc, field); found && value.Type != bsoncore.TypeNull {
				values = append(values, value)
			}
		}
		g.stored = append(g.stored, soleKind(values))
	}
	return g, err
}

func checkStoredIDs(sample []bsoncore.Document, keying *keying) error {
	for _, doc := range sample {
		value, err := keying.valueOf(doc, new([]byte))
		if err != nil {
			continue
		}
		wanted, wantedErr := keying.model.AppendKey(nil, value)
		actual, _ := keying.model.AppendKey(nil, document.ID(doc))
		if fields := strings.Join(keying.id, ","); wantedErr == nil && !bytes.Equal(wanted, actual) {
			return Usagef("--id %s would double the stored documents, which have other IDs: the one with %s is stored as %s. "+
				"On MongoDB, --match %[1]s keeps their IDs; otherwise load into a new collection. --mixed-ids loads beside them",
				fields, extjson.Show(value), extjson.Show(document.ID(doc)))
		}
	}
	return nil
}

// soleKind returns one of the values if all are of one kind.
func soleKind(values []bsoncore.Value) bsoncore.Value {
	if len(values) == 0 || len(otherKinds(values, values[0])) > 0 {
		return bsoncore.Value{}
	}
	return bsoncore.Value{Type: values[0].Type, Data: bytes.Clone(values[0].Data)}
}

func otherKinds(values []bsoncore.Value, model bsoncore.Value) []bsoncore.Value {
	return slices.DeleteFunc(slices.Clone(values), func(v bsoncore.Value) bool { return document.Kind(v) == document.Kind(model) })
}

var typeNames = map[bsoncore.Type]string{
	bsoncore.TypeString: "string", bsoncore.TypeInt32: "int", bsoncore.TypeInt64: "int", bsoncore.TypeDouble: "double", bsoncore.TypeDecimal128: "decimal",
	bsoncore.TypeObjectID: "objectid", bsoncore.TypeDateTime: "date", bsoncore.TypeBoolean: "bool", bsoncore.TypeBinary: "binary",
}

// checkKeyTypes looks at the first records of each file.
func (g *guard) checkKeyTypes(c *chunk) error {
	if g.fields == nil || g.checked[c.file.summary] {
		return nil
	}
	for i, field := range g.fields {
		var offered []bsoncore.Value
		for k := range c.records {
			if r := &c.records[k]; r.outcome == undecided && !r.generated && len(g.fields) == 1 {
				offered = append(offered, r.lookup)
			} else if r.outcome == undecided && !r.generated {
				offered = append(offered, r.lookup.Document().Lookup(field))
			}
		}
		if g.checked[c.file.summary] = len(offered) > 0; len(offered) == 0 {
			return nil
		}
		if len(g.stored) == i {
			g.stored = append(g.stored, soleKind(offered))
		}
		stored := g.stored[i]
		if strays := otherKinds(offered, stored); stored.Type != 0 && 2*len(strays) > len(offered) {
			remedy := "Check the key's field"
			if name := typeNames[stored.Type]; name != "" {
				remedy = fmt.Sprintf("Give --type %s=%s", field, name)
			}
			return Usagef("%s: its keys would miss the stored documents: there %s is of type %s, as in %.40s, but in the collection of type %s, as in %.40s. "+
				"%s, or give --mixed-ids if they really are different keys",
				c.file.Name, field, document.Kind(strays[0]), extjson.Show(strays[0]), document.Kind(stored), extjson.Show(stored), remedy)
		}
	}
	return nil
}
