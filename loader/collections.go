package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/internal/claim"
	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/internal/naming"
	"github.com/docload/docload/loader/internal/plan"
	"github.com/docload/docload/loader/source"
)

// RunIn is Run for the collections that Job.Collection names. With {name} or {date} in that, each has a run
// of its own, once none of them has a question. The summary adds those up, and the error is their Worst.
func RunIn(ctx context.Context, database Database, job Job) (*Summary, error) {
	return runIn(ctx, database, job, Run)
}

// VerifyIn is to Verify as RunIn is to Run.
func VerifyIn(ctx context.Context, database Database, job Job) (*Summary, error) {
	if err := job.Check(); err != nil {
		return &Summary{Files: []*FileSummary{}}, err
	}
	return runIn(ctx, database, job.forVerifying(), verify)
}

// CheckIn returns the error that RunIn would before it reads its first record. It writes nothing.
// With ignoresStored set it asks nothing about what is stored, for a collection that others load first.
func CheckIn(ctx context.Context, database Database, job Job, ignoresStored bool) error {
	if err := job.Check(); err != nil {
		return err
	}
	if ignoresStored {
		job.Match, job.ID, job.MixedIDs, job.Force = nil, job.keyFields(), true, true
		job = job.withAnswers()
	}
	_, err := runIn(ctx, database, job.forChecking(), Run)
	if errors.Is(err, ErrIncomplete) {
		return nil
	}
	return err
}

// forChecking returns a dry run that ends once it has its plan.
func (j Job) forChecking() Job {
	j.task = checking
	j.DryRun = true
	j.Log = slog.New(slog.DiscardHandler)
	j.Progress = nil
	return j
}

// Open returns the one collection that a name or a path stands for. It refuses {name} and {date}.
func Open(database Database, collection string) (Target, error) {
	template, example, err := parseCollection(database, collection)
	if err == nil && !template.IsFixed() {
		return nil, Usagef("--collection %q stands for many; name one of them", collection)
	}
	return example, err
}

// parseCollection also opens a collection that the template could name.
func parseCollection(database Database, collection string) (_ naming.Template, example Target, err error) {
	if example, err = database.Collection("name"); err != nil {
		return naming.Template{}, nil, err
	}
	template, err := naming.Parse(collection, example.Limits().Path != "")
	if err == nil {
		example, err = database.Collection(template.Example())
	}
	return template, example, err
}

type runner func(context.Context, Target, Job) (*Summary, error)

func runIn(ctx context.Context, database Database, job Job, run runner) (*Summary, error) {
	template, example, err := parseCollection(database, job.Collection)
	if err != nil {
		return &Summary{Files: []*FileSummary{}}, err
	}
	if template.IsFixed() {
		job.Changes = source.WithName(job.Changes, example.Name())
		return run(ctx, example, job)
	}
	m := &multiRun{template: template, example: example, given: job, job: job.withDefaults()}
	summary := &Summary{
		Files:  []*FileSummary{},
		Target: strings.Replace(example.String(), "collection "+template.Example(), "collections "+job.Collection, 1),
	}
	started := time.Now()
	billedBefore := database.Billed()
	err = m.run(ctx, summary, run)
	summary.Seconds = time.Since(started).Seconds()
	question, _ := errors.AsType[*Question](err)
	summary.Question = cmp.Or(question, summary.Question)
	if billed := billedSince(database, billedBefore, summary.Unchanged); billed != nil { // the runs' own counts overlap
		if would := summary.Billing; would != nil && job.DryRun && job.task == loading {
			billed.Writes = would.Writes
			billed.Deletes = would.Deletes
		}
		summary.Billing = billed
	}
	return summary, err
}

// multiRun is a job whose files go into several collections.
type multiRun struct {
	template naming.Template
	example  Target // is not used as a collection, but tells of the database
	// given is the job as the runs take it, and job has its defaults.
	given, job Job
}

