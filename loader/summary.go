package loader

import (
	"fmt"
	"time"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/history"
)

// Counts account for a run's records: Read = Written + Unchanged + Skipped + Rejected.
type Counts struct {
	history.Counts
	Pruned int64 `json:"pruned"` // documents deleted because no record has them any more
}

// The statuses of a file.
const (
	StatusLoaded  = "loaded"
	StatusSkipped = "skipped"
	StatusFailed  = "failed" // not all of it is in, perhaps because the run ended before it
)

// FileSummary is what one run did with one file.
type FileSummary struct {
	Name   string `json:"name"`
	Index  *int64 `json:"index"`
	Status string `json:"status"`
	Counts
	Reason string `json:"reason,omitempty"` // why it was skipped, resumed or loaded again
	// EarlierRejects were saved by earlier runs.
	EarlierRejects int64 `json:"earlier_rejects,omitempty"`
}

// Warning counts values that were stored in another form than their records gave them.
type Warning struct {
	Field string `json:"field,omitempty"`
	Text  string `json:"text"`
	Count int64  `json:"count"`
}

func (w Warning) String() string {
	return fmt.Sprintf("%v (%d×)", &document.FieldError{Field: w.Field, Reason: w.Text}, w.Count)
}

// Billing is what a run used of a service that bills by document, the history included.
type Billing struct {
	Usage
	WritesSaved int64 `json:"writes_saved"`
}

// Summary is what one run did.
type Summary struct {
	Counts
	Files       []*FileSummary `json:"files"`
	Target      string         `json:"target,omitempty"`
	Gaps        []string       `json:"gaps,omitempty"`
	RejectFiles []string       `json:"reject_files,omitempty"`
	Warnings    []Warning      `json:"warnings,omitempty"`
	Billing     *Billing       `json:"billing,omitempty"`
	DryRun      *DryRun        `json:"dry_run,omitempty"`
	Seconds     float64        `json:"seconds"`
	WaitedFor   string         `json:"waited_for,omitempty"` // source, CPU, database or rate limit
}

// ProgressEvery is how often Job.Progress is called.
const ProgressEvery = 200 * time.Millisecond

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
