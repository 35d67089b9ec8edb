// Package tally counts what a run has done, for its progress, its summary and its reject budget.
package tally

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/record"
)

// Counts account for a run's records: Read = Written + Unchanged + Skipped + Rejected.
type Counts struct {
	history.Counts
	Pruned int64 `json:"pruned"` // documents deleted because no record has them any more
}

// Warning counts values that were stored in another form than their records gave them.
type Warning struct {
	Collection string `json:"collection,omitempty"` // where a job has several
	Field      string `json:"field,omitempty"`
	Text       string `json:"text"`
	Count      int64  `json:"count"`
}

func (w Warning) String() string {
	text := fmt.Sprintf("%v (%d×)", &document.FieldError{Field: w.Field, Reason: w.Text}, w.Count)
	if w.Collection != "" {
		return w.Collection + ": " + text
	}
	return text
}

// Progress is a run's state at one moment. Bytes are counted as the sources have them.
type Progress struct {
	Counts
	Bytes, TotalBytes     int64 // the total is negative when unknown
	FilesDone, TotalFiles int
	Active                []FileProgress
}

// FileProgress is a file that is being read.
type FileProgress struct {
	Name        string
	Bytes, Size int64
	Records     int64
}

// Tally is one run's counts. Its methods, and those of its files, may be called at once.
type Tally struct {
	mu              sync.Mutex
	progress        Progress // but for the files that are active
	added, repeated int64
	seen            seenKeys
	warnings        document.Warnings
	budget          RejectBudget
	active          []*File
	notes           map[*File][]string // few files have any, and there may be very many files
	sourcesWaits    time.Duration      // of the files that are finished
}

// New returns a Tally of no files.
func New(budget RejectBudget) *Tally { return &Tally{budget: budget, notes: map[*File][]string{}} }

// File is the counts of one file, or of a whole feed.
type File struct {
	Traffic input.Traffic

	tally        *Tally
	name         string
	size         int64
	counts       Counts
	settledBytes int64 // decompressed
	isFinished   bool
}

// AddFile expects a file. What earlier runs read of it counts against the reject budget too.
func (t *Tally) AddFile(name string, size int64, earlier history.Counts) *File {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.budget.counts.Add(earlier)
	t.progress.TotalFiles++
	if size < 0 || t.progress.TotalBytes < 0 {
		t.progress.TotalBytes = -1
	} else {
		t.progress.TotalBytes += size
	}
	return &File{tally: t, name: name, size: size}
}

// Notes returns what the user should know of how the file was read.
func (f *File) Notes() []string {
	f.tally.mu.Lock()
	defer f.tally.mu.Unlock()
	return f.tally.notes[f]
}

// Begin shows the file as being read, and keeps the notes on its layout.
func (f *File) Begin(notes ...string) {
	f.tally.mu.Lock()
	defer f.tally.mu.Unlock()
	if len(notes) > 0 {
		f.tally.notes[f] = notes
	}
	f.tally.active = append(f.tally.active, f)
}

// Count adds settled records, and returns their own counts.
func (f *File) Count(records []record.Record, warnings document.Warnings, bytes int64) (counts history.Counts) {
	t := f.tally
	t.mu.Lock()
	defer t.mu.Unlock()
	t.budget.renewIfDue()
	for i := range records {
		r := &records[i]
		isRepeat := r.Key != nil && !r.HasGeneratedKey && r.Outcome != record.Deferred &&
			r.Outcome != record.Rejected && t.seen.add(r.Hash)
		switch r.Outcome {
		case record.PassedOver:
			continue
		case record.Deferred:
			t.budget.count(1, false)
			continue
		case record.Added:
			t.added++
			counts.Written++
		case record.Changed:
			if isRepeat {
				t.repeated++
			}
			counts.Written++
		case record.Unchanged:
			counts.Unchanged++
		case record.Skipped:
			counts.Skipped++
		default:
			counts.Rejected++
		}
		counts.Read++
		read := int64(1)
		if r.WasDeferred { // the budget has counted it
			read = 0
		}
		t.budget.count(read, r.Outcome == record.Rejected)
	}
	f.counts.Add(counts)
	f.settledBytes += bytes
	t.progress.Add(counts)
	t.warnings.AddAll(warnings)
	return counts
}

// CountPruned adds documents that were deleted as the file no longer has them.
func (f *File) CountPruned(documents int) {
	f.tally.CountPruned(documents)
	f.tally.mu.Lock()
	defer f.tally.mu.Unlock()
	f.counts.Pruned += int64(documents)
}

// CountPruned adds documents that were deleted as no file has them.
func (t *Tally) CountPruned(documents int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.progress.Pruned += int64(documents)
}

// Finish ends a file that is all in.
func (f *File) Finish() {
	t := f.tally
	t.mu.Lock()
	defer t.mu.Unlock()
	f.isFinished = true
	if at := slices.Index(t.active, f); at >= 0 {
		t.active = slices.Delete(t.active, at, at+1)
	}
	t.progress.FilesDone++
	t.progress.Bytes += f.Traffic.Received()
	t.sourcesWaits += f.Traffic.Waited()
}

// Result returns the file's counts, and whether it is all in.
func (f *File) Result() (_ Counts, isFinished bool) {
	f.tally.mu.Lock()
	defer f.tally.mu.Unlock()
	return f.counts, f.isFinished
}

// CheckRejects returns an error once the reject budget has been spent.
func (t *Tally) CheckRejects(atEnd bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.budget.judge(atEnd)
	return t.budget.spent
}

// Progress returns the run's state.
func (t *Tally) Progress() Progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.progress
	for _, f := range t.active {
		// Reading runs megabytes ahead, so only the settled share of what has been read counts.
		bytes := f.Traffic.ReceivedFor(f.settledBytes)
		now.Bytes += bytes
		now.Active = append(now.Active, FileProgress{Name: f.name, Bytes: bytes, Size: f.size, Records: f.counts.Read})
	}
	return now
}

// Result is a run's counts at its end.
type Result struct {
	Counts
	Added, Repeated int64 // of the records that were written
	Warnings        []Warning
	SourcesWaits    time.Duration // how long reading them took
}

// Result returns the run's counts.
func (t *Tally) Result() Result {
	t.mu.Lock()
	defer t.mu.Unlock()
	result := Result{
		Counts:       t.progress.Counts,
		Added:        t.added,
		Repeated:     t.repeated,
		Warnings:     ListWarnings(t.warnings),
		SourcesWaits: t.sourcesWaits,
	}
	for _, f := range t.active {
		result.SourcesWaits += f.Traffic.Waited()
	}
	return result
}

// ListWarnings puts the commonest first.
func ListWarnings(warnings document.Warnings) (list []Warning) {
	for warning, count := range warnings {
		list = append(list, Warning{Field: warning.Field, Text: warning.Text, Count: count})
	}
	slices.SortFunc(list, func(a, b Warning) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Text, b.Text))
	})
	return list
}
