package client

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/docload/docload/loader/target"
)

const (
	// A window starts at this share of the most that a target takes in one request: 20 documents on
	// Firestore, and more than the first batches hold on MongoDB.
	firstWindowShare = 25
	// Each round trip it grows to between these multiples of what was answered. The least finds
	// capacity that a long round trip hides. The most guards against a server that allows a burst.
	leastGrowth, mostGrowth = 1.125, 4
	// It aims to spend an eighth of the timeout in the server's queue, and shrinks at a quarter. At a
	// third the lease, whose renewals wait in the same queue, would run short.
	aimedQueueing, mostQueueing = 8, 4
)

// window limits the documents that are in flight, to what the server answers well within the timeout.
// An overloaded server queues requests, so more of them would add only latency, and then time-outs.
// A request holds at most half the window, so that the server has the next one to go on with.
// A nil window admits everything at once.
type window struct {
	timeout time.Duration
	unit    string // "reads" or "writes"
	log     *slog.Logger
	line    *semaphore.Weighted // held by the request that goes next

	mu       sync.Mutex
	size     int
	inFlight int
	answered int           // documents, since the start
	base     time.Duration // the latency with no queue; 0 before the first answer
	silence  *silence      // the latest
	freed    chan struct{} // has a value if there may be room
	warnedAt time.Time
}

// silence is a slow failure during which nothing was answered.
type silence struct{ err error }

func newWindow(limits target.Limits, timeout time.Duration, unit string, log *slog.Logger) *window {
	if !limits.QueuesOverload {
		return nil
	}
	return &window{
		timeout: timeout, unit: unit, log: log, line: semaphore.NewWeighted(1),
		size: max(limits.BatchDocs/firstWindowShare, 1), freed: make(chan struct{}, 1),
	}
}

// turn is one request's room in a window. It must be released.
type turn struct {
	docs int
	// err says that the request is not to be sent, and has failed all the same.
	err error

	window    *window
	held      int
	isTrimmed bool
}

// wait returns room for some or all of so many documents. If the server falls silent meanwhile, the turn
// has that failure, so that the requests in line need not each wait out a timeout to learn of it.
func (w *window) wait(ctx context.Context, docs int) *turn {
	t := &turn{docs: docs, window: w}
	if w == nil {
		return t
	}
	w.mu.Lock()
	known := w.silence
	w.mu.Unlock()
	if w.line.Acquire(ctx, 1) != nil {
		t.err = context.Cause(ctx)
		return t
	}
	defer w.line.Release(1)
	for t.err == nil && !w.admit(t, known) {
		select {
		case <-w.freed:
		case <-ctx.Done():
			t.err = context.Cause(ctx)
		}
	}
	return t
}

// admit reports whether the wait is over.
func (w *window) admit(t *turn, known *silence) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.silence != known {
		t.err = w.silence.err
		return true
	}
	room := w.size - w.inFlight
	worthSending := max(w.size/4, 1)
	if room < min(t.docs, worthSending) {
		return false
	}
	t.held = min(t.docs, room, w.mostInRequest())
	t.isTrimmed = t.held < t.docs
	t.docs = t.held
	w.inFlight += t.held
	return true
}

func (w *window) mostInRequest() int { return (w.size + 1) / 2 }

func (t *turn) release() {
	w := t.window
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inFlight -= t.held
	select {
	case w.freed <- struct{}{}:
	default:
	}
}

// measure makes the request, which returns how many documents were answered, and fits the window to
// the time that it took. It reports whether the server had capacity to spare.
func (t *turn) measure(request func() (answered int, err error)) (wasQuick bool, err error) {
	w := t.window
	if w == nil {
		_, err := request()
		return true, err
	}
	w.mu.Lock()
	before, wasAlone := w.answered, w.size == 1
	w.mu.Unlock()
	started := time.Now()
	answered, err := request()
	latency := max(time.Since(started), time.Microsecond)

	w.mu.Lock()
	defer w.mu.Unlock()
	// What one document takes alone is no queue of this run's making, however long it is.
	if answered > 0 && (wasAlone || w.base == 0 || latency < w.base) {
		w.base = latency
	}
	served := w.answered - before + t.docs
	w.answered += answered
	aim := w.latencyWith(aimedQueueing)
	toAim := float64(aim) / float64(latency)
	switch {
	case latency > w.latencyWith(mostQueueing):
		w.size = min(w.size, max(int(float64(served)*toAim), 1))
		if w.answered == before && isRetryable(err) {
			w.silence = &silence{err: err}
		}
	case answered == t.docs:
		growth := min(max(toAim, leastGrowth), mostGrowth)
		w.size = max(w.size, int(math.Ceil(float64(served)*growth)))
	}
	if latency > aim && t.isTrimmed && answered > 0 {
		w.warn(served, latency)
	}
	return latency <= aim, err
}

// latencyWith returns the latency at which queueing takes this part of the time that is left for it.
func (w *window) latencyWith(part time.Duration) time.Duration {
	return w.base + max(w.timeout-w.base, 0)/part
}

func (w *window) warn(served int, latency time.Duration) {
	if time.Since(w.warnedAt) < time.Minute {
		return
	}
	w.warnedAt = time.Now()
	w.log.Warn(fmt.Sprintf("the database takes %s to answer; slowing to about %.0f %s/s, in requests of at most %d",
		latency.Round(time.Millisecond), float64(served)/latency.Seconds(), w.unit, w.mostInRequest()))
}