func (m *multiRun) run(ctx context.Context, summary *Summary, run runner) error {
	if err := m.check(); err != nil {
		return err
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	stopping := untilStopped(ctx, m.job.Stop)
	m.job.Log.Info(m.job.announcement() + summary.Target)
	found, err := m.find(ctx, stopping)
	if err != nil {
		return cmp.Or(context.Cause(stopping), err)
	}
	summary.Days = found.scope.describeDays()
	summary.Gaps = found.gapNames()
	if len(found.parts) > 1 && m.job.task == loading || m.job.task == checking {
		if err := m.askAll(ctx, found.parts); err != nil || m.job.task == checking {
			return err
		}
	}
	if err := found.calendar.Begin(stopping, found.listing.Listing, found.gaps); err != nil {
		return err
	}
	results := m.runAll(ctx, found.parts, m.given, run)
	var errs []error
	var unfinished []*source.File
	for _, result := range results {
		result.addTo(summary)
		errs = append(errs, result.namedError())
		if !result.isFinished(m.job.AllowGaps) {
			unfinished = append(unfinished, result.part.listing.Files...)
		}
	}
	if context.Cause(stopping) == nil {
		errs = append(errs, found.calendar.End(stopping, found.listing.Listing, unfinished))
	}
	errs = append(errs, outcome{}.incomplete(&Summary{Gaps: summary.Gaps}, m.job.AllowGaps))
	worst := Worst(errs, summary.Written+summary.Pruned > 0 && !m.job.DryRun)
	faulty := len(slices.DeleteFunc(results, func(r *result) bool { return r.err == nil }))
	if faulty > 1 && !errors.Is(worst, ErrStopped) {
		m.job.Log.Warn(fmt.Sprintf("%d collections are incomplete or have failed; the error at the end names only one", faulty))
	}
	return worst
}

func (m *multiRun) check() error {
	if _, err := m.given.checkFor(m.example); err != nil {
		return err
	}
	m.job.pathFields = m.given.pathFields
	switch {
	case m.job.isFeed():
		return Usagef("a feed has no file or day to name a collection after; write --collection without {name} and {date}")
	case m.job.Changes != "" && !strings.Contains(m.job.Changes, source.NameToken):
		return Usagef("each collection needs a file of changes of its own; " +
			"put {name} into --changes, as in 'changes_{name}.ndjson.zst'")
	}
	return nil
}

// findings are the files of all the collections.
type findings struct {
	calendar *claim.Calendar
	listing  *listed
	scope    scope
	gaps     []plan.Gap // that are no one collection's
	parts    []*part
}

func (f *findings) gapNames() (names []string) {
	for _, gap := range f.gaps {
		names = append(names, gap.Name)
	}
	return names
}

// find lists the files once for all. The listing is closed when ctx ends.
func (m *multiRun) find(ctx, stopping context.Context) (_ *findings, err error) {
	job := &m.job
	if _, err := Reach(stopping, m.example); err != nil {
		return nil, err
	}
	shared := job.newShared(m.example.Limits())
	caller := client.NewCaller(stopping, job.Retry, shared.pacers.SlowDown, job.Log)
	found := &findings{scope: job.scope()}
	found.calendar, err = claim.OpenCalendar(stopping, job.historyItems(m.example, m.template.String, caller), job.forClaim())
	if err != nil {
		return nil, err
	}
	if job.catchesUp() {
		found.scope.days = found.calendar.DaysDue(source.Today(job.Timezone), max(job.Lookback, 0))
		found.scope.isKnown = found.calendar.HasHadFiles
	}
	if found.listing, found.scope, err = job.discover(ctx, stopping, found.scope); err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, found.listing.Close)
	if job.catchesUp() || found.scope.newestOnly {
		job.Log.Info("looking at " + strings.Join(found.scope.describeDays(), ", "))
	}
	var notLoaded format.Survey
	if found.parts, notLoaded, err = m.split(stopping, found.listing); err != nil {
		return nil, err
	}
	job.noteLeftOut(found.listing.Listing, notLoaded)
	found.gaps = found.calendar.Gaps(found.listing.Listing)
	for _, gap := range found.gaps {
		job.Log.Warn("missing: " + gap.Name)
	}
	for _, p := range found.parts {
		p.scope = found.scope
		p.gaps = found.gapNames()
		p.shared = shared
	}
	return found, err
}

// askAll returns the first question or fault of usage that any collection has.
func (m *multiRun) askAll(ctx context.Context, parts []*part) error {
	for _, result := range m.runAll(ctx, parts, m.given.forChecking(), Run) {
		if _, isUsage := errors.AsType[*UsageError](result.err); isUsage || errors.Is(result.err, ErrStopped) {
			return result.namedError()
		}
	}
	return nil
}
