package plan

import (
	"slices"

	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/source"
)

// identify finds each file's delivery: by its name if it still has that content, and else by its records.
func (p *planner) identify(listing []*source.File) error {
	steps := make([]*Step, len(listing))
	for i, file := range listing {
		steps[i] = &Step{File: file}
	}
	owners := owners{}
	p.steps = stepsWhere(steps, func(step *Step) bool { return p.job.IsOwn(step.File) })
	unsure, err := p.matchNames(p.steps, owners)
	if err != nil {
		return err
	}
	// What one of this worker's files had may have moved to another worker's.
	if len(p.steps) < len(steps) && slices.ContainsFunc(unsure, func(step *Step) bool { return step.Found != nil }) {
		others, err := p.matchNames(stepsWhere(steps, func(step *Step) bool { return !p.job.IsOwn(step.File) }), owners)
		if err != nil {
			return err
		}
		unsure = append(unsure, others...)
	}
	if err := p.probe(unsure,
		func(part []*Step, probes []Probe) error { return p.matchContents(part, probes, owners) }); err != nil {
		return err
	}
	for _, step := range unsure {
		if d := step.Found; d != nil && !owners.take(d, step) {
			step.Found = nil // what now has the old name is new
		}
	}
	for _, step := range p.steps {
		if err := p.promoteCopy(step, owners); err != nil {
			return err
		}
	}
	keepPlaces(p.steps)
	return p.askIfSeen(stepsWhere(p.steps, func(step *Step) bool { return step.isCopy && step.Action != Withdraw }))
}

// owners has the file that holds each delivery, by the delivery's number.
type owners map[int64]*Step

// take reports false if another file holds the delivery.
func (o owners) take(d *ledger.Delivery, step *Step) bool {
	if o[d.Number] == nil {
		o[d.Number] = step
	}
	return o[d.Number] == step
}

// matchNames returns the files that do not hold what their names lead to.
func (p *planner) matchNames(steps []*Step, owners owners) (unsure []*Step, err error) {
	const atOnce = 1000
	for part := range slices.Chunk(steps, atOnce) {
		named, err := p.past.ByName(filesOf(part))
		if err != nil {
			return nil, err
		}
		for i, step := range part {
			d := named[i].Delivery
			step.Found, step.Number = d, named[i].Number
			if d != nil {
				if step.content, err = p.compareIfItMatters(d, step.File); err != nil {
					return nil, err
				}
			}
			holds := d != nil && step.content != different && (!d.IsBlank() || !d.IsUnfinished() && step.content == same)
			if step.File.Identity != "" && (!holds || !owners.take(d, step)) {
				unsure = append(unsure, step)
			}
		}
	}
	return unsure, nil
}

// compareIfItMatters does not read a file twice that is loaded from its start anyway, and has keys.
// But an undo must know which files were new.
func (p *planner) compareIfItMatters(d *ledger.Delivery, file *source.File) (contentMatch, error) {
	startsAnyway := p.job.Force || p.job.Prune && !d.IsTakenBack()
	wasWrittenAnew := d.Stamp.Delivery != ledger.StampOf(file.Stamp).Delivery
	if startsAnyway && wasWrittenAnew && d.Reserved == 0 && !p.job.MayBeUndone {
		return different, nil
	}
	return p.compare(d, file)
}
