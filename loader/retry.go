package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/docload/docload/internal/backoff"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/target"
)

// Retry says how long a call may take and how long failures are ridden out.
type Retry struct {
	Timeout time.Duration // of one call
	For     time.Duration // negative for no retries
}

// The defaults of Retry.
const (
	DefaultTimeout  = target.DefaultTimeout
	defaultRetryFor = 5 * time.Minute
)

func (r Retry) withDefaults() Retry {
	return Retry{Timeout: cmp.Or(r.Timeout, DefaultTimeout), For: cmp.Or(r.For, defaultRetryFor)}
}

func (r Retry) backoff() *backoff.Backoff { return &backoff.Backoff{Limit: max(r.For, 0)} }

func isRetryable(err error) bool { return KindOf(err) == Transient || KindOf(err) == Throttled }

// do calls a target, each time with a deadline, until it succeeds or fails for good.
func (r Retry) do(ctx context.Context, onFailure func(error), call func(context.Context) error) error {
	retries := r.backoff()
	for {
		limited, cancel := context.WithTimeout(ctx, r.Timeout)
		err := call(limited)
		cancel()
		if !isRetryable(err) {
			return err
		}
		if ctx.Err() == nil && onFailure != nil {
			onFailure(err)
		}
		if err := retries.Wait(ctx, err, 0); err != nil {
			return err
		}
	}
}

// Reach makes first contact with a target. A wrong address looks like an outage, so it gives up early.
func Reach(ctx context.Context, target Target) (Collection, error) {
	const patience = 6 * time.Second
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for retries := (backoff.Backoff{Limit: patience / 3}); ; {
		found, err := target.Inspect(limited, false)
		if err == nil {
			return found, nil
		}
		if !isRetryable(err) || retries.Wait(limited, err, 0) != nil {
			return found, cmp.Or(context.Cause(ctx), explainFault(fmt.Errorf("cannot use %s: %w", target, err)))
		}
	}
}

// explainFault turns a setting that a target cannot honour into the user's mistake that it is.
func explainFault(err error) error {
	if KindOf(err) == Unsupported {
		return &UsageError{Err: err}
	}
	return err
}

// ScanAll visits every document of a scan once, continuing by key after a lost cursor or connection.
// An error of visit ends it.
func ScanAll(ctx context.Context, target Target, scan Scan, retry Retry, visit func(Stored) error) error {
	retry = retry.withDefaults()
	scan.Timeout = retry.Timeout
	retries, limited := retry.backoff(), scan.Limit > 0
	var last []byte
	for {
		err := target.Scan(ctx, scan, func(stored Stored) error {
			last = append(last[:0], stored.Doc...)
			retries.Reset()
			if limited {
				scan.Limit--
			}
			return visit(stored)
		})
		if !isRetryable(err) {
			return explainFault(err)
		}
		if limited && scan.Limit == 0 {
			return nil
		}
		if err := retries.Wait(ctx, err, 0); err != nil {
			return err
		}
		if last != nil {
			scan.After, last = last, nil
		}
	}
}

// retriedStore gives a target's history store the deadlines and retries of its other calls.
type retriedStore struct {
	target    Target
	retry     Retry
	onFailure func(error)
}

func (s retriedStore) List(ctx context.Context, prefix string) (items []history.Item, err error) {
	err = s.do(ctx, func(ctx context.Context) (err error) {
		items, err = s.target.History().List(ctx, prefix)
		return err
	})
	return items, err
}

// Put syncs first, so that a watermark is never more durable than the data under it.
func (s retriedStore) Put(ctx context.Context, items []history.Item) error {
	return s.do(ctx, func(ctx context.Context) error {
		if err := s.target.Sync(ctx); err != nil {
			return err
		}
		return s.target.History().Put(ctx, items)
	})
}

func (s retriedStore) Idle(ctx context.Context, run string) bool {
	ctx, cancel := context.WithTimeout(ctx, s.retry.Timeout)
	defer cancel()
	return s.target.History().Idle(ctx, run)
}

func (s retriedStore) do(ctx context.Context, call func(context.Context) error) error {
	err := s.retry.do(ctx, s.onFailure, call)
	switch {
	case KindOf(err) == Denied:
		return fmt.Errorf("%w, or run without a history by --no-history", err)
	case err != nil && !errors.Is(err, history.ErrConflict):
		return explainFault(fmt.Errorf("the history in %s: %w", history.Collection, err))
	}
	return err
}
