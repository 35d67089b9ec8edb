package sweep

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"golang.org/x/sync/errgroup"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/spool"
	"github.com/docload/docload/loader/internal/tally"
	"github.com/docload/docload/loader/target"
)

// Pruner is the Sweeper of --prune. It notes the keys of all files, judges the change, and deletes the
// other documents. It must be closed.
type Pruner struct {
	deleter Deleter
	keying  *record.Keying

	kept    keySet
	records int64
	// unknown counts the rejects that have no key, each of which may be that of a stored document.
	unknown int64
	cutFile string   // one that ends in such a reject, with no line break
	shrunk  []func() // finish the files that have surplus documents until the prune

	stored, stale int64
	staleIDs      spool.Spool
}

// NewPruner returns a Pruner that has seen no file.
func NewPruner(deleter Deleter, keying *record.Keying) *Pruner {
	return &Pruner{deleter: deleter, keying: keying}
}

// ForFile implements Sweeper.
func (p *Pruner) ForFile(file File) FileSweeper { return &prunedFile{pruner: p, file: file} }

type prunedFile struct {
	pruner *Pruner
	file   File
}

func (f *prunedFile) AfterRecords(_ context.Context, records []record.Record) error {
	p := f.pruner
	for i := range records {
		r := &records[i]
		if p.cutFile == f.file.Name {
			p.cutFile = ""
		}
		p.records++
		switch {
		case r.Key != nil:
			p.kept.add(r.Hash)
		case r.Outcome == record.Rejected:
			p.unknown++
			if r.MayBeCut {
				p.cutFile = cmp.Or(p.cutFile, f.file.Name)
			}
		}
		if r.Alias != nil {
			p.kept.add(r.Alias.Hash)
		}
	}
	return nil
}

func (f *prunedFile) AfterFile(_ context.Context, records int64, finish func()) error {
	if f.file.Replacing && f.file.Reserved > records {
		f.pruner.shrunk = append(f.pruner.shrunk, finish)
	} else {
		finish()
	}
	return nil
}

// Keys calls visit with each stored document, which need have only its ID and the fields of --match.
type Keys func(ctx context.Context, visit func(doc []byte) error) error

// ScanKeys is the Keys that asks the collection.
func (p *Pruner) ScanKeys(ctx context.Context, visit func(doc []byte) error) error {
	return p.deleter.collection.Scan(ctx, target.Scan{KeysOnly: true, Match: p.keying.Match()},
		func(s target.Stored) error { return visit(s.Doc) })
}

// FindStale follows the last record. It keeps the IDs of the documents that are in none of the files.
func (p *Pruner) FindStale(ctx context.Context, keys Keys) error {
	var key []byte
	err := keys(ctx, func(doc []byte) error {
		p.stored++
		key, _ = p.keying.AppendStoredKey(key[:0], doc) // with no key it is nobody's
		return p.kept.ask(p.keying.Hash(key), document.ReadField(doc[4:]).Raw)
	})
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return p.kept.answer(ctx, func(hash uint64, id []byte, isKept bool) error {
		if isKept { // so a collision can only spare a document
			return nil
		}
		p.stale++
		_, err := p.staleIDs.Append(id, binary.LittleEndian.AppendUint64(nil, hash))
		return err
	})
}

// Limits say what is suspect in a delivery.
type Limits struct {
	MostStale tally.Threshold // of the documents that are stored
	// Files is how many the delivery has, and FilesBefore how many an earlier one had; 0 if that is no matter.
	Files, FilesBefore int
}

// Judge returns an error if the delivery seems incomplete or wrong, so that nothing of it should be written.
func (p *Pruner) Judge(limits Limits) error {
	const refused = "nothing was written, and nothing was pruned: "
	switch missing := p.stale - p.unknown; {
	case p.records == 0:
		return errors.New(refused + "the files hold no record, so the collection would be emptied")
	case limits.Files < limits.FilesBefore && p.records < p.stored:
		return usage.Ask(fmt.Sprintf("--prune found %d files where an earlier run had %d, and %d records for %d documents; "+
			"have all the files come?",
			limits.Files, limits.FilesBefore, p.records, p.stored),
			usage.Choice{Flag: "--force", Effect: "they have, so prune to these"})
	case p.cutFile != "" && missing > 0:
		return fmt.Errorf(refused+"%s ends in a broken record, and %d documents are in none of the files; "+
			"was it cut short? Fetch it again, or mend its end", p.cutFile, p.stale)
	case missing > 0 && tally.Exceeds(missing, p.stored, limits.MostStale):
		return fmt.Errorf(refused+"%d of the %d documents that are stored are in none of the files, more than --max-prune %s; "+
			"check that the files are complete and have the right keys, or raise it", p.stale, p.stored, limits.MostStale)
	}
	return nil
}

// HasStale reports whether there is anything to delete.
func (p *Pruner) HasStale() bool { return p.stale > 0 }

// IsBlocked reports whether a reject without a key may be the record of a document that seems stale.
func (p *Pruner) IsBlocked() bool { return p.unknown > 0 && p.stale > 0 }

// DeleteStale makes so many requests at once. When stopping ends, it sends no more. It calls forget
// with the hash of each document's key.
func (p *Pruner) DeleteStale(
	ctx, stopping context.Context, workers int, count func(documents int), forget func(hash uint64),
) error {
	deleting, ctx := errgroup.WithContext(ctx)
	deleting.SetLimit(workers)
	var err error
	for entries := p.staleIDs.Between(0, p.staleIDs.Len()); err == nil; {
		var ids []bsoncore.Value
		ids, err = readIDs(entries, p.deleter.batchDocs, forget)
		deleting.Go(func() error { return p.deleter.delete(ctx, ids, count) })
		err = cmp.Or(err, context.Cause(stopping), context.Cause(ctx))
	}
	if failure := deleting.Wait(); failure != nil || err == io.EOF {
		return failure
	}
	return err
}

func readIDs(entries *spool.Reader, most int, onHash func(uint64)) (ids []bsoncore.Value, err error) {
	for len(ids) < most {
		parts, err := entries.Next()
		if err != nil {
			return ids, err
		}
		ids = append(ids, document.ReadField(parts[0]).Value)
		onHash(binary.LittleEndian.Uint64(parts[1]))
	}
	return ids, nil
}

// FinishFiles follows the last write and the last delete.
func (p *Pruner) FinishFiles() {
	for _, finish := range p.shrunk {
		finish()
	}
}

// Close removes the temporary files.
func (p *Pruner) Close() {
	p.kept.close()
	p.staleIDs.Close()
}
