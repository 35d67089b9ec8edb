package ledger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/docload/docload/internal/backoff"
	"github.com/docload/docload/loader/history"
)

// outlast returns once no lease has a name with this prefix, and ErrHeld if a live run has one. It
// removes the lease of a dead run when none of that run's writes can land any more, which also
// stops a run that was only stalled. While it waits it calls meanwhile.
func (l *Lease) outlast(ctx context.Context, prefix string, meanwhile func(context.Context) error) error {
	firstSeen := map[string]int64{}
	for poll := 20 * time.Millisecond; ; poll = min(2*poll, 400*time.Millisecond) {
		holders, err := list[Holder](ctx, l.ledger, prefix)
		if err != nil || len(holders) == 0 {
			return err
		}
		waiting := false
		for _, h := range holders {
			renewals, seen := firstSeen[h.Writer]
			dead := h.isKnownDead()
			switch {
			case h.Writer == l.ledger.run:
				return nil
			case h.age >= h.ttl() || dead && (!h.Overwrites && !l.terms.Deletes || l.ledger.store.Idle(ctx, h.Writer)):
				if err := l.ledger.remove(ctx, &h.Header); err != nil && !errors.Is(err, history.ErrConflict) {
					return err
				}
				continue
			case seen && h.Renewals != renewals, !dead && h.isOtherProcessHere() && h.age < h.ttl()/8:
				return fmt.Errorf("%w: %s; wait for it to finish", ErrHeld, h)
			case !seen:
				firstSeen[h.Writer] = h.Renewals
				l.terms.Notify(fmt.Sprintf("waiting up to %s to see the end of another run (%s)", (h.ttl() - h.age).Round(time.Second), h))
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

// Outlast is for a shared lease: it returns once the run that last wrote an entry can write no more.
func (l *Lease) Outlast(ctx context.Context, e *Entry) error {
	if err := l.outlast(ctx, sharedPrefix+e.Writer, nil); err != nil {
		return fmt.Errorf("%s: %w", e.File, err)
	}
	return nil
}

// machineID names this boot of this kernel and this process namespace. Only Linux tells them.
func machineID() string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, namespaceErr := os.Readlink("/proc/self/ns/pid")
	host, hostErr := os.Hostname()
	if errors.Join(bootErr, namespaceErr, hostErr) != nil {
		return ""
	}
	return shortHash(strings.Join([]string{string(boot), namespace, host}, " "))
}

func (h *Holder) isOtherProcessHere() bool {
	return h.Machine != "" && h.Machine == machineID() && h.PID != os.Getpid()
}

func (h *Holder) isKnownDead() bool {
	if !h.isOtherProcessHere() {
		return false
	}
	process, err := os.FindProcess(h.PID)
	if err != nil {
		return false
	}
	defer process.Release() //nolint:errcheck // it only closes a handle
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", h.PID))
	return errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone) || strings.Contains(string(stat), ") Z ")
}
