package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/internal/ledger"
	"github.com/docload/docload/internal/rejects"
	"github.com/docload/docload/loader/history"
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

// noteVanished counts as gaps the files that this job set out to load, and that are gone.
func (r *run) noteVanished(ctx context.Context, others []*ledger.Entry) error {
	var accepted []*ledger.Entry
	job, days := r.job.sourcesHash(), r.job.days()
	for _, e := range others {
		otherDay := r.job.Date != "" && (e.Day < days.From.Format(time.DateOnly) || e.Day > days.To.Format(time.DateOnly))
		if e.State != history.Pending || e.Job != job || otherDay || len(r.job.Index) > 0 {
			continue
		}
		r.summary.Gaps = append(r.summary.Gaps, e.File)
		r.job.Log.Warn("missing: " + e.File + ", which an earlier run did not finish")
		if r.job.AllowGaps && !r.job.DryRun {
			e.Job, accepted = "", append(accepted, e)
		}
	}
	if len(accepted) == 0 {
		return nil
	}
	if err := r.ledger.Save(ctx, accepted); !errors.Is(err, history.ErrConflict) { // or another worker has seen to it
		return err
	}
	return nil
}

func (j *Job) sourcesHash() string {
	return fmt.Sprintf("%016x", xxh3.HashString(strings.Join(patternsOf(j.Sources), "\n")))
}

func patternsOf(sources []string) (patterns []string) {
	for _, s := range sources {
		patterns = append(patterns, source.PatternOf(s))
	}
	return patterns
}
