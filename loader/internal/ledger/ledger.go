// Package ledger is a collection's stored history: which files are loaded and how far. Other packages
// read its items' fields, but change them only through their methods.
package ledger

import (
	"context"

	"github.com/docload/docload/loader/internal/itemstore"
)

// Ledger is one run's view of one collection's history.
type Ledger struct{ items *itemstore.Store }

// New returns the history that is kept in these items.
func New(items *itemstore.Store) *Ledger { return &Ledger{items: items} }

// Entries returns all that is known of the collection's files.
func (l *Ledger) Entries(ctx context.Context) ([]*Entry, error) {
	return itemstore.List[Entry](ctx, l.items, entryPrefix)
}

// Save stores entries, or copies of them. One entry must not be in two calls at once.
func (l *Ledger) Save(ctx context.Context, entries []*Entry) error {
	return itemstore.Save(ctx, l.items, entries...)
}

// ForgetTypesAndPruning is for a collection that has lost its documents.
func (l *Ledger) ForgetTypesAndPruning(ctx context.Context) error {
	for _, name := range []string{typesName, pruningName} {
		stored, err := itemstore.Get[itemstore.Header](ctx, l.items, name)
		if err == nil {
			err = l.items.Remove(ctx, stored)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
