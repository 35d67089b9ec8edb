package mend

import (
	"context"

	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/internal/record"
)

// search looks through deliveries for the keys of all mended records at once.
type search struct {
	*Mender
	byKey   map[string][]sought
	filesOf map[int64][]*File // by the number of their original; none is obsolete
}

// sought is a mended record with its file.
type sought struct {
	*keyed
	file *File
}

func newSearch(m *Mender, files []*File) search {
	s := search{Mender: m, byKey: map[string][]sought{}, filesOf: map[int64][]*File{}}
	for _, f := range files {
		if f.Obsolete == "" {
			s.filesOf[f.Original.Number] = append(s.filesOf[f.Original.Number], f)
		}
		for _, r := range f.records {
			s.byKey[r.key] = append(s.byKey[r.key], sought{keyed: r, file: f})
		}
	}
	return s
}

// read gives the records of some files their later ones in a delivery. If it cannot, those files are unsure.
func (s search) read(ctx context.Context, d *ledger.Delivery, files []*File) {
	if d.IsCleared() || d.Watermark.Records == 0 {
		return
	}
	otherMends := s.mendsOutsideRun(d)
	wanted := map[*File]bool{}
	for _, f := range files {
		hasLaterMends := len(otherMends) > 0 && (d.Number != f.Original.Number || otherMends.Last() > f.Numbers[0])
		if hasLaterMends {
			f.isUnsure = true
		} else {
			wanted[f] = true
		}
	}
	if len(wanted) == 0 {
		return
	}
	matches, isAsLoaded := s.matchesIn(ctx, d, wanted)
	if !isAsLoaded {
		for f := range wanted {
			f.isUnsure = true
		}
		return
	}
	for _, found := range matches {
		found.mended.later = over(found.mended.later, found.doc)
	}
}

// mendsOutsideRun returns the records of a delivery that were mended in files which this run lacks.
func (s search) mendsOutsideRun(d *ledger.Delivery) numbers.List {
	mended := d.Mended
	for _, f := range s.filesOf[d.Number] {
		mended = mended.Without(numbers.SetOf(f.Numbers))
	}
	return mended
}

// match is a later record with the key of a mended one.
type match struct {
	mended *keyed
	doc    []byte
}

// matchesIn reports false if the delivery's records cannot be had as they were loaded.
func (s search) matchesIn(ctx context.Context, d *ledger.Delivery, wanted map[*File]bool) (matches []match, isAsLoaded bool) {
	file, err := s.listing.Look(ctx, d.Name)
	if err != nil || file == nil || d.Settings != s.job.Settings || d.Filter != s.job.Filter {
		return nil, false
	}
	var reached input.Mark
	err = s.opener.Each(ctx, file, func(reader *input.Reader, item input.Item, mark input.Mark) bool {
		reached = mark
		r := s.decoder.DecodeAlone(reader, item)
		for _, mended := range s.byKey[string(r.Key)] {
			isLater := d.Number != mended.file.Original.Number || item.Number > mended.number
			if r.Outcome == record.Undecided && wanted[mended.file] && isLater {
				matches = append(matches, match{mended: mended.keyed, doc: r.Doc})
			}
		}
		return mark.Records < d.Watermark.Records
	})
	return matches, err == nil && reached == d.Watermark
}
