package memory

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
	"github.com/docload/docload/targets/mongodb"
)

// collection is guarded by its server's lock. A stored document is never changed in place.
type collection struct {
	id    string
	rules Rules
	docs  map[string]target.Stored // by key; the guard is a revision
}

func newCollection(id int64, rules Rules) *collection {
	return &collection{id: strconv.FormatInt(id, 10), rules: rules, docs: map[string]target.Stored{}}
}

func keyOf(value bsoncore.Value) string {
	key, _ := mongodb.Model{}.AppendKey(nil, value)
	return string(key)
}

// documents also serves a collection that does not exist.
func (c *collection) documents() map[string]target.Stored {
	if c == nil {
		return nil
	}
	return c.docs
}

func (c *collection) sorted() (docs []target.Stored) {
	for _, key := range slices.Sorted(maps.Keys(c.documents())) {
		docs = append(docs, c.docs[key])
	}
	return docs
}

func (c *collection) find(lookup target.Lookup) (found []target.Stored) {
	wanted := map[string]bool{}
	for _, value := range lookup.Keys {
		wanted[keyOf(value)] = true
	}
	if c != nil && c.rules.TimeField != "" {
		return c.findMeasurements(wanted, lookup.Period)
	}
	if len(lookup.Match) == 0 {
		for key := range wanted {
			if stored, exists := c.documents()[key]; exists {
				found = append(found, stored)
			}
		}
		return found
	}
	for _, stored := range c.documents() {
		if wanted[matchKey(stored.Doc, lookup.Match)] {
			found = append(found, stored)
		}
	}
	return found
}

func (c *collection) findMeasurements(ids map[string]bool, period *target.Period) (found []target.Stored) {
	for _, stored := range c.docs {
		at, _ := stored.Doc.Lookup(c.rules.TimeField).DateTimeOK()
		if ids[keyOf(document.ID(stored.Doc))] && (period == nil || at >= period.First && at <= period.Last) {
			found = append(found, stored)
		}
	}
	return found
}

func matchKey(doc []byte, fields []string) string {
	values := make([]bsoncore.Value, len(fields))
	for i, field := range fields {
		values[i], _ = document.Lookup(doc, field)
		if values[i].Type == 0 {
			return ""
		}
	}
	if len(values) == 1 {
		return keyOf(values[0])
	}
	joined, kind, _ := mongodb.Model{}.JoinID(nil, fields, values)
	return keyOf(bsoncore.Value{Type: kind, Data: joined})
}

// apply makes one write, and returns its outcome.
func (c *collection) apply(w *target.Write, revision int64) error {
	key := keyOf(w.ID)
	if (w.Op == target.Append) != (c.rules.TimeField != "") {
		return target.Faultf(target.Invalid, "a time series takes Appends, and nothing else does")
	}
	stored, exists := c.docs[key]
	isBlind := w.Op == target.Put || w.Op == target.Append || w.Op == target.Delete && w.Guard == nil
	switch {
	case isBlind:
	case w.Op == target.Create && exists, w.Op != target.Create && (!exists || !bytes.Equal(w.Guard, stored.Guard)):
		return target.Faultf(target.Conflict, "the stored document is not the one expected")
	}
	if w.Op == target.Delete {
		delete(c.docs, key)
		return nil
	}
	var doc []byte
	if w.Op == target.Patch {
		doc = patched(stored.Doc, w.Changes, 0)
	} else {
		doc = document.WithID(w.Doc, w.ID)
	}
	if err := c.check(w.Op, key, doc); err != nil {
		return err
	}
	c.store(doc, revision)
	return nil
}

func (c *collection) store(doc []byte, revision int64) {
	key := keyOf(document.ID(doc))
	guard := strconv.FormatInt(revision, 10)
	if c.rules.TimeField != "" {
		key += guard
	}
	c.docs[key] = target.Stored{Doc: doc, Guard: []byte(guard)}
}

func (c *collection) check(op target.Op, key string, doc []byte) error {
	if c.rules.Validate != nil {
		if err := c.rules.Validate(doc); err != nil {
			return &target.Fault{Kind: target.Refused, Err: err}
		}
	}
	for _, field := range c.rules.Unique {
		value := matchKey(doc, []string{field})
		for otherKey, other := range c.docs {
			if value == "" || otherKey == key || matchKey(other.Doc, []string{field}) != value {
				continue
			}
			clash := &target.Fault{Kind: target.Refused, Err: fmt.Errorf("another document has this %s", field)}
			if op == target.Create {
				clash.Kind = target.Conflict // as in MongoDB, which has one error for every index
			}
			return clash
		}
	}
	return nil
}

// patched returns an object with the changes made.
func patched(object []byte, changes []document.Change, depth int) []byte {
	branches := document.Branches(changes, depth)
	pending := map[string][]document.Change{}
	for _, branch := range branches {
		pending[branch[0].Path[depth]] = branch
	}
	var fields []byte
	for field := range document.Fields(object) {
		switch branch := pending[string(field.Name)]; {
		case branch == nil:
		case len(branch[0].Path) == depth+1:
			field.Value = branch[0].New
		default:
			field.Value.Data = patched(field.Value.Data, branch, depth+1)
		}
		fields = document.AppendField(fields, field.Name, field.Value)
		delete(pending, string(field.Name))
	}
	for _, branch := range branches {
		if name := branch[0].Path[depth]; pending[name] != nil {
			fields = bsoncore.AppendValueElement(fields, name, branch[0].New)
		}
	}
	return bsoncore.BuildDocument(nil, fields)
}
