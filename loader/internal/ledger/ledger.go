// Package ledger is a collection's stored history: its deliveries, its series and its runs. A run reads
// only the items that it needs. Other packages read their fields, but change them only through their
// methods. docs/history.md gives the model and the stored format.
package ledger

import (
	"cmp"
	"context"
	"errors"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/itemstore"
	"github.com/docload/docload/loader/target"
)

const format = 2

// Ledger is one run's view of one collection's history. One goroutine at a time may use it, but for Save
// and the TypeKeeper.
type Ledger struct {
	items *itemstore.Store
	state *State
	epoch int64 // the state's, for the methods that may be called beside others
	// isStateUnsaved says that the state has been brought into line with the collection, so far only here.
	isStateUnsaved bool
	index          *index

	earlierDigests Digests
	partHeaders    []itemstore.Header // of those of their parts that have been read
}

// State is the one item for the collection as a whole.
type State struct {
	itemstore.Header `bson:",inline"`

	Sequence   int64 `bson:"sequence"`   // of the last run that set out to write
	Deliveries int64 `bson:"deliveries"` // the last number that one was given

	// Epoch is the sequence with which the collection's present life began. What earlier runs stored is void.
	Epoch int64 `bson:"epoch"`
	// EmptiedAt is the last epoch that began with an empty collection, and PrunedAt the last run that
	// deleted the documents of all other runs.
	EmptiedAt int64 `bson:"emptied_at"`
	PrunedAt  int64 `bson:"pruned_at"`
	// HasDocuments says that a run of this epoch has seen some in the collection.
	HasDocuments bool   `bson:"has_documents"`
	CollectionID string `bson:"collection_id"`
	HistoryID    string `bson:"history_id"`

	// NamedFrom is the first run that kept the names of its fields; 0 until there is one.
	NamedFrom int64 `bson:"named_from"`

	IsKeyed   bool    `bson:"keyed"` // a run of this epoch had --id or --match
	LastFiles int     `bson:"files"` // how many the last run named, or the last prune that succeeded
	Pruning   Pruning `bson:"pruning"`

	Digests Digests `bson:"digests"`

	Upgrade string `bson:"upgrade,omitempty"`
}

// Pruning is what the guards of --prune must remember from run to run.
type Pruning struct {
	Files int `bson:"files"` // of the last prune that succeeded
}

// Inspector says how a collection is now.
type Inspector func(context.Context) (target.Collection, error)

// Open reads the state, and starts a new epoch if the collection has lost its documents. It returns the
// collection as it found it. If isShared is set, other runs may be writing.
func Open(ctx context.Context, items *itemstore.Store, inspect Inspector, isShared bool) (*Ledger, target.Collection, error) {
	l := &Ledger{items: items.OfFormat(format)}
	l.index = newIndex(l.items)
	// Every run stores a new epoch before it writes. So a state that is read after documents were found is
	// current, and one that is read before none were found is void.
	found, err := inspect(ctx)
	if err == nil {
		l.state, err = readState(ctx, l.items, found)
	}
	if err == nil && found.Empty && isShared {
		if found, err = inspect(ctx); err == nil && !found.Empty { // another worker has begun meanwhile
			l.state, err = readState(ctx, l.items, found)
		}
	}
	if err != nil {
		return nil, found, err
	}
	l.isStateUnsaved = l.state.follow(found, isShared)
	l.epoch = l.state.Epoch
	l.earlierDigests = l.state.Digests
	return l, found, nil
}

// follow reports whether the collection has changed the state.
func (s *State) follow(found target.Collection, isShared bool) bool {
	isOther := found.ID != s.CollectionID
	isRestoredWhole := found.HistoryID != s.HistoryID && s.HistoryID != ""
	isLost := isOther && !isRestoredWhole
	if found.Empty { // workers that have just started have not lost anything
		isLost = isLost || s.HasDocuments || !isShared
	}
	hasChanged := isLost || isOther || found.HistoryID != s.HistoryID
	s.CollectionID, s.HistoryID = found.ID, found.HistoryID
	if isLost || isOther { // a dump is not of one moment
		s.Digests = Digests{Parts: s.Digests.Parts}
	}
	if isLost {
		s.Epoch = s.Sequence + 1
		s.HasDocuments = false
		s.IsKeyed = false
		s.LastFiles = 0
		s.Pruning = Pruning{}
	}
	if isLost && found.Empty {
		s.EmptiedAt = s.Epoch
	}
	return hasChanged
}

// State returns the state as this run last saw it.
func (l *Ledger) State() State { return *l.state }

// Start is what a run that is about to write adds to the state.
type Start struct {
	NewDeliveries int64
	CollectionID  string
	Files         int // 0 for a selection
	IsKeyed       bool
	IsShared      bool
}

// StartRun gives the run the next sequence, and its new deliveries the next numbers. It returns
// history.ErrConflict if another run has started since Open.
func (l *Ledger) StartRun(ctx context.Context, start Start) error {
	s := l.state
	s.Sequence++
	s.NamedFrom = cmp.Or(s.NamedFrom, s.Sequence)
	s.Digests.IsValid = false
	s.Deliveries += start.NewDeliveries
	s.CollectionID = start.CollectionID
	s.IsKeyed = s.IsKeyed || start.IsKeyed
	s.HasDocuments = s.HasDocuments || !start.IsShared // nobody will look before this run has ended
	if start.Files > 0 {
		s.LastFiles = start.Files
	}
	l.isStateUnsaved = true
	return l.SaveState(ctx)
}

// SaveState stores what Open found out, if that is not stored yet.
func (l *Ledger) SaveState(ctx context.Context) error {
	if !l.isStateUnsaved {
		return nil
	}
	l.isStateUnsaved = false
	return itemstore.Save(ctx, l.items, l.state)
}

// changeState stores a change, on top of those of other runs.
func (l *Ledger) changeState(ctx context.Context, change func(*State)) error {
	for {
		change(l.state)
		if err := itemstore.Save(ctx, l.items, l.state); !errors.Is(err, history.ErrConflict) {
			return err
		}
		current, err := itemstore.Get[State](ctx, l.items, stateName)
		if err != nil {
			return err
		}
		l.state = current
	}
}

// NoteDocuments must come before a watermark is stored over records that are in the collection.
func (l *Ledger) NoteDocuments(ctx context.Context) error {
	if l.state.HasDocuments {
		return nil
	}
	return l.changeState(ctx, func(s *State) { s.HasDocuments = true })
}

// ClearOtherRuns must come before a prune deletes. The deliveries of earlier runs are no longer loaded.
func (l *Ledger) ClearOtherRuns(ctx context.Context) error {
	return l.changeState(ctx, func(s *State) { s.PrunedAt = s.Sequence })
}

// FinishPrune notes a prune to so many files.
func (l *Ledger) FinishPrune(ctx context.Context, files int) error {
	return l.changeState(ctx, func(s *State) { s.LastFiles, s.Pruning = files, Pruning{Files: files} })
}
