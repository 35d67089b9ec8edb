package ledger

import (
	"context"

	"github.com/docload/docload/loader/internal/itemstore"
)

// Pruning is what the guards of --prune must remember from run to run.
type Pruning struct {
	itemstore.Header `bson:",inline"`
	Files            int `bson:"files"` // of the last prune that succeeded
	// Stored is how many documents there were before the first attempt since then; 0 if there was
	// none. What a wrong file added must not dilute the share that a retry would delete.
	Stored   int64 `bson:"stored"`
	Sequence int64 `bson:"sequence"` // of the last attempt; any other load in between outdates Stored
}

// BeginAttempt notes that the run with this sequence number prunes. It reports whether that is a retry,
// for which Stored still holds.
func (p *Pruning) BeginAttempt(sequence int64) (isRetry bool) {
	isRetry = p.Stored > 0 && p.Sequence == sequence-1
	p.Sequence = sequence
	return isRetry
}

// NoteStored notes the number of documents before a first attempt.
func (p *Pruning) NoteStored(documents int64) { p.Stored = documents }

// Succeed notes a prune to so many files.
func (p *Pruning) Succeed(files int) { p.Files, p.Stored = files, 0 }

const pruningName = "prune"

// Pruning returns the collection's item.
func (l *Ledger) Pruning(ctx context.Context) (*Pruning, error) {
	return itemstore.Get[Pruning](ctx, l.items, pruningName)
}

// SavePruning stores it.
func (l *Ledger) SavePruning(ctx context.Context, pruning *Pruning) error {
	return itemstore.Save(ctx, l.items, pruning)
}
