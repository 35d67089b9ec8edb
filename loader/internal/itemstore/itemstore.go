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
	"unique"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"golang.org/x/sync/errgroup"

	"github.com/docload/docload/loader/history"
)

// Store is one run's view of those items of one collection that have one format.
type Store struct {
	store      history.Store
	collection string
	prefix     string // of the items' IDs
	run        string
	format     int
}

// New returns the items of a collection, for the run with this name.
func New(store history.Store, collection, run string) *Store {
	return &Store{store: store, collection: collection, prefix: ShortHash(collection) + ".", run: run}
}

// OfFormat returns the view that reads and writes items of a format, and refuses others.
func (s *Store) OfFormat(format int) *Store {
	view := *s
	view.format = format
	return &view
}

// Run returns the name under which it writes.
func (s *Store) Run() string { return s.run }

// Idle is history.Store.Idle.
func (s *Store) Idle(ctx context.Context, connectionID string) bool {
	return s.store.Idle(ctx, connectionID)
}

// Header starts every item.
type Header struct {
	Writer string `bson:"writer"` // the run that stored it last

	name string
	age  time.Duration
	// revision is shared by the copies of an item, so that a snapshot can be saved.
	revision *string
}

// NewHeader starts an item that keeps its revision in a cell, which is empty until the item is stored.
func NewHeader(name string, revision *string) Header { return Header{name: name, revision: revision} }

// ItemName returns the item's name within its collection's part of the history.
func (h *Header) ItemName() string { return h.name }

// Age returns how long the item had been stored when it was read, by the server's clock.
func (h *Header) Age() time.Duration { return h.age }

// IsStored reports whether the item was read from the store, or has been saved.
func (h *Header) IsStored() bool { return *h.revision != "" }

func (h *Header) header() *Header { return h }

// Item is a struct that embeds a Header.
type Item interface{ header() *Header }

type pointerTo[T any] interface {
	*T
	Item
}

// ShortHash makes a name of any text.
func ShortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:12])
}

func decode[T any, P pointerTo[T]](s *Store, stored history.Item) (P, error) {
	if format, _ := stored.Body.Lookup("format").AsInt64OK(); format != int64(s.format) {
		return nil, fmt.Errorf("%s/%s has format %d, and this docload reads format %d; upgrade docload",
			history.Collection, stored.ID, format, s.format)
	}
	item := P(new(T))
	if err := bson.Unmarshal(stored.Body, item); err != nil {
		return nil, fmt.Errorf("%s/%s is damaged (%w); restore it from a backup", history.Collection, stored.ID, err)
	}
	h := item.header()
	h.name = strings.TrimPrefix(stored.ID, s.prefix)
	h.age = stored.Age
	h.revision = new(unique.Make(stored.Revision).Value())
	return item, nil
}

