package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docload/docload/internal/ledger"
	"github.com/docload/docload/internal/rejects"
)

// Run loads a job's files into a target. It returns a nil error only if everything is in, and a
// summary in every case. Test the error for *UsageError, ErrIncomplete, ErrHeld and ErrStopped;
// after any other, running the same job again continues it. A Target serves one Run at a time.
func Run(ctx context.Context, target Target, job Job) (*Summary, error) {
	r := &run{named: map[string]bool{}, pruning: &ledger.Pruning{}, summary: &Summary{Files: []*FileSummary{}, Target: target.String()}}
	if err := job.Check(); err != nil {
		return r.summary, err
	}
	started, billedBefore := time.Now(), target.Billed()
	job = job.withDefaults()
	r.pipeline = newPipeline(&job, target)
	r.db = &database{target: target, retry: job.Retry, log: job.Log, blindInserts: len(job.Match) > 0}
	r.db.requestBytes.Store(int64(min(job.BatchBytes, r.limits.BatchBytes)))
	r.rejects = rejects.NewStore(job.Rejects)
	if job.DryRun {
		job.Log.Info("dry run: nothing will be written to " + target.String())
		r.rehearsal = &rehearsal{offsets: map[uint64]int32{}, shown: map[string]int{}}
	} else {
		job.Log.Info("loading into " + target.String())
	}
	r.db.pacer = newPacer(&job, r.limits)
	if !job.NoHistory {
		store := retriedStore{target: target, retry: job.Retry, onFailure: r.db.noteFailure}
		r.ledger = ledger.New(store, target.Name(), target.ConnectionID())
	}

	err := r.load(ctx)
	var closeErr error
	r.summary.RejectFiles, closeErr = r.rejects.Close()
	r.summarize(started, billedBefore)
	if usage, ok := errors.AsType[*UsageError](err); ok && r.summary.Written > 0 && !job.DryRun {
		err = usage.Err // too late to promise that nothing was written
	}
	return r.summary, cmp.Or(err, closeErr, r.incomplete())
}

// run is what surrounds the pipeline: finding the files, the lease, the plan and the verdict.
type run struct {
	*pipeline
	summary *Summary
	// owedRejects are those of earlier runs that this one must still answer for.
	owedRejects  int64
	named        map[string]bool // the files that the sources have, for all shards
	collectionID string
	pruning      *ledger.Pruning
	due          *ledger.DaysDue // nil unless the job is catching up
	lostFrom     string          // the first day to catch up on, if that is because the collection lost its documents
}

func (r *run) load(parent context.Context) error {
	ctx, abort := context.WithCancelCause(parent)
	defer abort(nil)
	// Until records are in flight there is nothing to drain, so a stop is at once.
	preparing, prepared := r.untilStopped(ctx)
	defer prepared()

	listing, err := r.discover(ctx, preparing)
	if err != nil {
		return err
	}
	defer listing.Close()
	if err := r.connect(preparing); err != nil {
		return cmp.Or(context.Cause(preparing), err)
	}
	release, err := r.hold(ctx, preparing, abort)
	if err != nil {
		return err
	}
	defer release()
	files, otherEntries, err := r.prepare(preparing, listing)
	if err != nil {
		return cmp.Or(context.Cause(preparing), err)
	}
	r.hints.Agree = r.typeKeeper(ctx)
	defer r.reportProgress()()

	if r.job.isFeed() {
		return r.streamFeed(ctx)
	}
	err = r.stream(ctx, listed(files), r.job.Stop)
	if err != nil {
		return r.withNextStep(err, files)
	}
	if len(files) > 0 {
		err = r.checkSameCollection(ctx)
	}
	if err != nil || !r.job.Prune {
		return err
	}
	return r.prune(ctx, files, otherEntries)
}

// withNextStep says what running an unfinished load again would do.
func (r *run) withNextStep(err error, files []*file) error {
	_, isUsage := errors.AsType[*UsageError](err)
	forgotten := r.ledger == nil || slices.ContainsFunc(files, func(f *file) bool { return f.Identity == "" })
	switch {
	case isUsage || r.job.DryRun:
	case forgotten && r.job.generatesIDs() && r.tally.snapshot().Written > 0:
		return fmt.Errorf("%w; a pipe or --no-history cannot resume, so running it again adds records without IDs again", err)
	case r.job.Force:
		return fmt.Errorf("%w; leave --force out to continue, as it starts over", err)
	case errors.Is(err, ErrStopped) && !forgotten && !r.job.isSubset():
		return fmt.Errorf("%w; running it again continues from here", err)
	}
	return err
}

func (r *run) checkSameCollection(ctx context.Context) error {
	if r.collectionID == "" {
		return nil
	}
	now, err := r.inspect(ctx, false)
	if err == nil && now.ID != r.collectionID {
		return errors.New("the collection was dropped during the load; the same command loads it again")
	}
	return err
}

func (r *run) untilStopped(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-r.job.Stop:
			cancel(ErrStopped)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// connect makes first contact, and refuses settings that do not suit the collection.
func (r *run) connect(ctx context.Context) error {
	collection, err := Reach(ctx, r.db.target)
	if err != nil {
		return err
	}
	if collection.NoIDs {
		return Usagef("%s is a view or a time series, whose documents have no unique IDs, so a retry could double them; load into a plain collection", r.db.target.Name())
	}
	if len(r.job.Match) > 0 {
		if err := r.db.do(ctx, func(ctx context.Context) error { return r.db.target.CheckMatch(ctx, r.job.Match) }); err != nil {
			return err
		}
	}
	r.flight = newFlight(r.job.Workers)
	keys := r.job.keyFields()
	for _, unique := range collection.Unique {
		coversKey := len(keys) > 0 && !slices.ContainsFunc(keys, func(field string) bool { return !slices.Contains(unique, field) })
		if !coversKey && !r.serial && r.job.Mode != ModeDelete && r.job.Workers <= 1 {
			r.serial, r.flight = true, newFlight(1)
			r.job.Log.Info(fmt.Sprintf("committing one batch at a time, so that the earlier record wins a clash in the unique index on %s; "+
				"--workers N is faster and lets either win", strings.Join(unique, ",")))
		}
	}
	r.guard, err = newGuard(ctx, r.job, r.db, r.keying, collection)
	return err
}
