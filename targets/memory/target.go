package memory

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/target"
	"github.com/docload/docload/targets/mongodb"
)

// Target is a collection of a Server, on one connection.
type Target struct {
	mongodb.Model
	server       *Server
	name         string
	connectionID string
}

// Open returns a collection on a connection of its own.
func (s *Server) Open(name string) *Target {
	t := &Target{server: s, name: name, connectionID: history.NewRunID()}
	s.locked(func() { s.connections[t.connectionID] = true })
	return t
}

// Collection implements target.Database.
func (t *Target) Collection(name string) (target.Target, error) {
	if name == "" || name == history.Collection {
		return nil, usage.Errorf("--collection %q is reserved", name)
	}
	return &Target{server: t.server, name: name, connectionID: t.connectionID}, nil
}

// Sync implements target.Database.
func (t *Target) Sync(ctx context.Context) error {
	return t.server.call(ctx, Call{Kind: Sync}, func() error { return nil })
}

// History implements target.Database.
func (t *Target) History() history.Store { return historyStore{t.server} }

// ConnectionID implements target.Database.
func (t *Target) ConnectionID() string { return t.connectionID }

// Billed implements target.Database.
func (t *Target) Billed() *target.Usage { return nil }

// Close implements target.Database.
func (t *Target) Close(context.Context) error {
	t.server.locked(func() { delete(t.server.connections, t.connectionID) })
	return nil
}

func (t *Target) String() string { return fmt.Sprintf("memory at %p, collection %s", t.server, t.name) }

// Name implements target.Target.
func (t *Target) Name() string { return t.name }

// existing returns the collection or nil. It needs the server's lock.
func (t *Target) existing() *collection { return t.server.collections[t.name] }

// Inspect implements target.Target.
func (t *Target) Inspect(ctx context.Context, create bool) (found target.Collection, err error) {
	err = t.server.call(ctx, Call{Kind: Inspect}, func() error {
		historyID := strconv.FormatInt(t.server.historyID, 10)
		if !create && t.existing() == nil {
			found = target.Collection{HistoryID: historyID, Empty: true, Missing: true}
			return nil
		}
		c := t.server.created(t.name)
		found = target.Collection{
			ID:        c.id,
			HistoryID: historyID,
			Empty:     len(c.docs) == 0,
			NoIDs:     c.rules.TimeField != "",
			TimeField: c.rules.TimeField,
		}
		for _, field := range c.rules.Unique {
			found.Unique = append(found.Unique, []string{field})
		}
		if c.rules.Validate != nil {
			found.MayRefuse = func(bsoncore.Document) bool { return true }
		}
		return nil
	})
	return found, err
}

// Count implements target.Target.
func (t *Target) Count(ctx context.Context) (count int64, err error) {
	err = t.server.call(ctx, Call{Kind: Count}, func() error {
		count = int64(len(t.existing().documents()))
		return nil
	})
	return count, err
}

// CheckMatch implements target.Target. Any fields will do.
func (t *Target) CheckMatch(context.Context, []string) error { return nil }

func (t *Target) sorted(ctx context.Context, kind Kind) (docs []target.Stored, err error) {
	err = t.server.call(ctx, Call{Kind: kind}, func() error {
		docs = t.existing().sorted()
		return nil
	})
	return docs, err
}

// Sample implements target.Target.
func (t *Target) Sample(ctx context.Context, _ string, _ []string) ([]bsoncore.Document, error) {
	const fromEachEnd = 10
	docs, err := t.sorted(ctx, Sample)
	if len(docs) > 2*fromEachEnd {
		docs = slices.Delete(docs, fromEachEnd, len(docs)-fromEachEnd)
	}
	return documentsOf(docs), err
}

func documentsOf(stored []target.Stored) (docs []bsoncore.Document) {
	for _, s := range stored {
		docs = append(docs, s.Doc)
	}
	return docs
}

// Fetch implements target.Target. With a lost reply it visits the documents, and then fails.
func (t *Target) Fetch(ctx context.Context, lookup target.Lookup, visit func(target.Stored)) error {
	var found []target.Stored
	err := t.server.call(ctx, Call{Kind: Fetch, Lookup: lookup}, func() error {
		found = t.existing().find(lookup)
		return nil
	})
	for _, stored := range found {
		lent := target.Stored{Doc: bytes.Clone(stored.Doc), Guard: bytes.Clone(stored.Guard)}
		visit(lent)
		clear(lent.Doc) // so that a caller who keeps them is found out
		clear(lent.Guard)
	}
	return err
}

// Scan implements target.Target, in the order of the keys.
func (t *Target) Scan(ctx context.Context, scan target.Scan, visit func(target.Stored) error) error {
	if scan.Query != nil {
		return target.Faultf(target.Unsupported, "--query is for MongoDB")
	}
	docs, err := t.sorted(ctx, Scan)
	if err != nil {
		return err
	}
	docs = slices.DeleteFunc(docs, func(stored target.Stored) bool {
		doc := stored.Doc
		wasVisited := scan.After != nil && keyOf(document.ID(doc)) <= keyOf(document.ID(scan.After))
		id := document.ID(doc).Data
		isOutside := scan.FirstID.Type != 0 &&
			(bytes.Compare(id, scan.FirstID.Data) < 0 || bytes.Compare(id, scan.LastID.Data) > 0)
		return wasVisited || isOutside || !isInPeriod(doc, scan)
	})
	if scan.Limit > 0 {
		docs = docs[:min(int64(len(docs)), scan.Limit)]
	}
	for _, stored := range docs {
		if err := visit(stored); err != nil {
			return err
		}
	}
	return nil
}

func isInPeriod(doc []byte, scan target.Scan) bool {
	if scan.DateField == "" {
		return true
	}
	value, _ := document.Lookup(doc, scan.DateField)
	date, isDate := document.AsTime(value)
	return isDate && (scan.Since.IsZero() || !date.Before(scan.Since)) && (scan.Until.IsZero() || date.Before(scan.Until))
}

// Write implements target.Target.
func (t *Target) Write(ctx context.Context, writes []*target.Write) error {
	request := make([]*target.Write, len(writes)) // a copy, as the caller may never learn the outcomes
	for i, w := range writes {
		request[i] = &target.Write{
			Op:      w.Op,
			ID:      document.Clone(w.ID),
			Doc:     bytes.Clone(w.Doc),
			Changes: w.Changes,
			Guard:   w.Guard,
		}
	}
	fault, err := t.server.serve(ctx, Call{Kind: Write, Writes: writes}, func() error {
		t.apply(request)
		return nil
	})
	if deadline, limited := ctx.Deadline(); fault.Effect == LateWrite && limited {
		t.server.locked(func() {
			due := t.server.now().Add(time.Until(deadline) - time.Millisecond)
			t.server.late = append(t.server.late, lateCall{due: due, apply: func() { t.apply(request) }})
		})
	}
	if err != nil {
		return err
	}
	for i, w := range writes {
		w.Err = request[i].Err
	}
	return nil
}

// apply goes backwards wherever the contract leaves the order free, so that no caller comes to rely on it.
func (t *Target) apply(request []*target.Write) {
	c := t.server.created(t.name)
	isMixed := slices.ContainsFunc(request, func(w *target.Write) bool {
		return (w.Op == target.Create) != (request[0].Op == target.Create)
	})
	order := slices.All(request)
	if isMixed || len(c.rules.Unique) == 0 {
		order = slices.Backward(request)
	}
	for _, w := range order {
		w.Err = c.apply(w, t.server.nextRevision())
	}
}
