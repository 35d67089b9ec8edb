package lease

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/docload/docload/internal/backoff"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/itemstore"
)

// format is the same for every docload so far, so that they all keep each other out.
const format = 1

const (
	leasePrefix    = "lease."
	exclusiveLease = leasePrefix + "exclusive"
	sharedPrefix   = leasePrefix + "shared."
)

// Terms say what kind of lease a run needs.
type Terms struct {
	Shared  bool
	Deletes bool          // so even a late insert of a dead run would do harm
	Timeout time.Duration // of one write
}

// renewEvery is at least a second, which is the most that Firestore sustains for one document.
func (t Terms) renewEvery() time.Duration { return max(time.Second, t.Timeout/10) }

// stored is a Lease that is an item of the history.
type stored struct {
	items        *itemstore.Store
	terms        Terms
	log          *slog.Logger
	name, rivals string // its own item, and the prefix of the other kind

	renewing *semaphore.Weighted // guards holder
	holder   *Holder

	mu         sync.Mutex
	validUntil time.Time

	overwritesAnnounced atomic.Bool
	doubt               doubt
}

// New returns a Lease that is kept in the history.
func New(items *itemstore.Store, terms Terms, log *slog.Logger) Lease {
	name, rivals := exclusiveLease, sharedPrefix
	if terms.Shared {
		name = sharedPrefix + items.Run()
		rivals = exclusiveLease
	}
	host, _ := os.Hostname()
	return &stored{
		items: items.OfFormat(format), terms: terms, log: log, name: name, rivals: rivals, renewing: semaphore.NewWeighted(1),
		holder: &Holder{
			Header:  itemstore.NewHeader(name, new(string)),
			Host:    host,
			Machine: machineID(),
			PID:     os.Getpid(),
			Started: time.Now(),
			TTL:     (terms.Timeout + terms.renewEvery()*5/2).Milliseconds(),
		},
	}
}

// Acquire announces the run before it looks for rivals, so of two runs that exclude each other at least
// one sees the other.
func (l *stored) Acquire(ctx context.Context) error {
	err := history.ErrConflict
	for errors.Is(err, history.ErrConflict) {
		if err = l.waitOut(ctx, l.name, nil); err == nil {
			err = l.renew(ctx, false)
		}
	}
	if err != nil {
		return err
	}
	if err = l.waitOut(ctx, l.rivals, l.renewIfDue); err != nil {
		l.remove(ctx)
	}
	return err
}

// renew stores the lease again. With overwrites set it does so only if they have not been announced yet.
func (l *stored) renew(ctx context.Context, overwrites bool) error {
	if l.renewing.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer l.renewing.Release(1)
	if overwrites && l.overwritesAnnounced.Load() {
		return nil
	}
	sent := time.Now()
	l.holder.Renewals++
	l.holder.Overwrites = l.holder.Overwrites || overwrites
	err := itemstore.Save(ctx, l.items, l.holder)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.validUntil = sent.Add(l.holder.ttl() - l.terms.renewEvery()/2)
		l.overwritesAnnounced.Store(l.holder.Overwrites)
	} else if errors.Is(err, history.ErrConflict) {
		l.validUntil = time.Time{}
	}
	return err
}

func (l *stored) renewIfDue(ctx context.Context) error {
	if l.left() > l.terms.Timeout+l.terms.renewEvery() {
		return nil
	}
	return explainLoss(l.renew(ctx, false))
}

func explainLoss(err error) error {
	if errors.Is(err, history.ErrConflict) {
		return fmt.Errorf("%w: it took the lease over while this run was stalled, so this run has stopped", ErrHeld)
	}
	return err
}

// left goes by whichever clock has run further: the monotonic one stops while a machine sleeps.
func (l *stored) left() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return min(time.Until(l.validUntil), time.Until(l.validUntil.Round(0)))
}

func (l *stored) Keep(ctx context.Context, onLost func(error)) (release func()) {
	released := make(chan struct{})
	ctx, giveUp := context.WithCancel(ctx)
	var keeper sync.WaitGroup
	keeper.Go(func() {
		if err := l.renewUntil(ctx, released); err != nil && ctx.Err() == nil {
			onLost(err)
		}
	})
	return func() {
		close(released)
		defer giveUp()
		defer time.AfterFunc(backoff.GraceAfterFailure, giveUp).Stop()
		keeper.Wait()
		if l.doubt.left() <= 0 { // otherwise the lease's expiry is what the next run waits for
			l.remove(ctx)
		}
	}
}

func (l *stored) renewUntil(ctx context.Context, released <-chan struct{}) error {
	ticker := time.NewTicker(l.terms.renewEvery())
	defer ticker.Stop()
	for {
		select {
		case <-released:
			return nil
		case <-ticker.C:
			if err := l.renew(ctx, false); err != nil {
				return explainLoss(err)
			}
		}
	}
}

// remove may be called only when nothing is renewing the lease.
func (l *stored) remove(ctx context.Context) {
	_ = itemstore.Remove(ctx, l.items, l.holder) // if this fails the lease expires
}

// Deadline reports false while the lease is too near its end, which a renewal may yet mend.
func (l *stored) Deadline() (time.Time, bool) {
	left := min(l.left(), l.terms.Timeout)
	return time.Now().Add(left), left >= l.terms.Timeout/2
}

func (l *stored) AllowOverwrites(ctx context.Context) error {
	if l.overwritesAnnounced.Load() {
		return nil
	}
	return explainLoss(l.renew(ctx, true))
}

func (l *stored) NoteDoubt(until time.Time) { l.doubt.extend(until) }
