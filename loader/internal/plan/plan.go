// Package plan decides what a run does with each file, or asks one question. It writes nothing and has no
// clock: the plan is a function of the listing, the job, and what the History and the Files answer.
package plan

import (
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/source"
)

// Job is the settings that the plan depends on.
type Job struct {
	Selection string // see ledger.Delivery for these three
	Settings  string
	Filter    string
	// CountsRecords says that what the filter takes of a file depends on the files before it.
	CountsRecords bool

	IfChanged, IfSeen string
	Force, Prune      bool
	MixedIDs          bool
	MayBeUndone       bool
	Verifies          bool // as Force, but a copy stays left out
	MixedColumns      bool // tables need not be alike
	GeneratesIDs      bool
	// IDsMove says that where a generated ID is stored depends on its record.
	IDsMove bool
	// OnlyAdds says that no document can be replaced. The caller refuses a changed file that has any.
	OnlyAdds bool
	// KeepsOrder says that an older record could undo a newer one, and that this matters.
	KeepsOrder bool
	// IsOwn reports whether this worker loads a file.
	IsOwn func(*source.File) bool
	// IsTooMany reports whether it is suspect that so many of a file's documents would go.
	IsTooMany func(deleted, of int64) bool
}

// History is what the planner asks of a ledger.Ledger.
type History interface {
	State() ledger.State
	Series(*source.Series) *ledger.Series
	ByName([]*source.File) ([]ledger.Named, error)
	ByNumber(int64) (*ledger.Delivery, error)
	ByBeginning([]ledger.Beginning) ([][]*ledger.Delivery, error)
	WasAppended(name string, content input.Mark) (bool, error)
	AtPositions(series *ledger.Series, positions, except numbers.List) ([]ledger.Placed, error)
	VisitRuns(backTo int64, visit func(*ledger.Run) bool) error
}

// Files is what the planner asks of the sources.
type Files interface {
	// Marks reads a file and calls visit with the mark after each record, until visit returns false.
	Marks(file *source.File, visit func(input.Mark) bool) error
	// VerbatimMarks is Marks for a reading that follows no convention; see format.Hints.
	VerbatimMarks(file *source.File, visit func(input.Mark) bool) error
	// Probe reads the start of each file.
	Probe([]*source.File) []Probe
	// Look is source.Listing.Look.
	Look(identity string) (*source.File, error)
}

// Probe is what the start of a file shows.
type Probe struct {
	Milestones []input.Mark // up to ledger.HeadRecords
	NeedsIDs   bool         // its records would be given generated IDs
	Columns    []string     // if it is a table
	Err        error
}

// Plan returns a step for each of this worker's files, in the order of loading. A question is an error
// that holds a *usage.Question.
func Plan(listing []*source.File, job Job, past History, files Files) ([]*Step, error) {
	p := planner{job: job, past: past, files: files, state: past.State()}
	for _, stage := range []func() error{
		func() error { return p.identify(listing) },
		p.judgeEach,
		p.skipTakenBack,
		p.reloadRedelivered,
		p.checkLayouts,
		p.checkIDs,
		p.checkShrinking,
		p.checkDay,
		p.keepOrder,
		p.checkLayouts, // of the files that keepOrder has added
	} {
		if err := stage(); err != nil {
			return nil, err
		}
	}
	return p.steps, nil
}

type planner struct {
	job   Job
	past  History
	files Files
	state ledger.State
	steps []*Step
}

// sequence is the one that this run will have.
func (p *planner) sequence() int64 { return p.state.Sequence + 1 }
