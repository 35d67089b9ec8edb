package loader

import (
	"context"
	"slices"

	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/mend"
	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/shape"
	"github.com/docload/docload/loader/source"
)

func isRejects(f *source.File) bool { return f.IsRejects }

// adaptToRejects is for files that are mended rejects. It drops the flags that were meant for their
// originals, and would do harm here.
func (r *run) adaptToRejects() error {
	files := r.listing.Files
	at := slices.IndexFunc(files, isRejects)
	if at < 0 {
		return nil
	}
	if slices.ContainsFunc(files, func(f *source.File) bool { return !isRejects(f) }) {
		return Usagef("%s holds rejects, which take their originals' places; load it by itself, or with other rejects",
			files[at].Name)
	}
	job := r.job
	if job.Prune || job.Skip > 0 || job.Limit > 0 || job.isSharded() {
		job.Log.Info("these files hold rejects, so --prune, --skip, --limit and --shard do not apply")
	}
	r.originalsFilter = job.filterHash()
	job.Prune = false
	job.Skip = 0
	job.Limit = 0
	job.Shard = Shard{}
	r.isMending = true
	return nil
}

// prepareMended takes the rejects whose originals are known out of the listing.
func (r *run) prepareMended(ctx context.Context, history *ledger.Ledger) (mended []*mend.File, err error) {
	job := r.job
	mender := mend.New(history, r.listing, job.opener(r.decoding, history.TypeKeeper(ctx)), r.decoding, mend.Job{
		Settings: job.fingerprint(), Filter: r.originalsFilter, AnyOrder: job.AnyOrder, Force: job.Force,
		Overwrites: job.mayUndo() || job.Mode == ModeDelete, Merges: job.Mode == ModeMerge,
		UsesPlaces: r.decoding.Shape.Uses(shape.LineVariable, shape.RecordVariable),
	})
	mended, r.listing.Files, err = mender.Prepare(ctx)
	if err == nil && len(mended) > 0 {
		err = history.InvalidateDigests(ctx)
	}
	return mended, err
}

// announceMended tells the summary of the mended files, and returns those to load.
func (r *run) announceMended(ctx context.Context, w *writing, mended []*mend.File) (files []*pipeline.File) {
	for _, f := range mended {
		row := fileOutcome{file: f.Source, reason: f.Obsolete}
		if f.Obsolete != "" {
			r.outcome.earlierRejects += f.Original.Rejects()
		} else {
			row.reason = "loading it as the mended records of " + f.Original.Name
			row.counts = r.tally.AddFile(f.Source.Name, f.Source.Size, Counts{}.Counts)
			check := inTurn(w.guard.ForFile(f.Source.Name), f.YieldToLater)
			if r.job.groupsRows() {
				check = inTurn(r.checkMendedGroups(ctx, w, f.Source), check)
			}
			files = append(files, &pipeline.File{
				Source: f.Source, Seed: r.seeds(f.Seed), Traffic: &row.counts.Traffic, Check: check,
				Settler: w.accounts.ForMended(f.Source.Name, f.Original, f.Numbers, row.counts),
			})
		}
		r.outcome.files = append(r.outcome.files, row)
	}
	return files
}

func inTurn[T any](first, second func(T) error) func(T) error {
	return func(value T) error {
		if err := first(value); err != nil {
			return err
		}
		return second(value)
	}
}
