package claim

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/internal/plan"
	"github.com/docload/docload/loader/source"
)

func seriesOfAll(sources []string) *source.Series {
	var keys, names []string
	for _, s := range sources {
		series := source.SeriesOf(s)
		keys = append(keys, series.Key)
		names = append(names, series.Name)
	}
	return &source.Series{Key: "all\n" + strings.Join(keys, "\n"), Name: strings.Join(names, "\n")}
}

func datedSeries(sources []string) (dated []*source.Series) {
	for _, s := range sources {
		if source.HasDate(s) {
			dated = append(dated, source.SeriesOf(s))
		}
	}
	return dated
}

// withPending returns the series that keep count of their unfinished deliveries.
func (c *Claimer) withPending(listing *source.Listing) []*source.Series {
	if len(listing.Dated) == len(c.job.Sources) {
		return listing.Dated
	}
	return append(slices.Clip(listing.Dated), c.allSources)
}

func (c *Claimer) seriesIn(listing *source.Listing) []*source.Series {
	all := slices.Clone(c.withPending(listing))
	for _, numbered := range listing.Numbered {
		all = append(all, numbered.Series)
	}
	return all
}

func (c *Claimer) readSeries(ctx context.Context, wanted []*source.Series) error {
	wanted = slices.DeleteFunc(slices.Clone(wanted), func(s *source.Series) bool { return c.series[s.Key] != nil })
	read, err := c.ledger.Series(ctx, wanted, c.job.Plan.Selection, c.job.Plan.Filter)
	maps.Copy(c.series, read)
	return err
}

