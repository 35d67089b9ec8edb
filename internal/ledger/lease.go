package ledger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/docload/docload/loader/history"
)

// Holder is the stored form of a lease.
type Holder struct {
	Header  `bson:",inline"`
	Host    string    `bson:"host"`
	Machine string    `bson:"machine"` // equal only where process IDs mean the same
	PID     int       `bson:"pid"`
	Started time.Time `bson:"started"`
	// TTL, in milliseconds, runs from the last renewal. Every write's server deadline lies within it.
	TTL        int64 `bson:"ttl_ms"`
	Renewals   int64 `bson:"renewals"`
	Overwrites bool  `bson:"overwrites"` // the run has sent writes that would do harm if they came late
}

func (h *Holder) ttl() time.Duration { return time.Duration(h.TTL) * time.Millisecond }

func (h *Holder) String() string {
	return fmt.Sprintf("process %d on %s, started %s", h.PID, h.Host, h.Started.UTC().Format(time.RFC3339))
}

// ErrHeld says that another run has the collection, or one of the files.
var ErrHeld = errors.New("another run holds the collection")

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
	Notify  func(message string)
}

// Lease is a run's right to write. A write may start only with a deadline that Deadline gave.
type Lease struct {
	ledger *Ledger
	terms  Terms

	renewing sync.Mutex // guards holder
	holder   *Holder

	mu         sync.Mutex
	validUntil time.Time

	overwrites    sync.Once
	overwritesErr error
}

// At least a second, which is the most that Firestore sustains for one document.
func (t Terms) interval() time.Duration { return max(time.Second, t.Timeout/10) }

// Acquire takes the collection, waiting out the leases of dead runs. It announces itself before it
// looks for rivals, so of two runs that exclude each other at least one sees the other.
func (l *Ledger) Acquire(ctx context.Context, terms Terms) (*Lease, error) {
	name, rivals := exclusiveLease, sharedPrefix
	if terms.Shared {
		name, rivals = sharedPrefix+l.run, exclusiveLease
	}
	host, _ := os.Hostname()
	lease := &Lease{ledger: l, terms: terms, holder: &Holder{
		Header: l.newHeader(name), Host: host, Machine: machineID(), PID: os.Getpid(), Started: time.Now(),
		TTL: (terms.Timeout + terms.interval()*5/2).Milliseconds(),
	}}
	for {
		err := lease.outlast(ctx, name, nil)
		if err == nil {
			err = lease.renew(ctx)
		}
		if err == nil {
			break
		}
		if !errors.Is(err, history.ErrConflict) {
			return nil, err
		}
	}
	if err := lease.outlast(ctx, rivals, lease.renewIfDue); err != nil {
		lease.Release(ctx)
		return nil, err
	}
	return lease, nil
}

func (l *Lease) renew(ctx context.Context) error {
	l.renewing.Lock()
	defer l.renewing.Unlock()
	sent := time.Now()
	l.holder.Renewals++
	err := save(ctx, l.ledger, l.holder)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.validUntil = sent.Add(l.holder.ttl() - l.terms.interval()/2)
	} else if errors.Is(err, history.ErrConflict) {
		l.validUntil = time.Time{}
	}
	return err
}

func (l *Lease) renewIfDue(ctx context.Context) error {
	if l.left() > l.terms.Timeout+l.terms.interval() {
		return nil
	}
	return lost(l.renew(ctx))
}

func lost(err error) error {
	if errors.Is(err, history.ErrConflict) {
		return fmt.Errorf("%w: it took the lease over while this run was stalled, so this run has stopped", ErrHeld)
	}
	return err
}

// left goes by whichever clock has run further: the monotonic one stops while a machine sleeps.
func (l *Lease) left() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return min(time.Until(l.validUntil), time.Until(l.validUntil.Round(0)))
}

// Keep renews the lease until stop is closed. It returns early if the lease is lost.
func (l *Lease) Keep(ctx context.Context, stop <-chan struct{}) error {
	ticker := time.NewTicker(l.terms.interval())
	defer ticker.Stop()
	for {
		select {
		case <-stop:
			return nil
		case <-ticker.C:
			if err := l.renew(ctx); err != nil {
				return lost(err)
			}
		}
	}
}

// Deadline returns the time by which a write that starts now must end. It reports false while the
// lease is too near its end, which a renewal may yet mend.
func (l *Lease) Deadline() (time.Time, bool) {
	left := min(l.left(), l.terms.Timeout)
	return time.Now().Add(left), left >= l.terms.Timeout/2
}

// AllowOverwrites must return before the run first sends anything but a conditional insert.
func (l *Lease) AllowOverwrites(ctx context.Context) error {
	l.overwrites.Do(func() {
		l.renewing.Lock()
		l.holder.Overwrites = true
		l.renewing.Unlock()
		l.overwritesErr = lost(l.renew(ctx))
	})
	return l.overwritesErr
}

// Release gives the lease up. Call it only if no write can still land.
func (l *Lease) Release(ctx context.Context) {
	l.renewing.Lock()
	defer l.renewing.Unlock()
	_ = l.ledger.remove(ctx, &l.holder.Header) // if this fails the lease expires
}

// Holders returns the leases that have not expired.
func (l *Ledger) Holders(ctx context.Context) (live []*Holder, err error) {
	holders, err := list[Holder](ctx, l, leasePrefix)
	for _, h := range holders {
		if h.age < h.ttl() && !h.isKnownDead() {
			live = append(live, h)
		}
	}
	return live, err
}
