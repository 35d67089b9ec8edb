package settle

import (
	"cmp"
	"context"
	"time"

	"github.com/docload/docload/internal/backoff"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/target"
)

// checkpointEvery is as often as Firestore lets one document be written.
const checkpointEvery = time.Second

// WithCheckpoints does work that settles records. It saves the progress meanwhile and at the end, even
// if the work fails. A checkpoint that fails ends the work.
func (a *Accounts) WithCheckpoints(ctx context.Context, work func(context.Context) error) error {
	working, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	saving, giveUp := context.WithCancel(ctx)
	defer giveUp()
	ended, saved := make(chan struct{}), make(chan error)
	go func() {
		err := a.checkpointUntil(saving, ended)
		abort(err)
		saved <- err
	}()
	err := work(working)
	close(ended)
	if target.KindOf(err) != 0 { // the database may be gone
		defer time.AfterFunc(backoff.GraceAfterFailure, giveUp).Stop()
	}
	return cmp.Or(err, <-saved)
}

func (a *Accounts) checkpointUntil(ctx context.Context, ended <-chan struct{}) error {
	for {
		select {
		case <-ended:
			return a.Checkpoint(ctx)
		case <-time.After(checkpointEvery):
			if err := a.Checkpoint(ctx); err != nil {
				return err
			}
		}
	}
}

// Checkpoint makes durable what has been settled. Once one has failed, all do.
func (a *Accounts) Checkpoint(ctx context.Context) error {
	if a.saving.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer a.saving.Release(1)
	if a.failure == nil {
		a.failure = a.save(ctx)
	}
	return a.failure
}

// limitUnsaved keeps many small files from being loaded faster than their deliveries are stored.
func (a *Accounts) limitUnsaved(ctx context.Context) error {
	const mostUnsaved = 800
	a.mu.Lock()
	unsaved := len(a.unsaved)
	a.mu.Unlock()
	if unsaved < mostUnsaved {
		return nil
	}
	return a.Checkpoint(ctx)
}

// save has the rejects go first: once a watermark has passed a record, no later run reads it again.
func (a *Accounts) save(ctx context.Context) error {
	deliveries, onDurable, hasDocuments := a.takeUnsaved()
	if err := a.rejects.Sync(); err != nil {
		return err
	}
	if hasDocuments {
		if err := a.ledger.NoteDocuments(ctx); err != nil {
			return err
		}
	}
	if err := a.ledger.Save(ctx, deliveries); err != nil || len(onDurable) == 0 {
		return err
	}
	if err := a.sync(ctx); err != nil {
		return err
	}
	for _, notify := range onDurable {
		if err := notify(); err != nil {
			return err
		}
	}
	return nil
}

// takeUnsaved returns copies of the deliveries that changed since the last call.
func (a *Accounts) takeUnsaved() (deliveries []*ledger.Delivery, onDurable []func() error, hasDocuments bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for d := range a.unsaved {
		deliveries = append(deliveries, new(*d))
	}
	onDurable = a.onDurable
	a.unsaved = map[*ledger.Delivery]bool{}
	a.onDurable = nil
	return deliveries, onDurable, a.hasDocuments
}
