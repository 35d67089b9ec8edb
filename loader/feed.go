package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/docload/docload/loader/feed"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/claim"
	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/source"
)

// loadFeed loads a feed through its spool, whose segments pass through the pipeline as files.
// A stop ends the receiving, and the run once the spool is empty.
func (r *run) loadFeed(ctx, stopping context.Context, w *writing, claimed *claim.Claim) error {
	receiver, err := feed.Open(r.job.Sources[0], r.target.String(), r.job.Feed, r.job.Log)
	if errors.Is(err, feed.ErrSpoolInUse) {
		return fmt.Errorf("%w: %w", ErrHeld, err)
	}
	if err != nil {
		return err
	}
	defer receiver.Close()
	name := receiver.Name()
	counts := r.tally.AddFile(name, -1, history.Counts{})
	check := r.checkStream(claimed, w.guard, name)
	counts.Begin()
	r.outcome.files = []fileOutcome{{file: &source.File{Name: name}, counts: counts}}

	fileOf := func(segment feed.Segment, check func([]record.Record) error) *pipeline.File {
		settler := w.accounts.ForSegment(name, receiver.SpoolID(), counts, segment.Remove)
		return &pipeline.File{
			Source:  segment.File,
			Seed:    segment.IDBase.Plus,
			Traffic: &counts.Traffic,
			Check:   check,
			Settler: settler,
		}
	}
	leftOver := leftInSpool(receiver)
	receiving, stopReceiving := context.WithCancel(stopping)
	received := make(chan error, 1)
	go func() { received <- receiver.Receive(receiving) }()
	err = r.stream(ctx, ctx, w, w.pipeline, func(ctx context.Context) iter.Seq[*pipeline.File] {
		return func(yield func(*pipeline.File) bool) {
			if w.isTimeSeries() && len(leftOver) > 0 && r.waitOutLastRun(ctx) != nil {
				return
			}
			for _, segment := range leftOver {
				if !yield(fileOf(segment, inTurn(check, markLeftOver))) {
					return
				}
			}
			for segment := range receiver.Segments(ctx) {
				if !yield(fileOf(segment, check)) {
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

// leftInSpool takes the segments that an earlier run left. It must come before any more are received.
func leftInSpool(receiver *feed.Receiver) []feed.Segment {
	notWaiting, cancel := context.WithCancel(context.Background())
	cancel()
	return slices.Collect(receiver.Segments(notWaiting))
}

// markLeftOver is for those segments, any record of which may be in already.
var markLeftOver = claim.Earlier{Ceiling: math.MaxInt64, IsUnfinished: true}.Mark
