package loader

import (
	"cmp"
	"context"
	"fmt"

	"github.com/docload/docload/loader/history"
)

// Verify compares every record of a job's files with the collection, whatever the history says, and writes
// nothing to the database. It returns ErrIncomplete if the summary has Differences, rejects or gaps.
func Verify(ctx context.Context, target Target, job Job) (*Summary, error) {
	if err := job.Check(); err != nil {
		return emptySummary(target), err
	}
	return verify(ctx, target, job.forVerifying())
}

func verify(ctx context.Context, target Target, job Job) (*Summary, error) {
	summary, err := Run(ctx, target, job)
	if found := summary.Differences; err == nil && *found != (Differences{}) {
		err = fmt.Errorf("%w: the collection differs from the files", ErrIncomplete)
	}
	return summary, err
}

// forVerifying returns a dry run of every file, which no guard or limit stops.
func (j Job) forVerifying() Job {
	j.task = verifying
	j.DryRun = true
	j.Force = true
	j.MixedIDs = true
	j.MixedColumns = true
	j.Compare = CompareAlways
	if j.catchesUp() {
		const everyDay = 100 * 366
		j.Lookback = everyDay
	}
	return j.withAnswers()
}

// withAnswers returns the job with an answer to each question about its history, and no limits. It is for a dry run.
func (j Job) withAnswers() Job {
	all := &Threshold{Value: 100, IsPercent: true}
	j.MaxRejects, j.AcceptFields = all, true
	if !j.NoHistory {
		j.IfChanged = cmp.Or(j.IfChanged, history.Replace)
		j.IfSeen = cmp.Or(j.IfSeen, history.Load)
	}
	if j.IfChanged == history.Replace {
		j.MaxPrune = all
	}
	return j
}
