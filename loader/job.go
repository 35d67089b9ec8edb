// Package loader streams files into a document database: in order, exactly once, writing only what
// changed, in flat memory. Describe the work in a Job and give it to Run with a Target.
package loader

import (
	"cmp"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/feed"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/internal/commit"
	"github.com/docload/docload/loader/internal/tally"
	"github.com/docload/docload/loader/shape"
	"github.com/docload/docload/loader/source"
	"github.com/docload/docload/loader/target"
)

// Mode says what a record does to a stored document with its key.
type Mode = commit.Mode

// The modes.
const (
	ModeInsert    = commit.ModeInsert    // a stored document that differs is a reject
	ModeInsertNew = commit.ModeInsertNew // stored documents are skipped
	ModeUpsert    = commit.ModeUpsert    // replace
	ModeMerge     = commit.ModeMerge     // objects merge deeply; arrays are replaced
	ModeDelete    = commit.ModeDelete
)

// Modes lists them all.
func Modes() []Mode { return []Mode{ModeInsert, ModeInsertNew, ModeUpsert, ModeMerge, ModeDelete} }

// Compare says when stored documents are read so that only changes are written.
type Compare = commit.Compare

// The choices of Compare.
const (
	CompareAuto   = commit.CompareAuto // while it pays
	CompareAlways = commit.CompareAlways
	CompareNever  = commit.CompareNever
	CompareDigest = commit.CompareDigest // only the records whose text is new
)

// Threshold is a count or, if IsPercent is set, a percentage of some whole. Value is the figure.
type Threshold = tally.Threshold

// Retry says how long one call may take, as Timeout, and how long failures are ridden out, as For.
// A negative For allows no retries.
type Retry = client.Retry

// Shard is one worker's share of a job. The zero value is the whole job.
type Shard struct{ Index, Count int }

// Job describes a load. Each field matches the flag of the same name in docs/settings.md, and its
// zero value gives that flag's default.
type Job struct {
	// Collection is for RunIn, VerifyIn and CheckIn, which open the collections themselves. It may hold placeholders.
	Collection string

	Sources   []string
	Index     source.Selection
	AllowGaps bool
	Marker    string
	Date      string
	Lookback  int // days; negative for none
	Timezone  *time.Location
	Stdin     io.Reader                // what the source "-" reads; os.Stdin if nil
	Dialers   map[string]source.Dialer // by URL scheme; see package remote
	Feed      feed.Options

	Format       format.Options
	MixedColumns bool
	Shape        shape.Options
	Skip         int64
	Limit        int64

	ID       []string
	Match    []string
	Mode     Mode
	NewerBy  string
	Compare  Compare
	MixedIDs bool
	Prune    bool
	MaxPrune *Threshold
	DryRun   bool
	Create   string // Extended JSON

	EnsureIndex []string

	AcceptFields bool
	Keep         []string
	CreatedAt    string
	UpdatedAt    string
	Changes      string // the name of a file
	UndoLoads    string // --loads

	Force     bool
	IfChanged string
	IfSeen    string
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

	task          task
	isModeImplied bool
	pathFields    []string // those in the path of the target's collection
	part          *part    // nil unless it is one collection's share of a job
}

// task is the function that a Job was given to.
type task uint8

const (
	loading task = iota
	verifying
	checking   // by CheckIn
	takingBack // by Undo or Unload
)

// The defaults of a Job.
const (
	DefaultTimeout       = target.DefaultTimeout
	DefaultBatchDocs     = 500
	defaultBatchBytes    = 10_000_000
	DefaultParallelFiles = 4
	DefaultLookback      = 14
	DefaultRejects       = "docload-rejects"
	DefaultMaxRejects    = 1000
	DefaultMaxPrune      = 10 // percent
)

func (j Job) withDefaults() Job {
	j.isModeImplied = j.isModeImplied || j.Mode == ""
	if len(j.keyFields()) > 0 {
		j.Mode = cmp.Or(j.Mode, ModeUpsert)
	}
	j.Mode = cmp.Or(j.Mode, ModeInsert)
	j.Compare = cmp.Or(j.Compare, CompareAuto)
	j.Timezone = cmp.Or(j.Timezone, time.UTC)
	j.Lookback = cmp.Or(j.Lookback, DefaultLookback)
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
	j.Retry = client.WithDefaults(j.Retry)
	return j
}

// keyFields are those that the user said identify a record.
func (j *Job) keyFields() []string { return slices.Concat(j.ID, j.Match) }

// guardedFields are those whose values must be of the kind that is stored.
func (j *Job) guardedFields() []string {
	switch fields := j.keyFields(); {
	case j.MixedIDs:
		return nil
	case len(fields) == 0 && j.Mode != ModeInsert:
		return []string{document.IDField}
	default:
		return fields
	}
}

func (j *Job) catchesUp() bool {
	return j.lacksDate() && !j.NoHistory && !j.Prune
}

// findsOwnDays reports whether the run must read its history before it can look for files.
func (j *Job) findsOwnDays() bool { return j.catchesUp() && j.part == nil }

func (j *Job) lacksDate() bool { return j.Date == "" && slices.ContainsFunc(j.Sources, source.HasDate) }

// ownFields are those of a stored document that the records have no say in.
func (j *Job) ownFields() []string {
	stamps := slices.DeleteFunc([]string{j.CreatedAt, j.UpdatedAt}, func(path string) bool { return path == "" })
	return slices.Concat(j.Keep, stamps)
}

func (j *Job) sharesLease() bool {
	return j.isFeed() || j.isSharded() || j.AnyOrder && !j.Prune && j.Compare != CompareDigest
}

func (j *Job) generatesIDs() bool { return len(j.keyFields()) == 0 && j.Mode != ModeDelete }

func (j *Job) isSharded() bool { return j.Shard.Count > 1 }

func (j *Job) isSubset() bool { return j.Shape.Where != "" || j.Skip > 0 || j.Limit > 0 }

func (j *Job) isFeed() bool { return slices.ContainsFunc(j.Sources, feed.IsAddress) }

func (j *Job) overwrites() bool { return j.Mode == ModeUpsert || j.Mode == ModeMerge }

// mayUndo reports whether an older record could undo a newer one.
func (j *Job) mayUndo() bool { return j.overwrites() && j.NewerBy == "" }
