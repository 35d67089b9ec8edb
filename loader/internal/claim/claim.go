// Package claim brings the planner and the history together. Before a run writes, it stores all that a
// crash must not forget: which deliveries are about to be loaded, under which names, and in which series.
package claim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/internal/itemstore"
	"github.com/docload/docload/loader/internal/lease"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/plan"
	"github.com/docload/docload/loader/source"
	"github.com/docload/docload/loader/target"
)

// Job is the settings that a claim depends on.
type Job struct {
	Plan         plan.Job
	Sources      []string
	Index        source.Selection
	IsCatchingUp bool
	Shard        int // this worker's, from 0
	Shards       int
	IsShared     bool // other runs may be claiming and writing at the same time
	IsKeyed      bool
	IsFeed       bool
	AllowGaps    bool
	// IsPart says that other collections get the rest of the listing, so an index that is missing here may be there.
	IsPart bool
}

// Claimer claims the files of one run, which holds its lease.
type Claimer struct {
	items      *itemstore.Store
	collection client.Collection
	model      target.Model
	lease      lease.Lease
	job        Job
	allSources *source.Series // the series of the files that have no day

	ledger *ledger.Ledger
	found  target.Collection
	series map[string]*ledger.Series // those that have been read, by their sources' keys
}

// Open reads the state of the history.
func Open(
	ctx context.Context,
	items *itemstore.Store,
	collection client.Collection,
	model target.Model,
	held lease.Lease,
	job Job,
) (*Claimer, error) {
	c := &Claimer{items: items, collection: collection, model: model, lease: held, job: job, allSources: seriesOfAll(job.Sources)}
	return c, c.reopen(ctx)
}

func (c *Claimer) reopen(ctx context.Context) (err error) {
	c.series = map[string]*ledger.Series{}
	inspect := func(ctx context.Context) (target.Collection, error) { return c.collection.Inspect(ctx, false) }
	c.ledger, c.found, err = ledger.Open(ctx, c.items, inspect, c.job.IsShared)
	return err
}

// Ledger returns the history as the last claim has left it.
func (c *Claimer) Ledger() *ledger.Ledger { return c.ledger }

// Collection returns the collection as it was found, but for an ID that it has been given since.
func (c *Claimer) Collection() target.Collection { return c.found }

// Claim is a plan that has been stored.
type Claim struct {
	Steps []*plan.Step
	Gaps  []string
	// Vanished are the files that an earlier run did not finish, and that are gone.
	Vanished []string
	// WasKeyed says that the collection had been loaded with --id or --match before.
	WasKeyed bool
	// FilesBefore is how many a complete set had.
	FilesBefore int

	job       plan.Job
	sequence  int64
	started   time.Time
	idBase    idbase.Base
	revisions []string // of the new deliveries, by their steps
	// highest has, for the steps that a time series was searched for, the last record that has a document.
	highest map[int]int64
}

// Claim plans the files, and marks those that will be loaded as pending, unless vet objects to the plan.
func (c *Claimer) Claim(
	ctx context.Context, listing *source.Listing, files plan.Files, vet func([]*plan.Step) error,
) (*Claim, error) {
	const mostTries = 100 // each conflict is another worker's start
	for try := 1; ; try++ {
		claim, err := c.try(ctx, listing, files, vet)
		if !errors.Is(err, history.ErrConflict) || try == mostTries {
			return claim, err
		}
		if err := c.reopen(ctx); err != nil {
			return nil, err
		}
	}
}

func (c *Claimer) try(
	ctx context.Context, listing *source.Listing, files plan.Files, vet func([]*plan.Step) error,
) (*Claim, error) {
	if err := c.readSeries(ctx, c.seriesIn(listing)); err != nil {
		return nil, err
	}
	job := c.job.Plan
	job.OnlyAdds = c.found.TimeField != ""
	steps, err := plan.Plan(listing.Files, job, reader{ctx: ctx, claimer: c}, files)
	if err == nil {
		err = vet(steps)
	}
	if err != nil {
		return nil, err
	}
	state := c.ledger.State()
	claim := &Claim{
		Steps:       steps,
		WasKeyed:    state.IsKeyed,
		FilesBefore: max(state.LastFiles, state.Pruning.Files),
		job:         c.job.Plan,
		sequence:    state.Sequence + 1,
		started:     time.Now(),
		idBase:      idbase.New(),
		revisions:   make([]string, len(steps)),
	}
	if err := c.waitForOwners(ctx, steps); err != nil {
		return nil, err
	}
	if err := c.searchTimeSeries(ctx, claim); err != nil {
		return nil, err
	}
	if err := c.noteRestarts(ctx, steps); err != nil {
		return nil, err
	}
	if err := c.saveDeliveries(ctx, claim); err != nil {
		return nil, err
	}
	return claim, c.saveSeries(ctx, listing, files, claim)
}

// waitForOwners waits until the runs that left deliveries unfinished can write no more. An exclusive
// lease has seen to that already.
func (c *Claimer) waitForOwners(ctx context.Context, steps []*plan.Step) error {
	ended := map[string]bool{}
	for _, step := range steps {
		for _, d := range []*ledger.Delivery{step.Found, step.Other} {
			if !c.job.IsShared || d == nil || d.State != history.Pending || ended[d.Writer] || step.Action == plan.Withdraw {
				continue
			}
			if err := c.lease.WaitForRun(ctx, d.Writer); err != nil {
				return fmt.Errorf("%s: %w", d.Name, err)
			}
			ended[d.Writer] = true
		}
	}
	return nil
}

// NoteIndexes follows the making of an index, which may refuse documents.
func (c *Claimer) NoteIndexes(ctx context.Context) error {
	now, err := c.collection.Inspect(ctx, false)
	c.found.Unique = now.Unique
	c.found.MayRefuse = now.MayRefuse
	return err
}

// CheckSameCollection returns an error if the collection has been dropped since it was claimed.
func (c *Claimer) CheckSameCollection(ctx context.Context) error {
	if c.found.ID == "" {
		return nil
	}
	now, err := c.collection.Inspect(ctx, false)
	if err == nil && now.ID != c.found.ID {
		return errors.New("the collection was dropped during the load; the same command loads it again")
	}
	return err
}
