package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/loader/internal/claim"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/rejects"
	"github.com/docload/docload/loader/source"
)

// discovery is what the sources have.
type discovery struct {
	listing *source.Listing // for all shards
	own     []source.File
	catchUp *claim.CatchUp // nil unless the job catches up
}

// discover finds the files. It ends with stopping, but the listing goes on using ctx afterwards.
func (r *run) discover(ctx, stopping context.Context) (found discovery, err error) {
	job := r.job
	if job.isFeed() {
		return discovery{listing: &source.Listing{}}, nil
	}
	days := job.days()
	if job.catchesUp() {
		if found.catchUp, err = r.catchUp(stopping, days); err != nil {
			return found, err
		}
		days = found.catchUp.Days
	}
	finding, cancel := context.WithCancelCause(ctx)
	defer context.AfterFunc(stopping, func() { cancel(context.Cause(stopping)) })()
	if found.listing, err = job.find(finding, days); err != nil {
		return found, err
	}
	if job.Prune && slices.ContainsFunc(found.listing.Files, isStream) {
		found.listing.Close()
		return found, Usagef("--prune cannot tell that a pipe is complete; load from files")
	}
	for _, gap := range found.listing.Gaps {
		r.noteGap(gap, "")
	}
	found.own = found.listing.Files
	if job.Shard.Count > 1 {
		found.own = slices.DeleteFunc(slices.Clone(found.own), func(f source.File) bool { return input.ShardOf(f, job.Shard.Count) != job.Shard.Index })
	}
	return found, nil
}

func isStream(f source.File) bool { return f.Identity == "" }

func (r *run) noteGap(name, remark string) {
	r.outcome.gaps = append(r.outcome.gaps, name)
	r.job.Log.Warn("missing: " + name + remark)
}

func (r *run) catchUp(ctx context.Context, today source.Days) (*claim.CatchUp, error) {
	collection, err := Reach(ctx, r.target)
	if err != nil {
		return nil, err
	}
	dated := slices.DeleteFunc(slices.Clone(r.job.Sources), func(s string) bool { return !source.HasDate(s) })
	return r.claimer.CatchUp(ctx, patternsOf(dated), collection, today.To)
}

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

func (j *Job) sourcesHash() string {
	return fmt.Sprintf("%016x", xxh3.HashString(strings.Join(patternsOf(j.Sources), "\n")))
}

func patternsOf(sources []string) (patterns []string) {
	for _, s := range sources {
		patterns = append(patterns, source.PatternOf(s))
	}
	return patterns
}
