// Package history keeps, in the target database itself, what has been loaded and who is loading.
// docs/history.md describes the stored format.
package history

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"
)

// Collection is where a Store keeps its items.
const Collection = "_docload"

const formatVersion = 1

// Item is one stored document of the history.
type Item struct {
	ID       string
	Body     bson.Raw      // nil in a Put deletes the item
	Revision string        // changes with every Put; empty for an item that is not stored
	Age      time.Duration // since the last Put, by the server's clock
}

// Store is what a target provides for the history. Reads see every write that was acknowledged.
type Store interface {
	// List returns the items whose IDs begin with the prefix, in the order of their IDs.
	List(ctx context.Context, prefix string) ([]Item, error)
	// Put durably stores each item whose Revision is still the stored one. If that is all of them it
	// sets their new revisions, and otherwise it returns ErrConflict. It need not be atomic.
	Put(ctx context.Context, items []Item) error
	// Idle reports whether the server is sure to have no request of the run, under way or to come.
	Idle(ctx context.Context, run string) bool
}

// ErrConflict says that another run wrote an item first.
var ErrConflict = errors.New("another run has changed the history")

// NewRunID returns the name under which one run writes.
func NewRunID() string { return strings.ToLower(rand.Text()[:16]) }

// Ledger is one run's view of one collection's history.
type Ledger struct {
	store      Store
	collection string
	run        string
}

// NewLedger returns the history of a collection.
func NewLedger(store Store, collection, run string) *Ledger {
	return &Ledger{store: store, collection: collection, run: run}
}

// Header starts every item.
type Header struct {
	Format     int    `bson:"format"`
	Collection string `bson:"collection"`
	Writer     string `bson:"writer"` // the run that stored it last

	id  string
	age time.Duration
	// revision is shared by the copies of an item, so that a snapshot can be saved.
	revision *string
}

func (h *Header) header() *Header { return h }

type item interface{ header() *Header }

type pointerTo[T any] interface {
	*T
	item
}

func (l *Ledger) newHeader(name string) Header {
	return Header{id: l.id(name), revision: new(string)}
}

func (l *Ledger) id(name string) string { return shortHash(l.collection) + "." + name }

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:12])
}

// list reads the items whose names begin with the prefix.
func list[T any, P pointerTo[T]](ctx context.Context, l *Ledger, prefix string) ([]P, error) {
	stored, err := l.store.List(ctx, l.id(prefix))
	if err != nil {
		return nil, err
	}
	items := make([]P, len(stored))
	for i, s := range stored {
		if format, _ := s.Body.Lookup("format").AsInt64OK(); format != formatVersion {
			return nil, fmt.Errorf("%s/%s has format %d, and this docload reads format %d; upgrade docload", Collection, s.ID, format, formatVersion)
		}
		items[i] = new(T)
		if err := bson.Unmarshal(s.Body, items[i]); err != nil {
			return nil, fmt.Errorf("%s/%s is damaged (%w); delete it to have its file loaded again", Collection, s.ID, err)
		}
		h := items[i].header()
		h.id, h.age, h.revision = s.ID, s.Age, new(s.Revision)
	}
	return items, nil
}

// get reads one item, or returns it empty.
func get[T any, P pointerTo[T]](ctx context.Context, l *Ledger, name string) (P, error) {
	found, err := list[T, P](ctx, l, name)
	if len(found) > 0 {
		return found[0], nil
	}
	empty := P(new(T))
	*empty.header() = l.newHeader(name)
	return empty, err
}

// save stores items, unless another run has written them since they were read.
func save[P item](ctx context.Context, l *Ledger, items ...P) error {
	const mostInOnePut, putsAtOnce = 200, 4
	var saving errgroup.Group
	saving.SetLimit(putsAtOnce)
	for part := range slices.Chunk(items, mostInOnePut) {
		saving.Go(func() error { return savePart(ctx, l, part) })
	}
	return saving.Wait()
}

func savePart[P item](ctx context.Context, l *Ledger, items []P) error {
	puts := make([]Item, len(items))
	for i, it := range items {
		h := it.header()
		h.Format, h.Collection, h.Writer = formatVersion, l.collection, l.run
		body, err := bson.Marshal(it)
		if err != nil {
			return err
		}
		puts[i] = Item{ID: h.id, Body: body, Revision: *h.revision}
	}
	if err := l.put(ctx, puts); err != nil {
		return err
	}
	for i, it := range items {
		*it.header().revision = puts[i].Revision
	}
	return nil
}

func (l *Ledger) remove(ctx context.Context, h *Header) error {
	return l.put(ctx, []Item{{ID: h.id, Revision: *h.revision}})
}

// put tells a true conflict from one with this run's own write, whose reply was lost.
func (l *Ledger) put(ctx context.Context, items []Item) (err error) {
	const mostTries = 8
	for range mostTries {
		if err = l.store.Put(ctx, items); !errors.Is(err, ErrConflict) {
			return err
		}
		for i := range items {
			found, err := l.store.List(ctx, items[i].ID)
			if err != nil {
				return err
			}
			var stored Item
			var writer string
			if len(found) > 0 {
				stored = found[0]
				writer, _ = stored.Body.Lookup("writer").StringValueOK()
			}
			switch {
			case stored.Body == nil && items[i].Body == nil:
				return nil // a delete goes alone
			case writer == l.run:
				items[i].Revision = stored.Revision
			case stored.Revision != items[i].Revision:
				return ErrConflict
			}
		}
	}
	return err
}

// StartAfresh forgets the inferred types and the last prune of a collection that has lost its documents.
func (l *Ledger) StartAfresh(ctx context.Context) error {
	for _, name := range []string{typesName, pruningName} {
		stored, err := get[Header](ctx, l, name)
		if err == nil && *stored.revision != "" {
			err = l.remove(ctx, stored)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
