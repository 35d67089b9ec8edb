package plan

import (
	"cmp"
	"slices"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/source"
)

// UnlistedError is the question about later deliveries that the listing lacks. If it was narrowed to some days or
// indexes, their files may still be there, and the caller should look at these positions and plan again.
type UnlistedError struct {
	Days, Indexes numbers.List
	Question      error
}

func (u *UnlistedError) Error() string { return u.Question.Error() }

func (u *UnlistedError) Unwrap() error { return u.Question }

// checkLaterAreThere looks in each series for deliveries that a step would undo, and that no step has.
func (p *planner) checkLaterAreThere() error {
	var listed numbers.List
	var all []*source.Series
	// causes has, by groupOf, the steps that undo more than those before them.
	causes := map[*source.Series][]*Step{}
	for _, step := range p.steps {
		if step.Found != nil {
			listed = numbers.Append(listed, step.Found.Number)
		}
		series := SeriesOf(step.File)
		if series == nil {
			continue
		}
		if step.File.Dated != nil && !slices.Contains(all, series) {
			all = append(all, series)
		}
		group := groupOf(step.File)
		earlier := causes[group]
		undoesMore := earlier == nil || step.Undoes < earlier[len(earlier)-1].Undoes
		if !step.Loads() || step.Undoes >= p.sequence() || !undoesMore {
			continue
		}
		causes[group] = append(earlier, step)
		if earlier == nil && group != nil {
			all = append(all, series)
		}
	}
	listed = numbers.Union(listed)
	for _, series := range all {
		steps, isNumbered := causes[series]
		if !isNumbered {
			steps = causes[nil]
		}
		if err := p.checkSeries(p.past.Series(series), steps, listed, !isNumbered); err != nil {
			return err
		}
	}
	return nil
}

// groupOf returns the series within which a file is ordered. All those with {date} take turns, so they are one
// group, which is nil.
func groupOf(file *source.File) *source.Series {
	if file.Dated != nil {
		return nil
	}
	return file.Numbered
}

func (p *planner) checkSeries(series *ledger.Series, causes []*Step, listed numbers.List, isDated bool) error {
	if len(causes) == 0 {
		return nil
	}
	later, err := p.deliveriesFrom(series, PositionOf(causes[0].File), listed)
	if err != nil {
		return err
	}
	var cause *Step
	var undone []ledger.Placed
	var positions numbers.List
	for _, d := range later {
		at := slices.IndexFunc(causes, func(step *Step) bool { return step.wouldUndo(d) })
		if at >= 0 {
			cause = cmp.Or(cause, causes[at])
			undone = append(undone, d)
			positions = numbers.Append(positions, d.At)
		}
	}
	if cause == nil {
		return nil
	}
	unlisted := &UnlistedError{Question: askAboutLater(cause, undone, p.lastDay())}
	if isDated {
		unlisted.Days = numbers.Union(positions)
	} else {
		unlisted.Indexes = numbers.Union(positions)
	}
	return unlisted
}

// lastDay returns the last day that the job's series have had, or have now.
func (p *planner) lastDay() (last int64) {
	for _, step := range p.steps {
		if dated := step.File.Dated; dated != nil {
			last = max(last, PositionOf(step.File), p.past.Series(dated).Known().Delivered.Last())
		}
	}
	return last
}

func (s *Step) wouldUndo(d ledger.Placed) bool {
	hasWritten := d.Watermark.Records > 0 && !d.IsCleared() && (d.State == history.Loaded || d.State == history.Pending)
	isLater := cmp.Or(cmp.Compare(d.At, PositionOf(s.File)), source.CompareNaturally(d.Place(), s.Place)) > 0
	return hasWritten && isLater && d.Sequence >= s.Undoes
}

// deliveriesFrom returns those that a series has had at a position or later, except some.
func (p *planner) deliveriesFrom(series *ledger.Series, position int64, except numbers.List) ([]ledger.Placed, error) {
	const beyondAll = 1 << 62
	positions := series.Known().Delivered.Within(numbers.Between(position, beyondAll))
	return p.past.AtPositions(series, positions, except)
}
