package loader

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docload/docload/internal/ledger"
)

// database is a Target with all that the loader adds to it: deadlines, retries, pacing, the lease
// and the splitting of requests.
type database struct {
	target Target
	retry  Retry
	log    *slog.Logger
	pacer  *pacer
	lease  *ledger.Lease // nil without a history
	// blindInserts says that even a Create could double a document if it came late.
	blindInserts bool

	requestBytes atomic.Int64 // the most that one request holds
	paced        stopwatch
	writing      stopwatch

	mu       sync.Mutex
	doubt    time.Time // until when a write of unknown outcome may still land
	warnedAt time.Time
}

func (d *database) do(ctx context.Context, call func(context.Context) error) error {
	return explainFault(d.retry.do(ctx, d.noteFailure, call))
}

// noteFailure tells the user of retries, but not of each one.
func (d *database) noteFailure(err error) {
	if KindOf(err) == Throttled {
		d.pacer.slowDown(time.Now())
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.warnedAt) > 10*time.Second && !errors.Is(err, errLeaseShort) {
		d.warnedAt = time.Now()
		d.log.Warn(fmt.Sprintf("retrying: %v", err))
	}
}

func (d *database) doubtUntil() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.doubt
}

// delivery is what is known of a set of writes beyond each one's Err.
type delivery struct {
	// unsure is set once a try had an unknown outcome. A Conflict may then be with the write itself.
	unsure bool
	// safeAt is when no such try can overwrite anything any more.
	safeAt time.Time
}

var errLeaseShort = errors.New("the database has not renewed this run's lease")

// write delivers writes. When it returns nil, each Err is nil, a Conflict or Refused. A failed try is
// sent again as it was, never judged by reading: only a write's reply shows that it is durable.
func (d *database) write(ctx context.Context, writes []*Write, state *delivery) error {
	overwrites := d.blindInserts || slices.ContainsFunc(writes, func(w *Write) bool { return w.Op != Create })
	if overwrites && d.lease != nil {
		if err := d.lease.AllowOverwrites(ctx); err != nil {
			return err
		}
	}
	var cause error
	for retries := d.retry.backoff(); len(writes) > 0; {
		request := writes[:d.fitting(writes)]
		deadline, err := d.try(ctx, request)
		switch kind := KindOf(err); {
		case (kind == TooLarge || kind == Refused) && len(request) > 1:
			if err = d.split(ctx, request, kind, state); err != nil {
				return err
			}
			writes = writes[len(request):]
			continue
		case kind == TooLarge || kind == Refused:
			request[0].Err = &Fault{Kind: Refused, Err: err}
		default:
			for _, w := range request {
				if err != nil {
					w.Err = err
				}
			}
		}
		var again []*Write
		var failure error
		for _, w := range request {
			kind := KindOf(w.Err)
			if w.Err == nil || kind == Conflict || kind == Refused {
				continue
			}
			if kind != Throttled && kind != Denied && !deadline.IsZero() {
				d.noteDoubt(deadline, state, overwrites)
			}
			if !isRetryable(w.Err) {
				return w.Err
			}
			again, failure = append(again, w), w.Err
		}
		if len(again) < len(request) {
			retries.Reset()
		}
		if writes = writes[len(request):]; failure == nil {
			continue
		}
		if cause == nil || !errors.Is(failure, errLeaseShort) {
			cause = failure
		}
		if ctx.Err() == nil {
			d.noteFailure(failure)
		}
		if err := retries.Wait(ctx, cause, 0); err != nil {
			return err
		}
		writes = append(again, writes...)
	}
	return nil
}

// fitting returns how many of the writes go in the next request.
func (d *database) fitting(writes []*Write) int {
	room := int(d.requestBytes.Load())
	for i, w := range writes {
		if room -= w.Size; room < 0 {
			return max(i, 1)
		}
	}
	return len(writes)
}

// try sends one request, and returns its deadline if it was sent.
func (d *database) try(ctx context.Context, request []*Write) (time.Time, error) {
	started := time.Now()
	if err := d.pacer.wait(ctx, len(request)); err != nil {
		return time.Time{}, err
	}
	d.paced.addSince(started)
	defer d.writing.addSince(time.Now())
	deadline := time.Now().Add(d.retry.Timeout)
	if d.lease != nil {
		var held bool
		if deadline, held = d.lease.Deadline(); !held {
			return time.Time{}, &Fault{Kind: Transient, Err: errLeaseShort}
		}
	}
	for _, w := range request {
		w.Err = nil
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err := d.target.Write(ctx, request)
	const slowLinkBytes = 1 << 20
	if size := sizeOf(request); errors.Is(ctx.Err(), context.DeadlineExceeded) && err != nil && size > slowLinkBytes {
		d.shrinkTo(size / 2)
	}
	return deadline, err
}

func sizeOf(writes []*Write) (size int) {
	for _, w := range writes {
		size += w.Size
	}
	return size
}

func (d *database) shrinkTo(bytes int) {
	for {
		now := d.requestBytes.Load()
		if now <= int64(bytes) || d.requestBytes.CompareAndSwap(now, int64(bytes)) {
			return
		}
	}
}

// split sends the halves of a request that was refused whole.
func (d *database) split(ctx context.Context, request []*Write, kind FaultKind, state *delivery) error {
	if kind == TooLarge {
		d.shrinkTo(sizeOf(request) / 2)
	}
	state.unsure = true // the server may have applied some before it refused
	if err := d.write(ctx, request[:len(request)/2], state); err != nil {
		return err
	}
	return d.write(ctx, request[len(request)/2:], state)
}

func (d *database) noteDoubt(deadline time.Time, state *delivery, overwrites bool) {
	deadline = deadline.Add(d.retry.Timeout / 40) // the server's clock starts when the request arrives
	if state.unsure = true; overwrites {
		state.safeAt = latest(state.safeAt, deadline)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.doubt = latest(d.doubt, deadline)
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
