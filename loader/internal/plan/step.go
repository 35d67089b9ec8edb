package plan

import (
	"cmp"
	"slices"
	"unique"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/source"
)

// Action is what a run does with a file.
type Action uint8

// The actions.
const (
	Skip     Action = iota
	Withdraw        // skip it, and remember that it is a copy
	Continue        // load it from its watermark
	Start           // load it from its first record
)

// Step is what a run does with one file.
type Step struct {
	File   *source.File
	Action Action
	Reason string // why it is skipped, continued or loaded again; empty for a new one
	Place  string // the name by which it is ordered among others
	Filter string // the job's, as it applies to this file

	// Found is the file's delivery as the history has it, or nil if it is to have a new one. That may
	// have a Number already.
	Found  *ledger.Delivery
	Number int64
	// Other is the delivery that a withdrawn file is a copy of, or else the one that loses its name to this file.
	Other *ledger.Delivery

	// The rest is for a file that is loaded.
	Head     input.Mark
	NeedsIDs bool
	Undoes   int64 // see ledger.Delivery
	Err      error // it cannot be read, which ends the run when its turn comes

	content        contentMatch
	isProbed       bool
	columns        unique.Handle[string] // of a table, each on a line; many files have the same
	isCopy         bool                  // the file has the records of Other
	hasMore        bool                  // it has more records after those
	staysTakenBack bool                  // it is skipped, as it was undone or unloaded
}

// Loads reports whether the file's records are read and written.
func (s *Step) Loads() bool { return s.Action >= Continue }

// start has the file loaded from its first record.
func (s *Step) start(reason string) {
	s.Action = Start
	s.Reason = reason
}

// HasNewContent reports whether the records are others than the delivery has had.
func (s *Step) HasNewContent() bool { return s.Found == nil || s.content == different }

// MendsLastRecord reports whether the delivery's last record was rejected, and is now another.
func (s *Step) MendsLastRecord() bool { return s.content == lastMended }

// KeepsProgress reports whether what earlier runs have counted of the file still stands.
func (s *Step) KeepsProgress() bool { return s.Found != nil && s.Action != Start }

// EarlierCounts returns what earlier runs have counted of a file that is continued.
func (s *Step) EarlierCounts() (counts history.Counts) {
	if s.KeepsProgress() {
		counts = s.Found.Counts
		counts.Rejected = s.Found.Rejects()
	}
	if s.Action == Continue && s.MendsLastRecord() {
		counts.Rejected = max(counts.Rejected-1, 0)
	}
	return counts
}

// SkippedRecords returns how many records a file that is skipped has, as far as that is known.
func (s *Step) SkippedRecords() int64 { return cmp.Or(s.Found, s.Other).Watermark.Records }

// EarlierRejects returns the rejects of earlier runs that this one must answer for, so that a retry
// cannot turn a failure green: those of the runs that it continues, and if it loads nothing, all.
func EarlierRejects(steps []*Step) (rejects int64) {
	cutShort := map[int64]bool{} // by sequence
	for _, step := range steps {
		if step.Found != nil && step.Found.State == history.Pending {
			cutShort[step.Found.Sequence] = true
		}
	}
	isIdle := !slices.ContainsFunc(steps, (*Step).Loads)
	for _, step := range steps {
		if step.KeepsProgress() && (isIdle || step.Loads() || cutShort[step.Found.Sequence]) {
			rejects += step.EarlierCounts().Rejected
		}
	}
	return rejects
}

// IsDeliveredAgain reports whether the file was written anew, or a link was pointed at it, since it was last met.
func (s *Step) IsDeliveredAgain() bool {
	d, f := s.Found, s.File
	isRelinked := f.Dated == nil && f.LinkedAt/1e6 > d.Updated.UnixMilli()
	return d.Name == f.Identity && (isRelinked || d.Stamp.Delivery != ledger.StampOf(f.Stamp).Delivery)
}
