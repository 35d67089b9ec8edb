package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/internal/ledger"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/source"
)

// prepare puts all that a crash must not forget into the history.
func (r *run) prepare(ctx context.Context, listing *source.Listing) (files []*file, others []*ledger.Entry, err error) {
	if r.lostFrom != "" { // before planning voids the entries that show it
		err = r.oweFrom(ctx, r.lostFrom)
	}
	if err == nil {
		files, others, err = r.plan(ctx, listing.Files)
	}
	if err == nil {
		err = r.noteVanished(ctx, others)
	}
	if r.job.AllowGaps {
		listing.FirstGapDay = ""
	}
	if err == nil {
		err = r.oweFrom(ctx, listing.FirstGapDay)
	}
	if err == nil && r.job.Prune && len(files) > 0 {
		err = r.countStored(ctx, files[0].entry.Sequence)
	}
	return files, others, err
}

// plan decides which files to load, and marks them in the history. It also returns the entries of
// the collection's other files.
func (r *run) plan(ctx context.Context, found []source.File) (files []*file, others []*ledger.Entry, err error) {
	const mostTries = 20 // each conflict is another worker's start
	var steps []*ledger.Step
	for try := 1; ; try++ {
		if steps, others, err = r.tryPlan(ctx, found); !errors.Is(err, history.ErrConflict) || try == mostTries {
			break
		}
	}
	if errors.Is(err, ledger.ErrAmbiguous) {
		return nil, nil, &UsageError{Err: err}
	}
	if err != nil {
		return nil, nil, err
	}
	nothingToLoad := !slices.ContainsFunc(steps, func(step *ledger.Step) bool { return step.Load })
	ownBase := idbase.New()
	for i, step := range steps {
		e := step.Entry
		summary := &FileSummary{Name: step.File.Name, Index: step.File.Index, Status: StatusFailed, Reason: step.Reason, EarlierRejects: e.Counts.Rejected}
		r.summary.Files = append(r.summary.Files, summary)
		if step.Load || step.Owed || nothingToLoad {
			r.owedRejects += e.Counts.Rejected
		}
		if !step.Load {
			summary.Status = StatusSkipped
			r.job.Log.Info(fmt.Sprintf("%s: skipped: %s", summary.Name, step.Reason))
			continue
		}
		if step.Reason != "" {
			r.job.Log.Info(summary.Name + ": " + step.Reason)
		}
		f := &file{
			File: step.File, entry: e, summary: summary, resume: e.Watermark, idBase: e.IDBase,
			tracked: r.ledger != nil && step.Dirty, generatedBefore: e.Generated,
			attempt: fmt.Sprintf("%08x", uint32(xxh3.HashString(fmt.Sprint(e.File, e.IDBase, e.Started.UnixMilli())))),
		}
		if len(r.job.Match) > 0 { // such an ID belongs to a key, not to a place in the file
			f.idBase = ownBase.ForFile(i)
		}
		files = append(files, f)
		r.tally.budgeted.Add(e.Counts)
		if r.tally.progress.TotalFiles++; f.Size < 0 || r.tally.progress.TotalBytes < 0 {
			r.tally.progress.TotalBytes = -1
		} else {
			r.tally.progress.TotalBytes += f.Size
		}
	}
	return files, others, r.tally.checkRejects(false)
}

func (r *run) tryPlan(ctx context.Context, found []source.File) (steps []*ledger.Step, others []*ledger.Entry, err error) {
	collection, entries, err := r.currentEntries(ctx)
	if err != nil {
		return nil, nil, err
	}
	if r.job.Prune && r.ledger != nil {
		if r.pruning, err = r.ledger.Pruning(ctx); err != nil {
			return nil, nil, err
		}
	}
	planner := cmp.Or(r.ledger, ledger.New(nil, "", ""))
	steps, err = planner.Plan(found, entries, ledger.Rules{
		Settings: r.job.fingerprint(), IfChanged: r.job.IfChanged,
		Force: r.job.Force, Prune: r.job.Prune, AnyOrder: r.job.AnyOrder,
		Overwrites: r.job.overwrites() && r.job.NewerBy == "", GeneratesIDs: r.job.generatesIDs(),
		Selection: len(r.job.Index) > 0, Subset: r.job.isSubset(), Among: len(r.named), Job: r.job.sourcesHash(), LastPruned: r.pruning.Files,
		Keyed:  slices.ContainsFunc(r.job.keyFields(), func(field string) bool { return field != document.IDField }),
		Window: int64((r.mostUnsettled() + 2) * r.job.BatchDocs),
	}, func(f source.File, visit func(ledger.Mark) bool) error { return r.marks(ctx, f, visit) })
	if err != nil {
		return nil, nil, err
	}
	r.strategy = newStrategy(r.job, r.limits, collection, r.serial)
	others = slices.DeleteFunc(entries, func(e *ledger.Entry) bool { return r.named[e.File] })
	r.collectionID = collection.ID
	if r.ledger == nil || r.job.DryRun {
		return steps, others, nil
	}
	return steps, others, r.claim(ctx, steps, collection)
}

