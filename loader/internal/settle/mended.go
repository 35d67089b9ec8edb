package settle

import (
	"context"
	"slices"
	"time"

	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/rejects"
	"github.com/docload/docload/loader/internal/tally"
)

// ForMended returns the Settler of a file of rejects, which was made of these records of an original. It
// has no delivery of its own: it is small, and loading it again does no harm.
func (a *Accounts) ForMended(name string, original *ledger.Delivery, records []int64, counts *tally.File) pipeline.Settler {
	return &mendedSettler{
		accounts: a,
		origin:   rejects.Origin{Name: name, Attempt: name},
		original: original,
		records:  records,
		counts:   counts,
	}
}

type mendedSettler struct {
	accounts *Accounts
	origin   rejects.Origin
	original *ledger.Delivery
	records  []int64
	counts   *tally.File
	stillBad []int64
}

func (s *mendedSettler) Begin(layout *format.Layout) {
	s.origin.Layout = layout
	s.accounts.begin(s.origin, s.counts)
}

func (s *mendedSettler) Admit(ctx context.Context, records []record.Record) error {
	if lastGenerated(records) == 0 {
		return nil
	}
	last := slices.Max(s.records)
	return s.accounts.reserve(ctx, s.original, last, last)
}

func (s *mendedSettler) Settle(_ context.Context, settled pipeline.Settled) error {
	for i := range settled.Records {
		if r := &settled.Records[i]; r.Outcome == record.Rejected {
			s.stillBad = append(s.stillBad, s.records[min(int(r.Number), len(s.records))-1])
		}
	}
	_, _, err := s.accounts.count(s.origin, s.counts, settled)
	return err
}

// Finish also settles the debts of the lines that the user has deleted.
func (s *mendedSettler) Finish(context.Context, bool) error {
	mended := numbers.SetOf(s.records).Without(numbers.SetOf(s.stillBad))
	s.accounts.change(s.original, func(d *ledger.Delivery) { d.Mend(mended, time.Now()) })
	s.counts.Finish()
	return s.accounts.rejects.Finish(s.origin.Attempt)
}
