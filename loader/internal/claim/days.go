package claim

import (
	"context"
	"errors"
	"time"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/source"
	"github.com/docload/docload/loader/target"
)

// CatchUp is the days that a job with {date} and no --date has to look at.
type CatchUp struct {
	Days source.Days

	ledger *ledger.Ledger
	due    *ledger.DaysDue
	// isReload says that they start early because the collection has lost its documents.
	isReload bool
}

// CatchUp finds the days that are due for these patterns. It needs no lease.
func (c *Claimer) CatchUp(ctx context.Context, patterns []string, found target.Collection, today time.Time) (*CatchUp, error) {
	entries, err := c.ledger.Entries(ctx)
	if err != nil {
		return nil, err
	}
	due, err := c.ledger.DaysDue(ctx, patterns)
	if err != nil {
		return nil, err
	}
	lost := ledger.Outdated(entries, found.ID, found.Empty)
	u := &CatchUp{Days: source.Days{From: due.FirstDay(entries, lost, today), To: today}, ledger: c.ledger, due: due, isReload: len(lost) > 0}
	if u.isReload {
		return u, nil
	}
	finished := map[[2]string]bool{}
	for _, e := range entries {
		if e.Finished != nil {
			finished[[2]string{e.Pattern, e.Day}] = true
		}
	}
	u.Days.IsFinished = func(pattern, day string) bool { return finished[[2]string{pattern, day}] }
	return u, nil
}

// Around makes a claim, and remembers the earliest day that must be looked at again: the first with a
// gap, if any.
func (u *CatchUp) Around(ctx context.Context, firstGapDay string, claim func() error) error {
	if u.isReload { // claiming clears the entries that show how far back to go, and may then fail
		if err := u.ledger.SaveDaysDue(ctx, u.due, u.Days.From.Format(time.DateOnly)); err != nil {
			return err
		}
	}
	if err := claim(); err != nil {
		return err
	}
	return u.ledger.SaveDaysDue(ctx, u.due, firstGapDay)
}

// Vanished returns those unnamed entries whose files these sources set out to load and did not finish.
// Days, unless nil, are the only ones of interest.
func Vanished(unnamed []*ledger.Entry, sources string, days *source.Days) (vanished []*ledger.Entry) {
	for _, e := range unnamed {
		isOtherDay := days != nil && (e.Day < days.From.Format(time.DateOnly) || e.Day > days.To.Format(time.DateOnly))
		if e.State == history.Pending && e.Sources == sources && !isOtherDay {
			vanished = append(vanished, e)
		}
	}
	return vanished
}

// Waive has later runs no longer miss the files of these entries.
func (c *Claimer) Waive(ctx context.Context, vanished []*ledger.Entry) error {
	for _, e := range vanished {
		e.Waive()
	}
	if err := c.ledger.Save(ctx, vanished); !errors.Is(err, history.ErrConflict) { // or another worker has seen to it
		return err
	}
	return nil
}
