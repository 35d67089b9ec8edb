package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/rejects"
	"github.com/docload/docload/loader/source"
)

// find lists the job's files for the given days.
func (j *Job) find(ctx context.Context, days source.Days) (*source.Listing, error) {
	listing, err := source.Discover(ctx, j.Sources, source.Options{
		Index: j.Index, Days: days, Stdin: j.Stdin, Dialers: j.Dialers,
		Timeout: j.Retry.Timeout, RetryFor: max(j.Retry.For, 0), Notify: func(message string) { j.Log.Warn(message) },
		Ignore: rejects.IsList, IgnoreDirs: []string{j.Rejects, j.Feed.Dir()},
	})
	if errors.Is(err, source.ErrNoFiles) {
		return nil, &UsageError{Err: err}
	}
	return listing, err
}

// discover lists this worker's files. The listing goes on using ctx once preparing has ended.
func (r *run) discover(ctx, preparing context.Context) (*source.Listing, error) {
	if r.job.isFeed() {
		return &source.Listing{}, nil
	}
	days, err := r.daysDue(preparing)
	if err != nil {
		return nil, err
	}
	finding, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(preparing, func() { cancel(context.Cause(preparing)) })
	listing, err := r.job.find(finding, days)
	if detach(); err != nil {
		return nil, cmp.Or(context.Cause(preparing), err)
	}
	if r.job.Prune && slices.ContainsFunc(listing.Files, func(f source.File) bool { return f.Identity == "" }) {
		listing.Close()
		return nil, Usagef("--prune cannot tell that a pipe is complete; load from files")
	}
	r.summary.Gaps = listing.Gaps
	for _, gap := range listing.Gaps {
		r.job.Log.Warn("missing: " + gap)
	}
	for _, f := range listing.Files {
		r.named[f.Identity] = true
	}
	listing.Files = slices.DeleteFunc(listing.Files, func(f source.File) bool { return !r.job.Shard.has(f) })
	return listing, nil
}

// has deals a numbered series out in turn, and other files by a hash. Adding a file moves no other.
func (s Shard) has(f source.File) bool {
	if s.Count <= 1 {
		return true
	}
	series, turn := f.Identity, uint64(0)
	if f.Index != nil {
		digits := strconv.FormatInt(*f.Index, 10)
		if at := strings.LastIndex(series, digits); at >= 0 {
			series, turn = strings.TrimRight(series[:at], "0")+series[at+len(digits):], uint64(*f.Index)
		}
	}
	return (xxh3.HashString(series)>>1+turn)%uint64(s.Count) == uint64(s.Index)
}

// plan decides which files to load, and marks them in the history. It also returns the entries of
// the collection's other files.
func (r *run) plan(ctx context.Context, found []source.File) (files []*file, others []*history.Entry, err error) {
	const mostTries = 20 // each conflict is another worker's start
	var steps []*history.Step
	for try := 1; ; try++ {
		if steps, others, err = r.tryPlan(ctx, found); !errors.Is(err, history.ErrConflict) || try == mostTries {
			break
		}
	}
	if errors.Is(err, history.ErrAmbiguous) {
		return nil, nil, &UsageError{Err: err}
	}
	if err != nil {
		return nil, nil, err
	}
	nothingToLoad := !slices.ContainsFunc(steps, func(step *history.Step) bool { return step.Load })
	ownBase := history.NewIDBase()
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

// noteVanished counts as gaps the files that this job set out to load, and that are gone.
func (r *run) noteVanished(ctx context.Context, others []*history.Entry) error {
	var accepted []*history.Entry
	job, days := r.job.sourcesHash(), r.job.days()
	for _, e := range others {
		otherDay := r.job.Date != "" && (e.Day < days.From.Format(time.DateOnly) || e.Day > days.To.Format(time.DateOnly))
		if e.State != history.Pending || e.Job != job || otherDay || len(r.job.Index) > 0 {
			continue
		}
		r.summary.Gaps = append(r.summary.Gaps, e.File)
		r.job.Log.Warn("missing: " + e.File + ", which an earlier run did not finish")
		if r.job.AllowGaps && !r.job.DryRun && !r.isShared() {
			e.Job, accepted = "", append(accepted, e)
		}
	}
	if len(accepted) == 0 {
		return nil
	}
	return r.ledger.Save(ctx, accepted)
}

func (j *Job) sourcesHash() string {
	var patterns []string
	for _, s := range j.Sources {
		patterns = append(patterns, source.PatternOf(s))
	}
	return fmt.Sprintf("%016x", xxh3.HashString(strings.Join(patterns, "\n")))
}

func (r *run) tryPlan(ctx context.Context, found []source.File) (steps []*history.Step, others []*history.Entry, err error) {
	collection, entries, err := r.currentEntries(ctx)
	if err != nil {
		return nil, nil, err
	}
	if r.job.Prune && r.ledger != nil {
		if r.pruning, err = r.ledger.Pruning(ctx); err != nil {
			return nil, nil, err
		}
	}
	ledger := cmp.Or(r.ledger, history.NewLedger(nil, "", ""))
	steps, err = ledger.Plan(found, entries, history.Rules{
		Settings: r.job.fingerprint(), IfChanged: r.job.IfChanged,
		Force: r.job.Force, Prune: r.job.Prune, AnyOrder: r.job.AnyOrder,
		Overwrites: r.job.overwrites() && r.job.NewerBy == "", GeneratesIDs: r.job.generatesIDs(),
		Selection: len(r.job.Index) > 0, Subset: r.job.isSubset(), Among: len(r.named), Job: r.job.sourcesHash(), LastPruned: r.pruning.Files,
		Keyed:  slices.ContainsFunc(r.job.keyFields(), func(field string) bool { return field != document.IDField }),
		Window: int64((r.mostUnsettled() + 2) * r.job.BatchDocs),
	}, func(f source.File, visit func(history.Mark) bool) error { return r.marks(ctx, f, visit) })
	if err != nil {
		return nil, nil, err
	}
	r.strategy = newStrategy(r.job, r.limits, collection, r.serial)
	others = slices.DeleteFunc(entries, func(e *history.Entry) bool { return r.named[e.File] })
	r.collectionID = collection.ID
	if r.ledger == nil || r.job.DryRun {
		return steps, others, nil
	}
	return steps, others, r.claim(ctx, steps, collection)
}

// claim marks every file that will be loaded as pending, before any is written.
func (r *run) claim(ctx context.Context, steps []*history.Step, collection Collection) (err error) {
	var dirty []*history.Entry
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
func (r *run) currentEntries(ctx context.Context) (collection Collection, entries []*history.Entry, err error) {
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
	voided := history.Void(outdated(entries, collection), collection.Empty)
	if len(voided) == 0 || r.job.DryRun {
		return collection, entries, nil
	}
	if collection.Empty {
		err = r.ledger.StartAfresh(ctx)
	}
	return collection, entries, cmp.Or(err, r.ledger.Save(ctx, voided))
}

func (r *run) marks(ctx context.Context, f source.File, visit func(history.Mark) bool) error {
	content := startReadAhead(ctx, f, new(traffic))
	defer content.stop()
	reader, err := format.Open(content, f.Name, r.formatOptions)
	if err != nil {
		return err
	}
	return readMarks(reader, visit)
}

func listed(files []*file) func(context.Context) iter.Seq[*file] {
	return func(context.Context) iter.Seq[*file] { return slices.Values(files) }
}
