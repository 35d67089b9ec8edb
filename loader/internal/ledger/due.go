package ledger

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/itemstore"
)

// DaysDue is what a job that catches up still owes, beyond what its files' entries show.
type DaysDue struct {
	itemstore.Header `bson:",inline"`
	From             string `bson:"from"` // the earliest day that was missing; empty for none

	patterns []string
}

// DaysDue returns the item of a job with these {date} patterns.
func (l *Ledger) DaysDue(ctx context.Context, patterns []string) (*DaysDue, error) {
	due, err := itemstore.Get[DaysDue](ctx, l.items, "days."+itemstore.ShortHash(strings.Join(slices.Sorted(slices.Values(patterns)), "\n")))
	due.patterns = patterns
	return due, err
}

// SaveDaysDue stores another earliest day.
func (l *Ledger) SaveDaysDue(ctx context.Context, due *DaysDue, from string) error {
	if due.From == from {
		return nil
	}
	due.From = from
	return itemstore.Save(ctx, l.items, due)
}

// FirstDay returns the day from which the job must look: the earliest that is missing, unfinished or
// among the lost, or else the last that it loaded, which may have gained files. Days of that same run
// that have rejects are seen again, so that a retry does not turn green.
func (d *DaysDue) FirstDay(entries, lost []*Entry, today time.Time) time.Time {
	from := today.Format(time.DateOnly)
	if d.From != "" {
		from = min(from, d.From)
	}
	for _, e := range lost {
		if e.Finished != nil && slices.Contains(d.patterns, e.Pattern) {
			from = min(from, e.Day)
		}
	}
	for _, pattern := range d.patterns {
		var last Entry
		own := slices.DeleteFunc(slices.Clone(entries), func(e *Entry) bool { return e.Pattern != pattern || e.State == history.Cleared })
		for _, e := range own {
			if e.Day > last.Day || e.Day == last.Day && e.Sequence > last.Sequence {
				last = *e
			}
		}
		for _, e := range own {
			if e.Finished == nil || e.Day == last.Day || e.Sequence == last.Sequence && e.Counts.Rejected > 0 {
				from = min(from, e.Day)
			}
		}
	}
	day, _ := time.Parse(time.DateOnly, from)
	return day
}