// DaysDue returns the days that a job which catches up looks at, those of its unfinished deliveries included.
func (c *Claimer) DaysDue(ctx context.Context, today time.Time, lookback int) (days numbers.List, err error) {
	dated := datedSeries(c.job.Sources)
	if err := c.readSeries(ctx, dated); err != nil {
		return nil, err
	}
	for _, s := range dated {
		series := c.series[s.Key]
		days = append(days, plan.DaysDue(series.Known(), ledger.DayNumberOf(today), int64(lookback))...)
		err := c.ledger.Visit(ctx, series.Pending, func(d *ledger.Delivery) {
			if day, isDated := d.Day(); isDated && d.State == history.Pending {
				days = append(days, numbers.Span{From: day, To: day})
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return numbers.Union(days), nil
}

// HasHadFiles reports whether a series that DaysDue has read has ever had a file.
func (c *Claimer) HasHadFiles(s *source.Series) bool {
	series := c.series[s.Key]
	return series != nil && series.Known().First != nil
}

// changes collects what a run has found out about its series.
type changes map[*ledger.Series]*ledger.SeriesChange

func (c changes) of(series *ledger.Series) *ledger.SeriesChange {
	if c[series] == nil {
		c[series] = &ledger.SeriesChange{Series: series}
	}
	return c[series]
}

func (c changes) list() (list []ledger.SeriesChange) {
	for _, change := range c {
		list = append(list, *change)
	}
	return list
}

// noteRestarts must come before finished deliveries are made pending again. Their days are closed, so
// after a crash nothing else would lead a run back to them.
func (c *Claimer) noteRestarts(ctx context.Context, steps []*plan.Step) error {
	found := changes{}
	for _, step := range steps {
		if step.Loads() && step.Found != nil {
			change := found.of(c.ownerOf(step.File))
			change.Pending = numbers.Append(change.Pending, step.Found.Number)
		}
	}
	return c.ledger.ChangeSeries(ctx, found.list())
}

// saveSeries follows the deliveries, so that a position is never closed before its files are claimed.
func (c *Claimer) saveSeries(ctx context.Context, listing *source.Listing, files plan.Files, claim *Claim) error {
	found := changes{}
	openDays := c.noteGaps(listing, claim, found)
	for _, file := range listing.Files {
		if file.Dated != nil && len(c.job.Index) == 0 && !openDays[file.Day] {
			change := found.of(c.series[file.Dated.Key])
			change.Closed = numbers.Append(change.Closed, ledger.DayNumber(file.Day))
			change.Shard, change.Shards = c.job.Shard, c.job.Shards
		}
	}
	for _, step := range claim.Steps {
		file := step.File
		if file.Numbered != nil {
			change := found.of(c.series[file.Numbered.Key])
			change.Delivered = numbers.Append(change.Delivered, *file.Index)
			change.Closed = numbers.Append(change.Closed, *file.Index)
		}
		if file.Dated != nil {
			change := found.of(c.series[file.Dated.Key])
			change.Delivered = numbers.Append(change.Delivered, ledger.DayNumber(file.Day))
		}
		if step.Loads() && file.Identity != "" {
			change := found.of(c.ownerOf(file))
			change.Pending = numbers.Append(change.Pending, step.Number)
		}
	}
	if err := c.noteVanished(ctx, listing, files, claim, found); err != nil {
		return err
	}
	return c.ledger.ChangeSeries(ctx, found.list())
}

// SeriesKey names the series that a file belongs to: its source with {date}, or else all the job's sources.
func (c *Claimer) SeriesKey(file *source.File) string { return cmp.Or(file.Dated, c.allSources).Key }

func (c *Claimer) ownerOf(file *source.File) *ledger.Series { return c.series[c.SeriesKey(file)] }

// noteGaps waives them if it may, and returns the days that still lack an index.
func (c *Claimer) noteGaps(listing *source.Listing, claim *Claim, found changes) (openDays map[string]bool) {
	known := func(s *source.Series) ledger.Known {
		if c.job.Plan.Prune { // the files must be complete by themselves
			return ledger.Known{}
		}
		return c.series[s.Key].Known()
	}
	openDays = map[string]bool{}
	claim.Gaps = slices.Clone(listing.Unmarked)
	for _, gap := range plan.Gaps(listing, c.job.Index, c.job.IsCatchingUp, known) {
		if gap.Series == nil && c.job.IsPart {
			continue
		}
		claim.Gaps = append(claim.Gaps, gap.Name)
		openDays[gap.Day] = !c.job.AllowGaps
		if gap.Series == nil {
			continue
		}
		change := found.of(c.series[gap.Series.Key])
		if c.job.AllowGaps {
			change.Closed = append(change.Closed, gap.Positions)
		} else if slices.Contains(listing.Dated, gap.Series) {
			change.Missed = append(change.Missed, gap.Positions)
		}
	}
	return openDays
}

// noteVanished finds the unfinished deliveries whose files are gone, and abandons them if it may.
func (c *Claimer) noteVanished(
	ctx context.Context, listing *source.Listing, files plan.Files, claim *Claim, found changes,
) error {
	var loading numbers.List
	for _, step := range claim.Steps {
		if step.Loads() {
			loading = numbers.Append(loading, step.Number)
		}
	}
	loading = numbers.Union(loading)
	isSought := c.soughtIn(listing, files)
	var abandoned []*ledger.Delivery
	for _, s := range c.withPending(listing) {
		series := c.series[s.Key]
		err := c.ledger.Visit(ctx, series.Pending.Without(loading), func(d *ledger.Delivery) {
			if d.State == history.Pending && isSought(d) {
				if !c.job.Plan.Prune { // which judges the files by themselves
					claim.Vanished = append(claim.Vanished, d.Name)
				}
				if c.job.AllowGaps || c.job.Plan.Prune {
					d.Abandon(claim.started)
					abandoned = append(abandoned, d)
				}
			}
			if d.State != history.Pending {
				found.of(series).Ended = numbers.Append(found.of(series).Ended, d.Number)
			}
		})
		if err != nil {
			return err
		}
	}
	if err := c.ledger.Save(ctx, abandoned); !errors.Is(err, history.ErrConflict) { // or another worker has seen to it
		return err
	}
	return nil
}

// soughtIn returns a test of whether this run would have met a delivery's file, if that were there.
func (c *Claimer) soughtIn(listing *source.Listing, files plan.Files) func(*ledger.Delivery) bool {
	var days numbers.List
	for _, absent := range listing.AbsentDays {
		days = numbers.Append(days, ledger.DayNumberOf(absent.Day))
	}
	var ofOtherWorkers []*source.File
	isOfOtherWorker := map[string]bool{}
	for _, file := range listing.Files {
		if file.Dated != nil {
			days = numbers.Append(days, ledger.DayNumber(file.Day))
		}
		if !c.job.Plan.IsOwn(file) {
			ofOtherWorkers = append(ofOtherWorkers, file)
			isOfOtherWorker[file.Identity] = true
		}
	}
	days = numbers.Union(days)
	return func(d *ledger.Delivery) bool {
		day, isDated := d.Day()
		isOtherDay := isDated && len(listing.Dated) > 0 && !days.Has(day)
		return len(c.job.Index) == 0 && !isOtherDay && !isOfOtherWorker[d.Name] && !plan.HasMovedTo(d, ofOtherWorkers, files)
	}
}

// Release follows a run that has finished all its files, so that the next need not look at them.
func (c *Claimer) Release(ctx context.Context, claim *Claim) error {
	found := changes{}
	for _, step := range claim.Steps {
		if step.Loads() && step.File.Identity != "" {
			change := found.of(c.ownerOf(step.File))
			change.Ended = numbers.Append(change.Ended, step.Number)
		}
	}
	return c.ledger.ChangeSeries(ctx, found.list())
}
