package pipeline

import (
	"testing"
	"time"
)

func TestFlightFitsTheRoundTrip(t *testing.T) {
	const service = 5 * time.Millisecond // of a server that does one batch at a time
	for roundTrip, want := range map[time.Duration][2]float64{0: {2, 4}, 30 * time.Millisecond: {7, 13}, time.Second: {16, 16}} {
		f := newFlight(0)
		f.observe(roundTrip+service, 1000)
		for range 100 {
			f.observe(max(roundTrip+service, time.Duration(int(f.limit))*service), 1000)
		}
		if f.limit < want[0] || f.limit > want[1] {
			t.Errorf("%.1f in flight at a round trip of %s, want %v", f.limit, roundTrip, want)
		}
	}
}
