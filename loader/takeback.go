package loader

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/source"
)

func (r *run) withdraw(ctx context.Context, history *ledger.Ledger, deliveries []*ledger.Delivery) error {
	if err := history.TakeBack(ctx, deliveries, time.Now()); err != nil {
		return err
	}
	for _, d := range deliveries {
		r.outcome.files = append(r.outcome.files, fileOutcome{
			file:        &source.File{Name: d.Name, Index: d.Index()},
			isWithdrawn: true,
		})
	}
	return nil
}

// takingBackWork is what Undo or Unload does under its lease. See load for the two contexts.
type takingBackWork func(ctx, stopping context.Context, r *run, history *ledger.Ledger) error

// takeBack does some work under an exclusive lease.
func takeBack(ctx context.Context, target Target, given Job, work takingBackWork) (*Summary, error) {
	job := Job{
		task:       takingBack,
		DryRun:     given.DryRun,
		NoHistory:  given.NoHistory,
		BatchDocs:  given.BatchDocs,
		BatchBytes: given.BatchBytes,
		MaxRate:    given.MaxRate,
		RampStart:  given.RampStart,
		NoRamp:     given.NoRamp,
		Retry:      given.Retry,
		Log:        given.Log,
	}.withDefaults()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	stopping := untilStopped(ctx, given.Stop)
	r := newRun(stopping, target, &job)
	err := r.underLease(ctx, stopping, abort, work)
	if err != nil {
		err = cmp.Or(context.Cause(stopping), err)
	}
	summary, closeErr := r.summarize()
	return summary, errors.Join(err, closeErr)
}

func (r *run) underLease(ctx, stopping context.Context, abort context.CancelCauseFunc, work takingBackWork) error {
	found, err := Reach(stopping, r.target)
	if err != nil {
		return err
	}
	if err := r.job.checkKind(r.target, found); err != nil {
		return err
	}
	if err := r.lease.Acquire(stopping); err != nil {
		return err
	}
	stopKeeping := r.lease.Keep(ctx, abort)
	defer stopKeeping()
	inspect := func(ctx context.Context) (Collection, error) { return r.collection.Inspect(ctx, false) }
	history, _, err := ledger.Open(stopping, r.items, inspect, false)
	if err != nil {
		return err
	}
	if err := work(ctx, stopping, r, history); err != nil || r.job.DryRun {
		return err
	}
	return r.caller.Do(ctx, r.target.Sync)
}
