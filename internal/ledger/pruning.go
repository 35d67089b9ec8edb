package ledger

import "context"

// Pruning is what the guards of --prune must remember from run to run.
type Pruning struct {
	Header `bson:",inline"`
	Files  int `bson:"files"` // of the last prune that succeeded
	// Stored is how many documents there were before the first attempt since then; 0 if there was
	// none. What a wrong file added must not dilute the share that a retry would delete.
	Stored   int64 `bson:"stored"`
	Sequence int64 `bson:"sequence"` // of the last attempt; any other load in between outdates Stored
}

const pruningName = "prune"

// Pruning returns the collection's item.
func (l *Ledger) Pruning(ctx context.Context) (*Pruning, error) {
	return get[Pruning](ctx, l, pruningName)
}

// SavePruning stores it.
func (l *Ledger) SavePruning(ctx context.Context, pruning *Pruning) error {
	return save(ctx, l, pruning)
}
