// Package settle accounts for records whose outcomes are final. It saves the rejects, counts, and moves
// the watermarks, and it makes those durable in that order.
package settle

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/rejects"
)

// Accounts holds what one run has settled and not yet made durable.
type Accounts struct {
	rejects rejects.Saver
	ledger  *ledger.Ledger
	sync    func(context.Context) error // makes the database's acknowledged writes durable
	log     *slog.Logger

	rejectsShown int

	mu        sync.Mutex // guards the entries too
	unsaved   map[*ledger.Entry]bool
	onDurable []func() error
}

// New returns the Accounts of a run that has settled nothing.
func New(saver rejects.Saver, history *ledger.Ledger, syncDatabase func(context.Context) error, log *slog.Logger) *Accounts {
	return &Accounts{rejects: saver, ledger: history, sync: syncDatabase, log: log, unsaved: map[*ledger.Entry]bool{}}
}

// LogReject tells the user of a reject.
func LogReject(log *slog.Logger, file string, r *record.Record) {
	log.Warn(fmt.Sprintf("rejected %s line %d: %.300v", file, r.Line, r.Err))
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
		reject := history.Reject{Line: r.Line, Field: fmt.Sprintf("%.500s", problem.Field), Reason: fmt.Sprintf("%.1000s", problem.Reason)}
		if first == nil {
			first = &reject
		}
		if err := a.rejects.Save(origin, rejects.Reject{Reject: reject, Record: r.Number, Digest: r.Digest, Data: r.Data}); err != nil {
			return nil, err
		}
	}
	return first, nil
}
