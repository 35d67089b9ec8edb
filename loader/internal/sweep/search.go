package sweep

import (
	"context"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/target"
)

// Searcher is a Replacer for a collection whose path has placeholders. There a generated ID does not say
// where its document is, so one scan at the run's end looks for those of all files. It must be closed.
type Searcher struct {
	*Pruner
	model target.Model
	// readKeys calls visit with the hash of each key that a file has now.
	readKeys func(ctx context.Context, file File, visit func(hash uint64)) error

	owned  keySet // the generated IDs that may have documents
	isOpen bool   // there are some
}

// NewSearcher returns a Searcher that has seen no file.
func NewSearcher(pruner *Pruner, model target.Model, readKeys func(context.Context, File, func(uint64)) error) *Searcher {
	return &Searcher{Pruner: pruner, model: model, readKeys: readKeys}
}

// ForFile implements Sweeper.
func (s *Searcher) ForFile(file File) FileSweeper { return &searchedFile{searcher: s, file: file} }

type searchedFile struct {
	searcher *Searcher
	file     File
}

func (*searchedFile) AfterRecords(context.Context, []record.Record) error { return nil }

// AfterFile reads the file again, as an earlier run may have loaded its first records.
func (f *searchedFile) AfterFile(ctx context.Context, _ int64, finish func()) error {
	s := f.searcher
	if !f.file.Replacing {
		finish()
		return nil
	}
	s.Own(f.file)
	s.shrunk = append(s.shrunk, finish)
	return s.readKeys(ctx, f.file, s.kept.add)
}

// Own has the documents under a file's IDs deleted, but for those that are kept.
func (s *Searcher) Own(file File) {
	for number := int64(1); number <= file.Reserved; number++ {
		s.owned.add(s.keying.Hash(GeneratedID(s.model, file.IDBase, number).Data))
		s.isOpen = true
	}
}

// Sweep follows the last file. It deletes the surplus documents, and then finishes their files.
func (s *Searcher) Sweep(ctx, stopping context.Context, count func(documents int)) error {
	if s.isOpen {
		if err := s.FindStale(stopping, s.scanOwned); err != nil {
			return err
		}
	}
	if s.HasStale() {
		const requestsAtOnce = 4
		if err := s.DeleteStale(ctx, stopping, requestsAtOnce, count, func(uint64) {}); err != nil {
			return err
		}
	}
	s.FinishFiles()
	return nil
}

func (s *Searcher) scanOwned(ctx context.Context, visit func(doc []byte) error) error {
	err := s.ScanKeys(ctx, func(doc []byte) error {
		return s.owned.ask(s.keying.Hash(document.LocalID(document.ID(doc)).Data), doc)
	})
	if err != nil {
		return err
	}
	return s.owned.answer(ctx, func(_ uint64, doc []byte, isOwned bool) error {
		if !isOwned {
			return nil
		}
		return visit(doc)
	})
}

// Close removes the temporary files.
func (s *Searcher) Close() {
	s.owned.close()
	s.Pruner.Close()
}
