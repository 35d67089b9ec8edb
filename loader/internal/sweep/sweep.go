// Package sweep deletes the documents that no record has any more: those of a file's earlier content,
// or under --prune all that are in none of the files.
package sweep

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/tally"
	"github.com/docload/docload/loader/source"
	"github.com/docload/docload/loader/target"
)

// Sweeper is one run's way of deleting.
type Sweeper interface {
	ForFile(File) FileSweeper
}

// File is what earlier runs may have left of a file.
type File struct {
	Name      string
	Source    *source.File // nil if it is not being loaded
	IDBase    idbase.Base
	Reserved  int64 // no record with a higher number has a document under a generated ID
	Replacing bool  // those documents may be of an earlier content
	Tally     *tally.File
}

// FileSweeper follows one file. All those of a run are called from one goroutine.
type FileSweeper interface {
	// AfterRecords is called before the watermark moves past the records.
	AfterRecords(ctx context.Context, records []record.Record) error
	// AfterFile is called if every record has been seen. It has finish called, now or later, once the
	// file has no surplus documents left.
	AfterFile(ctx context.Context, records int64, finish func()) error
}

// Nothing is a Sweeper that deletes nothing.
var Nothing Sweeper = nothing{}

type nothing struct{}

func (nothing) ForFile(File) FileSweeper                            { return nothing{} }
func (nothing) AfterRecords(context.Context, []record.Record) error { return nil }

func (nothing) AfterFile(_ context.Context, _ int64, finish func()) error {
	finish()
	return nil
}

// Deleter deletes stale documents. It may be used from many goroutines at once.
type Deleter struct {
	collection client.Collection
	batchDocs  int
	readsWhole bool
}

// NewDeleter returns a Deleter that deletes so many documents in one request. With readsWhole, each change
// that it stages has the whole document.
func NewDeleter(collection client.Collection, batchDocs int, readsWhole bool) Deleter {
	return Deleter{collection: collection, batchDocs: batchDocs, readsWhole: readsWhole}
}

// delete deletes those of some documents that exist, and counts them.
func (d Deleter) delete(ctx context.Context, ids []bsoncore.Value, count func(documents int)) error {
	const mostTries = 10
	for part := range slices.Chunk(ids, d.batchDocs) {
		found := 0
		for try := 1; len(part) > 0; try++ {
			writes, err := d.read(ctx, part)
			if err == nil {
				err = d.collection.Write(ctx, writes, &client.Doubt{})
			}
			if err != nil {
				return err
			}
			found, part = max(found, len(writes)), nil
			for _, w := range writes {
				switch {
				case target.KindOf(w.Err) == target.Conflict && try < mostTries:
					part = append(part, w.ID)
				case w.Err != nil:
					return fmt.Errorf("deleting a document that is in no file: %w", w.Err)
				}
			}
		}
		count(found)
	}
	return nil
}

// read stages the deleting of each document that it finds.
func (d Deleter) read(ctx context.Context, ids []bsoncore.Value) (writes []*target.Write, err error) {
	isFound := map[string]bool{}
	err = d.collection.Fetch(ctx, target.Lookup{Keys: ids, KeysOnly: !d.readsWhole}, func(stored target.Stored) {
		first := document.ReadField(stored.Doc[4:])
		if isFound[string(first.Raw)] {
			return
		}
		isFound[string(first.Raw)] = true
		id := document.Clone(first.Value)
		d.collection.Stage(client.Change{ID: id, Before: stored.Doc, IsStale: true})
		writes = append(writes, &target.Write{
			Op:    target.Delete,
			ID:    id,
			Guard: bytes.Clone(stored.Guard),
			Size:  len(id.Data) + client.WriteOverhead,
		})
	})
	return writes, err
}
