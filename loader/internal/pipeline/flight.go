package pipeline

import (
	"cmp"
	"sync"
	"time"
)

// Unless Settings.Workers fixes it, the number of batches in flight moves between these.
const (
	fewestInFlight = 2
	mostInFlight   = 16
)

// flight limits the batches in flight. More hide a long round trip, but on a saturated server they
// only contend: on two cores mongod spent a quarter more CPU on eight than on two. So, as TCP Vegas
// does, it estimates from their latency how many are merely queueing, and keeps that to a few.
type flight struct {
	slots *budget
	fixed bool

	mu      sync.Mutex
	limit   float64
	fastest time.Duration
	largest int
}

func newFlight(workers int) *flight {
	limit := cmp.Or(workers, fewestInFlight+1)
	return &flight{slots: newBudget(limit), fixed: workers > 0, limit: float64(limit)}
}

// MostWorkers returns the most batches in flight, for a number of Settings.Workers.
func MostWorkers(workers int) int { return cmp.Or(workers, mostInFlight) }

// observe takes the time that a batch of so many bytes spent with the database.
func (f *flight) observe(latency time.Duration, bytes int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.largest = max(f.largest, bytes)
	if f.fixed || 2*bytes <= f.largest {
		return // a small batch says nothing of a full one
	}
	// The fastest is slowly forgotten, as the work may have changed from comparing to writing.
	f.fastest += f.fastest / 500
	if f.fastest == 0 || latency < f.fastest {
		f.fastest = latency
	}
	const gain = 0.2
	wanted := 1 + f.limit/4 // a long round trip also varies more
	queueing := f.limit * (1 - float64(f.fastest)/float64(max(latency, 1)))
	f.limit = min(max(f.limit+gain*max(wanted-queueing, -wanted), fewestInFlight), mostInFlight)
	f.slots.setLimit(int(f.limit))
}
