package loader

import (
	"sync/atomic"
	"time"
)

// stopwatch adds up time from many goroutines.
type stopwatch struct{ nanoseconds atomic.Int64 }

func (s *stopwatch) addSince(start time.Time) { s.nanoseconds.Add(int64(time.Since(start))) }

func (s *stopwatch) seconds() float64 { return time.Duration(s.nanoseconds.Load()).Seconds() }

// waits is where the batcher, through which every record passes, spent its idle time.
type waits struct {
	input, decoding, committing stopwatch
	backpressure                stopwatch // of the readers, which the batcher feels as a lack of input
}

func (w *waits) longest(db *database, sourceSeconds float64) string {
	starved := max(w.input.seconds()-max(w.backpressure.seconds()-w.committing.seconds()-w.decoding.seconds(), 0), 0)
	onSource := min(starved, sourceSeconds)
	onCPU := starved - onSource + w.decoding.seconds()
	onDatabase := w.committing.seconds() + w.input.seconds() - starved
	switch {
	case onSource > max(onCPU, onDatabase):
		return "source"
	case onCPU > onDatabase:
		return "CPU"
	case db.paced.seconds() > db.writing.seconds():
		return "rate limit"
	}
	return "database"
}
