package loader

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// evictSurplus deletes the documents that an earlier content of a file had beyond this one's end.
func (p *pipeline) evictSurplus(ctx context.Context, f *file) error {
	e := f.entry
	if e.Watermark.Records == 0 && e.HadRecords && e.Generated > 0 && !p.job.Prune {
		return errors.New("it has had records and now has none, so its documents were kept; fetch it again, or delete them with --force")
	}
	end := e.Generated
	if e.Slack > 0 && (e.Generated > 0 || e.Watermark.Records == 0) {
		end = max(end, e.Watermark.Records) + e.Slack
	}
	for next := e.Watermark.Records + 1; next <= end; {
		var numbers []int64
		for ; next <= end && len(numbers) < p.limits.BatchDocs && len(numbers) < DefaultBatchDocs; next++ {
			numbers = append(numbers, next)
		}
		found, err := p.evict(ctx, f, numbers)
		if err != nil {
			return err
		}
		if found > 0 && e.Slack > 0 {
			end = max(end, next+e.Slack)
		}
	}
	return nil
}

// evict deletes those documents that exist among a file's generated IDs, and returns how many.
func (p *pipeline) evict(ctx context.Context, f *file, numbers []int64) (int, error) {
	if len(numbers) == 0 || p.job.Prune || !p.job.generatesIDs() { // pruning has its own limit, and finds them too
		return 0, nil
	}
	lookup := Lookup{KeysOnly: true}
	for _, number := range numbers {
		id, kind := p.db.target.GeneratedID(nil, f.idBase.Plus(number))
		lookup.Keys = append(lookup.Keys, bsoncore.Value{Type: kind, Data: id})
	}
	var present []bsoncore.Value
	err := p.db.do(ctx, func(ctx context.Context) error {
		present = nil
		return p.db.target.Fetch(ctx, lookup, func(stored Stored) { present = append(present, document.ID(bytes.Clone(stored.Doc))) })
	})
	if err != nil {
		return 0, err
	}
	return len(present), p.deleteIDs(ctx, present, f.summary)
}

// deleteIDs deletes documents and counts them as pruned, for a file or for the run alone.
func (p *pipeline) deleteIDs(ctx context.Context, ids []bsoncore.Value, file *FileSummary) error {
	for part := range slices.Chunk(ids, p.batchDocs()) {
		writes := make([]*Write, len(part))
		for i, id := range part {
			const overhead = 100
			writes[i] = &Write{Op: Delete, ID: id, Size: len(id.Data) + overhead}
		}
		if !p.job.DryRun {
			if err := p.db.write(ctx, writes, &delivery{}); err != nil {
				return err
			}
		}
		for _, w := range writes {
			if w.Err != nil {
				return fmt.Errorf("deleting a document that is in no file: %w", w.Err)
			}
		}
		p.tally.prune(file, int64(len(part)))
	}
	return nil
}
