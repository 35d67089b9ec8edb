package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/docload/docload/internal/backoff"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/rejects"
	"github.com/docload/docload/loader/shape"
	"github.com/docload/docload/loader/source"
)

// Run loads a job's files into a target. It returns a nil error only if everything is in, and a
// summary in every case. Test the error for *UsageError, ErrIncomplete, ErrHeld and ErrStopped;
// after any other, running the same job again continues it. A Target serves one Run at a time.
func Run(ctx context.Context, target Target, job Job) (*Summary, error) {
	r := &run{named: map[string]bool{}, pruning: &history.Pruning{}, summary: &Summary{Files: []*FileSummary{}, Target: target.String()}}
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
		r.ledger = history.NewLedger(store, target.Name(), target.RunID())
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

func newPipeline(job *Job, model Model) *pipeline {
	p := &pipeline{
		job: job, limits: model.Limits(), formatOptions: job.Format,
		keying: &keying{model: model, id: job.ID, match: job.Match, seed: maphash.MakeSeed()},
		rules:  rules{mode: job.Mode, newerBy: job.NewerBy, rewrite: job.Compare == CompareNever},
		budget: budget{limit: memoryBudget},
		tally:  tally{maxRejects: *job.MaxRejects, endless: job.isFeed(), subset: job.isSubset(), budgetSince: time.Now()},
	}
	p.shape, _ = shape.Compile(job.Shape, job.Format.DecimalMark, p.limits.NativeTypes) // Check has compiled it
	p.formatOptions.Arrays = p.shape.Arrays
	for _, field := range append(job.keyFields(), "_id") {
		p.formatOptions.Untyped = append(p.formatOptions.Untyped, p.shape.Original(field))
	}
	p.formatOptions.Untyped = append(p.formatOptions.Untyped, p.shape.Typed...)
	if job.Prune {
		p.kept = new(keySet)
	}
	return p
}

// run is what surrounds the pipeline: finding the files, the lease, the plan and the verdict.
type run struct {
	*pipeline
	summary *Summary
	// owedRejects are those of earlier runs that this one must still answer for.
	owedRejects  int64
	named        map[string]bool // the files that the sources have, for all shards
	collectionID string
	pruning      *history.Pruning
	due          *history.DaysDue // nil unless the job is catching up
	lostFrom     string           // the first day to catch up on, if that is because the collection lost its documents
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
	r.formatOptions.Agree = r.typeKeeper(ctx)
	defer r.reportProgress()()

	if r.job.isFeed() {
		return r.streamFeed(ctx)
	}
	if err = r.stream(ctx, listed(files), r.job.Stop); err != nil && r.job.Force {
		return fmt.Errorf("%w; leave --force out to continue, as it starts over", err)
	}
	if err == nil && len(files) > 0 {
		err = r.checkSameCollection(ctx)
	}
	if err != nil || !r.job.Prune {
		return err
	}
	return r.prune(ctx, files, otherEntries)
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

// prepare puts all that a crash must not forget into the history.
func (r *run) prepare(ctx context.Context, listing *source.Listing) (files []*file, others []*history.Entry, err error) {
	if r.lostFrom != "" { // before planning voids the entries that show it
		err = r.oweFrom(ctx, r.lostFrom)
	}
	if err == nil {
		files, others, err = r.plan(ctx, listing.Files)
	}
	if err == nil {
		err = r.noteVanished(ctx, others)
	}
	if r.job.AllowGaps {
		listing.FirstGapDay = ""
	}
	if err == nil {
		err = r.oweFrom(ctx, listing.FirstGapDay)
	}
	if err == nil && r.job.Prune {
		err = r.countStored(ctx)
	}
	return files, others, err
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

// hold takes the lease and keeps it until release is called. Losing it aborts the run.
func (r *run) hold(ctx, preparing context.Context, abort context.CancelCauseFunc) (release func(), err error) {
	if r.job.DryRun {
		return func() {}, nil
	}
	if r.ledger == nil { // with no lease to leave behind, the run itself must outlast its doubtful writes
		return func() { _ = backoff.Sleep(preparing, time.Until(r.db.doubtUntil())) }, nil
	}
	lease, err := r.ledger.Acquire(preparing, history.Terms{
		Shared:  r.isShared(),
		Deletes: r.job.Prune || r.job.Mode == ModeDelete || r.job.IfChanged == history.Replace,
		Timeout: r.job.Retry.Timeout,
		Notify:  func(message string) { r.job.Log.Info(message) },
	})
	if err != nil {
		return nil, cmp.Or(context.Cause(preparing), err)
	}
	r.db.lease = lease
	stop := make(chan struct{})
	keeping, stopKeeping := context.WithCancel(ctx)
	var keeper sync.WaitGroup
	keeper.Go(func() {
		if err := lease.Keep(keeping, stop); err != nil && keeping.Err() == nil {
			abort(err)
		}
	})
	return func() {
		close(stop)
		grace := time.AfterFunc(graceAfterFailure, stopKeeping)
		defer grace.Stop()
		defer stopKeeping()
		keeper.Wait()
		if time.Now().After(r.db.doubtUntil()) { // otherwise the lease's expiry is what the next run waits for
			lease.Release(keeping)
		}
	}, nil
}

func (r *run) isShared() bool { return r.job.isFeed() || r.job.AnyOrder && !r.job.Prune }

// typeKeeper returns what keeps inferred types the same through the run and, by the history, after it.
func (r *run) typeKeeper(ctx context.Context) func(map[string]string) (map[string]string, error) {
	var mu sync.Mutex
	var agreed map[string]string // never changed once it has been returned
	return func(inferred map[string]string) (_ map[string]string, err error) {
		mu.Lock()
		defer mu.Unlock()
		merged := map[string]string{}
		for _, types := range []map[string]string{inferred, agreed} {
			for field, kind := range types {
				merged[field] = kind
			}
		}
		if r.ledger != nil && (agreed == nil || len(merged) > len(agreed)) {
			if merged, err = r.ledger.AgreeTypes(ctx, merged, !r.job.DryRun); err != nil {
				return nil, err
			}
		}
		agreed = merged
		return agreed, nil
	}
}

func (r *run) reportProgress() (stop func()) {
	if r.job.Progress == nil {
		return func() {}
	}
	stopped := make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for running := true; running; r.job.Progress(r.tally.snapshot()) {
			select {
			case <-stopped:
				running = false
			case <-time.After(ProgressEvery):
			}
		}
	})
	return func() {
		close(stopped)
		reporter.Wait()
	}
}

func (r *run) summarize(started time.Time, billedBefore *Usage) {
	s := r.summary
	s.Counts, s.Warnings, s.Seconds = r.tally.total, listWarnings(r.tally.warnings), time.Since(started).Seconds()
	if s.Read > 0 {
		r.warnOfIdleSettings()
		sourceSeconds := r.tally.sourceSeconds
		for _, f := range r.tally.active {
			sourceSeconds += f.traffic.waiting.seconds()
		}
		s.WaitedFor = r.waits.longest(r.db, sourceSeconds)
	}
	if now := r.db.target.Billed(); now != nil {
		s.Billing = &Billing{WritesSaved: s.Unchanged, Usage: Usage{
			Reads: now.Reads - billedBefore.Reads, Writes: now.Writes - billedBefore.Writes, Deletes: now.Deletes - billedBefore.Deletes,
		}}
	}
	if r.rehearsal != nil {
		r.rehearsal.report(s, r.tally.added)
	}
}

// warnOfIdleSettings points at what is probably a mistyped name.
func (r *run) warnOfIdleSettings() {
	for _, setting := range r.shape.Idle() {
		r.job.Log.Warn(setting + " named no field of any record; check the name and its case")
	}
	if r.job.Shape.Where != "" && r.summary.Skipped == r.summary.Read && r.job.Mode != ModeInsertNew && r.job.NewerBy == "" {
		r.job.Log.Warn(`--where matched no record; check its names and types with docload preview: 7 and "7" differ, and a CSV key is text`)
	}
}

// incomplete is the verdict on a run that finished.
func (r *run) incomplete() error {
	var causes []string
	if rejected := r.summary.Rejected; rejected > 0 {
		causes = append(causes, fmt.Sprintf("%d rejected", rejected))
	}
	if r.owedRejects > 0 {
		causes = append(causes, fmt.Sprintf("%d rejected by earlier runs (see docload status)", r.owedRejects))
	}
	if len(r.summary.Gaps) > 0 && !r.job.AllowGaps {
		causes = append(causes, "files are missing (--allow-gaps accepts that)")
	}
	if len(causes) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrIncomplete, strings.Join(causes, "; "))
}
