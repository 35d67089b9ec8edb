package loader

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/docload/docload/internal/backoff"
	"github.com/docload/docload/internal/ledger"
	"github.com/docload/docload/loader/history"
)

// hold takes the lease and keeps it until release is called. Losing it aborts the run.
func (r *run) hold(ctx, preparing context.Context, abort context.CancelCauseFunc) (release func(), err error) {
	if r.job.DryRun {
		return func() {}, nil
	}
	if r.ledger == nil { // with no lease to leave behind, the run itself must outlast its doubtful writes
		return func() { _ = backoff.Sleep(preparing, time.Until(r.db.doubtUntil())) }, nil
	}
	lease, err := r.ledger.Acquire(preparing, ledger.Terms{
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
