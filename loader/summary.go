package loader

import (
	"cmp"
	"slices"

	"github.com/docload/docload/loader/internal/dryrun"
	"github.com/docload/docload/loader/internal/tally"
)

// Counts account for a run's records: Read = Written + Unchanged + Skipped + Rejected. Pruned counts the
// documents that were deleted because no record has them any more.
type Counts = tally.Counts

// The statuses of a file.
const (
	StatusLoaded    = "loaded"
	StatusSkipped   = "skipped"
	StatusFailed    = "failed"    // not all of it is in, perhaps because the run ended before it
	StatusWithdrawn = "withdrawn" // by Undo or Unload
)

// FileSummary is what one run did with one file.
type FileSummary struct {
	Name       string `json:"name"`
	Index      *int64 `json:"index"`
	Collection string `json:"collection,omitempty"` // where the job has several
	Status     string `json:"status"`
	Counts
	Reason string   `json:"reason,omitempty"` // why it was skipped, resumed or loaded again
	Notes  []string `json:"notes,omitempty"`  // on how it was read
	// EarlierRejects were saved by earlier runs.
	EarlierRejects int64 `json:"earlier_rejects,omitempty"`
}

// CollectionSummary is one collection's share of a Summary.
type CollectionSummary struct {
	Name string `json:"name"`
	Counts
	Added        int64   `json:"added"`
	Changed      int64   `json:"changed"`
	*Differences         // only from VerifyIn
	Compared     Compare `json:"compared,omitempty"`
	Error        string  `json:"error,omitempty"` // empty if everything is in
}

// Warning counts the values of a Field that were stored in another form than their records gave them.
type Warning = tally.Warning

// DryRun is what a run would have done, beyond its counts.
type DryRun struct {
	Added    int64     `json:"added"`
	Changed  int64     `json:"changed"` // or, in ModeDelete, deleted
	Examples []Example `json:"examples"`
}

type (
	// Example is one document that a dry run would write: its Action, its ID and the Fields that would differ.
	Example = dryrun.Example
	// FieldChange is one Field that would differ, with its Old and New value.
	FieldChange = dryrun.FieldChange
)

// Differences counts the documents that are Missing, that Differs from their records, or that are Surplus.
type Differences = dryrun.Differences

// Left is a document that Undo has left alone. Its ID is Extended JSON.
type Left struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
}

// Billing is what a run used of a service that bills by document, the history included.
type Billing struct {
	Usage
	WritesSaved int64 `json:"writes_saved"`
}

// Summary is what one run did.
type Summary struct {
	Counts
	// Of the records that were written, these made a document, and those changed or deleted one.
	Added   int64 `json:"added"`
	Changed int64 `json:"changed"`
	// Repeated counts those that overwrote an earlier record of this run. It knows the first 786,432 keys.
	Repeated     int64  `json:"repeated"`
	*Differences        // only from Verify
	Left         []Left `json:"left,omitempty"` // only from Undo; the first thousand

	Files          []*FileSummary       `json:"files"`
	Collections    []*CollectionSummary `json:"collections,omitempty"` // where the job has several
	Target         string               `json:"target,omitempty"`
	Days           []string             `json:"days,omitempty"` // that were looked at, written as for --date
	Question       *Question            `json:"question,omitempty"`
	Gaps           []string             `json:"gaps,omitempty"`
	RejectFiles    []string             `json:"reject_files,omitempty"`
	Warnings       []Warning            `json:"warnings,omitempty"`
	Billing        *Billing             `json:"billing,omitempty"`
	DryRun         *DryRun              `json:"dry_run,omitempty"`
	Compared       Compare              `json:"compared,omitempty"`
	ComparedReason string               `json:"compared_reason,omitempty"` // why that is not CompareDigest, as was asked
	Seconds        float64              `json:"seconds"`
	WaitedFor      string               `json:"waited_for,omitempty"` // source, CPU, database or rate limit
}

// Add adds what another run did, but for its time.
func (s *Summary) Add(other *Summary) {
	s.Counts.Add(other.Counts.Counts)
	s.Pruned += other.Pruned
	s.Added += other.Added
	s.Changed += other.Changed
	s.Repeated += other.Repeated
	s.Files = append(s.Files, other.Files...)
	s.RejectFiles = append(s.RejectFiles, other.RejectFiles...)
	s.Warnings = append(s.Warnings, other.Warnings...)
	s.Question = cmp.Or(s.Question, other.Question)
	for _, gap := range other.Gaps {
		if !slices.Contains(s.Gaps, gap) {
			s.Gaps = append(s.Gaps, gap)
		}
	}
	if d := other.Differences; d != nil {
		sum := cmp.Or(s.Differences, &Differences{})
		s.Differences = &Differences{
			Missing: sum.Missing + d.Missing,
			Differs: sum.Differs + d.Differs,
			Surplus: sum.Surplus + d.Surplus,
		}
	}
	if d := other.DryRun; d != nil {
		const mostExamples = 20
		examples := slices.Concat(cmp.Or(s.DryRun, &DryRun{}).Examples, d.Examples)
		s.DryRun = &DryRun{
			Added:    s.Added,
			Changed:  s.Changed,
			Examples: append([]Example{}, examples[:min(len(examples), mostExamples)]...),
		}
	}
	if b := other.Billing; b != nil {
		sum := cmp.Or(s.Billing, &Billing{})
		s.Billing = &Billing{
			Usage:       Usage{Reads: sum.Reads + b.Reads, Writes: sum.Writes + b.Writes, Deletes: sum.Deletes + b.Deletes},
			WritesSaved: s.Unchanged,
		}
	}
}
