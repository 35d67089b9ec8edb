// Package sweep deletes the documents that no record has any more: those of a file's earlier content,
// or under --prune all that are in none of the files.
package sweep

import (
	"context"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/tally"
	"github.com/docload/docload/loader/target"
)

// Sweeper is one run's way of deleting.
type Sweeper interface {
	ForFile(File) FileSweeper
}

// File is what earlier runs may have left of a file.
type File struct {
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
}

// NewDeleter returns a Deleter that deletes so many documents in one request.
func NewDeleter(collection client.Collection, batchDocs int) Deleter {
	return Deleter{collection: collection, batchDocs: batchDocs}
}

func (d Deleter) delete(ctx context.Context, ids []bsoncore.Value, count func(documents int)) error {
	const overhead = 100
	for part := range slices.Chunk(ids, d.batchDocs) {
		writes := make([]*target.Write, len(part))
		for i, id := range part {
			d.collection.Stage(client.Change{ID: id, IsStale: true})
			writes[i] = &target.Write{Op: target.Delete, ID: id, Size: len(id.Data) + overhead}
		}
		if err := d.collection.Write(ctx, writes, &client.Doubt{}); err != nil {
			return err
		}
		for _, w := range writes {
			if w.Err != nil {
				return fmt.Errorf("deleting a document that is in no file: %w", w.Err)
			}
		}
		count(len(part))
	}
	return nil
}
