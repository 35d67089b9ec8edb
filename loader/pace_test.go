package loader

import (
	"testing"
	"time"
)

// sent drives a pacer by a pretend clock, and returns the writes that it lets through.
func sent(p *pacer, now *time.Time, period time.Duration) (writes float64) {
	for end := now.Add(period); now.Before(end); writes += 50 {
		*now = now.Add(p.reserve(50, *now))
	}
	return writes
}

func TestPace(t *testing.T) {
	for name, c := range map[string]struct {
		job   Job
		rates []float64 // in successive periods of the ramp
	}{
		"the service's ramp": {Job{}, []float64{500, 750, 1125, 1687}},
		"up to a limit":      {Job{MaxRate: 1000}, []float64{500, 750, 1000, 1000}},
		"a higher start":     {Job{RampStart: 2000}, []float64{2000, 3000}},
		"no ramp":            {Job{NoRamp: true, MaxRate: 4000}, []float64{4000}},
		"one of four shards": {Job{Shard: Shard{Count: 4}, MaxRate: 600}, []float64{125, 150}},
	} {
		p, now := newPacer(new(c.job.withDefaults()), Limits{RampStart: 500}), time.Now()
		for period, want := range c.rates {
			if got := sent(p, &now, rampPeriod) / rampPeriod.Seconds(); got < want*0.99 || got > want*1.01 {
				t.Errorf("%s: %.0f writes/s in period %d, want %.0f", name, got, period, want)
			}
		}
	}
}

func TestThrottlingHalvesThePaceForAWhile(t *testing.T) {
	p, now := newPacer(new(Job{}.withDefaults()), Limits{RampStart: 500}), time.Now()
	p.slowDown(now)
	p.slowDown(now)
	slowed := p.rate()
	if sent(p, &now, time.Minute); slowed != 250 || p.rate() != 500 {
		t.Errorf("the pace was %g, then %g", slowed, p.rate())
	}
}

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
