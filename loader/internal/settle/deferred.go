package settle

import (
	"context"
	"encoding/binary"
	"iter"
	"time"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/spool"
)

// Deferred holds the records that a survey has found to need a write, until the whole change has been
// judged. It must be closed. The survey's files must come one after another.
type Deferred struct {
	records spool.Spool
	files   []*deferredFile
}

// deferredFile is the Settler of a file's deferred records, if it has any. The file's progress is kept out of the history
// until all of them are in, so a delivery that is refused leaves none.
type deferredFile struct {
	settler  *fileSettler
	progress ledger.Delivery
	from, to int64 // in the spool
}

// enter gives a surveyed file its place in the order, unless it has one.
func (d *Deferred) enter(s *fileSettler) {
	if s.deferred != nil {
		return
	}
	s.deferred = &deferredFile{settler: s, from: d.records.Len(), to: d.records.Len()}
	s.accounts.change(s.file.Delivery, func(now *ledger.Delivery) { s.deferred.progress = *now })
	d.files = append(d.files, s.deferred)
}

// hold takes the records of a file that are deferred.
func (d *Deferred) hold(s *fileSettler, records []record.Record) error {
	d.enter(s)
	for i := range records {
		r := &records[i]
		if r.Outcome != record.Deferred {
			continue
		}
		if _, err := d.records.Append(appendFigures(nil, r), r.Data, r.Key, r.Lookup.Data, r.Doc); err != nil {
			return err
		}
		s.deferred.to = d.records.Len()
	}
	return nil
}

const (
	hasGeneratedID = 1 << iota
	hasGeneratedKey
)

func appendFigures(dst []byte, r *record.Record) []byte {
	var flags byte
	if r.HasGeneratedID {
		flags |= hasGeneratedID
	}
	if r.HasGeneratedKey {
		flags |= hasGeneratedKey
	}
	for _, figure := range [...]uint64{uint64(r.Number), uint64(r.Line),
		r.Digest, r.Hash, uint64(r.Size), r.TextDigest.Hi, r.TextDigest.Lo} {
		dst = binary.LittleEndian.AppendUint64(dst, figure)
	}
	return append(dst, byte(r.Lookup.Type), flags)
}

func recordOf(parts [][]byte) record.Record {
	figure := func(i int) uint64 { return binary.LittleEndian.Uint64(parts[0][8*i:]) }
	kind := parts[0][len(parts[0])-2]
	flags := parts[0][len(parts[0])-1]
	r := record.Record{
		Key:             parts[2],
		Lookup:          bsoncore.Value{Type: bsoncore.Type(kind), Data: parts[3]},
		Doc:             parts[4],
		Hash:            figure(3),
		Size:            int(figure(4)),
		TextDigest:      xxh3.Uint128{Hi: figure(5), Lo: figure(6)},
		HasGeneratedID:  flags&hasGeneratedID != 0,
		HasGeneratedKey: flags&hasGeneratedKey != 0,
		WasDeferred:     true,
	}
	r.Data = parts[1]
	r.Number = int64(figure(0))
	r.Line = int64(figure(1))
	r.Digest = figure(2)
	return r
}

// Files yields the surveyed files, whose deferred records are to be committed after all.
func (d *Deferred) Files(context.Context) iter.Seq[*pipeline.File] {
	return func(yield func(*pipeline.File) bool) {
		for _, f := range d.files {
			entries := d.records.Between(f.from, f.to)
			next := func() (record.Record, error) {
				parts, err := entries.Next()
				if err != nil {
					return record.Record{}, err
				}
				return recordOf(parts), nil
			}
			if !yield(pipeline.Decoded(f.settler.file.Origin.Name, next, f)) {
				return
			}
		}
	}
}

// Close removes the temporary file.
func (d *Deferred) Close() { d.records.Close() }

func (f *deferredFile) Begin(*format.Layout) {}

func (f *deferredFile) Admit(context.Context, []record.Record) error { return nil } // their IDs are reserved

func (f *deferredFile) Settle(_ context.Context, settled pipeline.Settled) error {
	s := f.settler
	counts, firstReject, err := s.accounts.count(s.file.Origin, s.file.Tally, settled)
	f.progress.Count(counts, firstReject, time.Now())
	return err
}

func (f *deferredFile) Finish(ctx context.Context, _ bool) error {
	s := f.settler
	s.accounts.change(s.file.Delivery, func(d *ledger.Delivery) { d.CatchUp(f.progress.Progress) })
	s.deferred = nil
	s.file.Deferred = nil
	return s.Finish(ctx, true)
}
