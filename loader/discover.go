package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/format/mongodump"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/internal/rejects"
	"github.com/docload/docload/loader/source"
)

// scope is where a run looks for files.
type scope struct {
	days  numbers.List
	index source.Selection
	// See source.Options for these.
	isKnown                 func(*source.Series) bool
	newestOnly, mayLackDays bool
}

// scope returns what the settings name by themselves.
func (j *Job) scope() scope {
	named := scope{index: j.Index}
	if slices.ContainsFunc(j.Sources, source.HasDate) {
		days, _ := source.ParseDays(cmp.Or(j.Date, "today"), source.Today(j.Timezone)) // Check has parsed it
		named.days = numbers.Between(ledger.DayNumberOf(days.From), ledger.DayNumberOf(days.To))
	}
	if j.Prune && j.lacksDate() {
		const aYear = 366
		named.days = numbers.Between(named.days.Last()-aYear, named.days.Last())
		named.newestOnly = true
	}
	return named
}

func (s scope) eachDay() (days []time.Time) {
	for day := range s.days.All() {
		days = append(days, ledger.DayAt(day))
	}
	return days
}

// with returns the scope with more days and indexes, and reports whether that is wider.
func (s scope) with(days, indexes numbers.List) (_ scope, isWider bool) {
	before := s.days.Len()
	s.days = numbers.Union(s.days, days)
	if len(s.index) > 0 {
		s.index = slices.Clone(s.index)
		for _, span := range indexes {
			s.index = append(s.index, source.Range(span))
		}
	}
	return s, s.days.Len() > before || len(s.index) > 0 && len(indexes) > 0
}

// describeDays writes each run of days as --date would.
func (s scope) describeDays() (runs []string) {
	for _, span := range s.days {
		run := ledger.DayAt(span.From).Format(time.DateOnly)
		if span.To > span.From {
			run += ".." + ledger.DayAt(span.To).Format(time.DateOnly)
		}
		runs = append(runs, run)
	}
	return runs
}

// listed is a job's files.
type listed struct {
	*source.Listing
	dumped map[*source.File]format.Part // the collection of each file of a dump folder
}

// find lists the job's files. Of a dump folder it takes only those with the documents of one database.
func (j *Job) find(ctx context.Context, within scope) (*listed, error) {
	options := source.Options{
		Days: within.eachDay(), NewestOnly: within.newestOnly, MayLackDays: within.mayLackDays, Marker: j.Marker,
		Index: within.index, IsKnown: within.isKnown, Stdin: j.Stdin, Dialers: j.Dialers,
		Timeout: j.Retry.Timeout, RetryFor: max(j.Retry.For, 0), Notify: func(message string) { j.Log.Warn(message) },
		Ignore: j.isOwnFile, IsRejects: rejects.HasList, IgnoreDirs: []string{j.Rejects, j.Feed.Dir()},
	}
	listing, err := source.Discover(ctx, j.Sources, options)
	if errors.Is(err, source.ErrNoFiles) {
		return nil, &UsageError{Err: err}
	}
	if err != nil {
		return nil, err
	}
	dump, err := mongodump.ReadFolder(ctx, listing, j.Format.Records)
	if err == nil && !strings.Contains(j.Collection, "{name") && !j.MixedColumns {
		err = dump.AskIfSeveral()
	}
	if err != nil {
		listing.Close()
		return nil, err
	}
	listing.Files = dump.Files
	j.noteLeftOut(listing, dump.Survey)
	return &listed{Listing: listing, dumped: dump.PartOf}, nil
}

// noteLeftOut tells of what some files hold beside records. Records that cannot be loaded are a gap.
func (j *Job) noteLeftOut(listing *source.Listing, survey format.Survey) {
	if len(survey.LeftOut) > 0 {
		j.Log.Warn("left out: " + strings.Join(survey.LeftOut, ", "))
	}
	listing.Unmarked = append(listing.Unmarked, survey.Missing...)
}

// isOwnFile reports whether a name is that of a file which docload writes beside its work.
func (j *Job) isOwnFile(name string) bool {
	return rejects.IsList(name) || j.Changes != "" && j.isChangesFile(name)
}

func (j *Job) isChangesFile(name string) bool {
	before, after, isOfMany := strings.Cut(filepath.Base(j.changesFile()), source.NameToken)
	if isOfMany && before != "" {
		return strings.HasPrefix(name, before) && strings.HasSuffix(name, after)
	}
	return name == filepath.Base(j.changesFile())
}

func (j *Job) changesFile() string { return source.WithDate(j.Changes, source.Today(j.Timezone)) }

// discoverNamed has the run go on with the files that the settings name, or that it was given as its part.
func (r *run) discoverNamed(ctx, stopping context.Context) error {
	if part := r.job.part; part != nil {
		r.listing = part.listing.Part(slices.Clone(part.listing.Files))
		r.scope = part.scope
		return nil
	}
	return r.discover(ctx, stopping, r.job.scope())
}

// discover has the run go on with the files within a scope. It ends with stopping, but the listing goes
// on using ctx afterwards.
func (r *run) discover(ctx, stopping context.Context, within scope) error {
	if r.job.isFeed() {
		return nil
	}
	listing, within, err := r.job.discover(ctx, stopping, within)
	if err != nil {
		return err
	}
	r.listing.Close()
	r.listing, r.scope = listing.Listing, within
	if r.job.part == nil {
		return nil
	}
	context.AfterFunc(ctx, listing.Close)
	r.listing, err = r.job.part.within(stopping, listing)
	return err
}

// discover also returns the scope that the listing turned out to have.
func (j *Job) discover(ctx, stopping context.Context, within scope) (*listed, scope, error) {
	finding, cancel := context.WithCancelCause(ctx)
	defer context.AfterFunc(stopping, func() { cancel(context.Cause(stopping)) })()
	within.mayLackDays = j.Date != ""
	listing, err := j.find(finding, within)
	if err != nil {
		return nil, within, err
	}
	if within.newestOnly {
		newest := ledger.DayNumberOf(listing.Days[0])
		if age := within.days.Last() - newest; age > 1 {
			j.Log.Warn(fmt.Sprintf("the newest files are %d days old; with --date today a missing one is exit 3", age))
		}
		within.days = numbers.Between(newest, newest)
	}
	if j.Prune && slices.ContainsFunc(listing.Files, isStream) {
		listing.Close()
		return nil, within, Usagef("--prune cannot tell that a pipe is complete; load from files")
	}
	return listing, within, nil
}

func isStream(f *source.File) bool { return f.Identity == "" }
