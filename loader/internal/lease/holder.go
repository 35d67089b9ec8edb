package lease

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/itemstore"
)

// NewRunName returns the name under which one run writes. It starts with the ID of the run's connection,
// by which a server can tell that a dead run has no request left.
func NewRunName(connectionID string) string { return connectionID + "-" + history.NewRunID() }

func connectionOf(run string) string {
	connectionID, _, _ := strings.Cut(run, "-")
	return connectionID
}

// Holder is the stored form of a lease.
type Holder struct {
	itemstore.Header `bson:",inline"`
	Host             string    `bson:"host"`
	Machine          string    `bson:"machine"` // equal only where process IDs mean the same
	PID              int       `bson:"pid"`
	Started          time.Time `bson:"started"`
	// TTL, in milliseconds, runs from the last renewal. Every write's server deadline lies within it.
	TTL        int64 `bson:"ttl_ms"`
	Renewals   int64 `bson:"renewals"`
	Overwrites bool  `bson:"overwrites"` // the run has sent writes that would do harm if they came late
}

func (h *Holder) ttl() time.Duration { return time.Duration(h.TTL) * time.Millisecond }

func (h *Holder) String() string {
	return fmt.Sprintf("process %d on %s, started %s", h.PID, h.Host, h.Started.UTC().Format(time.RFC3339))
}

// Holders returns the leases that have not expired.
func Holders(ctx context.Context, items *itemstore.Store) (live []*Holder, err error) {
	holders, err := itemstore.List[Holder](ctx, items.OfFormat(format), leasePrefix, "")
	for _, h := range holders {
		if h.Age() < h.ttl() && !h.isKnownDead() {
			live = append(live, h)
		}
	}
	return live, err
}

// machineID names this boot of this kernel and this process namespace. Only Linux tells them.
func machineID() string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, namespaceErr := os.Readlink("/proc/self/ns/pid")
	host, hostErr := os.Hostname()
	if errors.Join(bootErr, namespaceErr, hostErr) != nil {
		return ""
	}
	return itemstore.ShortHash(strings.Join([]string{string(boot), namespace, host}, " "))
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
