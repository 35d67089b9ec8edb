package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/numbers"
)

// BroughtBy returns the deliveries that some runs have brought: those that still have that content, and the
// loaded ones that have another by now. Those that they only loaded again are not among them, unless they did
// nothing else.
func (l *Ledger) BroughtBy(ctx context.Context, runs []*Run) (brought, changedSince []*Delivery, err error) {
	var all, others numbers.List
	for _, run := range runs {
		loaded := numbers.Union(run.Deliveries)
		all = numbers.Union(all, loaded)
		others = numbers.Union(others, loaded.Without(numbers.Union(run.Repeats)))
	}
	if len(others) > 0 {
		all = others
	}
	err = l.Visit(ctx, all, func(d *Delivery) {
		switch {
		case d.CopyOf != 0:
		case d.Content <= runs[len(runs)-1].Sequence:
			brought = append(brought, d)
		case d.State == history.Loaded:
			changedSince = append(changedSince, d)
		}
	})
	return brought, changedSince, err
}

// Unprune follows the undoing of some runs. What they had pruned is back, unless a later run has pruned too.
func (l *Ledger) Unprune(ctx context.Context, runs []*Run) error {
	if !slices.ContainsFunc(runs, func(run *Run) bool { return run.Sequence == l.state.PrunedAt }) {
		return nil
	}
	return l.changeState(ctx, func(s *State) { s.PrunedAt = runs[0].PrunedBefore })
}

// TakeBack starts a run that writes no delivery, and withdraws some. It must come before their documents are touched.
func (l *Ledger) TakeBack(ctx context.Context, deliveries []*Delivery, now time.Time) error {
	if err := l.StartRun(ctx, Start{CollectionID: l.state.CollectionID}); err != nil {
		return err
	}
	for _, d := range deliveries {
		d.TakeBack(now)
	}
	if err := l.Save(ctx, deliveries); err != nil {
		return err
	}
	return l.SaveRun(ctx, numbers.Append(nil, Stream), nil, now)
}
