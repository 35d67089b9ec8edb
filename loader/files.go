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

	"github.com/zeebo/xxh3"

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

func (j *Job) days() source.Days {
	days, _ := source.ParseDays(cmp.Or(j.Date, "today"), source.Today(j.Timezone)) // Check has parsed it
	return days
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
	listing.Files = slices.DeleteFunc(listing.Files, func(f source.File) bool { return !r.job.Shard.has(f) })
	return listing, nil
}

// daysDue returns the days that --date names or, without it, those since the last load.
func (r *run) daysDue(ctx context.Context) (source.Days, error) {
	days := r.job.days()
	var patterns []string
	for _, s := range r.job.Sources {
		if source.HasDate(s) {
			patterns = append(patterns, source.PatternOf(s))
		}
	}
	if len(patterns) == 0 || r.job.Date != "" || r.ledger == nil {
		return days, nil
	}
	if r.job.Prune || r.job.Shard.Count > 1 {
		return days, Usagef("--prune and --shard need --date, as the days to catch up on depend on when a run starts")
	}
	if _, err := Reach(ctx, r.db.target); err != nil {
		return days, err
	}
	entries, err := r.ledger.Entries(ctx)
	days.From = history.CatchUpFrom(entries, patterns, days.To)
	return days, err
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
			r.job.Log.Info(fmt.Sprintf("%s: skipped: %s (--force loads it again)", summary.Name, step.Reason))
			continue
		}
		if step.Reason != "" {
			r.job.Log.Info(summary.Name + ": " + step.Reason)
		}
		f := &file{
			File: step.File, entry: e, summary: summary, resume: e.Watermark, idBase: e.IDBase,
			tracked: r.ledger != nil && step.File.Identity != "" && !r.job.isSubset(),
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

func (r *run) tryPlan(ctx context.Context, found []source.File) (steps []*history.Step, others []*history.Entry, err error) {
	collection, entries, err := r.currentEntries(ctx)
	if err != nil {
		return nil, nil, err
	}
	ledger := cmp.Or(r.ledger, history.NewLedger(nil, "", ""))
	steps, err = ledger.Plan(found, entries, history.Rules{
		Settings: r.job.fingerprint(), IfChanged: r.job.IfChanged,
		Force: r.job.Force, Prune: r.job.Prune, AnyOrder: r.job.AnyOrder,
		Overwrites: r.job.overwrites() && r.job.NewerBy == "", GeneratesIDs: r.job.generatesIDs(),
		Selection: len(r.job.Index) > 0 || r.job.Shard.Count > 1, Subset: r.job.isSubset(),
		Window: int64((r.mostUnsettled() + 2) * r.job.BatchDocs),
	}, func(f source.File, visit func(history.Mark) bool) error { return r.marks(ctx, f, visit) })
	if err != nil {
		return nil, nil, err
	}
	r.strategy = newStrategy(r.job, r.limits, collection, r.serial)
	named := map[string]bool{}
	for _, f := range found {
		named[f.Identity] = true
	}
	others = slices.DeleteFunc(entries, func(e *history.Entry) bool { return named[e.File] })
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
		e.CollectionID = collection.ID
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
	voided := history.Void(outdated(entries, collection))
	if collection.Empty {
		for _, e := range voided {
			e.Generated = 0
		}
	}
	if len(voided) == 0 || r.job.DryRun {
		return collection, entries, nil
	}
	if collection.Empty {
		err = r.ledger.ForgetTypes(ctx)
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
