package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/docload/docload/internal/ledger"
	"github.com/docload/docload/loader/feed"
)

// streamFeed loads a feed through its spool, whose segments pass through the pipeline as files.
// A stop ends the receiving, and the run once the spool is empty.
func (r *run) streamFeed(ctx context.Context) error {
	address := r.job.Sources[0]
	receiver, err := feed.Open(address, r.db.target.String(), r.job.Feed, r.job.Log)
	if errors.Is(err, feed.ErrSpoolInUse) {
		return fmt.Errorf("%w: %w", ErrHeld, err)
	}
	if err != nil {
		return err
	}
	defer receiver.Close()
	summary := &FileSummary{Name: receiver.Name(), Status: StatusFailed}
	r.summary.Files, r.tally.progress.TotalBytes = []*FileSummary{summary}, -1

	receiving, stopReceiving := r.untilStopped(ctx)
	received := make(chan error, 1)
	go func() { received <- receiver.Receive(receiving) }()
	err = r.stream(ctx, func(ctx context.Context) iter.Seq[*file] {
		return func(yield func(*file) bool) {
			for segment := range receiver.Segments(ctx) {
				f := &file{File: segment.File, entry: &ledger.Entry{}, summary: summary, idBase: segment.IDBase, attempt: receiver.SpoolID(), done: segment.Remove}
				if !yield(f) {
					return
				}
			}
		}
	}, nil)
	stopReceiving()
	if err = cmp.Or(err, <-received); !errors.Is(err, ErrStopped) {
		summary.Status = StatusFailed
	} else {
		summary.Status = StatusLoaded
	}
	return err
}
