// Package claim brings the planner and the history together. Before a run writes, it stores all that a
// crash must not forget: that the collection has lost documents, and which files are about to be loaded.
package claim

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/internal/lease"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/plan"
	"github.com/docload/docload/loader/source"
	"github.com/docload/docload/loader/target"
)

// Claimer claims the files of one run, which holds its lease.
type Claimer struct {
	ledger     *ledger.Ledger
	collection client.Collection
	lease      lease.Lease
	isShared   bool // other runs may be claiming at the same time
}

// New returns a Claimer.
func New(history *ledger.Ledger, collection client.Collection, held lease.Lease, isShared bool) *Claimer {
	return &Claimer{ledger: history, collection: collection, lease: held, isShared: isShared}
}

// Claim is a plan that has been stored.
type Claim struct {
	Steps   []*plan.Step
	Entries []*ledger.Entry // all of the collection's, as they were found
	Pruning *ledger.Pruning // nil unless the job prunes
	// Collection is as it was found, but for an ID that it has been given since.
	Collection target.Collection
}

// Claim plans the files, and marks those that will be loaded as pending.
func (c *Claimer) Claim(ctx context.Context, files []source.File, job plan.Job, marks plan.Marks) (claim *Claim, err error) {
	const mostTries = 20 // each conflict is another worker's start
	for range mostTries {
		if claim, err = c.try(ctx, files, job, marks); !errors.Is(err, history.ErrConflict) {
			break
		}
	}
	if _, isQuestion := errors.AsType[*plan.Question](err); isQuestion {
		return nil, &usage.Error{Err: err}
	}
	return claim, err
}

func (c *Claimer) try(ctx context.Context, files []source.File, job plan.Job, marks plan.Marks) (_ *Claim, err error) {
	claim := &Claim{}
	if claim.Collection, claim.Entries, err = c.currentEntries(ctx); err != nil {
		return nil, err
	}
	if job.Prune {
		if claim.Pruning, err = c.ledger.Pruning(ctx); err != nil {
			return nil, err
		}
		job.LastPruned = claim.Pruning.Files
	}
	if claim.Steps, err = plan.Plan(files, claim.Entries, job, marks); err != nil {
		return nil, err
	}
	if err := c.waitForOwners(ctx, claim.Steps); err != nil {
		return nil, err
	}
	return claim, c.save(ctx, claim)
}

// currentEntries returns the history, having durably cleared what a lost collection has outdated.
// Every run does that before it writes. So a history read after finding documents is current, and
// one read before finding none is void.
func (c *Claimer) currentEntries(ctx context.Context) (found target.Collection, entries []*ledger.Entry, err error) {
	if found, err = c.collection.Inspect(ctx, false); err != nil {
		return found, nil, err
	}
	if entries, err = c.ledger.Entries(ctx); err != nil {
		return found, nil, err
	}
	if found.Empty && len(entries) > 0 && c.isShared { // another worker may have loaded these meanwhile
		if found, err = c.collection.Inspect(ctx, false); err != nil {
			return found, nil, err
		}
		if !found.Empty {
			return found, nil, history.ErrConflict
		}
	}
	cleared := ledger.Clear(ledger.Outdated(entries, found.ID, found.Empty), found.Empty)
	if len(cleared) > 0 && found.Empty {
		if err := c.ledger.ForgetTypesAndPruning(ctx); err != nil {
			return found, nil, err
		}
	}
	return found, entries, c.ledger.Save(ctx, cleared)
}

// waitForOwners waits until the runs that left the files unfinished can write no more. An exclusive
// lease has seen to that already.
func (c *Claimer) waitForOwners(ctx context.Context, steps []*plan.Step) error {
	ended := map[string]bool{}
	for _, step := range steps {
		if e := step.Unfinished; e != nil && c.isShared && !ended[e.Writer] {
			if err := c.lease.WaitForRun(ctx, e.Writer); err != nil {
				return fmt.Errorf("%s: %w", e.File, err)
			}
			ended[e.Writer] = true
		}
	}
	return nil
}

func (c *Claimer) save(ctx context.Context, claim *Claim) error {
	var entries []*ledger.Entry
	for _, step := range claim.Steps {
		if step.Save {
			entries = append(entries, step.Entry)
		}
	}
	if len(entries) == 0 {
		return nil
	}
	if claim.Collection.Empty && claim.Collection.ID == "" {
		created, err := c.collection.Inspect(ctx, true)
		if err != nil {
			return err
		}
		claim.Collection.ID = created.ID
	}
	for _, e := range entries {
		e.BindTo(claim.Collection.ID)
	}
	if c.isShared { // the first goes alone, so that of two equal jobs one gets all the files
		if err := c.ledger.Save(ctx, entries[:1]); err != nil {
			return err
		}
		entries = entries[1:]
	}
	return c.ledger.Save(ctx, entries)
}

// Unnamed returns the entries of the files that are not among these.
func (c *Claim) Unnamed(files []source.File) []*ledger.Entry {
	named := make(map[string]bool, len(files))
	for _, f := range files {
		named[f.Identity] = true
	}
	return slices.DeleteFunc(slices.Clone(c.Entries), func(e *ledger.Entry) bool { return named[e.File] })
}

// CheckSameCollection returns an error if the collection has been dropped since it was claimed.
func (c *Claimer) CheckSameCollection(ctx context.Context, claim *Claim) error {
	if claim.Collection.ID == "" {
		return nil
	}
	now, err := c.collection.Inspect(ctx, false)
	if err == nil && now.ID != claim.Collection.ID {
		return errors.New("the collection was dropped during the load; the same command loads it again")
	}
	return err
}
