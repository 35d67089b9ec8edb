package loader

import (
	"cmp"
	"context"
	"fmt"

	"github.com/docload/docload/loader/internal/claim"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/internal/settle"
	"github.com/docload/docload/loader/internal/sweep"
)

// loadAndPrune compares every record, and judges the whole change before it makes any of it.
func (r *run) loadAndPrune(ctx, stopping context.Context, w *writing, claimed *claim.Claim) error {
	if len(r.outcome.gaps) > 0 && !r.job.AllowGaps && r.job.task != verifying {
		return fmt.Errorf("%w: nothing was written, and nothing was pruned, as files are missing", ErrIncomplete)
	}
	pruner := sweep.NewPruner(r.deleter(), r.decoding.Keying)
	defer pruner.Close()
	deferred := &settle.Deferred{}
	defer deferred.Close()
	if err := r.survey(ctx, stopping, w, claimed, pruner, deferred); err != nil {
		return cmp.Or(context.Cause(stopping), err)
	}
	apply := func() error { return r.stream(ctx, stopping, w, r.newPipeline(w, w.committer, false), deferred.Files) }
	if len(r.outcome.gaps) > 0 {
		return cmp.Or(apply(), fmt.Errorf("%w: nothing was pruned, as files are missing", ErrIncomplete))
	}
	if r.job.task != verifying {
		if err := pruner.Judge(r.pruneLimits(claimed)); err != nil {
			return err
		}
		if pruner.IsBlocked() {
			return cmp.Or(apply(), fmt.Errorf("%w: nothing was pruned, as a reject's key is not known, "+
				"so it may be the record of any document; mend it in its file", ErrIncomplete))
		}
	}
	stages := []func() error{apply, func() error { return r.deleteStale(ctx, stopping, w, pruner) }}
	if len(w.claimer.Collection().Unique) > 0 { // a stale document may hold a value that a record needs
		stages[0], stages[1] = stages[1], stages[0]
	}
	for _, stage := range stages {
		if err := stage(); err != nil {
			return r.withNextStep(err, false)
		}
	}
	pruner.FinishFiles()
	return w.accounts.Checkpoint(ctx)
}

// survey finds the records that need a write, and the documents that are stale. It writes none of them.
func (r *run) survey(
	ctx, stopping context.Context,
	w *writing,
	claimed *claim.Claim,
	pruner *sweep.Pruner,
	deferred *settle.Deferred,
) error {
	keys := sweep.Keys(pruner.ScanKeys)
	switch {
	case r.digests != nil && r.digests.HasEveryID():
		keys = r.digests.EachID
	case r.target.Limits().ReadCost > 0:
		if err := r.snapshot.Take(stopping); err != nil {
			return err
		}
	}
	w.pipeline = r.newPipeline(w, w.surveyor, false)
	if err := r.stream(ctx, stopping, w, w.pipeline, r.forPipeline(w, claimed, pruner, deferred, nil)); err != nil {
		return err
	}
	return pruner.FindStale(stopping, keys)
}

func (r *run) pruneLimits(claimed *claim.Claim) sweep.Limits {
	limits := sweep.Limits{MostStale: *r.job.MaxPrune, Files: len(claimed.Steps)}
	if !r.job.Force && r.job.Marker == "" {
		limits.FilesBefore = claimed.FilesBefore
	}
	return limits
}

func (r *run) deleteStale(ctx, stopping context.Context, w *writing, pruner *sweep.Pruner) error {
	if !pruner.HasStale() {
		return nil
	}
	if err := w.claimer.Ledger().ClearOtherRuns(ctx); err != nil {
		return err
	}
	forget := func(uint64) {}
	if r.digests != nil {
		forget = r.digests.Forget
	}
	return pruner.DeleteStale(ctx, stopping, pipeline.MostWorkers(r.job.Workers), r.tally.CountPruned, forget)
}

// deleter reads whole documents only where somebody will see them.
func (r *run) deleter() sweep.Deleter {
	return sweep.NewDeleter(r.collection, r.batchDocs, r.job.Changes != "")
}

// loadAndSearch loads records without IDs into the collections of a pattern, and then deletes the documents
// that the files' earlier contents have left.
func (r *run) loadAndSearch(ctx, stopping context.Context, w *writing, load func(sweep.Sweeper) error) error {
	decoder := pipeline.NewDecoder(r.decoding)
	searcher := r.newSearcher(func(ctx context.Context, file sweep.File, visit func(uint64)) error {
		return w.opener.Each(ctx, file.Source, func(reader *input.Reader, item input.Item, _ input.Mark) bool {
			if decoded := decoder.DecodeSeeded(reader, item, file.IDBase.Plus(item.Number)); decoded.Key != nil {
				visit(decoded.Hash)
			}
			return true
		})
	})
	defer searcher.Close()
	if err := load(searcher); err != nil {
		return err
	}
	if err := searcher.Sweep(ctx, stopping, r.tally.CountPruned); err != nil {
		return r.withNextStep(err, false)
	}
	return w.accounts.Checkpoint(ctx)
}

func (r *run) newSearcher(readKeys func(context.Context, sweep.File, func(uint64)) error) *sweep.Searcher {
	return sweep.NewSearcher(sweep.NewPruner(r.deleter(), r.decoding.Keying), r.target, readKeys)
}
