package firestore

import (
	"bytes"
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/target"
)

// at returns the model of a collection in the same database.
func (m Model) at(collection string) (Model, error) {
	model := Model{database: m.database, path: target.Pattern(collection), collection: collection}
	steps := model.path.Steps()
	if len(steps)%2 == 0 || steps[0] == history.Collection {
		return Model{}, usage.Errorf("--collection %q is reserved or names a document; write pets, or shelters/north/pets", collection)
	}
	for place, step := range steps {
		_, isField := target.FieldOf(step, place)
		if err := checkID([]byte(step)); err != nil {
			return Model{}, usage.Errorf("--collection %q: %w", collection, err)
		}
		switch {
		case isField && model.shape == nil:
			model.collection = strings.Join(steps[:place], "/")
			model.shape = []string{""}
		case isField:
			model.shape = append(model.shape, "")
		case model.shape != nil:
			model.shape = append(model.shape, step)
		}
	}
	return model, nil
}

// Name implements target.Target. Patterns of one shape have one name, and so one history and one lease.
func (m Model) Name() string {
	name := m.collection
	for _, step := range m.shape {
		if step == "" {
			step = "{}"
		}
		name += "/" + step
	}
	return name
}

// keyAt returns the key of the document at a path.
func (m Model) keyAt(path []byte) ([]byte, error) {
	key, isBelow := bytes.CutPrefix(path, []byte(m.collection+"/"))
	if !isBelow || bytes.Count(key, []byte("/"))%2 != 0 || !m.hasShape(key) {
		return nil, fmt.Errorf("%.200q is not the path of a document in %s; mend it, or load it into its own collection",
			path, m.path)
	}
	for step := range bytes.SplitSeq(key, []byte("/")) {
		if err := checkID(step); err != nil {
			return nil, err
		}
	}
	return key, nil
}

// hasShape reports whether a pattern names the document with a key. Without placeholders any key will do.
func (m Model) hasShape(key []byte) bool {
	for _, wanted := range m.shape {
		step, rest, hasMore := bytes.Cut(key, []byte("/"))
		if !hasMore || wanted != "" && wanted != string(step) {
			return false
		}
		key = rest
	}
	return m.shape == nil || bytes.IndexByte(key, '/') < 0
}

// keyOf takes a document's whole name.
func (m Model) keyOf(name string) []byte {
	return []byte(name[len(m.database)+len("/documents/")+len(m.collection)+1:])
}

// nameOf takes an ID that AppendKey has accepted.
func (m Model) nameOf(id bsoncore.Value) string {
	if path, isPath := document.AsPath(id); isPath {
		return m.root() + "/" + string(path)
	}
	return m.prefix() + string(document.Text(id))
}

// appendID appends the first element of the document with a key.
func (m Model) appendID(dst, key []byte) []byte {
	if bytes.IndexByte(key, '/') < 0 {
		return document.AppendText(bsoncore.AppendHeader(dst, bsoncore.TypeString, document.IDField), key)
	}
	path := append([]byte(m.collection+"/"), key...)
	return document.AppendPathID(bsoncore.AppendHeader(dst, bsoncore.TypeEmbeddedDocument, document.IDField), path)
}
