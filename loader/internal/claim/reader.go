package claim

import (
	"context"

	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/source"
)

// reader is the plan.History of one try.
type reader struct {
	ctx     context.Context
	claimer *Claimer
}

func (r reader) State() ledger.State { return r.claimer.ledger.State() }

func (r reader) Series(s *source.Series) *ledger.Series { return r.claimer.series[s.Key] }

func (r reader) ByName(files []*source.File) ([]ledger.Named, error) {
	return r.claimer.ledger.ByName(r.ctx, files, r.claimer.job.Plan.Selection)
}

func (r reader) ByNumber(number int64) (*ledger.Delivery, error) {
	found, err := r.claimer.ledger.Deliveries(r.ctx, []int64{number})
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

func (r reader) ByBeginning(files []ledger.Beginning) ([][]*ledger.Delivery, error) {
	return r.claimer.ledger.ByBeginning(r.ctx, files)
}

func (r reader) WasAppended(name string, content input.Mark) (bool, error) {
	return r.claimer.ledger.WasAppended(r.ctx, name, content)
}

func (r reader) AtPositions(series *ledger.Series, positions, except numbers.List) ([]ledger.Placed, error) {
	return r.claimer.ledger.AtPositions(r.ctx, series, positions, except)
}

func (r reader) VisitRuns(backTo int64, visit func(*ledger.Run) bool) error {
	return r.claimer.ledger.VisitRuns(r.ctx, backTo, visit)
}
