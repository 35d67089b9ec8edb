package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/history"
)

// skipTakenBack leaves out the whole of a delivery under --prune, if a file of it has been undone. The
// other files alone would have that file's documents pruned.
func (p *planner) skipTakenBack() error {
	takenBack := stepsWhere(p.steps, func(step *Step) bool { return step.staysTakenBack })
	if !p.job.Prune || len(takenBack) == 0 {
		return nil
	}
	changed := stepsWhere(p.steps, func(step *Step) bool { return step.Loads() && step.content != same || step.Found == nil })
	if len(changed) > 0 {
		return usage.Ask(fmt.Sprintf("%s is new or changed, but %s, which was undone, is as it was; --prune needs them all",
			fileNames(changed), fileNames(takenBack)),
			usage.Choice{Flag: "--force", Effect: "load them all, the undone ones too"})
	}
	for _, step := range p.steps {
		if step.Loads() {
			step.Action = Skip
			step.Reason = "it belongs with " + takenBack[0].File.Name + ", which was undone"
		}
	}
	return nil
}

// checkDay stops a prune from taking the collection back to an earlier day.
func (p *planner) checkDay() error {
	dated := stepsWhere(p.steps, func(step *Step) bool { return step.Loads() && step.File.Dated != nil })
	if !p.job.Prune || p.job.Force || len(dated) == 0 {
		return nil
	}
	last := slices.MaxFunc(dated, func(a, b *Step) int { return cmp.Compare(a.File.Day, b.File.Day) })
	series := p.past.Series(last.File.Dated)
	later, err := p.deliveriesFrom(series, PositionOf(last.File)+1, nil)
	if err != nil {
		return err
	}
	for _, d := range slices.Backward(later) {
		if (d.State == history.Loaded || d.IsUnfinished() && d.IsRepeat) && !d.IsCleared() {
			return usage.Ask(fmt.Sprintf("%s is older than %s, which is loaded, so pruning to it would take the collection back",
				last.File.Name, d.Name),
				usage.Choice{Flag: "--force", Effect: "that is meant"})
		}
	}
	return nil
}
