// Package settle accounts for records whose outcomes are final. It saves the rejects, counts, and moves
// the watermarks, and it makes those durable in that order.
package settle

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/rejects"
	"github.com/docload/docload/loader/internal/tally"
)

// Accounts holds what one run has settled and not yet made durable.
type Accounts struct {
	rejects rejects.Saver
	ledger  *ledger.Ledger
	sync    func(context.Context) error // makes the database's acknowledged writes durable
	log     *slog.Logger

	rejectsShown int
	notesShown   atomic.Int64

	mu           sync.Mutex // guards the deliveries too
	unsaved      map[*ledger.Delivery]bool
	onDurable    []func() error
	hasDocuments bool // some settled records are in the collection

	saving  *semaphore.Weighted // lets one checkpoint run at a time, and guards failure
	failure error
}

// New returns the Accounts of a run that has settled nothing.
func New(saver rejects.Saver, history *ledger.Ledger, syncDatabase func(context.Context) error, log *slog.Logger) *Accounts {
	return &Accounts{
		rejects: saver,
		ledger:  history,
		sync:    syncDatabase,
		log:     log,
		unsaved: map[*ledger.Delivery]bool{},
		saving:  semaphore.NewWeighted(1),
	}
}

// LogReject tells the user of a reject.
func LogReject(log *slog.Logger, file string, r *record.Record) {
	log.Warn(fmt.Sprintf("rejected %s line %d: %.300v", file, r.Line, r.Err))
}

// begin starts the counts of a file, and tells the user how it is read.
func (a *Accounts) begin(origin rejects.Origin, counts *tally.File) {
	const mostShown = 20
	var notes []string
	if origin.Layout != nil {
		notes = origin.Layout.Notes
	}
	counts.Begin(notes...)
	for _, note := range notes {
		switch shown := a.notesShown.Add(1); {
		case shown <= mostShown:
			a.log.Warn(origin.Name + ": " + note)
		case shown == mostShown+1:
			a.log.Warn("there are more notes on how files are read, which --json lists")
		}
	}
}

// change changes a delivery, and has the next checkpoint store it.
func (a *Accounts) change(d *ledger.Delivery, transition func(*ledger.Delivery)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	transition(d)
	if d.Number != ledger.Stream {
		a.unsaved[d] = true
	}
}

// reserve returns once the history has a ceiling that covers a record's number. If it must, it raises that to another.
func (a *Accounts) reserve(ctx context.Context, d *ledger.Delivery, needed, ceiling int64) error {
	a.mu.Lock()
	isCovered := d.Reserved >= needed || d.Number == ledger.Stream
	a.mu.Unlock()
	if isCovered {
		return nil
	}
	a.change(d, func(d *ledger.Delivery) { d.Reserve(ceiling) })
	return a.Checkpoint(ctx)
}

// count saves the rejects among settled records, and then counts them all.
func (a *Accounts) count(
	origin rejects.Origin, file *tally.File, settled pipeline.Settled,
) (counts history.Counts, first *history.Reject, err error) {
	if first, err = a.saveRejects(origin, settled.Records); err != nil {
		return counts, nil, err
	}
	counts = file.Count(settled.Records, settled.Warnings, settled.Bytes)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.hasDocuments = a.hasDocuments || counts.Written+counts.Unchanged > 0
	return counts, first, nil
}

// saveRejects returns the first, or nil.
func (a *Accounts) saveRejects(origin rejects.Origin, records []record.Record) (first *history.Reject, err error) {
	const mostShown = 5
	for i := range records {
		r := &records[i]
		if r.Outcome != record.Rejected {
			continue
		}
		if a.rejectsShown < mostShown {
			a.rejectsShown++
			LogReject(a.log, origin.Name, r)
		}
		problem := document.Problem(r.Err)
		reject := history.Reject{
			Line:   r.Line,
			Field:  fmt.Sprintf("%.500s", problem.Field),
			Reason: fmt.Sprintf("%.1000s", problem.Reason),
		}
		if first == nil {
			first = &reject
		}
		if err := a.rejects.Save(origin, rejects.Reject{
			Reject: reject,
			Record: r.Number,
			Digest: r.Digest,
			Data:   r.Data,
			Cause:  r.Err,
		}); err != nil {
			return nil, err
		}
	}
	return first, nil
}
