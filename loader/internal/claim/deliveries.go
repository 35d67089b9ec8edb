package claim

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/internal/plan"
)

// Delivery returns a step's delivery as the claim has stored it. It is made anew at each call, so that a
// run of many files need not hold them all.
func (c *Claim) Delivery(i int) *ledger.Delivery {
	step := c.Steps[i]
	d := ledger.NewDelivery(step.Number, c.idBase.ForFile(i), &c.revisions[i])
	if step.Found != nil {
		d = new(*step.Found)
	}
	if d.IsUnfinished() && d.Stamp.Version != ledger.StampOf(step.File.Stamp).Version {
		d.MarkReplacing()
	}
	d.SetFile(step.File, step.Place, c.job.Selection, c.started)
	switch step.Action {
	case plan.Skip:
		return d
	case plan.Withdraw:
		d.WithdrawAsCopy(step.Other, c.sequence)
		return d
	case plan.Start:
		d.Restart(c.sequence, step.HasNewContent(), c.started)
		if c.job.IDsMove && d.Settings != c.job.Settings {
			d.MarkReplacing()
		}
	case plan.Continue:
		if step.MendsLastRecord() {
			d.TakeBackReject()
		}
		if !d.IsUnfinished() {
			d.Extend(c.sequence)
		}
	}
	d.Claim(ledger.Claim{Head: step.Head, Settings: c.job.Settings, Filter: step.Filter, Undoes: step.Undoes})
	if step.NeedsIDs {
		d.Reserve(d.Watermark.Records + firstReservation(step.File.Size))
	}
	return d
}

// GeneratesAllIDs reports whether every file that is loaded begins with a record that has no key.
func (c *Claim) GeneratesAllIDs() bool {
	isUnread := len(c.Steps) == 0 // a feed
	return !isUnread && !slices.ContainsFunc(c.Steps, func(step *plan.Step) bool { return step.Loads() && !step.NeedsIDs })
}

// Sequence is the run's own.
func (c *Claim) Sequence() int64 { return c.sequence }

// Load returns the sequence of the run that first met the newest records of those that this one loads.
func (c *Claim) Load() (sequence int64) {
	for _, step := range c.Steps {
		switch {
		case !step.Loads():
		case step.HasNewContent():
			return c.sequence
		default:
			sequence = max(sequence, step.Found.Content)
		}
	}
	return cmp.Or(sequence, c.sequence)
}

// Started is when the run began, as the history has it.
func (c *Claim) Started() time.Time { return c.started }

func (c *Claim) repeats() (repeats numbers.List) {
	for i, step := range c.Steps {
		if step.Loads() && step.Found != nil && c.Delivery(i).IsRepeat {
			repeats = numbers.Append(repeats, step.Number)
		}
	}
	return repeats
}

// firstReservation covers all of a small file, so that it needs no write of its own to reserve more.
func firstReservation(fileBytes int64) int64 {
	const smallestRecord, most = 2, 1 << 14
	if fileBytes < 0 {
		return most
	}
	return min(ledger.HeadRecords+fileBytes/smallestRecord, most)
}

// isStored reports whether a step changes its delivery.
func isStored(step *plan.Step) bool {
	d, file := step.Found, step.File
	if step.Action != plan.Skip {
		return file.Identity != ""
	}
	position := ledger.PositionOf(file)
	hasMoved := d.Name != file.Identity || position != "" && position != d.Position
	return !step.HasNewContent() && (hasMoved || d.Stamp != ledger.StampOf(file.Stamp) || step.IsDeliveredAgain())
}