// List reads the items whose names begin with the prefix, but for one with the name that is excepted.
func List[T any, P pointerTo[T]](ctx context.Context, s *Store, prefix, except string) (items []P, err error) {
	found, err := s.store.List(ctx, s.prefix+prefix)
	if err != nil {
		return nil, err
	}
	for _, stored := range found {
		if stored.ID == s.prefix+except {
			continue
		}
		item, err := decode[T, P](s, stored)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// GetAll returns an item for each name, in their order. Those that are not stored are empty.
func GetAll[T any, P pointerTo[T]](ctx context.Context, s *Store, names []string) ([]P, error) {
	const mostInOneGet = 1000
	items := make([]P, 0, len(names))
	for part := range slices.Chunk(names, mostInOneGet) {
		byName := make(map[string]P, len(part))
		var ids []string
		for _, name := range part {
			if _, isRepeat := byName[name]; !isRepeat {
				byName[name] = nil
				ids = append(ids, s.prefix+name)
			}
		}
		found, err := s.store.Get(ctx, ids)
		if err != nil {
			return nil, err
		}
		for _, stored := range found {
			item, err := decode[T, P](s, stored)
			if err != nil {
				return nil, err
			}
			byName[item.header().name] = item
		}
		for _, name := range part {
			if byName[name] == nil {
				byName[name] = new(T)
				*byName[name].header() = NewHeader(name, new(string))
			}
			items = append(items, byName[name])
		}
	}
	return items, nil
}

// Get reads one item, or returns it empty.
func Get[T any, P pointerTo[T]](ctx context.Context, s *Store, name string) (P, error) {
	items, err := GetAll[T, P](ctx, s, []string{name})
	if err != nil {
		return nil, err
	}
	return items[0], nil
}

const mostInOnePut, putsAtOnce = 200, 4

// Save stores items, unless another run has written them since they were read. It is not atomic.
func Save[P Item](ctx context.Context, s *Store, items ...P) error {
	var saving errgroup.Group
	saving.SetLimit(putsAtOnce)
	for part := range slices.Chunk(items, mostInOnePut) {
		saving.Go(func() error { return savePart(ctx, s, part) })
	}
	return saving.Wait()
}

func savePart[P Item](ctx context.Context, s *Store, items []P) error {
	common := bsoncore.AppendStringElement(bsoncore.AppendInt32Element(nil, "format", int32(s.format)),
		"collection", s.collection)
	puts := make([]history.Item, len(items))
	for i, item := range items {
		h := item.header()
		h.Writer = s.run
		own, err := bson.Marshal(item)
		if err != nil {
			return err
		}
		puts[i] = history.Item{
			ID:       s.prefix + h.name,
			Body:     bsoncore.BuildDocument(nil, common, own[4:len(own)-1]),
			Revision: *h.revision,
		}
	}
	if err := s.put(ctx, puts); err != nil {
		return err
	}
	for i, item := range items {
		*item.header().revision = puts[i].Revision
	}
	return nil
}

// CreateMissing stores those of some new items that are not stored yet.
func CreateMissing(ctx context.Context, s *Store, items []Item) error {
	for len(items) > 0 {
		names := make([]string, len(items))
		for i, item := range items {
			names[i] = item.header().name
		}
		stored, err := GetAll[Header](ctx, s, names)
		if err != nil {
			return err
		}
		var missing []Item
		for i, item := range items {
			if !stored[i].IsStored() {
				missing = append(missing, item)
			}
		}
		if err := Save(ctx, s, missing...); !errors.Is(err, history.ErrConflict) {
			return err
		}
		items = missing
	}
	return nil
}

// Remove deletes items, unless another run has written them since they were read.
func Remove[P Item](ctx context.Context, s *Store, items ...P) error {
	for part := range slices.Chunk(items, mostInOnePut) {
		var deletes []history.Item
		for _, item := range part {
			if h := item.header(); h.IsStored() {
				deletes = append(deletes, history.Item{ID: s.prefix + h.name, Revision: *h.revision})
			}
		}
		if err := s.put(ctx, deletes); err != nil {
			return err
		}
	}
	return nil
}

// put tells a true conflict from one with this run's own write, whose reply was lost.
func (s *Store) put(ctx context.Context, items []history.Item) (err error) {
	const mostTries = 8
	for try := 0; try < mostTries && len(items) > 0; try++ {
		if err = s.store.Put(ctx, items); !errors.Is(err, history.ErrConflict) {
			return err
		}
		if items, err = s.ownConflicts(ctx, items); err != nil {
			return err
		}
	}
	if len(items) > 0 {
		return history.ErrConflict
	}
	return nil
}

// ownConflicts returns the items to put again, with their present revisions, or ErrConflict if another
// run has written one. The items are all deletes, or none is.
func (s *Store) ownConflicts(ctx context.Context, items []history.Item) ([]history.Item, error) {
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = item.ID
	}
	found, err := s.store.Get(ctx, ids)
	if err != nil {
		return nil, err
	}
	present := map[string]history.Item{}
	for _, stored := range found {
		present[stored.ID] = stored
	}
	items = slices.DeleteFunc(items, func(item history.Item) bool { return item.Body == nil && present[item.ID].Body == nil })
	for i, item := range items {
		stored := present[item.ID]
		if writer, _ := stored.Body.Lookup("writer").StringValueOK(); writer != s.run && stored.Revision != item.Revision {
			return nil, history.ErrConflict
		}
		items[i].Revision = stored.Revision
	}
	return items, nil
}
