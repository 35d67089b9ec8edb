package mend

import (
	"context"
	"errors"
	"slices"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/internal/record"
)

// findLater gives each mended record the later records with its key. It reads the files' originals, and then
// each delivery that was loaded after one of those. The files must be in the order of their runs.
func (m *Mender) findLater(ctx context.Context, all []*File) error {
	files := withKeys(all)
	if len(files) == 0 || !m.job.Overwrites || m.job.Force {
		return nil
	}
	s := newSearch(m, all)
	for _, own := range s.filesOf {
		s.read(ctx, own[0].Original, withKeys(own))
	}
	if m.job.AnyOrder {
		return context.Cause(ctx)
	}
	loads, err := m.loadsSince(ctx, files[0].run)
	if err != nil {
		return err
	}
	order := inOrderOfLastLoads(loads)
	deliveries, err := m.ledger.Deliveries(ctx, order)
	if err != nil {
		return err
	}
	byNumber := map[int64]*ledger.Delivery{}
	for i, number := range order {
		byNumber[number] = deliveries[i]
	}
	for _, f := range files {
		f.noteLater(loads, byNumber)
	}
	for _, d := range deliveries {
		if d != nil {
			s.read(ctx, d, slices.DeleteFunc(slices.Clone(files), func(f *File) bool { return !f.later.Has(d.Number) }))
		}
	}
	return context.Cause(ctx)
}

func withKeys(files []*File) []*File {
	return slices.DeleteFunc(slices.Clone(files), func(f *File) bool { return len(f.records) == 0 })
}

// load is one delivery of one run.
type load struct{ run, delivery int64 }

// loadsSince returns those of a run and of all that followed it, the last first.
func (m *Mender) loadsSince(ctx context.Context, sequence int64) (loads []load, err error) {
	err = m.ledger.VisitRuns(ctx, sequence, func(run *ledger.Run) bool {
		for _, number := range slices.Backward(slices.Collect(run.Deliveries.All())) {
			loads = append(loads, load{run: run.Sequence, delivery: number})
		}
		return true
	})
	return loads, err
}

func inOrderOfLastLoads(loads []load) (deliveries []int64) {
	isPlaced := map[int64]bool{}
	for _, l := range loads {
		if !isPlaced[l.delivery] {
			isPlaced[l.delivery] = true
			deliveries = append(deliveries, l.delivery)
		}
	}
	slices.Reverse(deliveries)
	return deliveries
}

// noteLater finds the deliveries whose last load came after the file's original. The file is unsure if one of them
// cannot be read again: a pipe, a feed, or a content that has since been replaced.
func (f *File) noteLater(loads []load, deliveries map[int64]*ledger.Delivery) {
	var later []int64
	var originalsRun int64 // the last that was met; the rest of its loads came before the original
	isPlaced := map[int64]bool{}
	firstRun := map[int64]int64{} // that loaded each after the original
	for _, l := range loads {
		if l.run < f.run {
			break
		}
		if l.delivery == f.Original.Number {
			originalsRun = l.run
		}
		if l.run != originalsRun {
			firstRun[l.delivery] = l.run
			if !isPlaced[l.delivery] {
				later = append(later, l.delivery)
			}
		}
		isPlaced[l.delivery] = true
	}
	f.later = numbers.SetOf(later)
	for _, number := range later {
		if d := deliveries[number]; d == nil || d.Content > firstRun[number] {
			f.isUnsure = true
		}
	}
}

// over returns one prepared document merged over another, which may be nil.
func over(earlier, later []byte) []byte {
	if earlier == nil {
		return later
	}
	return document.AppendMerged(nil, earlier, document.WithIDOf(later, earlier))
}

// errHasLaterRows is for a group. Later rows of its key may be a newer version of it, or more of it.
var errHasLaterRows = errors.New("later rows have this key too; " +
	"if these are all its rows and the newest, load them with --force, and if not, delete them")

// YieldToLater keeps mended records from undoing later ones. It is the Check of the file in the pipeline.
func (f *File) YieldToLater(records []record.Record) error {
	for i := range records {
		r := &records[i]
		at, hasKey := slices.BinarySearchFunc(f.records, r.Number, func(k *keyed, item int64) int { return int(k.item - item) })
		if !hasKey || r.Outcome != record.Undecided {
			continue
		}
		if f.isUnsure {
			r.Restraint = record.ErrMayBeOutdated
		}
		switch later := f.records[at].later; {
		case later == nil:
		case r.Group != 0:
			r.Restraint = errHasLaterRows
		case f.merges:
			r.Doc = over(r.Doc, later)
			r.Size += len(later)
		default:
			r.Outcome = record.Skipped
		}
	}
	return nil
}
