package loader

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/docload/docload/loader/internal/claim"
	"github.com/docload/docload/loader/internal/indexes"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/target"
)

// planIndexes refuses a --match that has no index, and will not get one.
func (r *run) planIndexes(ctx context.Context, found Collection) (err error) {
	job := r.job
	settings := indexes.Settings{MayWait: found.Empty && !job.isFeed(), IsDry: job.DryRun, Timeout: job.Retry.Timeout}
	settings.Wanted, _ = indexes.ParseAll(job.EnsureIndex) // Check has parsed them
	if r.indexer != nil {
		settings.Wanted = append(settings.Wanted, indexes.OfDump(job.definition().Indexes)...)
	}
	if len(job.Match) > 0 {
		err = r.collection.CheckMatch(ctx, job.Match)
	}
	if _, isLacking := errors.AsType[*UsageError](err); isLacking && r.indexer != nil {
		isWanted := slices.ContainsFunc(settings.Wanted, func(index target.Index) bool {
			return indexes.Serves(index, job.Match)
		})
		if !isWanted && found.Empty {
			settings.Wanted = append(settings.Wanted, target.UniqueOn(job.Match))
			r.makesMatchIndex = true
		}
		if isWanted || found.Empty {
			settings.Match, err = job.Match, nil
		}
	}
	if err != nil {
		return err
	}
	r.indexes, err = indexes.NewPlan(ctx, r.indexer, r.caller, job.Log, settings)
	return err
}

// checkMatchFields refuses fields that no record has. Their unique index would stay, and refuse every later document but one.
func (r *run) checkMatchFields(ctx context.Context, claimer *claim.Claimer) error {
	files := r.listing.Files
	if !r.makesMatchIndex || slices.ContainsFunc(files, isStream) {
		return nil
	}
	read := r.recordReader(ctx, claimer.Ledger())
	var fault error
	for _, file := range files {
		mayHaveKey := false
		read(file, func(decoded *record.Record) bool {
			mayHaveKey = decoded.Outcome != record.Rejected
			fault = cmp.Or(fault, decoded.Err)
			return !mayHaveKey
		})
		if mayHaveKey {
			return nil
		}
	}
	if fault == nil {
		return nil
	}
	return Usagef("no record can be loaded, so the index for --match is not made; the first says: %v", fault)
}

// indexFirst follows the claim, so that a question leaves the collection as it was.
func (r *run) indexFirst(ctx context.Context, claimer *claim.Claimer) error {
	if r.indexes.IsEmpty() {
		return nil
	}
	if _, err := r.collection.Inspect(ctx, true); err != nil { // an index would make it without the options of Create
		return err
	}
	if err := r.indexes.BuildFirst(ctx); err != nil {
		return err
	}
	return claimer.NoteIndexes(ctx)
}
