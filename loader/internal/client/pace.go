package client

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/docload/docload/internal/backoff"
)

const (
	// The ramp rises by half after each period's worth of documents. It counts those, not time, because
	// a service prepares for the traffic that it has seen: an hour of mere comparing earns no writes.
	rampPeriod = 5 * time.Minute
	rampGrowth = 1.5
	// After throttling the pace is halved, then regains a quarter with each calm period.
	calmPeriod  = 5 * time.Second
	slowestPace = 10
)

// Pacer spaces writes out, or reads. Rates are documents per second.
type Pacer struct {
	unit string // "reads" or "writes"
	log  *slog.Logger

	mu       sync.Mutex
	most     float64 // +Inf for no limit
	ramp     float64 // +Inf for no ramp
	onRamp   float64 // documents earned since it last rose
	throttle float64 // the share of the pace that throttling has left
	adjusted time.Time
	next     time.Time
}

// Pace is the documents per second that a job may use. Zero sets no limit.
type Pace struct {
	Most      float64 // of writes
	RampStart float64 // of writes, and of reads
	Shards    int     // the workers that share it
	ReadsOnly bool
}

// Pacers are those of one worker. Reads have a ramp of their own, so that comparing does not halve the writes.
type Pacers struct{ Reads, Writes *Pacer }

// NewPacers announces the ramp. Only the Pacer of the run's main work speaks of its pace.
func NewPacers(pace Pace, log *slog.Logger) Pacers {
	quiet := slog.New(slog.DiscardHandler)
	reads := Pace{RampStart: pace.RampStart, Shards: pace.Shards}
	if pace.ReadsOnly {
		return Pacers{Reads: newPacer(reads, "reads", log), Writes: newPacer(pace, "writes", quiet)}
	}
	return Pacers{Reads: newPacer(reads, "reads", quiet), Writes: newPacer(pace, "writes", log)}
}

// SlowDown answers the server's throttling.
func (p Pacers) SlowDown() {
	p.Reads.slowDown()
	p.Writes.slowDown()
}

func newPacer(pace Pace, unit string, log *slog.Logger) *Pacer {
	p := &Pacer{unit: unit, log: log, most: math.Inf(1), ramp: math.Inf(1), throttle: 1}
	shards := float64(max(pace.Shards, 1))
	if pace.Most > 0 {
		p.most = pace.Most / shards
	}
	if pace.RampStart > 0 && pace.RampStart/shards < p.most {
		p.ramp = pace.RampStart / shards
		p.log.Info(fmt.Sprintf("starting at %g %s/s and rising 50%% every 5 minutes, as the service advises; "+
			"--ramp-start, --no-ramp and --max-rate change the pace", pace.RampStart, unit))
	}
	return p
}

// BatchDocs keeps a batch to a fraction of a second of --max-rate, so that the pace is even.
func (p *Pacer) BatchDocs(most int) int { return int(max(1, min(float64(most), p.most/8))) }

// reserve returns how long to wait before sending n documents.
func (p *Pacer) reserve(n int, now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.throttle < 1 && now.Sub(p.adjusted) >= calmPeriod {
		p.throttle, p.adjusted = min(1, p.throttle*1.25), now
	}
	wait := max(p.next.Sub(now), 0)
	p.next = now.Add(wait + time.Duration(float64(n)/p.rate()*float64(time.Second)))
	return wait
}

// earn counts documents towards the ramp's next rise.
func (p *Pacer) earn(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.onRamp += float64(n)
	if p.onRamp > p.ramp*rampPeriod.Seconds() && p.ramp < p.most && p.throttle == 1 {
		p.ramp *= rampGrowth
		p.onRamp = 0
		p.log.Info(fmt.Sprintf("the pace rises to %.0f %s/s", p.rate(), p.unit))
	}
}

func (p *Pacer) rate() float64 {
	full := min(p.most, p.ramp)
	return max(full*p.throttle, min(full, slowestPace))
}

func (p *Pacer) wait(ctx context.Context, n int) error {
	return backoff.Sleep(ctx, p.reserve(n, time.Now()))
}

// slowDown halves the pace, once for all the requests that were in flight together. With no pace to
// halve, the retries' own backoff slows the run.
func (p *Pacer) slowDown() {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if math.IsInf(p.rate(), 1) || p.rate() <= slowestPace || now.Sub(p.adjusted) < calmPeriod/2 {
		return
	}
	p.throttle = p.throttle / 2
	p.adjusted = now
	p.log.Warn(fmt.Sprintf("the database is throttling; slowing to %.0f %s/s (--max-rate and --ramp-start set the pace)",
		p.rate(), p.unit))
}
