package pipeline

import (
	"sync"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/record"
)

// Recognizer knows by their text the records that would change nothing, so that those need no decoding.
type Recognizer interface {
	// Digest gives the records of a file with some layout their TextDigest. Like Recognize, it is called from every core.
	Digest(records []record.Record, layout uint64)
	// Recognize takes a buffer of the caller's own. If it knows a record, it gives it its outcome and appends its
	// key and lookup value to dst, as Decode would.
	Recognize(dst []byte, r *record.Record, buffer *[]byte) []byte
	// Confirm sees every record, in order. It reports false for one that is recognized, but follows another
	// with its key, and so must be compared after all.
	Confirm(r *record.Record) bool
	// Remember sees every record, in order, once its outcome is final.
	Remember(records []record.Record) error
}

// recognizeOrDecode is Decode for a record that may be recognized. One that is in a sample is decoded all the same.
func (d *Decoder) recognizeOrDecode(dst []byte, from *input.Reader, seed idbase.Base, r *record.Record) []byte {
	if d.recognizer == nil {
		return d.Decode(dst, from, seed, r)
	}
	if r.SampleWeight() == 0 {
		if out := d.recognizer.Recognize(dst, r, &d.entries); r.IsRecognized {
			return out
		}
		return d.Decode(dst, from, seed, r)
	}
	out := d.Decode(dst, from, seed, r)
	if r.Outcome == record.Undecided {
		probe := record.Record{TextDigest: r.TextDigest}
		d.recognizer.Recognize(nil, &probe, &d.entries)
		r.Outcome = probe.Outcome
		r.IsRecognized = probe.IsRecognized
	}
	return out
}

// confirm decodes the records that are not confirmed.
func (b *batcher) confirm(c *chunk) {
	grown := 0
	for i := range c.records[:c.decoded] {
		r := &c.records[i]
		if b.decoder.recognizer.Confirm(r) {
			continue
		}
		*r = record.Record{Item: r.Item, TextDigest: r.TextDigest}
		grown += len(b.decoder.Decode(nil, c.reader, c.file.Seed(r.Number), r))
	}
	if warnings := b.decoder.TakeWarnings(); warnings != nil {
		c.warnings.AddAll(warnings)
	}
	c.weight += grown
	b.budget.adjust(grown)
	if c.decoded == len(c.records) && !c.wasSplit && grown == 0 {
		c.dropRecognizedText(b.budget)
	}
}

var spareItems = sync.Pool{New: func() any { return new([]byte) }}

// dropRecognizedText lets go of the text of the recognized records, if that is most of it. A batch may then span many
// more chunks, and so fill up where few records have changed.
func (c *chunk) dropRecognizedText(b *budget) {
	needed := 0
	for i := range c.records {
		if r := &c.records[i]; !r.IsRecognized {
			needed += len(r.Data)
		}
	}
	if needed > len(c.items)/2 || cap(c.items) > largestReused {
		return
	}
	kept := make([]byte, 0, needed)
	for i := range c.records {
		if r := &c.records[i]; r.IsRecognized {
			r.Data = nil
		} else if r.Data != nil {
			kept = append(kept, r.Data...)
			r.Data = kept[len(kept)-len(r.Data):]
		}
	}
	spareItems.Put(new(c.items[:0]))
	c.items, c.hasDroppedText = kept, true
	c.reweigh(b)
}
