package loader

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/docload/docload/internal/ledger"
	"github.com/docload/docload/loader/source"
)

func (j *Job) days() source.Days {
	days, _ := source.ParseDays(cmp.Or(j.Date, "today"), source.Today(j.Timezone)) // Check has parsed it
	return days
}

// daysDue returns the days that --date names or, without it, those that the job has to catch up on.
func (r *run) daysDue(ctx context.Context) (source.Days, error) {
	days := r.job.days()
	patterns := patternsOf(slices.DeleteFunc(slices.Clone(r.job.Sources), func(s string) bool { return !source.HasDate(s) }))
	if len(patterns) == 0 || r.job.Date != "" || r.ledger == nil {
		return days, nil
	}
	if r.job.Prune || r.job.Shard.Count > 1 {
		return days, Usagef("--prune and --shard need --date, as the days to catch up on depend on when a run starts")
	}
	collection, err := Reach(ctx, r.db.target)
	if err != nil {
		return days, err
	}
	entries, err := r.ledger.Entries(ctx)
	if err == nil {
		r.due, err = r.ledger.DaysDue(ctx, patterns)
	}
	if err != nil {
		return days, err
	}
	lost := outdated(entries, collection)
	if days.From = r.due.FirstDay(entries, lost, days.To); len(lost) > 0 {
		r.lostFrom = days.From.Format(time.DateOnly)
		return days, nil
	}
	days.IsFinished = func(pattern, day string) bool {
		return slices.ContainsFunc(entries, func(e *ledger.Entry) bool { return e.Pattern == pattern && e.Day == day && e.Finished != nil })
	}
	return days, nil
}

// oweFrom has a job that catches up remember the earliest day that it must look at again.
func (r *run) oweFrom(ctx context.Context, day string) error {
	if r.due == nil || r.job.DryRun {
		return nil
	}
	return r.ledger.SaveDaysDue(ctx, r.due, day)
}
