// Package flatten keeps the documents of subcollections in a database that has none. The document at
// customers/c1/orders/o7 goes into the collection customers.orders, with that path as its ID.
package flatten

import (
	"context"
	"slices"
	"strings"
	"sync"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

// parentField is added to each such document. It has the ID that its parent is stored under.
const parentField = "__parent__"

// Wrap returns a target that takes the IDs of document.AppendPathID.
func Wrap(root target.Target) target.Target {
	if root.Limits().Path != "" {
		return root
	}
	return &tree{Target: root}
}

type tree struct {
	target.Target
	inspected sync.Map // the targets of the subcollections that are in use, by name
}

// place is where a document of a subcollection is kept.
type place struct {
	collection, id, parent string
}

func (t *tree) placeOf(id bsoncore.Value) (_ place, isBelow bool) {
	path, isPath := document.AsPath(id)
	if !isPath {
		return place{}, false
	}
	below, isBelow := strings.CutPrefix(string(path), t.Name()+"/")
	steps := strings.Split(below, "/")
	if !isBelow || len(steps) < 3 || len(steps)%2 == 0 {
		return place{}, false
	}
	p := place{collection: t.Name(), id: string(path), parent: steps[0]}
	for i := 1; i < len(steps); i += 2 {
		p.collection += "." + steps[i]
	}
	if len(steps) > 3 {
		p.parent = t.Name() + "/" + strings.Join(steps[:len(steps)-2], "/")
	}
	return p, true
}

func isPath(id bsoncore.Value) bool {
	_, isPath := document.AsPath(id)
	return isPath
}

// Prepare implements target.Model.
func (t *tree) Prepare(dst []byte, id bsoncore.Value, record []byte, values *document.Values) ([]byte, int, error) {
	if p, isBelow := t.placeOf(id); isBelow {
		if _, err := t.Collection(p.collection); err != nil {
			return dst, 0, document.Errorf(document.PathField,
				"its subcollection would be %q, which is no valid name; rename it", p.collection)
		}
		record = document.AppendWith(nil, record, parentField, document.String(p.parent))
	}
	return t.Target.Prepare(dst, id, record, values)
}

// open refuses a collection in which one ID could stand for no document, or for several.
func (t *tree) open(ctx context.Context, name string) (target.Target, error) {
	if known, isKnown := t.inspected.Load(name); isKnown {
		return known.(target.Target), nil
	}
	opened, err := t.Collection(name)
	if err != nil {
		return nil, err
	}
	found, err := opened.Inspect(ctx, false)
	if err != nil {
		return nil, err
	}
	if found.NoIDs || found.LooseIDs || found.Collate != nil {
		return nil, target.Faultf(target.Unsupported,
			"%s is to hold a subcollection, but it is a view or a time series, has a collation, or is not sharded by _id; "+
				"load under another name", name)
	}
	t.inspected.Store(name, opened)
	return opened, nil
}

// Fetch implements target.Target.
func (t *tree) Fetch(ctx context.Context, lookup target.Lookup, visit func(target.Stored)) error {
	if len(lookup.Match) > 0 || !slices.ContainsFunc(lookup.Keys, isPath) {
		return t.Target.Fetch(ctx, lookup, visit)
	}
	var own []bsoncore.Value
	below := map[string][]bsoncore.Value{}
	for _, key := range lookup.Keys {
		if p, isBelow := t.placeOf(key); isBelow {
			below[p.collection] = append(below[p.collection], document.String(p.id))
		} else {
			own = append(own, key)
		}
	}
	for name, keys := range below {
		lookup.Keys = keys
		if err := t.fetchBelow(ctx, name, lookup, visit); err != nil {
			return err
		}
	}
	if len(own) == 0 {
		return nil
	}
	lookup.Keys = own
	return t.Target.Fetch(ctx, lookup, visit)
}

func (t *tree) fetchBelow(ctx context.Context, name string, lookup target.Lookup, visit func(target.Stored)) error {
	collection, err := t.open(ctx, name)
	if err != nil {
		return err
	}
	return collection.Fetch(ctx, lookup, func(stored target.Stored) {
		id := document.AppendPathID(nil, document.Text(document.ID(stored.Doc)))
		stored.Doc = document.WithID(stored.Doc, document.Object(id))
		visit(stored)
	})
}

var errInTimeSeries = target.Faultf(target.Refused, "a time series has no subcollections; load it into a plain collection")

// Write implements target.Target.
func (t *tree) Write(ctx context.Context, writes []*target.Write) error {
	if !slices.ContainsFunc(writes, func(w *target.Write) bool { return isPath(w.ID) }) {
		return t.Target.Write(ctx, writes)
	}
	var own []*target.Write
	below := map[string][]*target.Write{}
	for _, w := range writes {
		switch p, isBelow := t.placeOf(w.ID); {
		case !isBelow:
			own = append(own, w)
		case w.Op == target.Append:
			w.Err = errInTimeSeries
		default:
			below[p.collection] = append(below[p.collection], w)
		}
	}
	for name, writes := range below {
		if err := t.writeBelow(ctx, name, writes); err != nil {
			return err
		}
	}
	if len(own) == 0 {
		return nil
	}
	return t.Target.Write(ctx, own)
}

func (t *tree) writeBelow(ctx context.Context, name string, writes []*target.Write) error {
	collection, err := t.open(ctx, name)
	if err != nil {
		return err
	}
	flat := make([]*target.Write, len(writes))
	for i, w := range writes {
		path, _ := document.AsPath(w.ID)
		flat[i] = new(*w)
		flat[i].ID = document.String(string(path))
		for _, doc := range []*bsoncore.Document{&flat[i].Doc, &flat[i].Before} {
			if *doc != nil {
				*doc = document.WithID(*doc, flat[i].ID)
			}
		}
	}
	err = collection.Write(ctx, flat)
	for i, w := range writes {
		w.Err = flat[i].Err
	}
	return err
}
