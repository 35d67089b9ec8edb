// Package mend loads mended rejects as the records that they were. Each has its original's generated ID,
// settles its original's debt, and never overwrites a later record.
package mend

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/rejects"
	"github.com/docload/docload/loader/source"
)

// Job is the settings that mending depends on.
type Job struct {
	Settings, Filter string // see ledger.Delivery
	// Overwrites says that an older record could undo a newer one, and Merges that it would only in part.
	Overwrites, Merges bool
	AnyOrder, Force    bool
	UsesPlaces         bool // a record's line or number goes into its document
}

// File is a file of rejects whose original the history knows.
type File struct {
	Source   *source.File
	Original *ledger.Delivery // shared by the files of one original
	// Numbers are those of the original's records that it was made of, in its order.
	Numbers []int64
	// Obsolete, unless empty, says why it is not to be loaded.
	Obsolete string

	run      int64 // that rejected them
	merges   bool
	records  []*keyed     // those that have keys
	later    numbers.List // the deliveries that were loaded after its original
	isUnsure bool         // there are later records that could not be read
}

// keyed is a mended record with what came after it under the same key.
type keyed struct {
	item, number int64 // in the file of rejects, and in the original
	key          string
	later        []byte // the later records, merged; nil if there is none
}

// Mender prepares the files of rejects of one run.
type Mender struct {
	ledger  *ledger.Ledger
	listing *source.Listing
	opener  *input.Opener
	decoder *pipeline.Decoder
	job     Job
}

// New returns a Mender.
func New(past *ledger.Ledger, listing *source.Listing, opener *input.Opener, decoding pipeline.Decoding, job Job) *Mender {
	return &Mender{ledger: past, listing: listing, opener: opener, decoder: pipeline.NewDecoder(decoding), job: job}
}

// Prepare returns the listing's files of rejects in the order of their originals, and the files that have
// no original here: those of a pipe, of a feed, or of another collection.
func (m *Mender) Prepare(ctx context.Context) (files []*File, others []*source.File, err error) {
	originals := map[int64]*ledger.Delivery{}
	for _, listed := range m.listing.Files {
		f, err := m.link(ctx, listed, originals)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", listed.Name, err)
		}
		if f == nil {
			others = append(others, listed)
		} else {
			files = append(files, f)
		}
	}
	slices.SortStableFunc(files, func(a, b *File) int {
		return cmp.Or(cmp.Compare(a.run, b.run),
			cmp.Compare(a.Original.Number, b.Original.Number), cmp.Compare(a.Numbers[0], b.Numbers[0]))
	})
	for _, f := range files {
		if f.Obsolete != "" {
			continue
		}
		if err := m.read(ctx, f); err != nil {
			return nil, nil, err
		}
	}
	return files, others, m.findLater(ctx, files)
}

func (m *Mender) link(ctx context.Context, listed *source.File, originals map[int64]*ledger.Delivery) (*File, error) {
	link, numbers, err := rejects.ReadList(listed.Name)
	if err != nil || len(numbers) == 0 {
		return nil, err
	}
	if originals[link.Delivery] == nil {
		found, err := m.ledger.Deliveries(ctx, []int64{link.Delivery})
		if err != nil {
			return nil, err
		}
		originals[link.Delivery] = found[0]
	}
	d := originals[link.Delivery]
	if d == nil || link.IDBase != rejects.LinkBase(d.IDBase) {
		return nil, nil
	}
	if d.IsCleared() && d.HasOnlyRejects() {
		d.Extend(m.ledger.State().Sequence + 1)
	}
	f := &File{Source: listed, Original: d, Numbers: numbers, run: link.Run, merges: m.job.Merges}
	isEditedSince := listed.Stamp.Modified > d.Updated.UnixNano()
	switch {
	case d.IsCleared():
		return nil, usage.Errorf("the collection has lost the documents of its original; load %s again first", d.Name)
	case d.Content != link.Content:
		f.Obsolete = "its original has changed, and has been loaded again"
	case d.Rejects() == 0 && !d.IsUnfinished() && !isEditedSince && !m.job.Force:
		f.Obsolete = "its original has no reject left (--force loads it again)"
	}
	return f, nil
}

// read notes the keys of the mended records.
func (m *Mender) read(ctx context.Context, f *File) error {
	var count int64
	err := m.opener.Each(ctx, f.Source, func(reader *input.Reader, item input.Item, _ input.Mark) bool {
		count++
		if r := m.decoder.DecodeAlone(reader, item); r.Outcome == record.Undecided && !r.HasGeneratedKey {
			f.records = append(f.records, &keyed{item: item.Number, key: string(r.Key)})
		}
		return true
	})
	if err != nil {
		return fmt.Errorf("%s: %w", f.Source.Name, err)
	}
	isAligned := count == int64(len(f.Numbers))
	if !isAligned && m.job.UsesPlaces {
		return usage.Errorf("%s was saved with %d records and now has %d, so their $line and $record are no longer known; "+
			"put the lines back",
			f.Source.Name, len(f.Numbers), count)
	}
	for _, r := range f.records {
		r.number = f.Numbers[0] // where it may be any of them, all after the first count as later
		if isAligned {
			r.number = f.Numbers[r.item-1]
		}
	}
	hasGeneratedIDs := int64(len(f.records)) < count && f.Original.Reserved > 0
	if !isAligned && hasGeneratedIDs && slices.ContainsFunc(f.Numbers, f.Original.Mended.Has) && !m.job.Force {
		return usage.Ask(fmt.Sprintf("%s was saved with %d records and now has %d. "+
			"Some are in already, and a record that has moved up would overwrite one; "+
			"put the lines back to be safe", f.Source.Name, len(f.Numbers), count),
			usage.Choice{Flag: "--force", Effect: "each record still has the place that it had when the file was last loaded"})
	}
	return nil
}

// Seed returns the seed of a mended record's generated ID. A record beyond those that were rejected gets
// one that no record of the original can have.
func (f *File) Seed(item int64) idbase.Base {
	if item <= int64(len(f.Numbers)) {
		return f.Original.IDBase.Plus(f.Numbers[item-1])
	}
	const farBeyond, roomEach = 1 << 35, 1 << 10
	return f.Original.IDBase.Plus(farBeyond + f.Numbers[0]*roomEach + item)
}