// saveDeliveries goes in an order that a crash cannot upset: the numbers, the index, what it leads to, and the run.
func (c *Claimer) saveDeliveries(ctx context.Context, claim *Claim) error {
	loaded, err := c.startRun(ctx, claim)
	if err != nil {
		return err
	}
	var stored []int
	for i, step := range claim.Steps {
		if isStored(step) {
			stored = append(stored, i)
			c.index(step)
		}
		if series := plan.SeriesOf(step.File); series != nil {
			past := c.series[series.Key]
			position := plan.PositionOf(step.File)
			if isStored(step) || !past.Delivered.Has(position) {
				c.ledger.IndexPosition(past, position, step.Number)
			}
		}
	}
	if err := c.ledger.SaveIndex(ctx); err != nil {
		return err
	}
	const atOnce = 800
	parts := slices.Collect(slices.Chunk(stored, atOnce))
	if c.job.IsShared && len(stored) > 1 { // the first goes alone, so that of two equal jobs one gets all the files
		parts = append([][]int{stored[:1], parts[0][1:]}, parts[1:]...)
	}
	for _, part := range parts {
		if err := c.ledger.Save(ctx, claim.deliveriesOf(part)); err != nil {
			return err
		}
	}
	if len(loaded) == 0 {
		return nil
	}
	return c.ledger.SaveRun(ctx, loaded, claim.repeats(), claim.started)
}

// deliveriesOf also returns the pending deliveries that these steps take the names of, as abandoned.
func (c *Claim) deliveriesOf(steps []int) (deliveries []*ledger.Delivery) {
	for _, i := range steps {
		deliveries = append(deliveries, c.Delivery(i))
		if step := c.Steps[i]; step.Action != plan.Withdraw && step.Other != nil && step.Other.State == history.Pending {
			displaced := new(*step.Other)
			displaced.Abandon(c.started)
			deliveries = append(deliveries, displaced)
		}
	}
	return deliveries
}

func (c *Claimer) index(step *plan.Step) {
	file := step.File
	c.ledger.IndexName(file, c.job.Plan.Selection, step.Number)
	switch {
	case step.Action == plan.Withdraw:
		c.ledger.IndexCopy(step.Other.Head, file.Stamp.Modified, step.Number)
	case step.Loads():
		c.ledger.IndexBeginning(step.Head, file.Stamp.Modified, step.Number)
	default:
		c.ledger.IndexBeginning(step.Found.Head, file.Stamp.Modified, step.Number)
	}
	if kept := step.Other; step.Found == nil && step.Loads() && kept != nil && !kept.IsUnfinished() {
		c.ledger.IndexAppended(kept.Name, kept.Watermark, kept.Number)
	}
}

// startRun gives every step the number of its delivery, and returns those that are to be loaded.
func (c *Claimer) startRun(ctx context.Context, claim *Claim) (loaded numbers.List, err error) {
	start := ledger.Start{Files: c.filesNamed(claim.Steps), IsKeyed: c.job.IsKeyed, IsShared: c.job.IsShared}
	if c.job.IsFeed {
		loaded = numbers.Append(loaded, ledger.Stream)
	}
	last := c.ledger.State().Deliveries
	for _, step := range claim.Steps {
		switch {
		case step.Found != nil:
			step.Number = step.Found.Number
		case step.Number == 0 && step.File.Identity != "":
			start.NewDeliveries++
			step.Number = last + start.NewDeliveries
		}
		if step.Loads() {
			loaded = numbers.Append(loaded, step.Number)
		}
	}
	if len(loaded) == 0 && start.NewDeliveries == 0 {
		return nil, c.ledger.SaveState(ctx)
	}
	if c.found.Empty && c.found.ID == "" {
		created, err := c.collection.Inspect(ctx, true)
		if err != nil {
			return nil, err
		}
		if created.TimeField != c.found.TimeField || (created.Collate == nil) != (c.found.Collate == nil) {
			return nil, errors.New("something else has just made the collection, with other options; the same command loads into it")
		}
		c.found.ID = created.ID
	}
	start.CollectionID = c.found.ID
	return loaded, c.ledger.StartRun(ctx, start)
}

// filesNamed is how many files a complete set has, or 0 if this run cannot tell.
func (c *Claimer) filesNamed(steps []*plan.Step) (count int) {
	if len(c.job.Index) > 0 || c.job.Shards > 1 || c.job.Plan.Prune { // a prune says so once it has succeeded
		return 0
	}
	var lastDay string
	for _, step := range steps {
		lastDay = max(lastDay, step.File.Day)
	}
	for _, step := range steps {
		if day := step.File.Day; !c.job.IsCatchingUp || day == "" || day == lastDay {
			count++
		}
	}
	return count
}
