package pipeline

import (
	"context"
	"time"

	"github.com/docload/docload/internal/backoff"
	"github.com/docload/docload/loader/internal/record"
)

// batchWeight keeps a batch to a fraction of the budget, so that several can be in flight.
const batchWeight = memoryBudget / 10

// batch is a contiguous run of records, of one file or several.
type batch struct {
	spans   []span
	firsts  []*record.Record // of each key
	hashes  []uint64         // of the keys that later records could have too
	earlier []*batch         // those that share a key with it
	count   int              // towards Settings.BatchDocs
	bytes   int
	weight  int

	committed chan struct{} // closed once the two fields below are set
	safeAt    time.Time
	err       error
	settled   chan struct{}
}

// span is the part of a chunk that is in one batch.
type span struct {
	chunk    *chunk
	from, to int
}

// wait returns the batch's error once it has been committed.
func (b *batch) wait(ctx context.Context) error {
	select {
	case <-b.committed:
		return b.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// waitForEarlier returns once no earlier write to one of its keys can land any more.
func (b *batch) waitForEarlier(ctx context.Context) error {
	for _, earlier := range b.earlier {
		if err := earlier.wait(ctx); err != nil {
			return err
		}
		if err := backoff.Sleep(ctx, time.Until(earlier.safeAt)); err != nil {
			return err
		}
	}
	b.earlier = nil // or a chain of batches would never be freed
	return nil
}

// canStillWrite is also true of a batch that failed, as nothing is known of its writes.
func (b *batch) canStillWrite(now time.Time) bool {
	select {
	case <-b.committed:
		return b.err != nil || b.safeAt.After(now)
	default:
		return true
	}
}
