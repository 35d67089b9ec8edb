// Package lease keeps runs that must not overlap from doing so, even through a write that comes late.
package lease

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/docload/docload/internal/backoff"
)

// ErrHeld says that another run has the collection, or one of the files.
var ErrHeld = errors.New("another run holds the collection")

// Lease is one run's right to write. Beside these methods it has those of a client.Lease.
type Lease interface {
	// Acquire takes the collection, and waits out the leases of dead runs.
	Acquire(ctx context.Context) error
	// Keep holds it until release is called, which must follow the run's last write. If it is lost
	// meanwhile, onLost is called.
	Keep(ctx context.Context, onLost func(error)) (release func())
	// WaitForRun is for a shared lease. It returns once another run that shared it can write no more.
	WaitForRun(ctx context.Context, run string) error

	Deadline() (time.Time, bool)
	AllowOverwrites(ctx context.Context) error
	NoteDoubt(until time.Time)
}

// doubt is the time until which a write of unknown outcome may still land.
type doubt struct {
	mu    sync.Mutex
	until time.Time
}

func (d *doubt) extend(until time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if until.After(d.until) {
		d.until = until
	}
}

func (d *doubt) left() time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	return time.Until(d.until)
}

// leftInDoubt has the *doubt of each target on which a run with no history has ended before its writes were
// certain. It is a fact of this process, as they were sent from here, and there is nowhere else to keep it.
var leftInDoubt sync.Map

// Unstored returns the Lease of a run that has no history, and so excludes nobody. With nothing stored
// for the next run to wait on, its release itself waits out the writes in doubt. If that is cut short, the
// next run in this process does.
func Unstored(target string, timeout time.Duration, log *slog.Logger) Lease {
	return &unstored{target: target, timeout: timeout, log: log}
}

type unstored struct {
	target  string
	timeout time.Duration
	log     *slog.Logger
	doubt   doubt
}

func (*unstored) WaitForRun(context.Context, string) error { return nil }
func (*unstored) AllowOverwrites(context.Context) error    { return nil }
func (u *unstored) Deadline() (time.Time, bool)            { return time.Now().Add(u.timeout), true }
func (u *unstored) NoteDoubt(until time.Time)              { u.doubt.extend(until) }

func (u *unstored) Acquire(ctx context.Context) error {
	earlier, isLeft := leftInDoubt.Load(u.target)
	if !isLeft {
		return nil
	}
	err := u.waitOut(ctx, earlier.(*doubt))
	if err == nil {
		leftInDoubt.CompareAndDelete(u.target, earlier)
	}
	return err
}

func (u *unstored) Keep(ctx context.Context, _ func(error)) func() {
	return func() {
		if u.waitOut(ctx, &u.doubt) != nil {
			leftInDoubt.Store(u.target, &u.doubt)
		}
	}
}

func (u *unstored) waitOut(ctx context.Context, d *doubt) error {
	left := d.left()
	if left > 0 {
		u.log.Info(fmt.Sprintf("waiting %s, until a write of unknown outcome can no longer land", left.Round(time.Second)))
	}
	return backoff.Sleep(ctx, left)
}
