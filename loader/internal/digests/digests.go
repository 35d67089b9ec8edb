// Package digests is --compare digest. It knows a record by its text as one that the collection already has,
// so that the record is neither decoded nor fetched. docs/digests.md says when that can be trusted.
package digests

import (
	"cmp"
	"context"

	"github.com/zeebo/xxh3"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/internal/bloom"
	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/spool"
)

// Settings are what one job's digests stand for.
type Settings struct {
	// Hash covers all that decides what a record does to a document, but for its file's layout.
	Hash string
	// Outcome is that of a record whose document is stored.
	Outcome record.Outcome
	// Summarize returns what a record has as its Summary, if it has left this document.
	Summarize func(stored []byte) uint32
}

// Digests is those that the last run left, if they can be trusted, and those that this run adds. It must be closed.
type Digests struct {
	ledger     *ledger.Ledger
	collection client.Collection
	keying     *record.Keying
	settings   Settings

	earlier *table // nil unless it is trusted
	// isWhole says that it has an entry for every document.
	isWhole bool
	// touched has the keys whose earlier entries may no longer be true.
	touched bloom.Filter
	added   spool.Shelves // by the hashes of their keys
	scratch []byte
}

// New returns Digests that recognize no record yet.
func New(history *ledger.Ledger, collection client.Collection, keying *record.Keying, settings Settings) *Digests {
	return &Digests{ledger: history, collection: collection, keying: keying, settings: settings}
}

// Digest implements pipeline.Recognizer.
func (d *Digests) Digest(records []record.Record, layout uint64) {
	for i := range records {
		records[i].TextDigest = xxh3.Hash128Seed(records[i].Data, layout)
	}
	if d.earlier != nil {
		d.earlier.warm(records)
	}
}

// Recognize implements pipeline.Recognizer.
func (d *Digests) Recognize(dst []byte, r *record.Record, buffer *[]byte) []byte {
	if d.earlier == nil {
		return dst
	}
	found := d.earlier.find(r.TextDigest, buffer)
	if found == nil {
		return dst
	}
	lookup := found.lookup()
	out, _ := d.keying.AppendKey(dst, lookup) // the decoder has once accepted it
	keyEnd := len(out)
	out = append(out, lookup.Data...)
	r.Key = out[len(dst):keyEnd]
	r.Lookup = bsoncore.Value{Type: lookup.Type, Data: out[keyEnd:]}
	r.Hash = d.keying.Hash(r.Key)
	r.Outcome = d.settings.Outcome
	r.IsRecognized = true
	return out
}

// Confirm implements pipeline.Recognizer.
func (d *Digests) Confirm(r *record.Record) bool {
	switch {
	case d.earlier == nil:
	case r.IsRecognized:
		return !d.touched.MayHave(r.Hash)
	case r.Outcome == record.Undecided:
		d.touched.Add(r.Hash)
	}
	return true
}

// Remember implements pipeline.Recognizer. A record that was rejected, or was older than its document, has
// changed nothing, so the entry that this run has added for its key stands. What a count would not notice gets none.
func (d *Digests) Remember(records []record.Record) error {
	for i := range records {
		r := &records[i]
		isIn := r.IsWritten() || r.Outcome == d.settings.Outcome
		if r.IsRecognized || !isIn || r.Key == nil || r.HasGeneratedKey || !d.keying.IsScanned(r.Lookup) {
			continue
		}
		d.scratch = appendEntry(d.scratch[:0], r)
		if err := d.added.Add(r.Hash, d.scratch); err != nil {
			return err
		}
	}
	return nil
}

// Forget is for a key whose document may be deleted.
func (d *Digests) Forget(keyHash uint64) { d.touched.Add(keyHash) }

// HasEveryID reports whether EachID can take the place of a scan.
func (d *Digests) HasEveryID() bool {
	return d.earlier != nil && d.isWhole && len(d.keying.Match()) == 0
}

// EachID calls visit with each document that was stored when the run began, but only with its ID.
func (d *Digests) EachID(ctx context.Context, visit func(doc []byte) error) error {
	var buffer, doc []byte
	for number := range spool.ShelfCount {
		entries, err := d.earlier.shelf(number, &buffer)
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		for e := range entriesIn(entries) {
			doc, _ = document.Open(doc[:0])
			doc = document.Close(document.AppendField(doc, []byte(document.IDField), e.lookup()), 0)
			if err := visit(doc); err != nil {
				return err
			}
		}
	}
	return nil
}

// hashOf may be called by one goroutine at a time.
func (d *Digests) hashOf(e entry) uint64 {
	d.scratch, _ = d.keying.AppendKey(d.scratch[:0], e.lookup())
	return d.keying.Hash(d.scratch)
}

// Close removes the temporary files.
func (d *Digests) Close() {
	d.added.Close()
	if d.earlier != nil {
		d.earlier.disk.Close()
	}
}
