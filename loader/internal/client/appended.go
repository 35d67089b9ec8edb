package client

import (
	"context"
	"math"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/backoff"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

// Series finds documents in a time series. There a document is known by its ID and its time together, as
// only a time can be searched for quickly.
type Series struct {
	Collection Collection
	TimeField  string
	AppendKey  func(dst []byte, id bsoncore.Value) ([]byte, error) // see target.Model
}

// Measurement is what a document of a time series is known by.
type Measurement struct {
	Key  string
	Time int64 // in milliseconds
}

// MeasurementOf reports false for a document that has no date in the time field.
func (s Series) MeasurementOf(doc bsoncore.Document) (_ Measurement, isDated bool) {
	key, _ := s.AppendKey(nil, document.ID(doc)) // without one it is nobody's
	at, isDated := s.TimeOf(doc)
	return Measurement{Key: string(key), Time: at}, isDated
}

// TimeOf is MeasurementOf for the time alone.
func (s Series) TimeOf(doc bsoncore.Document) (milliseconds int64, isDated bool) {
	value, _ := document.Get(doc, s.TimeField)
	return value.DateTimeOK()
}

// Search says how documents are looked for.
type Search struct {
	AnyTime  bool // by their IDs alone, which may take a pass over the whole time series
	KeysOnly bool
}

// Find calls visit with the index of each of some different documents that is stored, and with what is
// stored. It may do so twice.
func (s Series) Find(
	ctx context.Context, docs []bsoncore.Document, search Search, visit func(i int, stored bsoncore.Document),
) error {
	if len(docs) == 0 {
		return nil
	}
	nameOf := func(doc bsoncore.Document) Measurement {
		m, _ := s.MeasurementOf(doc)
		if search.AnyTime {
			m.Time = 0
		}
		return m
	}
	lookup := target.Lookup{KeysOnly: search.KeysOnly}
	period := target.Period{First: math.MaxInt64, Last: math.MinInt64}
	indexes := make(map[Measurement]int, len(docs))
	for i, doc := range docs {
		m := nameOf(doc)
		indexes[m] = i
		lookup.Keys = append(lookup.Keys, document.ID(doc))
		period = target.Period{First: min(period.First, m.Time), Last: max(period.Last, m.Time)}
	}
	if !search.AnyTime {
		lookup.Period = &period
	}
	return s.Collection.Fetch(ctx, lookup, func(stored target.Stored) {
		if i, isSought := indexes[nameOf(stored.Doc)]; isSought {
			visit(i, stored.Doc)
		}
	})
}

// withoutAppended takes writes that each have the error of a try, and returns those to send again. An Append that has
// landed all the same is done. One that has not is returned only once it no longer can.
func (c *Client) withoutAppended(ctx context.Context, writes []*target.Write, doubt *Doubt) ([]*target.Write, error) {
	if writes[0].Op != target.Append {
		return writes, nil
	}
	series := Series{Collection: c, TimeField: writes[0].TimeField, AppendKey: c.target.AppendKey}
	writes = slices.Clone(writes)
	for {
		isSafe := !time.Now().Before(doubt.SafeAt)
		docs := make([]bsoncore.Document, len(writes))
		for i, w := range writes {
			docs[i] = w.Doc
		}
		if err := series.Find(ctx, docs, Search{KeysOnly: true},
			func(i int, _ bsoncore.Document) { writes[i].Err = nil }); err != nil {
			return nil, err
		}
		writes = slices.DeleteFunc(writes, func(w *target.Write) bool { return w.Err == nil })
		if isSafe || len(writes) == 0 {
			return writes, nil
		}
		if err := backoff.Sleep(ctx, time.Until(doubt.SafeAt)); err != nil {
			return nil, err
		}
	}
}
