package ledger

import (
	"context"
	"strconv"
	"time"

	"github.com/docload/docload/loader/internal/itemstore"
	"github.com/docload/docload/loader/internal/numbers"
)

// Run is a run that set out to write.
type Run struct {
	itemstore.Header `bson:",inline"`
	Sequence         int64 `bson:"-"`

	Started      time.Time    `bson:"started"`
	Deliveries   numbers.List `bson:"deliveries"`              // in the order of loading; Stream stands for a pipe or a feed
	Repeats      numbers.List `bson:"repeats,omitempty"`       // those of them that had been loaded before
	PrunedBefore int64        `bson:"pruned_before,omitempty"` // the state's PrunedAt when it began
}

// Stream is the number of all that is loaded and is no delivery.
const Stream = 0

func runName(sequence int64) string { return "run." + strconv.FormatInt(sequence, 10) }

// VisitRuns calls visit with the runs from the newest back to a sequence, until it returns false.
// A run that ended before it was stored has written nothing, and has no deliveries.
func (l *Ledger) VisitRuns(ctx context.Context, backTo int64, visit func(*Run) bool) error {
	const mostAtOnce = 256
	next := l.state.Sequence
	for atOnce := 4; next >= backTo; atOnce = min(2*atOnce, mostAtOnce) {
		var names []string
		for sequence := next; sequence >= backTo && len(names) < atOnce; sequence-- {
			names = append(names, runName(sequence))
		}
		runs, err := itemstore.GetAll[Run](ctx, l.items, names)
		if err != nil {
			return err
		}
		for _, run := range runs {
			run.Sequence = next
			if !visit(run) {
				return nil
			}
			next--
		}
	}
	return nil
}

// SaveRun stores what the run that was started is going to load. It follows those deliveries, and precedes any write.
func (l *Ledger) SaveRun(ctx context.Context, deliveries, repeats numbers.List, now time.Time) error {
	return itemstore.Save(ctx, l.items, &Run{
		Header:       itemstore.NewHeader(runName(l.state.Sequence), new(string)),
		Started:      now,
		Deliveries:   deliveries,
		Repeats:      repeats,
		PrunedBefore: l.state.PrunedAt,
	})
}

// Run returns the run with a sequence, or nil if this history has no such run that started at this time.
func (l *Ledger) Run(ctx context.Context, sequence int64, started time.Time) (*Run, error) {
	run, err := itemstore.Get[Run](ctx, l.items, runName(sequence))
	if err != nil || !run.IsStored() || run.Started.UnixMilli() != started.UnixMilli() {
		return nil, err
	}
	run.Sequence = sequence
	return run, nil
}
