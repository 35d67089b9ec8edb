package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/docload/docload/loader/feed"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/guard"
	"github.com/docload/docload/loader/internal/pipeline"
)

// loadFeed loads a feed through its spool, whose segments pass through the pipeline as files.
// A stop ends the receiving, and the run once the spool is empty.
func (r *run) loadFeed(ctx, stopping context.Context, carrier *pipeline.Pipeline, keyGuard *guard.Guard) error {
	receiver, err := feed.Open(r.job.Sources[0], r.target.String(), r.job.Feed, r.job.Log)
	if errors.Is(err, feed.ErrSpoolInUse) {
		return fmt.Errorf("%w: %w", ErrHeld, err)
	}
	if err != nil {
		return err
	}
	defer receiver.Close()
	name := receiver.Name()
	counts, check := r.tally.AddFile(name, -1, history.Counts{}), keyGuard.ForFile(name)
	counts.Begin()
	r.outcome.files = []fileOutcome{{summary: &FileSummary{Name: name}, counts: counts}}

	receiving, stopReceiving := context.WithCancel(stopping)
	received := make(chan error, 1)
	go func() { received <- receiver.Receive(receiving) }()
	err = r.stream(ctx, ctx, carrier, func(ctx context.Context) iter.Seq[*pipeline.File] {
		return func(yield func(*pipeline.File) bool) {
			for segment := range receiver.Segments(ctx) {
				settler := r.accounts.ForSegment(name, receiver.SpoolID(), counts, segment.Remove)
				if !yield(&pipeline.File{Source: segment.File, IDBase: segment.IDBase, Traffic: &counts.Traffic, Check: check, Settler: settler}) {
					return
				}
			}
		}
	})
	stopReceiving()
	receiveErr := <-received
	if err == nil && errors.Is(receiveErr, ErrStopped) {
		counts.Finish()
	}
	return cmp.Or(err, receiveErr)
}
