package loader

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/undo"
)

// Undo puts back what the documents were before the changes in a file of Job.Changes, and withdraws the
// files that made them. It returns ErrIncomplete if it leaves some alone, as they have changed since.
// Of the job it takes only UndoLoads, DryRun, NoHistory, the pace, Retry, Stop and Log.
func Undo(ctx context.Context, target Target, changes string, job Job) (*Summary, error) {
	plan, err := undo.Read(changes, target.Name(), target, job.UndoLoads == UndoLast)
	if err != nil {
		return emptySummary(target), Usagef("%s: %w; name a file that --changes wrote for this collection", changes, err)
	}
	defer plan.Close()
	if plan.Loads > 1 && job.UndoLoads != UndoLast && job.UndoLoads != UndoAll {
		summary := emptySummary(target)
		err := usage.Ask(fmt.Sprintf("%s holds the changes of %d loads", changes, plan.Loads),
			usage.Choice{Flag: "--loads " + UndoLast, Effect: "take back only the newest"},
			usage.Choice{Flag: "--loads " + UndoAll, Effect: "take them all back"})
		summary.Question, _ = errors.AsType[*Question](err)
		return summary, err
	}
	var result undo.Result
	var left []Left
	summary, err := takeBack(ctx, target, job, func(ctx, stopping context.Context, r *run, history *ledger.Ledger) error {
		if plan.IsCut {
			r.job.Log.Info(changes + " breaks off, as after a kill; its last change was never made")
		}
		runs, err := r.storedRuns(ctx, history, plan)
		if err == nil {
			err = r.withdrawRuns(ctx, history, runs)
		}
		if err != nil {
			return err
		}
		result, err = plan.Apply(ctx, stopping, r.collection, r.batchDocs, func(id, reason string) {
			if len(left) < mostLeftListed {
				left = append(left, Left{ID: id, Reason: reason})
			}
		})
		if err != nil {
			return err
		}
		return history.Unprune(ctx, runs)
	})
	summary.Written = result.Restored
	summary.Changed = result.Restored
	summary.Unchanged = result.Already
	summary.Skipped = result.Left
	summary.Read = result.Restored + result.Already + result.Left
	summary.Left = left
	if err == nil && result.Left > 0 {
		err = fmt.Errorf("%w: %d of the documents could not be put back", ErrIncomplete, result.Left)
	}
	return summary, err
}

// The choices of Job.UndoLoads, for a file that holds the changes of several loads.
const (
	UndoLast = "last"
	UndoAll  = "all"
)

const mostLeftListed = 1000

// storedRuns returns those that made a plan's changes, as the history has them.
func (r *run) storedRuns(ctx context.Context, history *ledger.Ledger, plan *undo.Plan) (runs []*ledger.Run, err error) {
	for _, origin := range plan.Runs {
		if origin.Run == 0 || r.job.NoHistory {
			continue
		}
		stored, err := history.Run(ctx, origin.Run, origin.Started)
		if err != nil {
			return nil, err
		}
		if stored == nil {
			return nil, Usagef("the history of %s does not know the load of %s; "+
				"check --to, or give --no-history to undo it there all the same",
				r.target, origin.Started.Format(time.RFC3339))
		}
		runs = append(runs, stored)
	}
	return runs, nil
}

func (r *run) withdrawRuns(ctx context.Context, history *ledger.Ledger, runs []*ledger.Run) error {
	brought, changedSince, err := history.BroughtBy(ctx, runs)
	if err != nil {
		return err
	}
	for _, d := range changedSince {
		r.job.Log.Warn(d.Name + " has changed and was loaded since; the next run loads it again")
		d.Reopen(time.Now())
	}
	if err := history.Save(ctx, changedSince); err != nil {
		return err
	}
	return r.withdraw(ctx, history, brought)
}
