package commit

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/backoff"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/internal/bloom"
	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/target"
)

// Appender commits batches to a time series, where an insert does not notice a stored document. So it
// first looks for the records that may be there, and for no others. It may be used from many goroutines at once.
type Appender struct {
	series client.Series
	// sent is nil unless the run began with no documents, and so knows of all that have their own IDs.
	sent *bloom.Filter
}

// NewAppender returns an Appender for a time series that was found as it is now.
func NewAppender(collection client.Collection, keying *record.Keying, found target.Collection) *Appender {
	a := &Appender{series: client.Series{Collection: collection, TimeField: found.TimeField, AppendKey: keying.AppendKey}}
	if found.Empty {
		a.sent = &bloom.Filter{}
	}
	return a
}

// BatchBytes implements pipeline.Committer.
func (a *Appender) BatchBytes() int { return a.series.Collection.RequestBytes() }

// Commit implements pipeline.Committer.
func (a *Appender) Commit(ctx context.Context, firsts []*record.Record) (safeAt time.Time, err error) {
	var doubt client.Doubt
	for left := a.dated(firsts); len(left) > 0 && err == nil; {
		var round []*record.Record
		round, left = a.takeDifferent(left)
		if err = a.findStored(ctx, round); err == nil {
			err = a.add(ctx, round, &doubt)
		}
		if err == nil && len(left) > 0 {
			err = backoff.Sleep(ctx, time.Until(doubt.SafeAt))
		}
	}
	return doubt.SafeAt, err
}

// dated returns the batch's records that have a time, and rejects the others.
func (a *Appender) dated(firsts []*record.Record) []*record.Record {
	dated := make([]*record.Record, 0, len(firsts))
	for _, first := range firsts {
		for r := first; r != nil; r = r.Next {
			if _, isDated := a.series.TimeOf(r.Doc); isDated {
				dated = append(dated, r)
				continue
			}
			r.Reject(whyUndated(r.Doc, a.series.TimeField))
		}
	}
	return dated
}

func whyUndated(doc bsoncore.Document, timeField string) error {
	value, isThere := document.Get(doc, timeField)
	text, isText := value.StringValueOK()
	if !isThere || value.Type == bsoncore.TypeNull || isText && text == "" {
		return document.Errorf(timeField, "the time is missing, and a time series needs one in every record")
	}
	return document.Errorf(timeField, "the time series needs a date here; convert text with --type %s=date", timeField)
}

// takeDifferent leaves the records that repeat an earlier one's ID and time for a later round.
func (a *Appender) takeDifferent(records []*record.Record) (round, left []*record.Record) {
	if !slices.ContainsFunc(records, func(r *record.Record) bool { return r.Next != nil }) {
		return records, nil
	}
	taken := map[client.Measurement]bool{}
	for _, r := range records {
		m, _ := a.series.MeasurementOf(r.Doc)
		if taken[m] {
			left = append(left, r)
		} else {
			round = append(round, r)
		}
		taken[m] = true
	}
	return round, left
}

// searchFor says how a record must be looked for, if at all.
func (a *Appender) searchFor(r *record.Record) (_ client.Search, mayBeStored bool) {
	if r.HasGeneratedKey {
		mayDiffer := r.Earlier == record.OtherEarlier
		return client.Search{AnyTime: mayDiffer, KeysOnly: !mayDiffer}, r.Earlier != record.NothingEarlier
	}
	at, _ := a.series.TimeOf(r.Doc)
	mayBeStored = a.sent == nil || a.sent.Add(xxh3.HashSeed(r.Key, uint64(at)))
	return client.Search{}, mayBeStored || r.Earlier != record.NothingEarlier
}

var errStoredOtherwise = errors.New("a different document with this record's ID is in the time series, " +
	"where none can be replaced; delete that one first")

// findStored gives the records that are stored their outcomes.
func (a *Appender) findStored(ctx context.Context, records []*record.Record) error {
	doubtful := map[client.Search][]*record.Record{}
	for _, r := range records {
		if search, mayBeStored := a.searchFor(r); mayBeStored {
			doubtful[search] = append(doubtful[search], r)
		}
	}
	for search, records := range doubtful {
		docs := make([]bsoncore.Document, len(records))
		for i, r := range records {
			docs[i] = r.Doc
		}
		err := a.series.Find(ctx, docs, search, func(i int, stored bsoncore.Document) {
			switch r := records[i]; {
			case search.KeysOnly || document.SameFields(r.Doc, stored):
				r.Outcome, r.Err = record.Unchanged, nil
			case r.Outcome == record.Undecided:
				r.Reject(errStoredOtherwise)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// add writes the records that have no outcome yet.
func (a *Appender) add(ctx context.Context, records []*record.Record, doubt *client.Doubt) error {
	records = slices.DeleteFunc(records, func(r *record.Record) bool { return r.Outcome != record.Undecided })
	values := make([]target.Write, len(records))
	writes := make([]*target.Write, len(records))
	for i, r := range records {
		values[i] = target.Write{
			Op:        target.Append,
			ID:        document.ID(r.Doc),
			Doc:       r.Doc,
			Size:      r.Size,
			TimeField: a.series.TimeField,
		}
		writes[i] = &values[i]
		change := client.Change{ID: writes[i].ID, After: r.Doc}
		if !r.HasGeneratedKey {
			change.Key = r.Key
		}
		a.series.Collection.Stage(change)
	}
	if err := a.series.Collection.Write(ctx, writes, doubt); err != nil {
		return err
	}
	for i, r := range records {
		r.Outcome = record.Added
		if values[i].Err != nil {
			r.Reject(values[i].Err)
		}
	}
	return nil
}
