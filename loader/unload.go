package loader

import (
	"context"
	"slices"

	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/internal/sweep"
	"github.com/docload/docload/loader/source"
)

// Unload deletes the documents that a job's files of records without IDs have, and withdraws those files.
// They need not exist any more. The summary counts the documents as Pruned. Of the job it takes the
// Sources, Date, Timezone and Index, and what Undo does.
func Unload(ctx context.Context, target Target, job Job) (*Summary, error) {
	names, err := job.namesToUnload()
	if err != nil {
		return emptySummary(target), err
	}
	return takeBack(ctx, target, job, func(ctx, stopping context.Context, r *run, history *ledger.Ledger) error {
		named, err := deliveriesNamed(stopping, history, names, job.Index)
		if err == nil {
			err = r.withdraw(ctx, history, named)
		}
		if err == nil && r.decoding.Keying.HasPattern() {
			return r.unloadBySearch(ctx, stopping, named)
		}
		replacer := sweep.NewReplacer(r.deleter(), target)
		for i := 0; i < len(named) && err == nil; i++ {
			d := named[i]
			counts := r.tally.AddFile(named[i].Name, -1, Counts{}.Counts)
			r.outcome.files[i].counts = counts
			err = replacer.DeleteFrom(stopping, sweep.File{IDBase: d.IDBase, Reserved: d.Reserved, Tally: counts}, 1)
		}
		return err
	})
}

// unloadBySearch is for the collections of a pattern, where an ID does not say which has its document.
func (r *run) unloadBySearch(ctx, stopping context.Context, named []*ledger.Delivery) error {
	searcher := r.newSearcher(nil)
	defer searcher.Close()
	for _, d := range named {
		searcher.Own(sweep.File{IDBase: d.IDBase, Reserved: d.Reserved})
	}
	return searcher.Sweep(ctx, stopping, r.tally.CountPruned)
}

func (j Job) namesToUnload() (source.Names, error) {
	switch err := j.Check(); {
	case err != nil:
		return nil, err
	case j.NoHistory:
		return nil, Usagef("unload finds the documents through the history, which --no-history turns off")
	case j.Date == "" && slices.ContainsFunc(j.Sources, source.HasDate):
		return nil, Usagef("say which days to unload with --date, as in --date yesterday")
	}
	j = j.withDefaults()
	names, err := source.NamesOf(j.Sources, j.scope().eachDay())
	if err != nil {
		return names, &UsageError{Err: err}
	}
	return names, nil
}

// deliveriesNamed also takes one that has been moved from such a name, unless another has that now.
func deliveriesNamed(
	ctx context.Context, history *ledger.Ledger, names source.Names, index source.Selection,
) (named []*ledger.Delivery, err error) {
	var candidates, moved []*ledger.Delivery
	var identities []string
	err = history.Visit(ctx, numbers.Between(1, history.State().Deliveries), func(d *ledger.Delivery) {
		if d.CopyOf == 0 && index.Has(d.Index()) && (names.Has(d.Name) || names.Has(d.Place())) {
			candidates = append(candidates, d)
			identities = append(identities, d.Name, d.Place())
		}
	})
	names = names.Among(identities)
	isTaken := map[string]bool{}
	for _, d := range candidates {
		switch {
		case names.Has(d.Name):
			named = append(named, d)
			isTaken[d.Name] = true
		case names.Has(d.Place()):
			moved = append(moved, d)
		}
	}
	named = append(named, slices.DeleteFunc(moved, func(d *ledger.Delivery) bool { return isTaken[d.Place()] })...)
	keyed := slices.IndexFunc(named, func(d *ledger.Delivery) bool {
		return d.Reserved == 0 && d.Watermark.Records > 0 && !d.IsCleared()
	})
	switch {
	case err != nil:
		return nil, err
	case len(named) == 0:
		return nil, Usagef("the history has no such file; docload status lists those that were loaded")
	case keyed >= 0:
		return nil, Usagef("the records of %s have keys, so its documents may have been there before it; "+
			"use docload undo if it was loaded with --changes, or load it with --mode delete", named[keyed].Name)
	}
	return named, nil
}
