package loader

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"golang.org/x/sync/errgroup"

	"github.com/docload/docload/internal/ledger"
	"github.com/docload/docload/loader/document"
)

// keySet holds the hashes of a run's keys, in 8 bytes each. A collision can only spare a document.
// It has many small parts so that growing never needs a second copy of the whole.
type keySet [1 << 10][]uint64

func (s *keySet) add(hash uint64) { s[hash>>54] = append(s[hash>>54], hash) }

func (s *keySet) sort() {
	for _, part := range s {
		slices.Sort(part)
	}
}

func (s *keySet) has(hash uint64) bool {
	_, found := slices.BinarySearch(s[hash>>54], hash)
	return found
}

// countStored notes the number of documents that --max-prune is a share of.
func (r *run) countStored(ctx context.Context, sequence int64) (err error) {
	isRetry := r.pruning.Stored > 0 && r.pruning.Sequence == sequence-1
	if r.pruning.Sequence = sequence; !isRetry {
		err = r.db.do(ctx, func(ctx context.Context) (err error) {
			r.pruning.Stored, err = r.db.target.Count(ctx)
			return err
		})
	}
	if err != nil || r.ledger == nil || r.job.DryRun {
		return err
	}
	return r.ledger.SavePruning(ctx, r.pruning)
}

func (r *run) checkComplete(files []*file) error {
	counts := r.tally.snapshot()
	if counts.Rejected > 0 || len(r.summary.Gaps) > 0 {
		return fmt.Errorf("%w: nothing was pruned, as there were rejects or missing files", ErrIncomplete)
	}
	if counts.Read == 0 {
		return errors.New("nothing was pruned: the files hold no record, so the collection would be emptied")
	}
	for _, f := range files {
		if f.entry.HadRecords && f.summary.Read == 0 {
			return fmt.Errorf("nothing was pruned: %s has had records, and now has none; fetch it again, or give --force", f.Name)
		}
	}
	return nil
}

// prune deletes the documents that are in none of the files. It finds them all before it deletes
// one, and keeps their IDs in a temporary file meanwhile.
func (r *run) prune(ctx context.Context, files []*file, otherEntries []*ledger.Entry) error {
	if err := r.checkComplete(files); err != nil {
		return err
	}
	spool, err := newTempFile()
	if err != nil {
		return err
	}
	defer spool.close()
	doomed, err := r.findStale(ctx, spool)
	if err != nil {
		return err
	}
	if stored := max(r.pruning.Stored, doomed); r.job.MaxPrune.exceededBy(doomed, stored) {
		return fmt.Errorf("nothing was pruned: %d of the %d documents that were stored are in none of the files, more than --max-prune %s; "+
			"check that the files are complete, or raise it", doomed, stored, r.job.MaxPrune)
	}
	remembers := r.ledger != nil && !r.job.DryRun
	if remembers && doomed > 0 { // the files that this run did not name are about to lose documents
		if err := r.ledger.Save(ctx, ledger.Void(otherEntries, false)); err != nil {
			return err
		}
	}
	if err := r.deleteSpooled(ctx, bufio.NewReader(io.NewSectionReader(spool, 0, 1<<62))); err != nil {
		return err
	}
	for _, f := range r.shrunk {
		r.tally.finish(f, true)
	}
	if !remembers {
		return nil
	}
	r.pruning.Files, r.pruning.Stored = len(files), 0
	return cmp.Or(r.checkpoint(ctx), r.ledger.SavePruning(ctx, r.pruning))
}

func (p *pipeline) findStale(ctx context.Context, spool io.Writer) (doomed int64, err error) {
	p.kept.sort()
	out := bufio.NewWriter(spool)
	var key, id []byte
	err = ScanAll(ctx, p.db.target, Scan{KeysOnly: true, Match: p.job.Match}, p.db.retry, func(s Stored) (err error) {
		if p.isStopped() {
			return ErrStopped
		}
		if key, err = p.keying.appendStoredKey(key[:0], s.Doc); err == nil && p.kept.has(p.keying.hash(key)) {
			return nil
		}
		doomed++
		p.rehearsal.notePruned(document.ID(s.Doc))
		id = bsoncore.BuildDocument(id[:0], document.ReadField(s.Doc[4:]).Raw)
		_, err = out.Write(id)
		return err
	})
	return doomed, errors.Join(err, out.Flush())
}

func (p *pipeline) deleteSpooled(ctx context.Context, spool io.Reader) error {
	deleting, ctx := errgroup.WithContext(ctx)
	deleting.SetLimit(p.flight.most())
	var err error
	for err == nil && ctx.Err() == nil {
		var ids []bsoncore.Value
		for err == nil && len(ids) < p.job.BatchDocs {
			var doc bsoncore.Document
			if doc, err = bsoncore.NewDocumentFromReader(spool); err == nil {
				ids = append(ids, document.ID(doc))
			}
		}
		deleting.Go(func() error { return p.deleteIDs(ctx, ids, nil) })
		if p.isStopped() {
			err = ErrStopped
		}
	}
	if errors.Is(err, io.EOF) {
		return deleting.Wait()
	}
	cause := context.Cause(ctx)
	if failure := deleting.Wait(); failure != nil {
		return failure
	}
	return errors.Join(err, cause)
}
