package loader

import (
	"sync"
	"time"
)

// Unless Job.Workers fixes it, the number of batches in flight moves between these.
const (
	fewestInFlight = 2
	mostInFlight   = 16
)

// flight limits the batches in flight. More hide a long round trip, but on a saturated server they
// only contend: on two cores mongod spent a quarter more CPU on eight than on two. So, as TCP Vegas
// does, it estimates from their latency how many are merely queueing, and keeps that to a few.
type flight struct {
	slots budget
	fixed bool

	mu      sync.Mutex
	limit   float64
	fastest time.Duration
	largest int
}

func newFlight(workers int) *flight {
	f := &flight{fixed: workers > 0, limit: fewestInFlight + 1}
	if f.fixed {
		f.limit = float64(workers)
	}
	f.slots.limit = int(f.limit)
	return f
}

// most is the highest that the limit can go.
func (f *flight) most() int {
	if f.fixed {
		return int(f.limit)
	}
	return mostInFlight
}

// observe takes the time that a batch of so many bytes spent with the database.
func (f *flight) observe(latency time.Duration, bytes int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.largest = max(f.largest, bytes); f.fixed || 2*bytes <= f.largest {
		return // a small batch says nothing of a full one
	}
	// The fastest is slowly forgotten, as the work may have changed from comparing to writing.
	if f.fastest += f.fastest / 500; f.fastest == 0 || latency < f.fastest {
		f.fastest = latency
	}
	const gain = 0.2
	wanted := 1 + f.limit/4 // a long round trip also varies more
	queueing := f.limit * (1 - float64(f.fastest)/float64(max(latency, 1)))
	f.limit = min(max(f.limit+gain*max(wanted-queueing, -wanted), fewestInFlight), mostInFlight)
	f.slots.setLimit(int(f.limit))
}
