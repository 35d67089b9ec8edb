package ledger

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/itemstore"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/source"
)

// Series is what a source has had, under one filter. Its positions are days or indexes. The files that
// have no day also belong to a series of all the job's sources, which has no positions.
type Series struct {
	itemstore.Header `bson:",inline"`

	Key   string `bson:"key"` // under which the index has its positions, whatever the filter
	Epoch int64  `bson:"epoch"`
	First *int64 `bson:"first,omitempty"` // its first position, which outlives an epoch
	// Delivered has the positions that have had a file. Closed has those that need not be looked at again:
	// all their files have been claimed, or they were missing and have been waived.
	Delivered numbers.List `bson:"delivered,omitempty"`
	Closed    numbers.List `bson:"closed,omitempty"`
	// ClosedByShard has, for each worker of a sharded job, the days that it has closed and others have not.
	ClosedByShard []numbers.List `bson:"closed_by_shard,omitempty"`
	// Pending has the numbers of its deliveries that may be unfinished.
	Pending numbers.List `bson:"pending,omitempty"`

	unfiltered *Series // whose work counts for this one too; nil if it has no filter itself
}

const secondsPerDay = 24 * 60 * 60

// DayNumber returns the position of a day that is written YYYY-MM-DD.
func DayNumber(day string) int64 {
	midnight, _ := time.Parse(time.DateOnly, day)
	return DayNumberOf(midnight)
}

// DayNumberOf returns the position of a day that is given as its midnight, UTC.
func DayNumberOf(midnight time.Time) int64 { return midnight.Unix() / secondsPerDay }

// DayAt returns the day at a position.
func DayAt(position int64) time.Time { return time.Unix(position*secondsPerDay, 0).UTC() }

// Known is what is true of a series, by the work of all runs that count for it.
type Known struct {
	First             *int64
	Delivered, Closed numbers.List
}

// Known returns what is true of the series.
func (s *Series) Known() Known {
	known := Known{First: s.First, Delivered: s.Delivered, Closed: s.Closed}
	if whole := s.unfiltered; whole != nil {
		known.First = earlier(known.First, whole.First)
		known.Delivered = numbers.Union(known.Delivered, whole.Delivered)
		known.Closed = numbers.Union(known.Closed, whole.Closed)
	}
	return known
}

func earlier(a, b *int64) *int64 {
	if a == nil || b != nil && *b < *a {
		return b
	}
	return a
}

// Series returns the items of some sources, by the sources' keys.
func (l *Ledger) Series(ctx context.Context, sources []*source.Series, selection, filter string) (map[string]*Series, error) {
	nameOf := func(s *source.Series, filter string) string {
		return "series." + itemstore.ShortHash(selection+filter+"\n"+s.Key)
	}
	var names []string
	for _, s := range sources {
		names = append(names, nameOf(s, ""), nameOf(s, filter))
	}
	items, err := itemstore.GetAll[Series](ctx, l.items, names)
	if err != nil {
		return nil, err
	}
	byKey := map[string]*Series{}
	for i, s := range sources {
		whole, own := items[2*i], items[2*i+1]
		if !whole.IsStored() {
			whole.Key = whole.ItemName()
			if err := l.inherit(ctx, whole, s); err != nil {
				return nil, err
			}
		}
		whole.follow(l.state)
		if filter != "" {
			own.Key, own.unfiltered = whole.Key, whole
			own.follow(l.state)
		}
		byKey[s.Key] = own
	}
	return byKey, nil
}

func (s *Series) follow(state *State) {
	if s.Epoch < state.Epoch {
		s.Epoch = state.Epoch
		s.Delivered = nil
		s.Closed = nil
		s.ClosedByShard = nil
	}
}

// SeriesChange is what a run has found out about a series.
type SeriesChange struct {
	Series            *Series
	Delivered, Closed numbers.List
	Missed            numbers.List // positions that were asked for
	Pending, Ended    numbers.List // deliveries
	// Shard and Shards, if set, say that Closed is true of one worker's files only.
	Shard, Shards int
}

// apply reports whether it changed the series.
func (c SeriesChange) apply() bool {
	s, before := c.Series, *c.Series
	s.Delivered = numbers.Union(s.Delivered, c.Delivered)
	s.Closed = numbers.Union(s.Closed, c.closedByAll())
	s.Pending = numbers.Union(numbers.Union(s.Pending).Without(numbers.Union(c.Ended)), c.Pending)
	if known := numbers.Union(s.Delivered, c.Missed); len(known) > 0 {
		s.First = earlier(s.First, new(known[0].From))
	}
	isSame := s.First == before.First && slices.Equal(s.Delivered, before.Delivered) &&
		slices.Equal(s.Closed, before.Closed) && slices.Equal(s.Pending, before.Pending)
	return !isSame || !slices.EqualFunc(s.ClosedByShard, before.ClosedByShard, slices.Equal)
}

// closedByAll notes what one worker has closed, and takes out what every worker has.
func (c SeriesChange) closedByAll() numbers.List {
	s := c.Series
	if c.Shards <= 1 {
		return c.Closed
	}
	byShard := make([]numbers.List, c.Shards)
	if len(s.ClosedByShard) == c.Shards { // another count of workers divides the files otherwise
		copy(byShard, s.ClosedByShard)
	}
	byShard[c.Shard] = numbers.Union(byShard[c.Shard], c.Closed).Without(s.Closed)
	byAll := byShard[c.Shard]
	for _, closed := range byShard {
		byAll = byAll.Within(closed)
	}
	for i := range byShard {
		byShard[i] = byShard[i].Without(byAll)
	}
	s.ClosedByShard = byShard
	return byAll
}

// ChangeSeries stores changes, on top of those of other runs.
func (l *Ledger) ChangeSeries(ctx context.Context, changes []SeriesChange) error {
	changes = slices.DeleteFunc(changes, func(c SeriesChange) bool { return !c.apply() })
	changed := make([]*Series, len(changes))
	names := make([]string, len(changes))
	for i, c := range changes {
		changed[i] = c.Series
		names[i] = c.Series.ItemName()
	}
	for {
		if err := itemstore.Save(ctx, l.items, changed...); !errors.Is(err, history.ErrConflict) {
			return err
		}
		current, err := itemstore.GetAll[Series](ctx, l.items, names)
		if err != nil {
			return err
		}
		for i, theirs := range current {
			if theirs.IsStored() {
				theirs.unfiltered = changed[i].unfiltered
				theirs.follow(l.state)
				*changed[i] = *theirs
				changes[i].apply()
			}
		}
	}
}
