package ledger

import (
	"slices"
	"time"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/source"
)

// Run is what an entry keeps of the run that loads its file.
type Run struct {
	Started    time.Time
	Sequence   int64
	Sources    string
	Settings   string
	FilesNamed int // 0 for a selection
	InFlight   int64
	Keyed      bool
	IsSubset   bool
}

// Restart has the file loaded from its first record.
func (e *Entry) Restart(run Run) {
	e.HadRecords = e.State != history.Cleared && (e.HadRecords || e.Watermark.Records > 0)
	e.Progress = Progress{Started: run.Started}
	e.Reopen(run)
}

// Reopen makes the file part of this run's own work, where it would otherwise be an earlier run's to finish.
func (e *Entry) Reopen(run Run) {
	e.Sequence = run.Sequence
	if run.FilesNamed > 0 {
		e.FilesNamed = run.FilesNamed
	}
}

// TakeBackReject moves the watermark back before the last record, which was rejected.
func (e *Entry) TakeBackReject() {
	if IsMilestone(e.Watermark) {
		e.Milestones = slices.Clone(e.Milestones[:len(e.Milestones)-1])
	}
	e.Watermark = input.Mark{Records: e.Watermark.Records - 1, Digest: *e.BeforeReject}
	e.BeforeReject = nil
	e.Counts.Read--
	e.Counts.Rejected--
	if e.Counts.Rejected == 0 {
		e.FirstReject = nil
	}
}

// Replace has the next content take the place of the documents that the file has.
func (e *Entry) Replace() { e.Replacing = true }

// Append keeps the documents that the file has, and gives the next content IDs of its own.
func (e *Entry) Append(base idbase.Base) {
	if e.Finished != nil {
		e.Appended = append(slices.Clip(e.Appended), e.Watermark)
	}
	e.IDBase = base
	e.LastGenerated, e.InFlight, e.StrayGap, e.Replacing = 0, 0, 0, false
}

// SuspectStrays is for an unfinished file that may have changed. Past its watermark it may have stored
// records that it no longer has.
func (e *Entry) SuspectStrays() {
	e.StrayGap = max(e.StrayGap, e.InFlight)
	e.Replacing = e.Replacing || e.LastGenerated > 0
}

// Claim marks the file as one that the run is about to write. If forced, it may come empty.
func (e *Entry) Claim(file source.File, run Run, isForced bool) {
	e.State = history.Pending
	if run.IsSubset {
		e.State = history.Partial
	}
	e.Finished, e.Updated = nil, run.Started
	e.Index, e.Pattern, e.Day, e.Stamp = file.Index, file.Pattern, file.Day, file.Stamp
	e.Sources, e.Settings, e.Keyed = run.Sources, run.Settings, run.Keyed
	e.InFlight = max(e.InFlight, run.InFlight)
	e.HadRecords = !isForced && (e.HadRecords || e.Watermark.Records > 0)
}

// Restamp notes that the file has another stamp, and still the same records.
func (e *Entry) Restamp(stamp source.Stamp) { e.Stamp = stamp }

// BindTo says which collection has the file's documents.
func (e *Entry) BindTo(collectionID string) { e.CollectionID = collectionID }

// Advance moves the watermark past a record that is settled.
func (e *Entry) Advance(digest uint64, wasRejected, hasGeneratedKey bool) {
	e.BeforeReject = nil
	if wasRejected {
		e.BeforeReject = new(e.Watermark.Digest)
	}
	e.Watermark = e.Watermark.Next(digest)
	if IsMilestone(e.Watermark) {
		e.Milestones = append(e.Milestones, e.Watermark.Digest)
	}
	if hasGeneratedKey {
		e.LastGenerated = max(e.LastGenerated, e.Watermark.Records)
	}
}

// Count adds the counts of settled records, and the first reject among them if there is one.
func (e *Entry) Count(counts history.Counts, firstReject *history.Reject, now time.Time) {
	e.Counts.Add(counts)
	e.Updated = now
	if e.FirstReject == nil {
		e.FirstReject = firstReject
	}
}

// Finish ends the load. If every record was seen, no ID beyond them has a document any more.
func (e *Entry) Finish(sawEveryRecord bool, now time.Time) {
	if e.State == history.Pending {
		e.State = history.Loaded
	}
	e.Finished, e.Updated, e.InFlight = &now, now, 0
	if sawEveryRecord {
		e.LastGenerated = min(e.LastGenerated, e.Watermark.Records)
		e.StrayGap, e.Replacing = 0, false
	}
}

// Waive has the sources that named an unfinished file stop missing it.
func (e *Entry) Waive() { e.Sources = "" }

// Clear forgets that the entries' files were loaded, and returns those that this changed. Unless their
// documents are surely gone, a file's IDs and digest still count: it overwrites what remains of its
// own, and another content does not do so unasked.
func Clear(entries []*Entry, surelyGone bool) (changed []*Entry) {
	for _, e := range entries {
		wasLoaded := e.State != history.Cleared && (e.State == history.Loaded || e.Watermark.Records > 0 || len(e.Appended) > 0)
		losesIDs := e.State == history.Cleared && surelyGone && e.LastGenerated > 0
		if !wasLoaded && !losesIDs {
			continue
		}
		e.State, e.Appended = history.Cleared, nil
		e.Progress = Progress{Watermark: e.Watermark, Updated: time.Now()}
		if surelyGone {
			e.LastGenerated = 0
		}
		changed = append(changed, e)
	}
	return changed
}
