// Package loader streams files into a document database: in order, exactly once, writing only what
// changed, in flat memory. Describe the work in a Job and give it to Run with a Target.
package loader

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/docload/docload/internal/ledger"
	"github.com/docload/docload/loader/feed"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/history"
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
	Stdin     io.Reader                // what the source "-" reads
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

// UsageError is a fault in the settings, or a question that they must answer. No record was written.
type UsageError struct{ Err error }

func (e *UsageError) Error() string { return e.Err.Error() }

func (e *UsageError) Unwrap() error { return e.Err }

// Usagef makes a UsageError.
func Usagef(format string, args ...any) error { return &UsageError{Err: fmt.Errorf(format, args...)} }

// Errors by which a run ends other than in success or plain failure.
var (
	// ErrIncomplete says that the run finished, but with rejects or missing files.
	ErrIncomplete = errors.New("not everything is in")
	// ErrHeld says that another run holds the collection.
	ErrHeld = ledger.ErrHeld
	// ErrStopped says that Job.Stop was closed.
	ErrStopped = errors.New("stopped; running it again continues from here")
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

// Check returns a UsageError for settings that have no meaning or contradict each other.
func (j Job) Check() error {
	pruneTuned := j.MaxPrune != nil
	j = j.withDefaults()
	keys := j.keyFields()
	stdins := len(slices.DeleteFunc(slices.Clone(j.Sources), func(s string) bool { return s != "-" }))
	sharded := j.Shard.Count > 1
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{len(j.Sources) == 0, "no source: name a file, a folder, a pattern or a URL, or - for standard input"},
		{stdins > 1, "standard input, -, can be read only once"},
		{!slices.Contains(Modes(), j.Mode),
			fmt.Sprintf("--mode %q is not one of insert, insert-new, upsert, merge and delete", j.Mode)},
		{!slices.Contains([]Compare{CompareAuto, CompareAlways, CompareNever}, j.Compare),
			fmt.Sprintf("--compare %q is not one of auto, always and never", j.Compare)},
		{!slices.Contains([]string{"", history.Replace, history.Append}, j.IfChanged),
			fmt.Sprintf("--if-changed %q is neither replace nor append", j.IfChanged)},
		{len(j.ID) > 0 && len(j.Match) > 0, "--id makes the document's ID and --match keeps the stored one; give one of them"},
		{slices.Contains(keys, "") || strings.ContainsRune(strings.Join(keys, "")+j.NewerBy, 0) || len(slices.Compact(slices.Sorted(slices.Values(keys)))) < len(keys),
			"--id and --match take a list of different field names"},
		{j.NewerBy != "" && !j.overwrites(), "--newer-by needs --mode upsert or merge, which --id and --match imply"},
		{min(j.BatchDocs, j.BatchBytes, j.Workers, j.ParallelFiles) < 0, "--batch-docs, --batch-bytes, --workers and --parallel-files must be positive"},
		{max(j.Workers, j.ParallelFiles) > 256, "--workers and --parallel-files go up to 256"},
		{min(j.Skip, j.Limit) < 0 || min(j.MaxRate, j.RampStart) < 0, "--skip, --limit, --max-rate and --ramp-start cannot be negative"},
		{j.NoRamp && j.RampStart > 0, "--no-ramp contradicts --ramp-start"},
		{j.NoHistory && j.IfChanged != "", "--if-changed needs the history, which --no-history turns off"},
		{j.Date != "" && !slices.ContainsFunc(j.Sources, source.HasDate), "--date needs a source with {date} in it"},
		{pruneTuned && !j.Prune, "--max-prune needs --prune"},
		{j.Prune && (stdins > 0 || j.isFeed()), "--prune cannot tell that standard input or a feed is complete; load from files"},
		{j.Prune && (len(j.Index) > 0 || j.isSubset()), "--prune would delete all that --index, --where, --skip or --limit leaves out; load everything"},
		{j.Prune && sharded, "--prune cannot go with --shard: no worker sees all the keys"},
		{j.Prune && j.Mode == ModeDelete, "--prune contradicts --mode delete"},
		{j.Prune && j.IfChanged == history.Append, "--prune implies --if-changed replace"},
		{j.Prune && j.Compare == CompareNever, "--prune compares everything, so it contradicts --compare never"},
		{j.Shard != Shard{} && (j.Shard.Index < 0 || j.Shard.Index >= j.Shard.Count), "--shard I/N needs I from 0 to N-1"},
		{sharded && !j.AnyOrder, "--shard needs --any-order: workers load different files at the same time, so a key that occurs in two files could end with the older value"},
		{sharded && (stdins > 0 || j.isFeed() || j.Skip > 0 || j.Limit > 0), "--shard splits a job by file, so it cannot go with standard input, a feed, --skip or --limit"},
		{j.isFeed() && (len(j.Sources) > 1 || len(j.Index) > 0), "a feed never ends, so it must be the only source, with no --index"},
		{j.isFeed() && !slices.Contains([]string{"", "json", "ndjson"}, j.Format.Format), "a feed is NDJSON; leave --format out"},
		{j.isFeed() && (j.DryRun || j.Skip > 0 || j.Limit > 0), "a feed cannot be replayed, so --dry-run, --skip and --limit would lose records; try docload preview"},
	} {
		if rule.broken {
			return Usagef("%s", rule.message)
		}
	}
	_, shapeErr := shape.Compile(j.Shape, j.Format.DecimalMark, false)
	_, dateErr := source.ParseDays(cmp.Or(j.Date, "today"), source.Today(j.Timezone))
	if dateErr != nil {
		dateErr = fmt.Errorf("--date: %w", dateErr)
	}
	var feedErr error
	if j.isFeed() {
		feedErr = feed.CheckAddress(j.Sources[0])
	}
	if err := cmp.Or(j.Format.Check(), shapeErr, dateErr, feedErr); err != nil {
		return &UsageError{Err: err}
	}
	return nil
}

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
