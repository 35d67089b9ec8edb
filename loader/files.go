package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/internal/claim"
	"github.com/docload/docload/loader/internal/commit"
	"github.com/docload/docload/loader/internal/guard"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/internal/plan"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/rejects"
	"github.com/docload/docload/loader/internal/settle"
	"github.com/docload/docload/loader/internal/sweep"
	"github.com/docload/docload/loader/internal/tally"
)

// loadFiles loads the mended rejects, and then the steps.
func (r *run) loadFiles(ctx, stopping context.Context, w *writing, claimed *claim.Claim, mended []*pipeline.File) error {
	if err := r.tally.CheckRejects(false); err != nil { // earlier runs may have spent the budget
		return err
	}
	if !slices.ContainsFunc(r.outcome.files, func(f fileOutcome) bool { return f.counts != nil }) {
		return nil
	}
	load := func(sweeper sweep.Sweeper) error {
		err := r.stream(ctx, stopping, w, w.pipeline, r.forPipeline(w, claimed, sweeper, nil, mended))
		return r.withNextStep(err, slices.ContainsFunc(r.listing.Files, isStream))
	}
	var err error
	switch {
	case w.isTimeSeries():
		err = load(sweep.NewKeeper(r.target))
	case r.job.Prune && !w.claimer.Collection().Empty:
		err = r.loadAndPrune(ctx, stopping, w, claimed)
	case r.job.generatesIDs() && r.decoding.Keying.HasPattern():
		err = r.loadAndSearch(ctx, stopping, w, load)
	case r.job.generatesIDs():
		err = load(sweep.NewReplacer(r.deleter(), r.target))
	default:
		err = load(sweep.Nothing)
	}
	if errors.Is(err, ErrIncomplete) { // a prune has held back, but no write is left half done
		return cmp.Or(r.saveDigests(ctx, w), err)
	}
	if err != nil {
		return err
	}
	return r.finish(ctx, w, claimed)
}

// finish follows a run that has loaded all its files.
func (r *run) finish(ctx context.Context, w *writing, claimed *claim.Claim) error {
	err := w.claimer.CheckSameCollection(ctx)
	if err == nil && r.job.Prune && len(r.outcome.gaps) == 0 {
		err = w.claimer.Ledger().FinishPrune(ctx, len(claimed.Steps))
	}
	if err != nil {
		return err
	}
	err = cmp.Or(w.known.Finish(ctx), r.watch.Finish(ctx), w.claimer.Release(ctx, claimed))
	if err != nil {
		return err
	}
	return r.saveDigests(ctx, w)
}

// forPipeline gives each file its parts when its turn comes.
func (r *run) forPipeline(
	w *writing, claimed *claim.Claim, sweeper sweep.Sweeper, deferred *settle.Deferred, first []*pipeline.File,
) pipeline.Files {
	rows := r.outcome.files[len(r.outcome.files)-len(claimed.Steps):]
	return func(ctx context.Context) iter.Seq[*pipeline.File] {
		return func(yield func(*pipeline.File) bool) {
			for _, f := range first {
				f.Check = inTurn(f.Check, markMended)
				if w.claimer.Collection().Collate != nil && (r.job.mayUndo() || r.job.Mode == ModeDelete) && !r.job.Force {
					f.Check = inTurn(f.Check, commit.RestrainTextKeys)
				}
				if !yield(f) {
					return
				}
			}
			firstSkipped := 0 // since the last file that was loaded
			for i, step := range claimed.Steps {
				if !step.Loads() {
					continue
				}
				f := r.fileOf(w, claimed, i, sweeper, deferred, rows[i].counts)
				skipped := claimed.Steps[firstSkipped:i]
				firstSkipped = i + 1
				for _, earlier := range skipped {
					f.SkippedBefore += earlier.SkippedRecords()
				}
				if r.job.groupsRows() {
					f.Check = inTurn(r.checkGroups(ctx, w, step, skipped), f.Check)
				}
				if !yield(f) {
					return
				}
			}
		}
	}
}

func (r *run) fileOf(
	w *writing, claimed *claim.Claim, i int, sweeper sweep.Sweeper, deferred *settle.Deferred, counts *tally.File,
) *pipeline.File {
	step := claimed.Steps[i]
	d := claimed.Delivery(i)
	origin := rejects.Origin{
		Name:    step.File.Name,
		Day:     step.File.Day,
		Attempt: fmt.Sprintf("%08x", uint32(xxh3.HashString(fmt.Sprint(d.Place(), d.IDBase, d.Started.UnixMilli())))),
	}
	if part := r.job.part; part != nil {
		origin.Collection = part.collection
	}
	f := &pipeline.File{
		Source:  step.File,
		Resume:  d.Watermark,
		Seed:    r.seeds(d.IDBase.Plus),
		Traffic: &counts.Traffic,
		Check:   w.guard.ForFile(origin.Name),
	}
	if d.Number == ledger.Stream {
		f.Check = r.checkStream(claimed, w.guard, origin.Name)
	} else if !r.job.NoHistory {
		origin.Link = rejects.Link{
			Delivery: d.Number,
			IDBase:   rejects.LinkBase(d.IDBase),
			Content:  d.Content,
			Run:      claimed.Sequence(),
		}
	}
	if step.Err != nil { // it may be a file that is known under another name, so it must not be tried again now
		f.Source = new(*step.File)
		f.Source.Open = func(context.Context) (io.ReadCloser, error) { return nil, step.Err }
	}
	if sample := r.watch.SampleOf(w.claimer.SeriesKey(step.File)); sample != nil {
		f.Check = inTurn(f.Check, sampling(sample, i))
	}
	earlier := claimed.Earlier(i)
	if w.isTimeSeries() {
		f.Check = inTurn(f.Check, earlier.Mark)
	}
	f.Settler = w.accounts.ForFile(settle.File{
		Origin: origin, Delivery: d, ReservedBefore: earlier.Ceiling, Tally: counts, Deferred: deferred,
		Sweeper: sweeper.ForFile(sweep.File{
			Name:      origin.Name,
			Source:    step.File,
			IDBase:    d.IDBase,
			Reserved:  earlier.Ceiling,
			Replacing: d.Replacing && !d.IsWider,
			Tally:     counts,
		}),
	})
	return f
}

// markMended is for mended rejects. They have no watermark, and may have been loaded before with other mends.
var markMended = claim.Earlier{Ceiling: math.MaxInt64, MayDiffer: true, IsUnfinished: true}.Mark

// seeds returns a file's own seeds, unless IDs belong to keys and not to places in a file.
func (r *run) seeds(own func(int64) idbase.Base) func(int64) idbase.Base {
	if len(r.job.Match) == 0 {
		return own
	}
	r.matchBase = r.matchBase.ForFile(1)
	return r.matchBase.Plus
}

// checkStream also asks what the planner asks of a file whose start it has read.
func (r *run) checkStream(claimed *claim.Claim, keyGuard *guard.Guard, name string) func([]record.Record) error {
	check := keyGuard.ForFile(name)
	isAsked := claimed.WasKeyed && !r.job.MixedIDs
	return func(records []record.Record) error {
		at := slices.IndexFunc(records, func(r record.Record) bool { return r.Outcome == record.Undecided })
		if at >= 0 && isAsked && records[at].HasGeneratedKey {
			return plan.AskAboutKey(name)
		}
		isAsked = isAsked && at < 0
		return check(records)
	}
}
