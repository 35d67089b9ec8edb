// Package itemstore keeps typed items in one collection's part of the history. Every write is
// conditional on the revision that was read. docs/history.md describes the stored format.
package itemstore

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"github.com/docload/docload/loader/history"
)

const formatVersion = 1

// Store is one run's view of one collection's items.
type Store struct {
	store      history.Store
	collection string
	run        string
}

// New returns the items of a collection, for the run with this name.
func New(store history.Store, collection, run string) *Store {
	return &Store{store: store, collection: collection, run: run}
}

// Run returns the name under which it writes.
func (s *Store) Run() string { return s.run }

// Idle is history.Store.Idle.
func (s *Store) Idle(ctx context.Context, connectionID string) bool {
	return s.store.Idle(ctx, connectionID)
}

// Header starts every item.
type Header struct {
	Format     int    `bson:"format"`
	Collection string `bson:"collection"`
	Writer     string `bson:"writer"` // the run that stored it last

	name string
	age  time.Duration
	// revision is shared by the copies of an item, so that a snapshot can be saved.
	revision *string
}

func (h *Header) header() *Header { return h }

type item interface{ header() *Header }

type pointerTo[T any] interface {
	*T
	item
}

// NewHeader starts an item that is not stored yet.
func NewHeader(name string) Header { return Header{name: name, revision: new(string)} }

// Age returns how long the item had been stored when it was read, by the server's clock.
func (h *Header) Age() time.Duration { return h.age }

func (s *Store) id(name string) string { return ShortHash(s.collection) + "." + name }

// ShortHash makes a name of any text.
func ShortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:12])
}

// List reads the items whose names begin with the prefix.
func List[T any, P pointerTo[T]](ctx context.Context, s *Store, prefix string) ([]P, error) {
	stored, err := s.store.List(ctx, s.id(prefix))
	if err != nil {
		return nil, err
	}
	items := make([]P, len(stored))
	for i, raw := range stored {
		if format, _ := raw.Body.Lookup("format").AsInt64OK(); format != formatVersion {
			return nil, fmt.Errorf("%s/%s has format %d, and this docload reads format %d; upgrade docload", history.Collection, raw.ID, format, formatVersion)
		}
		items[i] = new(T)
		if err := bson.Unmarshal(raw.Body, items[i]); err != nil {
			return nil, fmt.Errorf("%s/%s is damaged (%w); delete it to have its file loaded again", history.Collection, raw.ID, err)
		}
		h := items[i].header()
		h.name, h.age, h.revision = strings.TrimPrefix(raw.ID, s.id("")), raw.Age, new(raw.Revision)
	}
	return items, nil
}

// Get reads one item, or returns it empty.
func Get[T any, P pointerTo[T]](ctx context.Context, s *Store, name string) (P, error) {
	found, err := List[T, P](ctx, s, name)
	if len(found) > 0 {
		return found[0], nil
	}
	empty := P(new(T))
	*empty.header() = NewHeader(name)
	return empty, err
}

// Save stores items, unless another run has written them since they were read.
func Save[P item](ctx context.Context, s *Store, items ...P) error {
	const mostInOnePut, putsAtOnce = 200, 4
	var saving errgroup.Group
	saving.SetLimit(putsAtOnce)
	for part := range slices.Chunk(items, mostInOnePut) {
		saving.Go(func() error { return savePart(ctx, s, part) })
	}
	return saving.Wait()
}

func savePart[P item](ctx context.Context, s *Store, items []P) error {
	puts := make([]history.Item, len(items))
	for i, it := range items {
		h := it.header()
		h.Format, h.Collection, h.Writer = formatVersion, s.collection, s.run
		body, err := bson.Marshal(it)
		if err != nil {
			return err
		}
		puts[i] = history.Item{ID: s.id(h.name), Body: body, Revision: *h.revision}
	}
	if err := s.put(ctx, puts); err != nil {
		return err
	}
	for i, it := range items {
		*it.header().revision = puts[i].Revision
	}
	return nil
}

// Remove deletes an item, unless another run has written it since it was read.
func (s *Store) Remove(ctx context.Context, h *Header) error {
	if *h.revision == "" {
		return nil
	}
	return s.put(ctx, []history.Item{{ID: s.id(h.name), Revision: *h.revision}})
}

// put tells a true conflict from one with this run's own write, whose reply was lost.
func (s *Store) put(ctx context.Context, items []history.Item) (err error) {
	const mostTries = 8
	for range mostTries {
		if err = s.store.Put(ctx, items); !errors.Is(err, history.ErrConflict) {
			return err
		}
		for i := range items {
			found, err := s.store.List(ctx, items[i].ID)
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
			case writer == s.run:
				items[i].Revision = stored.Revision
			case stored.Revision != items[i].Revision:
				return history.ErrConflict
			}
		}
	}
	return err
}
