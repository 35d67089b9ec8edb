package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/docload/docload/internal/backoff"
)

func isFinal(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, ErrFinal) ||
		errors.Is(err, ErrChanged) || errors.Is(err, errors.ErrUnsupported)
}

// pause waits before the next try, or returns the failure if there is to be none.
func pause(ctx context.Context, retries *backoff.Backoff, failure error) error {
	if isFinal(failure) {
		return failure
	}
	if busy, ok := errors.AsType[*BusyError](failure); ok {
		return retries.Wait(ctx, failure, busy.Wait)
	}
	return retries.Wait(ctx, failure, 0)
}

// call makes one of discovery's requests, which come one at a time.
func call[T any](ctx context.Context, p *place, name string, request func(context.Context) (T, error)) (T, error) {
	if p.isLocal() {
		return request(ctx)
	}
	const triesAtWrongAddress = 3
	retries := backoff.Backoff{Limit: p.retryFor}
	for try := 1; ; try++ {
		watched, watchdog := p.watch(ctx)
		result, err := request(watched)
		watchdog.close()
		err = watchdog.explain(err)
		_, busy := errors.AsType[*BusyError](err)
		p.reached = p.reached || err == nil || busy || isFinal(err)
		if err == nil {
			return result, nil
		}
		if busy {
			p.closeIdleTransfers()
		}
		if p.reached || try < triesAtWrongAddress && !watchdog.expired.Load() {
			err = pause(ctx, &retries, err)
		}
		if err != nil {
			return result, fmt.Errorf("%s: %w", p.name(name), err)
		}
	}
}
