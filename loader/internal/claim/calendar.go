package claim

import (
	"context"
	"time"

	"github.com/docload/docload/loader/internal/itemstore"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/internal/plan"
	"github.com/docload/docload/loader/source"
	"github.com/docload/docload/loader/target"
)

// Calendar keeps the days of a job whose files go into many collections. No one of those knows which days
// the job has seen, so its series are stored under the job's --collection, placeholders and all. There
// Pending has the days on which some collection may be unfinished.
type Calendar struct {
	ledger *ledger.Ledger
	job    Job
	series map[string]*ledger.Series // by their sources' keys
}

// OpenCalendar reads the series of the job's sources with {date}.
func OpenCalendar(ctx context.Context, items *itemstore.Store, job Job) (*Calendar, error) {
	c := &Calendar{job: job}
	dated := datedSeries(job.Sources)
	if len(dated) == 0 {
		return c, nil
	}
	var err error
	neverLost := func(context.Context) (target.Collection, error) { return target.Collection{}, nil }
	if c.ledger, _, err = ledger.Open(ctx, items, neverLost, true); err != nil {
		return nil, err
	}
	c.series, err = c.ledger.Series(ctx, dated, job.Plan.Selection, job.Plan.Filter)
	return c, err
}

// DaysDue returns the days that a job which catches up looks at.
func (c *Calendar) DaysDue(today time.Time, lookback int) (days numbers.List) {
	for _, series := range c.series {
		days = numbers.Union(days, series.Pending, plan.DaysDue(series.Known(), ledger.DayNumberOf(today), int64(lookback)))
	}
	return days
}

// HasHadFiles reports whether a series has ever had a file.
func (c *Calendar) HasHadFiles(s *source.Series) bool { return c.series[s.Key].Known().First != nil }

// Gaps returns the days that a listing lacks, and the markers.
func (c *Calendar) Gaps(listing *source.Listing) []plan.Gap {
	known := func(s *source.Series) ledger.Known {
		if c.job.Plan.Prune {
			return ledger.Known{}
		}
		return c.series[s.Key].Known()
	}
	gaps := plan.Gaps(&source.Listing{AbsentDays: listing.AbsentDays}, nil, c.job.IsCatchingUp, known)
	if len(listing.Numbered) == 0 { // indexes that were asked for may be in any collection
		gaps = append(gaps, plan.Gaps(&source.Listing{Files: listing.Files}, c.job.Index, false, known)...)
	}
	for _, marker := range listing.Unmarked {
		gaps = append(gaps, plan.Gap{Name: marker})
	}
	return gaps
}

// Begin must come before any collection is loaded. It waives the gaps if the job may.
func (c *Calendar) Begin(ctx context.Context, listing *source.Listing, gaps []plan.Gap) error {
	found := changes{}
	for _, file := range listing.Files {
		if file.Dated != nil {
			change := found.of(c.series[file.Dated.Key])
			day := ledger.DayNumber(file.Day)
			change.Delivered = numbers.Append(change.Delivered, day)
			change.Pending = numbers.Append(change.Pending, day)
		}
	}
	for _, gap := range gaps {
		if gap.Series == nil {
			continue
		}
		change := found.of(c.series[gap.Series.Key])
		if c.job.AllowGaps {
			change.Closed = append(change.Closed, gap.Positions)
			change.Ended = append(change.Ended, gap.Positions)
		} else {
			change.Missed = append(change.Missed, gap.Positions)
		}
	}
	return c.store(ctx, found)
}

// End closes the days of a listing's files, but for those of the unfinished ones.
func (c *Calendar) End(ctx context.Context, listing *source.Listing, unfinished []*source.File) error {
	isOpen := map[string]bool{}
	for _, file := range unfinished {
		isOpen[file.Day] = true
	}
	found := changes{}
	for _, file := range listing.Files {
		if file.Dated != nil && !isOpen[file.Day] && len(c.job.Index) == 0 {
			change := found.of(c.series[file.Dated.Key])
			day := ledger.DayNumber(file.Day)
			change.Closed = numbers.Append(change.Closed, day)
			change.Ended = numbers.Append(change.Ended, day)
			change.Shard, change.Shards = c.job.Shard, c.job.Shards
		}
	}
	return c.store(ctx, found)
}

func (c *Calendar) store(ctx context.Context, found changes) error {
	if len(found) == 0 {
		return nil
	}
	return c.ledger.ChangeSeries(ctx, found.list())
}
