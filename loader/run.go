package loader

import (
	"cmp"
	"context"
	"errors"

	"github.com/docload/docload/loader/internal/claim"
	"github.com/docload/docload/loader/internal/guard"
	"github.com/docload/docload/loader/internal/mend"
)

// Run loads a job's files into a target. It returns a nil error only if everything is in, and a
// summary in every case. Test the error for *UsageError, ErrIncomplete, ErrHeld and ErrStopped;
// after any other, running the same job again continues it. A Target may be used for many runs.
func Run(ctx context.Context, target Target, job Job) (*Summary, error) {
	target, err := job.checkFor(target)
	if err != nil {
		return emptySummary(target), err
	}
	job = job.withDefaults()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	stopping := untilStopped(ctx, job.Stop)

	r := newRun(stopping, target, &job)
	err = r.load(ctx, stopping, abort)
	summary, closeErr := r.summarize()
	summary.Question, _ = errors.AsType[*Question](err)
	if usage, ok := errors.AsType[*UsageError](err); ok && summary.Written > 0 && !job.DryRun {
		err = usage.Err // too late to promise that nothing was written
	}
	return summary, cmp.Or(err, closeErr, r.outcome.incomplete(summary, job.AllowGaps))
}

// untilStopped returns a context that also ends, with ErrStopped, when stop is closed.
func untilStopped(ctx context.Context, stop <-chan struct{}) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-stop:
			cancel(ErrStopped)
		case <-ctx.Done():
		}
	}()
	return ctx
}

// load goes through the stages of a run.
//
// Two contexts go with it. ctx ends when the run must stop at once, and stopping also when it is asked to
// finish what is in flight. Before the records flow nothing is in flight, so those stages take stopping.
func (r *run) load(ctx, stopping context.Context, abort context.CancelCauseFunc) error {
	defer func() { r.listing.Close() }()
	keyGuard, err := r.begin(ctx, stopping)
	if err != nil {
		return cmp.Or(context.Cause(stopping), err)
	}
	stopKeeping := r.lease.Keep(ctx, abort)
	defer stopKeeping()

	ready, err := r.prepare(ctx, stopping)
	if err != nil || r.job.task == checking {
		return cmp.Or(context.Cause(stopping), err)
	}
	w, err := r.newWriting(ctx, ready.claimer, keyGuard, ready.claimed)
	if err != nil {
		return err
	}
	if err := r.write(ctx, stopping, w, ready); err != nil || r.job.isFeed() {
		return err
	}
	return r.indexes.BuildRest(stopping)
}

// begin finds the files, reaches the database and takes the lease.
func (r *run) begin(ctx, stopping context.Context) (*guard.Guard, error) {
	if !r.job.findsOwnDays() { // a mistyped source need not wait for the database
		if err := r.discoverNamed(ctx, stopping); err != nil {
			return nil, err
		}
		if err := r.adaptToRejects(); err != nil {
			return nil, err
		}
	}
	keyGuard, err := r.connect(stopping)
	if err != nil {
		return nil, err
	}
	return keyGuard, r.lease.Acquire(stopping)
}

// connect makes first contact, and refuses settings that do not suit the collection.
func (r *run) connect(ctx context.Context) (*guard.Guard, error) {
	found, err := r.reach(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.job.checkKind(r.target, found); err != nil {
		return nil, err
	}
	if err := r.planIndexes(ctx, found); err != nil {
		return nil, err
	}
	return guard.New(ctx, r.collection, r.caller.WithRetries(found), r.decoding.Keying, guard.Settings{
		Fields: r.job.guardedFields(), TypedIDs: r.target.Limits().TypedIDs, NameInFile: r.decoding.Shape.Original,
	})
}

// prepared is the plan of a run, as the history has it.
type prepared struct {
	claimer *claim.Claimer
	claimed *claim.Claim
	mended  []*mend.File
}

// prepare decides what to do with each file, and stores all that a crash must not forget.
func (r *run) prepare(ctx, stopping context.Context) (p prepared, err error) {
	if p.claimer, err = r.openHistory(stopping); err != nil {
		return p, err
	}
	if r.job.findsOwnDays() {
		err = r.catchUp(ctx, stopping, p.claimer)
	} else if r.isMending {
		p.mended, err = r.prepareMended(stopping, p.claimer.Ledger())
	}
	if err != nil {
		return p, err
	}
	if err := r.checkMatchFields(stopping, p.claimer); err != nil {
		return p, err
	}
	if p.claimed, err = r.claim(ctx, stopping, p.claimer); err != nil || r.job.task == checking {
		return p, err
	}
	if err := r.watch.SaveAccepted(stopping); err != nil {
		return p, err
	}
	r.beginChanges(p.claimed)
	return p, r.indexFirst(stopping, p.claimer)
}

// openHistory needs the lease.
func (r *run) openHistory(ctx context.Context) (*claim.Claimer, error) {
	claimer, err := claim.Open(ctx, r.items, r.collection, r.target, r.lease, r.job.forClaim())
	if err != nil {
		return nil, err
	}
	// The collection may have been made anew while this run waited for its lease.
	if err := r.job.checkKind(r.target, claimer.Collection()); err != nil {
		return nil, err
	}
	return claimer, r.openChanges()
}

// write sends the records through the pipeline.
func (r *run) write(ctx, stopping context.Context, w *writing, ready prepared) error {
	defer w.groups.Close()
	defer func() { r.outcome.waitedFor = r.longestWait(w.pipeline) }()
	stopReporting := reportProgress(r.job.Progress, r.tally.Progress)
	defer stopReporting()
	if r.job.isFeed() {
		return r.loadFeed(ctx, stopping, w, ready.claimed)
	}
	mended := r.announceMended(ctx, w, ready.mended)
	if len(mended) > 0 && w.isTimeSeries() && r.job.sharesLease() && !r.job.DryRun {
		if err := r.waitOutLastRun(stopping); err != nil {
			return err
		}
	}
	r.announce(ready.claimed)
	return r.loadFiles(ctx, stopping, w, ready.claimed, mended)
}
