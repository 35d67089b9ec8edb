package lease

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/docload/docload/internal/backoff"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/itemstore"
)

func (l *stored) WaitForRun(ctx context.Context, run string) error {
	return l.waitOut(ctx, sharedPrefix+run, nil)
}

// waitOut returns once no other run has a lease whose name has this prefix, and ErrHeld if a live run
// has one. It removes the lease of a dead run when none of that run's writes can land any more, which
// also stops a run that was only stalled. While it waits it calls meanwhile.
func (l *stored) waitOut(ctx context.Context, prefix string, meanwhile func(context.Context) error) error {
	firstSeen := map[string]int64{} // the renewals of each run
	for poll := 20 * time.Millisecond; ; poll = min(2*poll, 400*time.Millisecond) {
		holders, err := itemstore.List[Holder](ctx, l.items, prefix, "")
		if err != nil || len(holders) == 0 {
			return err
		}
		waiting := false
		for _, h := range holders {
			renewals, seen := firstSeen[h.Writer]
			isDead := h.isKnownDead()
			switch {
			case h.Writer == l.items.Run():
				return nil
			case h.Age() >= h.ttl() || isDead && l.isHarmless(ctx, h):
				if err := itemstore.Remove(ctx, l.items, h); err != nil && !errors.Is(err, history.ErrConflict) {
					return err
				}
				continue
			case seen && h.Renewals != renewals, !isDead && h.isOtherProcessHere() && h.Age() < h.ttl()/8:
				return fmt.Errorf("%w: %s; wait for it to finish", ErrHeld, h)
			case !seen:
				firstSeen[h.Writer] = h.Renewals
				l.log.Info(fmt.Sprintf("waiting up to %s to see the end of another run (%s)",
					(h.ttl() - h.Age()).Round(time.Second), h))
			}
			waiting = true
		}
		if waiting {
			err = backoff.Sleep(ctx, poll)
		}
		if err == nil && meanwhile != nil {
			err = meanwhile(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// isHarmless reports whether nothing that a dead run may still have under way could undo this one's work.
func (l *stored) isHarmless(ctx context.Context, dead *Holder) bool {
	return !dead.Overwrites && !l.terms.Deletes || l.items.Idle(ctx, connectionOf(dead.Writer))
}
