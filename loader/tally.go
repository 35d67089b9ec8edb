package loader

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/docload/docload/internal/ledger"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/history"
)

const (
	// A percentage of rejects is judged only from this many records on, and again at the end.
	fewestForPercent = 1000
	// A feed's reject budget starts afresh after this many records, or this much time.
	feedBudgetRecords = 100_000
	feedBudgetPeriod  = time.Hour
)

// tally holds a run's counts and its files' entries. The settler changes them, and checkpoints and
// progress reports take copies.
type tally struct {
	maxRejects      Threshold
	endless, subset bool

	mu       sync.Mutex
	total    Counts
	added    int64
	warnings document.Warnings
	// budgeted also has what earlier runs read of the files that this one continues.
	budgeted    history.Counts
	budgetSince time.Time

	active        []*file
	changed       []*file // since the last checkpoint
	progress      Progress
	sourceSeconds float64
}

func (t *tally) begin(f *file) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.active = append(t.active, f)
}

func (t *tally) touch(f *file) {
	if n := len(t.changed); (f.tracked || f.done != nil) && (n == 0 || t.changed[n-1] != f) {
		t.changed = append(t.changed, f)
	}
}

// settle counts records and moves the watermark past them. It returns an error if the reject budget is spent.
func (t *tally) settle(f *file, records []record) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	counts, e := history.Counts{Read: int64(len(records))}, f.entry
	for i := range records {
		r := &records[i]
		switch r.outcome {
		case added:
			t.added++
			counts.Written++
		case changed:
			counts.Written++
		case unchanged:
			counts.Unchanged++
		case skipped:
			counts.Skipped++
		default:
			if counts.Rejected++; e.FirstReject == nil {
				e.FirstReject = new(rejectOf(r))
			}
		}
		if e.Advance(r.sum, r.outcome == rejected); r.generated {
			e.Generated = max(e.Generated, r.number)
		}
	}
	if t.endless && (t.budgeted.Read >= feedBudgetRecords || time.Since(t.budgetSince) > feedBudgetPeriod) {
		t.budgeted, t.budgetSince = history.Counts{}, time.Now()
	}
	for _, sum := range []*history.Counts{&e.Counts, &f.summary.Counts.Counts, &t.total.Counts, &t.budgeted} {
		sum.Add(counts)
	}
	t.touch(f)
	return t.checkRejects(false)
}

func (t *tally) checkRejects(atEnd bool) error {
	tooEarly := t.maxRejects.IsPercent && t.maxRejects.Value > 0 && t.budgeted.Read < fewestForPercent && !atEnd
	if tooEarly || !t.maxRejects.exceededBy(t.budgeted.Rejected, t.budgeted.Read) {
		return nil
	}
	return fmt.Errorf("%d of %d records were rejected, more than --max-rejects %s; mend their cause, or raise it",
		t.budgeted.Rejected, t.budgeted.Read, t.maxRejects)
}

func (t *tally) warn(warnings document.Warnings) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for warning, count := range warnings {
		t.warnings.Add(warning.Field, warning.Text, count)
	}
}

func (t *tally) prune(file *FileSummary, count int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.total.Pruned += count; file != nil {
		file.Pruned += count
	}
}

// finish ends a file, of which every record was seen if whole is set.
func (t *tally) finish(f *file, whole bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := f.entry
	e.State, e.Finished = history.Loaded, new(time.Now())
	if e.Window = 0; t.subset && f.tracked {
		e.State = history.Partial
	}
	if whole {
		e.Generated, e.Slack, e.Replacing = min(e.Generated, e.Watermark.Records), 0, false
	}
	f.summary.Status = StatusLoaded
	t.touch(f)
	t.active = slices.DeleteFunc(t.active, func(other *file) bool { return other == f })
	t.progress.FilesDone++
	t.progress.Bytes += f.traffic.bytes.Load()
	t.sourceSeconds += f.traffic.waiting.seconds()
}

// unsaved returns copies of the entries that changed since the last call, and the finished files
// that wait to hear of it.
func (t *tally) unsaved() (entries []*ledger.Entry, finished []*file) {
	t.mu.Lock()
	defer t.mu.Unlock()
	seen := map[*file]bool{}
	for _, f := range t.changed {
		switch f.entry.Updated = time.Now(); {
		case seen[f]:
		case f.tracked:
			entries = append(entries, new(*f.entry))
		case f.entry.State == history.Loaded:
			finished = append(finished, f)
		}
		seen[f] = true
	}
	t.changed = nil
	return entries, finished
}

func (t *tally) snapshot() Progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.progress
	now.Counts = t.total
	for _, f := range t.active {
		// Reading runs megabytes ahead, so only the settled share of what has been read counts.
		bytes := int64(float64(f.traffic.bytes.Load()) * float64(f.settledBytes.Load()) / float64(max(f.traffic.decoded.Load(), 1)))
		now.Bytes += bytes
		now.Active = append(now.Active, FileProgress{Name: f.Name, Bytes: bytes, Size: f.Size, Records: f.summary.Read})
	}
	return now
}

// listWarnings puts the commonest first.
func listWarnings(warnings document.Warnings) (list []Warning) {
	for warning, count := range warnings {
		list = append(list, Warning{Field: warning.Field, Text: warning.Text, Count: count})
	}
	slices.SortFunc(list, func(a, b Warning) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Text, b.Text))
	})
	return list
}
