package plan

import (
	"cmp"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/source"
)

// keepOrder has one rule: a delivery must not undo a later one. So the later files are loaded again after
// it, as its followers. That is a question if one of them is not there, or may be a leftover.
func (p *planner) keepOrder() error {
	for _, step := range p.steps {
		step.Undoes = p.sequence()
	}
	if !p.job.KeepsOrder || p.job.Force || p.job.Prune {
		return nil
	}
	order := orderCheck{undoes: p.sequence()}
	for _, step := range p.steps {
		order.judge(step)
		if step.Loads() {
			order.noteLoaded(step, p.sequenceOf(step), p.undoes(step))
		}
	}
	switch {
	case len(order.leftovers) > 0:
		return askAboutLeftovers(order.newSetStart, order.leftovers)
	case len(order.unrepeatable) > 0:
		return askAboutFilter(order.firstLoaded, order.unrepeatable)
	}
	if err := p.checkLaterAreThere(); err != nil {
		return err
	}
	return p.noteWhatFollowersUndo(order.followers)
}

// orderCheck goes through the steps in their order.
type orderCheck struct {
	// These describe the steps so far that are loaded.
	firstLoaded *Step
	newSetStart *Step // it may begin a new set of files, which reuses the names of an old one
	newest      int64 // the highest sequence that their deliveries will have
	undoes      int64 // the lowest of their Undoes

	followers    []*Step
	leftovers    []*Step // may be of that old set
	unrepeatable []*Step // should follow, but were loaded under another filter
}

// judge makes a follower of a step that the earlier ones could undo.
func (o *orderCheck) judge(step *Step) {
	d := step.Found
	hasRecordsInPlace := d != nil && d.State != history.Withdrawn && step.Action != Start && step.content != different
	if o.firstLoaded == nil || !hasRecordsInPlace {
		return
	}
	if o.newSetStart != nil && step.isLeftoverOf(o.newSetStart) {
		o.leftovers = append(o.leftovers, step)
		return
	}
	hasNothingToLose := d.Watermark.Records == 0 && (!step.Loads() || d.Sequence >= o.newest)
	isOlder := !step.Loads() && d.Sequence < o.undoes && !step.IsDeliveredAgain()
	switch {
	case hasNothingToLose, isOlder:
	case step.Filter != d.Filter:
		o.unrepeatable = append(o.unrepeatable, step)
	default:
		step.start("loading again, to follow " + o.firstLoaded.File.Name)
		o.followers = append(o.followers, step)
	}
}

func (o *orderCheck) noteLoaded(step *Step, sequence, undoes int64) {
	o.firstLoaded = cmp.Or(o.firstLoaded, step)
	o.newest = max(o.newest, sequence)
	o.undoes = min(o.undoes, undoes)
	step.Undoes = o.undoes
	if step.mayStartNewSet() && (o.newSetStart == nil || o.newSetStart.Found == nil) {
		o.newSetStart = step
	}
}

// sequenceOf returns the one that a step's delivery will have. Continuing a run does not change it.
func (p *planner) sequenceOf(step *Step) int64 {
	if step.Action == Continue && step.Found.IsUnfinished() {
		return step.Found.Sequence
	}
	return p.sequence()
}

// noteWhatFollowersUndo tells of the writes that cannot be repeated after them: mended rejects, and other jobs' files.
func (p *planner) noteWhatFollowersUndo(followers []*Step) error {
	wroteSince, err := p.lastUnnamedWrite(followers)
	for _, step := range followers {
		if len(step.Found.Mended) > 0 {
			step.Reason += "; load its mended rejects again afterwards"
		}
		if wroteSince(step.Found) {
			step.Reason += "; where other files have since written to its keys, load those again with --force"
		}
	}
	return err
}

// undoes returns the oldest run whose later deliveries a step must not overwrite. A day, or an index that
// fills a gap, has its place before them all. Any other new content is the newest that there is. An old
// content keeps the place that it has had.
func (p *planner) undoes(step *Step) int64 {
	d, isDated := step.Found, step.File.Dated != nil
	switch {
	case d == nil && (isDated || step.File.Numbered != nil), isDated && step.content != same:
		return 0
	case d != nil && d.IsUnfinished():
		return d.Undoes
	case d == nil || step.content != same:
		return p.sequence()
	}
	return d.Sequence
}

// mayStartNewSet reports whether the file may be the start of a new set that reuses the names of an old one.
func (s *Step) mayStartNewSet() bool {
	if s.Found == nil {
		return s.File.Identity != "" && ledger.PositionOf(s.File) == ""
	}
	return s.File.Dated == nil && s.Found.State == history.Loaded && !s.Found.IsCleared() && s.content != same
}

// isLeftoverOf reports whether the file may be left from the set that another has begun to replace.
func (s *Step) isLeftoverOf(newer *Step) bool {
	if s.content != same || s.IsDeliveredAgain() || s.File.Dated != nil || s.Found.IsBlank() {
		return false
	}
	return !s.Found.IsUnfinished() || newer.Found != nil && s.Found.Sequence <= newer.Found.Sequence
}

// SeriesOf returns the series that orders a file, or nil.
func SeriesOf(file *source.File) *source.Series { return cmp.Or(file.Dated, file.Numbered) }

// PositionOf returns a file's day or index in that series.
func PositionOf(file *source.File) int64 {
	if file.Dated != nil {
		return ledger.DayNumber(file.Day)
	}
	return *file.Index
}
