package claim

import (
	"bytes"
	"context"
	"fmt"
	"sort"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/sweep"
	"github.com/docload/docload/loader/target"
)

// Earlier is what earlier runs may have stored of a file.
type Earlier struct {
	Ceiling      int64 // no record with a higher number has a document under a generated ID
	MayDiffer    bool  // those documents may be of other records than the file has now
	IsUnfinished bool  // a run was cut short in it
}

// Earlier returns that for a step.
func (c *Claim) Earlier(i int) Earlier {
	d := c.Steps[i].Found
	if d == nil {
		return Earlier{}
	}
	earlier := Earlier{Ceiling: d.Reserved, IsUnfinished: d.IsUnfinished()}
	if highest, wasSearched := c.highest[i]; wasSearched {
		earlier.Ceiling, earlier.MayDiffer = highest, true
	}
	return earlier
}

// Mark sets the Earlier of each record. It is a Check of the file in the pipeline.
func (e Earlier) Mark(records []record.Record) error {
	for i := range records {
		switch r := &records[i]; {
		case r.HasGeneratedKey && r.Number > e.Ceiling, !r.HasGeneratedKey && !e.IsUnfinished:
		case e.MayDiffer:
			r.Earlier = record.OtherEarlier
		default:
			r.Earlier = record.SameEarlier
		}
	}
	return nil
}

// searchTimeSeries is for the files whose documents may not be those of their present records. A time
// series cannot replace them, and their times are unknown. So it finds out by their IDs which there are.
func (c *Claimer) searchTimeSeries(ctx context.Context, claim *Claim) (err error) {
	if c.found.TimeField == "" {
		return nil
	}
	claim.highest = map[int]int64{}
	for i, step := range claim.Steps {
		before := step.Found
		if before == nil || !step.Loads() {
			continue
		}
		now := claim.Delivery(i)
		hasOtherSettings := before.Settings != now.Settings
		mayBeMended := step.MendsLastRecord() && len(before.Mended) > 0
		switch {
		case before.Reserved == 0:
		case step.HasNewContent():
			remedy := "if it is new data, give --if-changed append"
			if before.State == history.Pending {
				remedy += " --force"
			}
			claim.highest[i] = 0
			err = c.checkNoneStored(ctx, before, "its content has changed", remedy)
		case hasOtherSettings:
			claim.highest[i] = 0
			err = c.checkNoneStored(ctx, before, "the settings have changed",
				"to keep them, leave this file out or give the earlier settings")
		case now.Replacing || mayBeMended:
			claim.highest[i], err = c.highestStored(ctx, before, now.Watermark.Records+1, 0)
		}
		if err == nil && hasOtherSettings && !step.NeedsIDs && mayHaveDocuments(before) && !c.job.Plan.Force {
			err = usage.Ask("it was loaded into the time series with other settings, "+
				"and a record whose _id or time is now read otherwise would be doubled",
				usage.Choice{Flag: "--force", Effect: "they are read as before, so load it"})
		}
		if err != nil {
			return fmt.Errorf("%s: %w", step.File.Name, err)
		}
	}
	return nil
}

func mayHaveDocuments(d *ledger.Delivery) bool {
	return !d.IsCleared() && (d.IsUnfinished() || d.Counts.Written+d.Counts.Unchanged > 0)
}

func (c *Claimer) checkNoneStored(ctx context.Context, d *ledger.Delivery, change, otherRemedy string) error {
	if some, err := c.highestStored(ctx, d, 1, 1); err != nil || some == 0 {
		return err
	}
	return usage.Errorf("%s, and its documents in the time series cannot be replaced; %s, and run this again; or, %s",
		change, sweep.HowToDelete(c.idOf(d, 1), c.idOf(d, d.Reserved)), otherRemedy)
}

// highestStored returns the number of a delivery's last record, from some record on, that has a document,
// or 0. A limit above 0 has it look at only so many documents.
func (c *Claimer) highestStored(ctx context.Context, d *ledger.Delivery, from, limit int64) (int64, error) {
	var highest []byte
	scan := target.Scan{KeysOnly: true, FirstID: c.idOf(d, from), LastID: c.idOf(d, d.Reserved), Limit: limit}
	err := c.collection.Scan(ctx, scan, func(stored target.Stored) error {
		if id := document.ID(stored.Doc).Data; bytes.Compare(id, highest) > 0 {
			highest = append(highest[:0], id...)
		}
		return nil
	})
	if err != nil || highest == nil {
		return 0, err
	}
	return int64(sort.Search(int(d.Reserved), func(number int) bool {
		return bytes.Compare(c.idOf(d, int64(number)).Data, highest) >= 0
	})), nil
}

func (c *Claimer) idOf(d *ledger.Delivery, number int64) bsoncore.Value {
	return sweep.GeneratedID(c.model, d.IDBase, number)
}
