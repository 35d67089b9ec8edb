// Package loader streams files into a document database: in order, exactly once, writing only what
// changed, in flat memory. Describe the work in a Job and give it to Run with a Target.
package loader

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/docload/docload/loader/feed"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/shape"
	"github.com/docload/docload/loader/source"
)

// Mode says what a record does to a stored document with its key.
type Mode string

// The modes.
const (
	ModeInsert    Mode = "insert"     // a stored document that differs is a reject
	ModeInsertNew Mode = "insert-new" // stored documents are skipped
	ModeUpsert    Mode = "upsert"     // replace
	ModeMerge     Mode = "merge"      // objects merge deeply; arrays are replaced
	ModeDelete    Mode = "delete"
)

// Modes lists them all.
func Modes() []Mode { return []Mode{ModeInsert, ModeInsertNew, ModeUpsert, ModeMerge, ModeDelete} }

// Compare says when stored documents are read so that only changes are written.
type Compare string

// The choices of Compare.
const (
	CompareAuto   Compare = "auto" // while it pays
	CompareAlways Compare = "always"
	CompareNever  Compare = "never"
)

// Threshold is a count, or a percentage of some whole.
type Threshold struct {
	Value     float64
	IsPercent bool
}

func (t Threshold) String() string {
	if t.IsPercent {
		return fmt.Sprintf("%g%%", t.Value)
	}
	return fmt.Sprintf("%.0f", t.Value)
}

func (t Threshold) exceededBy(count, whole int64) bool {
	if t.IsPercent {
		return float64(count)*100 > t.Value*float64(whole)
	}
	return float64(count) > t.Value
}

// Shard is one worker's share of a job. The zero value is the whole job.
type Shard struct{ Index, Count int }

// Job describes a load. Each field matches the flag of the same name in docs/settings.md, and its
// zero value gives that flag's default.
type Job struct {
	Sources   []string
	Index     source.Selection
	AllowGaps bool
	Date      string
	Timezone  *time.Location
	Stdin     io.Reader                // what the source "-" reads; os.Stdin if nil
	Dialers   map[string]source.Dialer // by URL scheme; see package remote
	Feed      feed.Options

	Format format.Options
	Shape  shape.Options
	Skip   int64
	Limit  int64

	ID       []string
	Match    []string
	Mode     Mode
	NewerBy  string
	Compare  Compare
	MixedIDs bool
	Prune    bool
	MaxPrune *Threshold
	DryRun   bool

	Force     bool
	IfChanged string
	AnyOrder  bool
	NoHistory bool
	Shard     Shard

	Rejects    string
	MaxRejects *Threshold

	BatchDocs     int
	BatchBytes    int
	Workers       int
	ParallelFiles int
	MaxRate       float64
	RampStart     float64
	NoRamp        bool
	Retry         Retry

	// Stop, once closed, has the run finish what is in flight and return ErrStopped. Ending the
	// context stops it at once.
	Stop <-chan struct{}
	// Log takes messages for people. Nil discards them.
	Log *slog.Logger
	// Progress is called a few times a second from one goroutine, and once at the end.
	Progress func(Progress)
}

// The defaults of a Job.
const (
	DefaultBatchDocs     = 500
	defaultBatchBytes    = 10_000_000
	DefaultParallelFiles = 4
	DefaultRejects       = "docload-rejects"
	DefaultMaxRejects    = 1000
	DefaultMaxPrune      = 10 // percent
)

func (j Job) withDefaults() Job {
	if j.Mode == "" {
		if j.Mode = ModeInsert; len(j.keyFields()) > 0 {
			j.Mode = ModeUpsert
		}
	}
	j.Compare = cmp.Or(j.Compare, CompareAuto)
	j.Timezone = cmp.Or(j.Timezone, time.UTC)
	j.Rejects = cmp.Or(j.Rejects, DefaultRejects)
	j.MaxRejects = cmp.Or(j.MaxRejects, &Threshold{Value: DefaultMaxRejects})
	j.MaxPrune = cmp.Or(j.MaxPrune, &Threshold{Value: DefaultMaxPrune, IsPercent: true})
	j.BatchDocs = cmp.Or(j.BatchDocs, DefaultBatchDocs)
	j.BatchBytes = cmp.Or(j.BatchBytes, defaultBatchBytes)
	j.ParallelFiles = cmp.Or(j.ParallelFiles, DefaultParallelFiles)
	j.Stdin = cmp.Or[io.Reader](j.Stdin, os.Stdin)
	j.Log = cmp.Or(j.Log, slog.New(slog.DiscardHandler))
	if j.isFeed() {
		const forEver = 100 * 365 * 24 * time.Hour // giving up would lose what the provider sends next
		j.Retry.For = cmp.Or(j.Retry.For, forEver)
	}
	j.Retry = j.Retry.withDefaults()
	return j
}

// keyFields are those that the user said identify a record.
func (j *Job) keyFields() []string { return slices.Concat(j.ID, j.Match) }

func (j *Job) generatesIDs() bool { return len(j.keyFields()) == 0 && j.Mode != ModeDelete }

func (j *Job) isSubset() bool { return j.Shape.Where != "" || j.Skip > 0 || j.Limit > 0 }

func (j *Job) isFeed() bool { return slices.ContainsFunc(j.Sources, feed.IsAddress) }

func (j *Job) overwrites() bool { return j.Mode == ModeUpsert || j.Mode == ModeMerge }

// fingerprint covers every setting that changes what a file writes. It is a stored format: a new
// setting must be left out while it has its default.
func (j *Job) fingerprint() string {
	settings, _ := json.Marshal(struct { // plain strings cannot fail
		Mode    Mode           `json:"mode"`
		ID      []string       `json:"id,omitempty"`
		Match   []string       `json:"match,omitempty"`
		NewerBy string         `json:"newer_by,omitempty"`
		Format  format.Options `json:"format"`
		Shape   shape.Options  `json:"shape"`
	}{j.Mode, j.ID, j.Match, j.NewerBy, j.Format, j.Shape})
	return fmt.Sprintf("%.12x", sha256.Sum256(settings))
}
