package settle

import (
	"context"

	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/rejects"
	"github.com/docload/docload/loader/internal/tally"
)

// ForSegment returns the Settler of a segment of a feed's spool. It has no delivery: the segment is its own
// record of what is left to do, and is removed once all its records are durable. The segments of a feed
// share a name, an attempt and a tally.
func (a *Accounts) ForSegment(name, attempt string, counts *tally.File, remove func() error) pipeline.Settler {
	return &segmentSettler{accounts: a, origin: rejects.Origin{Name: name, Attempt: attempt}, counts: counts, remove: remove}
}

type segmentSettler struct {
	accounts *Accounts
	origin   rejects.Origin
	counts   *tally.File
	remove   func() error
}

func (s *segmentSettler) Begin(layout *format.Layout) { s.origin.Layout = layout }

func (s *segmentSettler) Admit(context.Context, []record.Record) error { return nil }

func (s *segmentSettler) Settle(_ context.Context, settled pipeline.Settled) error {
	_, _, err := s.accounts.count(s.origin, s.counts, settled)
	return err
}

func (s *segmentSettler) Finish(context.Context, bool) error {
	s.accounts.mu.Lock()
	defer s.accounts.mu.Unlock()
	s.accounts.onDurable = append(s.accounts.onDurable, s.remove)
	return nil
}
