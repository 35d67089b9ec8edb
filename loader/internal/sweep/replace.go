package sweep

import (
	"context"
	"errors"
	"maps"
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/tally"
	"github.com/docload/docload/loader/target"
)

// Replacer is the Sweeper of a job that generates IDs. It deletes the documents under those of a file's
// IDs that its present content does not use.
type Replacer struct {
	deleter Deleter
	model   target.Model
}

// NewReplacer returns a Replacer.
func NewReplacer(deleter Deleter, model target.Model) Replacer {
	return Replacer{deleter: deleter, model: model}
}

// ForFile implements Sweeper.
func (r Replacer) ForFile(_ string, entry *ledger.Entry, counts *tally.File) FileSweeper {
	return &replacedFile{replacer: r, entry: entry, counts: counts, generatedBefore: entry.LastGenerated}
}

type replacedFile struct {
	replacer        Replacer
	entry           *ledger.Entry
	counts          *tally.File
	generatedBefore int64
}

func (f *replacedFile) AfterRecords(ctx context.Context, records []record.Record) error {
	var vacated []int64
	for i := range records {
		if f.leavesDocument(&records[i]) {
			vacated = append(vacated, records[i].Number)
		}
	}
	_, err := f.deleteExisting(ctx, vacated)
	return err
}

// leavesDocument reports whether the ID of a record's place may hold a document that is not this record's.
func (f *replacedFile) leavesDocument(r *record.Record) bool {
	isRejected := r.Outcome == record.Rejected
	if r.HasGeneratedKey && !isRejected || r.Outcome == record.PassedOver {
		return false
	}
	isReplaced := f.entry.Replacing && r.Number <= f.entry.LastGenerated+f.entry.StrayGap
	hasGainedID := r.Key != nil && !isRejected && r.Number <= f.generatedBefore
	return isReplaced || hasGainedID
}

// AfterFile deletes the documents that an earlier content had beyond this one's end.
func (f *replacedFile) AfterFile(ctx context.Context, finish func()) error {
	const idsPerLookup = 500
	e := f.entry
	if e.Watermark.Records == 0 && e.HadRecords && e.LastGenerated > 0 {
		return errors.New("it has had records and now has none, so its documents were kept; fetch it again, or delete them with --force")
	}
	last := e.LastGenerated
	if e.StrayGap > 0 && (e.LastGenerated > 0 || e.Watermark.Records == 0) {
		last = max(last, e.Watermark.Records) + e.StrayGap
	}
	for next := e.Watermark.Records + 1; next <= last; {
		var numbers []int64
		for ; next <= last && len(numbers) < idsPerLookup; next++ {
			numbers = append(numbers, next)
		}
		found, err := f.deleteExisting(ctx, numbers)
		if err != nil {
			return err
		}
		if found > 0 && e.StrayGap > 0 { // the crashed run got this far, and so perhaps further
			last = max(last, next+e.StrayGap)
		}
	}
	finish()
	return nil
}

// deleteExisting deletes the documents under the IDs of these record numbers, and returns how many there were.
func (f *replacedFile) deleteExisting(ctx context.Context, numbers []int64) (int, error) {
	if len(numbers) == 0 {
		return 0, nil
	}
	lookup := target.Lookup{KeysOnly: true}
	for _, number := range numbers {
		id, kind := f.replacer.model.GeneratedID(nil, f.entry.IDBase.Plus(number))
		lookup.Keys = append(lookup.Keys, bsoncore.Value{Type: kind, Data: id})
	}
	deleter, present := f.replacer.deleter, map[string]bsoncore.Value{}
	err := deleter.collection.Fetch(ctx, lookup, func(stored target.Stored) {
		id := document.Clone(document.ID(stored.Doc))
		present[string(id.Data)] = id
	})
	if err != nil {
		return 0, err
	}
	return len(present), deleter.delete(ctx, slices.Collect(maps.Values(present)), f.counts.CountPruned)
}
