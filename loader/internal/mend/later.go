package mend

import (
	"context"
	"errors"
	"slices"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/internal/record"
)

// findLater reads all that was loaded after a file's records, for their keys.
func (m *Mender) findLater(ctx context.Context, f *File, all []*File) error {
	if len(f.records) == 0 || !m.job.Overwrites || m.job.Force {
		return nil
	}
	later, err := m.laterDeliveries(ctx, f)
	if err != nil {
		return err
	}
	byKey := map[string][]*keyed{}
	for _, r := range f.records {
		byKey[r.key] = append(byKey[r.key], r)
	}
	for _, d := range append([]*ledger.Delivery{f.Original}, later...) {
		if d != nil && (d.IsCleared() || d.Watermark.Records == 0) {
			continue
		}
		if d == nil || hasOtherMends(d, f, all) || !m.readLater(ctx, d, f, byKey) {
			f.isUnsure = true
		}
	}
	return context.Cause(ctx)
}

// laterDeliveries returns those that were loaded after the original, in that order. One that cannot
// be read again is nil: a pipe, a feed, or a content that has since been replaced.
func (m *Mender) laterDeliveries(ctx context.Context, f *File) ([]*ledger.Delivery, error) {
	if m.job.AnyOrder {
		return nil, nil
	}
	var later []int64 // the last first
	isPlaced := map[int64]bool{f.Original.Number: true}
	firstRun := map[int64]int64{} // that loaded each after the original
	err := m.ledger.VisitRuns(ctx, f.run, func(run *ledger.Run) bool {
		isAfter := true
		for _, number := range slices.Backward(slices.Collect(run.Deliveries.All())) {
			isAfter = isAfter && number != f.Original.Number
			if isAfter && !isPlaced[number] {
				later = append(later, number)
			}
			if isAfter {
				firstRun[number] = run.Sequence
			}
			isPlaced[number] = true // its last load decides
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	slices.Reverse(later)
	deliveries, err := m.ledger.Deliveries(ctx, later)
	for _, d := range slices.Clone(deliveries) {
		if d != nil && d.Content > firstRun[d.Number] {
			deliveries = append(deliveries, nil)
		}
	}
	return deliveries, err
}

// hasOtherMends reports whether a delivery has later records that were mended in files which this run lacks.
func hasOtherMends(d *ledger.Delivery, f *File, all []*File) bool {
	mended := d.Mended
	if d.Number == f.Original.Number {
		mended = mended.Without(numbers.Between(0, f.Numbers[0]))
	}
	for _, other := range all {
		if other.Original.Number == d.Number && other.Obsolete == "" {
			mended = mended.Without(numbers.SetOf(other.Numbers))
		}
	}
	return len(mended) > 0
}

// readLater reports false if the delivery's records cannot be had as they were loaded.
func (m *Mender) readLater(ctx context.Context, d *ledger.Delivery, f *File, byKey map[string][]*keyed) bool {
	file, err := m.listing.Look(ctx, d.Name)
	if err != nil || file == nil || d.Settings != m.job.Settings || d.Filter != m.job.Filter {
		return false
	}
	type match struct {
		mended *keyed
		doc    []byte
	}
	var matches []match
	var reached input.Mark
	err = m.opener.Each(ctx, file, func(reader *input.Reader, item input.Item, mark input.Mark) bool {
		reached = mark
		r := m.decoder.DecodeAlone(reader, item)
		for _, mended := range byKey[string(r.Key)] {
			if r.Outcome == record.Undecided && (d.Number != f.Original.Number || item.Number > mended.number) {
				matches = append(matches, match{mended: mended, doc: r.Doc})
			}
		}
		return mark.Records < d.Watermark.Records
	})
	if err != nil || reached != d.Watermark {
		return false
	}
	for _, found := range matches {
		found.mended.later = over(found.mended.later, found.doc)
	}
	return true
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
