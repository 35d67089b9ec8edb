// Package ledger keeps a collection's history: which files are loaded and how far, who is loading, and
// what a run must load next. docs/history.md describes the stored format.
package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"github.com/docload/docload/loader/history"
)

const formatVersion = 1

// Ledger is one run's view of one collection's history.
type Ledger struct {
	store      history.Store
	collection string
	run        string
}

// New returns the history of a collection.
func New(store history.Store, collection, run string) *Ledger {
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
			return nil, fmt.Errorf("%s/%s has format %d, and this docload reads format %d; upgrade docload", history.Collection, s.ID, format, formatVersion)
		}
		items[i] = new(T)
		if err := bson.Unmarshal(s.Body, items[i]); err != nil {
			return nil, fmt.Errorf("%s/%s is damaged (%w); delete it to have its file loaded again", history.Collection, s.ID, err)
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
	puts := make([]history.Item, len(items))
	for i, it := range items {
		h := it.header()
		h.Format, h.Collection, h.Writer = formatVersion, l.collection, l.run
		body, err := bson.Marshal(it)
		if err != nil {
			return err
		}
		puts[i] = history.Item{ID: h.id, Body: body, Revision: *h.revision}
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
	return l.put(ctx, []history.Item{{ID: h.id, Revision: *h.revision}})
}

// put tells a true conflict from one with this run's own write, whose reply was lost.
func (l *Ledger) put(ctx context.Context, items []history.Item) (err error) {
	const mostTries = 8
	for range mostTries {
		if err = l.store.Put(ctx, items); !errors.Is(err, history.ErrConflict) {
			return err
		}
		for i := range items {
			found, err := l.store.List(ctx, items[i].ID)
			if err != nil {
				return err
			}
			var stored history.Item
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
				return history.ErrConflict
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
