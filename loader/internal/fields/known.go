package fields

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/target"
)

// Known is the fields that any file of a collection has had. Its methods may be called at once.
type Known struct {
	ledger *ledger.Ledger
	// readFiles calls visit with each document of the run's files.
	readFiles func(visit func(doc []byte))
	readOnce  sync.Once
	// IsNew says that the history had no names, so that even unchanged records must be noted.
	IsNew bool
	// isLearning says that files were loaded before names were kept. All that is stored may be theirs.
	isLearning bool

	mu        sync.RWMutex
	tree      tree
	isUnsaved bool
	saving    *semaphore.Weighted
}

// Open reads the names. If there are none and mustLearn is set, it learns them from some stored documents.
func Open(
	ctx context.Context,
	history *ledger.Ledger,
	collection client.Collection,
	mustLearn bool,
	readFiles func(visit func(doc []byte)),
) (*Known, error) {
	stored, err := history.FieldNames(ctx)
	if err != nil {
		return nil, err
	}
	k := &Known{
		ledger:     history,
		readFiles:  readFiles,
		saving:     semaphore.NewWeighted(1),
		IsNew:      len(stored.Names) == 0,
		isLearning: stored.IsLearning,
	}
	k.tree.addStored(stored.Names)
	if !k.IsNew || !mustLearn {
		return k, nil
	}
	const enoughToLearn = 1000
	k.isLearning = true
	return k, collection.Scan(ctx, target.Scan{Limit: enoughToLearn}, func(stored target.Stored) error {
		k.Note(stored.Doc)
		return nil
	})
}

// Note adds a document's fields. They are durable after the next Save.
func (k *Known) Note(doc []byte) {
	k.mu.RLock()
	isCovered := k.tree.root.covers(doc)
	k.mu.RUnlock()
	if isCovered {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.tree.addFields(&k.tree.root, doc, 0, 0)
	k.isUnsaved = true
}

// Save must come before a noted document is written, or after a crash its fields would pass for another program's.
func (k *Known) Save(ctx context.Context) error {
	if k.saving.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer k.saving.Release(1)
	k.mu.RLock()
	isUnsaved := k.isUnsaved
	k.mu.RUnlock()
	if !isUnsaved {
		return nil
	}
	err := k.ledger.ChangeFieldNames(ctx, func(stored *ledger.FieldNames) {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.tree.addStored(stored.Names) // another worker's
		stored.Names = k.tree.root.appendStored(nil, nil)
		stored.IsLearning = k.isLearning
		k.isUnsaved = false
	})
	if err != nil {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.isUnsaved = true
	}
	return err
}

// Finish follows a run that has loaded all its files. Nothing else may be using the names.
func (k *Known) Finish(ctx context.Context) error {
	k.isUnsaved = k.isUnsaved || k.isLearning
	k.isLearning = false
	return k.Save(ctx)
}

// IsOurs reports whether the files have had every field of a stored document.
func (k *Known) IsOurs(stored []byte) bool {
	if k.isLearning {
		k.Note(stored)
	}
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.tree.root.covers(stored)
}

// CheckOurs returns a question if a stored document has a field that no file has had, not even further
// on in this run's.
func (k *Known) CheckOurs(stored []byte) error {
	if k.IsOurs(stored) {
		return nil
	}
	k.readOnce.Do(func() { k.readFiles(k.Note) })
	k.mu.RLock()
	defer k.mu.RUnlock()
	path := k.tree.root.unknown(stored)
	if path == nil {
		return nil
	}
	name := strings.Join(path, ".")
	return usage.Ask(fmt.Sprintf("replacing the document %.60s would remove its field %q, "+
		"which no file of this collection has had", extjson.Show(document.ID(stored)), name),
		usage.Choice{
			Flag:   "--keep " + usage.Quote(name),
			Effect: "it is another program's, so replace all but that; list more with commas",
		},
		usage.Choice{Flag: "--mode merge", Effect: "set the fields that the records have, and remove none"},
		usage.Choice{Flag: "--mode upsert", Effect: "replace whole documents, and remove whatever the records lack"})
}

// Mask returns the paths of all the fields, for a write of this document that leaves other programs' fields
// alone without reading them. The document must have been noted. It returns nil if no mask will do.
func (k *Known) Mask(doc []byte) [][]string {
	const mostInMask = 500
	k.mu.RLock()
	defer k.mu.RUnlock()
	if k.isLearning || k.tree.root.isOpen || k.tree.count > mostInMask {
		return nil
	}
	mask, isExact := k.tree.root.appendMask(nil, nil, doc)
	if !isExact {
		return nil
	}
	return mask
}

// Sum returns a hash of those fields of a document that the files have had, whatever their order.
func (k *Known) Sum(doc []byte) uint64 {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.tree.root.sum(doc)
}
