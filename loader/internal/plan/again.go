package plan

import (
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/numbers"
)

// reloadRedelivered is for a file that was delivered again with the same records. It is loaded after all if
// something that this run does not name has written since. No other file can write to generated IDs, so a
// file with those stays skipped.
func (p *planner) reloadRedelivered() error {
	again := stepsWhere(p.steps, func(step *Step) bool {
		d := step.Found
		isUnchanged := step.Action == Skip && d != nil && step.content == same && d.State == history.Loaded
		return isUnchanged && d.Reserved == 0 && !d.IsBlank() && step.IsDeliveredAgain()
	})
	wroteSince, err := p.lastUnnamedWrite(again)
	for _, step := range again {
		if wroteSince(step.Found) {
			step.start("loading again: it was delivered again, and other files were loaded since")
		}
	}
	return err
}

// lastUnnamedWrite returns a test of whether something that this run does not name was loaded after one of some steps.
func (p *planner) lastUnnamedWrite(steps []*Step) (wroteSince func(*ledger.Delivery) bool, err error) {
	oldest := p.sequence()
	for _, step := range steps {
		oldest = min(oldest, step.Found.Sequence)
	}
	var named numbers.List
	for _, step := range p.steps {
		if step.Found != nil {
			named = numbers.Append(named, step.Found.Number)
		}
	}
	return p.lastWriteOutside(numbers.Union(named), oldest)
}

// lastWriteOutside returns a test of whether anything but a set of deliveries was loaded after one. It
// looks back as far as a sequence.
func (p *planner) lastWriteOutside(set numbers.List, backTo int64) (wroteSince func(*ledger.Delivery) bool, err error) {
	var sequence int64      // of the newest run that loaded something else
	var before numbers.List // what that run loaded before its last such delivery
	err = p.past.VisitRuns(backTo, func(run *ledger.Run) bool {
		var seen numbers.List
		for number := range run.Deliveries.All() {
			if !set.Has(number) {
				sequence = run.Sequence
				before = append(before, seen...)
				seen = nil
			}
			seen = numbers.Append(seen, number)
		}
		return sequence == 0
	})
	before = numbers.Union(before)
	return func(d *ledger.Delivery) bool { return d.Sequence < sequence || before.Has(d.Number) }, err
}