// claim marks every file that will be loaded as pending, before any is written.
func (r *run) claim(ctx context.Context, steps []*ledger.Step, collection Collection) (err error) {
	var dirty []*ledger.Entry
	outlasted := map[string]bool{}
	for _, step := range steps {
		if e := step.Contested; e != nil && r.isShared() && !outlasted[e.Writer] {
			if err := r.db.lease.Outlast(ctx, e); err != nil {
				return err
			}
			outlasted[e.Writer] = true
		}
		if step.Dirty {
			dirty = append(dirty, step.Entry)
		}
	}
	if len(dirty) == 0 {
		return nil
	}
	if collection.Empty && collection.ID == "" {
		if collection, err = r.inspect(ctx, true); err != nil {
			return err
		}
	}
	for _, e := range dirty {
		e.CollectionID, r.collectionID = collection.ID, collection.ID
	}
	if r.isShared() { // the first goes alone, so that of two equal jobs one gets all the files
		if err := r.ledger.Save(ctx, dirty[:1]); err != nil {
			return err
		}
		dirty = dirty[1:]
	}
	return r.ledger.Save(ctx, dirty)
}

func (r *run) inspect(ctx context.Context, create bool) (collection Collection, err error) {
	err = r.db.do(ctx, func(ctx context.Context) (err error) {
		collection, err = r.db.target.Inspect(ctx, create)
		return err
	})
	return collection, err
}

// currentEntries returns the history, having durably voided what a lost collection has outdated.
// Every run does that before it writes. So a history read after finding documents is current, and
// one read before finding none is void.
func (r *run) currentEntries(ctx context.Context) (collection Collection, entries []*ledger.Entry, err error) {
	if collection, err = r.inspect(ctx, false); err != nil || r.ledger == nil {
		return collection, nil, err
	}
	if entries, err = r.ledger.Entries(ctx); err != nil {
		return collection, nil, err
	}
	if collection.Empty && len(entries) > 0 && r.isShared() {
		if collection, err = r.inspect(ctx, false); err != nil || !collection.Empty {
			return collection, nil, cmp.Or(err, history.ErrConflict)
		}
	}
	voided := ledger.Void(outdated(entries, collection), collection.Empty)
	if len(voided) == 0 || r.job.DryRun {
		return collection, entries, nil
	}
	if collection.Empty {
		err = r.ledger.StartAfresh(ctx)
	}
	return collection, entries, cmp.Or(err, r.ledger.Save(ctx, voided))
}

func (r *run) marks(ctx context.Context, f source.File, visit func(ledger.Mark) bool) error {
	content := startReadAhead(ctx, f, new(traffic))
	defer content.stop()
	reader, err := r.openRecords(content, f.Name)
	if err != nil {
		return err
	}
	return readMarks(reader, visit)
}

func listed(files []*file) func(context.Context) iter.Seq[*file] {
	return func(context.Context) iter.Seq[*file] { return slices.Values(files) }
}

// typeKeeper returns what keeps inferred types the same through the run and, by the history, after it.
func (r *run) typeKeeper(ctx context.Context) func(map[string]string) (map[string]string, error) {
	var mu sync.Mutex
	var agreed map[string]string // never changed once it has been returned
	return func(inferred map[string]string) (_ map[string]string, err error) {
		mu.Lock()
		defer mu.Unlock()
		merged := map[string]string{}
		maps.Copy(merged, inferred)
		maps.Copy(merged, agreed)
		if r.ledger != nil && (agreed == nil || len(merged) > len(agreed)) {
			if merged, err = r.ledger.AgreeTypes(ctx, merged, !r.job.DryRun); err != nil {
				return nil, err
			}
		}
		agreed = merged
		return agreed, nil
	}
}
