// Package lease keeps runs that must not overlap from doing so, even through a write that comes late.
package lease

import (
	"context"
	"errors"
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

// Unstored returns the Lease of a run that has no history, and so excludes nobody. With nothing to leave
// behind for the next run to wait on, its release itself waits out the writes in doubt.
func Unstored(timeout time.Duration) Lease { return &unstored{timeout: timeout} }

type unstored struct {
	timeout time.Duration
	doubt   doubt
}

func (*unstored) Acquire(context.Context) error            { return nil }
func (*unstored) WaitForRun(context.Context, string) error { return nil }
func (*unstored) AllowOverwrites(context.Context) error    { return nil }
func (u *unstored) Deadline() (time.Time, bool)            { return time.Now().Add(u.timeout), true }
func (u *unstored) NoteDoubt(until time.Time)              { u.doubt.extend(until) }

func (u *unstored) Keep(ctx context.Context, _ func(error)) func() {
	return func() { _ = backoff.Sleep(ctx, u.doubt.left()) }
}
