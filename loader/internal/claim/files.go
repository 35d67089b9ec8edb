package claim

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/internal/plan"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/source"
)

// NewFiles returns the planner's way to read a listing's files, so many at once.
func NewFiles(
	ctx context.Context, listing *source.Listing, opener *input.Opener, decoding pipeline.Decoding, atOnce int,
) plan.Files {
	return files{ctx: ctx, listing: listing, opener: opener, decoding: decoding, atOnce: atOnce}
}

type files struct {
	ctx      context.Context
	listing  *source.Listing
	opener   *input.Opener
	decoding pipeline.Decoding
	atOnce   int
}

func (f files) Marks(file *source.File, visit func(input.Mark) bool) error {
	return f.opener.Each(f.ctx, file, func(_ *input.Reader, _ input.Item, mark input.Mark) bool { return visit(mark) })
}

func (f files) VerbatimMarks(file *source.File, visit func(input.Mark) bool) error {
	f.opener = f.opener.Verbatim()
	return f.Marks(file, visit)
}

func (f files) Look(identity string) (*source.File, error) { return f.listing.Look(f.ctx, identity) }

func (f files) Probe(all []*source.File) []plan.Probe {
	probes := make([]plan.Probe, len(all))
	var next atomic.Int64
	var probing sync.WaitGroup
	for range min(f.atOnce, len(all)) {
		probing.Go(func() {
			decoder := pipeline.NewDecoder(f.decoding)
			for i := next.Add(1) - 1; i < int64(len(all)); i = next.Add(1) - 1 {
				probes[i] = f.probe(all[i], decoder)
			}
		})
	}
	probing.Wait()
	return probes
}

// probe takes the first record that can be decoded to show whether the file's records have IDs.
func (f files) probe(file *source.File, decoder *pipeline.Decoder) (probe plan.Probe) {
	isDecided := len(f.decoding.Keying.Fields()) > 0 || f.decoding.Deletes
	probe.Err = f.opener.Each(f.ctx, file, func(reader *input.Reader, item input.Item, mark input.Mark) bool {
		probe.Columns = reader.Layout().Columns
		if ledger.IsMilestone(mark) {
			probe.Milestones = append(probe.Milestones, mark)
		}
		if !isDecided {
			r := decoder.DecodeAlone(reader, item)
			isDecided = r.Outcome == record.Undecided
			probe.NeedsIDs = !isDecided || r.HasGeneratedKey
		}
		return mark.Records < ledger.HeadRecords
	})
	if probe.Err != nil {
		return plan.Probe{Err: probe.Err}
	}
	return probe
}
