package loader

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"golang.org/x/sync/errgroup"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/history"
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

// prune deletes the documents that are in none of the files. It finds them all before it deletes
// one, and keeps their IDs in a temporary file meanwhile.
func (p *pipeline) prune(ctx context.Context, otherEntries []*history.Entry) error {
	total := p.tally.totals()
	if total.Read == 0 {
		return errors.New("nothing was pruned: the files hold no record, so the collection would be emptied")
	}
	spool, err := newTempFile()
	if err != nil {
		return err
	}
	defer spool.close()
	doomed, stored, err := p.findStale(ctx, spool)
	if err != nil || doomed == 0 {
		return err
	}
	if !p.job.DryRun {
		stored = max(stored-p.tally.addedSoFar(), doomed) // a wrong file must not dilute the share
	}
	if p.job.MaxPrune.exceededBy(doomed, stored) {
		return fmt.Errorf("nothing was pruned: %d of the %d documents that were stored are in none of the files, more than --max-prune %s; "+
			"check that the files are complete, or raise it", doomed, stored, p.job.MaxPrune)
	}
	if p.ledger != nil && !p.job.DryRun { // the files that this run did not name are about to lose documents
		if err := p.ledger.Save(ctx, history.Void(otherEntries)); err != nil {
			return err
		}
	}
	return p.deleteSpooled(ctx, bufio.NewReader(io.NewSectionReader(spool, 0, 1<<62)))
}

func (p *pipeline) findStale(ctx context.Context, spool io.Writer) (doomed, stored int64, err error) {
	p.kept.sort()
	out := bufio.NewWriter(spool)
	var key, id []byte
	err = ScanAll(ctx, p.db.target, Scan{KeysOnly: true, Match: p.job.Match}, p.db.retry, func(s Stored) (err error) {
		if stored++; p.isStopped() {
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
	return doomed, stored, errors.Join(err, out.Flush())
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
