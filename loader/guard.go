package loader

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
)

// guard notices, before a file is written, keys that would miss the stored documents and so double them.
type guard struct {
	fields []string
	// stored has, for each key field, a stored value if all that were sampled are of one kind.
	stored  []bsoncore.Value
	checked map[*FileSummary]bool
}

func newGuard(ctx context.Context, job *Job, db *database, keying *keying, collection Collection) (*guard, error) {
	g := &guard{fields: job.keyFields(), checked: map[*FileSummary]bool{}}
	if len(g.fields) == 0 || collection.Empty || job.MixedIDs {
		return g, nil
	}
	sortBy := document.IDField
	if len(job.Match) > 0 {
		sortBy = job.Match[0]
	}
	var sample []bsoncore.Document
	err := db.do(ctx, func(ctx context.Context) (err error) {
		sample, err = db.target.Sample(ctx, sortBy, g.fields)
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(job.ID) > 0 {
		if err := checkStoredIDs(sample, keying); err != nil {
			return nil, err
		}
	}
	if db.target.Limits().TypedIDs {
		for _, field := range g.fields {
			if len(job.ID) == 1 {
				field = document.IDField
			}
			g.stored = append(g.stored, soleKind(sample, field))
		}
	}
	return g, nil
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

// soleKind returns a value of a field if all the documents that have one agree on its kind.
func soleKind(docs []bsoncore.Document, field string) (sole bsoncore.Value) {
	for _, doc := range docs {
		value, found := document.Lookup(doc, field)
		if !found || value.Type == bsoncore.TypeNull {
			continue
		}
		if sole.Type != 0 && document.Kind(sole) != document.Kind(value) {
			return bsoncore.Value{}
		}
		sole = value
	}
	return sole
}

// checkKeyTypes looks at the first records of each file.
func (g *guard) checkKeyTypes(c *chunk) error {
	if len(g.stored) == 0 || g.checked[c.file.summary] {
		return nil
	}
	var docs []bsoncore.Document
	for i := range c.records {
		if r := &c.records[i]; r.outcome == undecided {
			docs = append(docs, r.doc)
		}
	}
	if len(docs) == 0 {
		return nil
	}
	g.checked[c.file.summary] = true
	first := c.records[slices.IndexFunc(c.records, func(r record) bool { return r.outcome == undecided })].lookup
	for i, field := range g.fields {
		stored, offered := g.stored[i], soleKind(docs, field)
		if offered.Type == 0 && len(g.fields) == 1 && len(document.Body(docs[0])) == 0 {
			offered = first // a record to be deleted is prepared without its fields
		}
		if stored.Type == 0 || offered.Type == 0 || document.Kind(stored) == document.Kind(offered) {
			continue
		}
		storedType := strings.Replace(document.Kind(stored), "number", "int", 1)
		return Usagef("%s: its keys would miss the stored documents: %s is a %s there, such as %.40s, but a %s in the collection, such as %.40s. "+
			"Give --type %[2]s=%[7]s, or --mixed-ids if they really are different keys",
			c.file.Name, field, document.Kind(offered), extjson.Show(offered), document.Kind(stored), extjson.Show(stored), storedType)
	}
	return nil
}
