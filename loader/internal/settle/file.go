package settle

import (
	"context"
	"slices"
	"time"

	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/rejects"
	"github.com/docload/docload/loader/internal/sweep"
	"github.com/docload/docload/loader/internal/tally"
)

// File is a file to account for.
type File struct {
	Origin   rejects.Origin   // but for its Layout
	Delivery *ledger.Delivery // from now on it is the Accounts' alone to change
	// ReservedBefore is the delivery's ceiling before this run.
	ReservedBefore int64
	Tally          *tally.File
	Sweeper        sweep.FileSweeper
	Deferred       *Deferred // takes the records that a survey defers; nil if there is none
}

// ForFile returns the Settler of a file.
func (a *Accounts) ForFile(file File) pipeline.Settler { return &fileSettler{accounts: a, file: file} }

type fileSettler struct {
	accounts *Accounts
	file     File
	deferred *deferredFile // nil unless it is surveyed, and waits to be written
}

func (s *fileSettler) Begin(layout *format.Layout) {
	s.file.Origin.Layout = layout
	s.accounts.begin(s.file.Origin, s.file.Tally)
}

func (s *fileSettler) Admit(ctx context.Context, records []record.Record) error {
	// Twice as many, so that a large file needs few of these writes.
	last := lastGenerated(records)
	return s.accounts.reserve(ctx, s.file.Delivery, last, 2*last)
}

// lastGenerated returns the number of the last record that has a generated key, or 0.
func lastGenerated(records []record.Record) int64 {
	for _, record := range slices.Backward(records) {
		if record.HasGeneratedKey {
			return record.Number
		}
	}
	return 0
}

func (s *fileSettler) Settle(ctx context.Context, settled pipeline.Settled) error {
	f := &s.file
	counts, firstReject, err := s.accounts.count(f.Origin, f.Tally, settled)
	if err != nil {
		return err
	}
	if err := f.Sweeper.AfterRecords(ctx, settled.Records); err != nil {
		return err
	}
	if f.Deferred != nil {
		if err := f.Deferred.hold(s, settled.Records); err != nil {
			return err
		}
	}
	advance := func(d *ledger.Delivery) {
		for i := range settled.Records {
			d.Advance(settled.Records[i].Digest, settled.Records[i].Outcome == record.Rejected)
		}
		d.Count(counts, firstReject, time.Now())
	}
	if s.deferred != nil {
		advance(&s.deferred.progress)
	} else {
		s.accounts.change(f.Delivery, advance)
	}
	return nil
}

func (s *fileSettler) Finish(ctx context.Context, sawEveryRecord bool) error {
	f := &s.file
	if err := s.accounts.rejects.Finish(f.Origin.Attempt); err != nil {
		return err
	}
	if f.Deferred != nil {
		f.Deferred.enter(s)
		if s.deferred.from == s.deferred.to { // no record of it is left to be rejected
			f.Origin.Layout = nil
		}
		return nil
	}
	f.Origin.Layout = nil // a sweeper may keep this settler for a long time
	if err := s.accounts.limitUnsaved(ctx); err != nil {
		return err
	}
	finish := func(leftUpTo int64) {
		s.accounts.change(f.Delivery, func(d *ledger.Delivery) { d.Finish(leftUpTo, time.Now()) })
		f.Tally.Finish()
	}
	records := f.Delivery.Watermark.Records
	if sawEveryRecord && records == 0 {
		s.accounts.log.Warn(f.Origin.Name + " holds no record")
	}
	isWider := f.Delivery.IsWider
	isReplacing := f.Delivery.Replacing
	if isWider && isReplacing || !sawEveryRecord && (isWider || isReplacing) { // what is outside the subset stays
		finish(f.ReservedBefore)
		return nil
	}
	return f.Sweeper.AfterFile(ctx, records, func() { finish(0) })
}
