package settle

import (
	"context"
	"time"

	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/rejects"
	"github.com/docload/docload/loader/internal/sweep"
	"github.com/docload/docload/loader/internal/tally"
)

// File is a file to account for.
type File struct {
	Name    string
	Attempt string        // see rejects.Origin
	Entry   *ledger.Entry // from now on it is the Accounts' alone to change
	// IsStored says that the entry is kept in the history, and IsWhole that every record will be seen.
	IsStored, IsWhole bool
	Tally             *tally.File
	Sweeper           sweep.FileSweeper
}

// ForFile returns the Settler of a file.
func (a *Accounts) ForFile(file File) pipeline.Settler { return &fileSettler{accounts: a, file: file} }

type fileSettler struct {
	accounts *Accounts
	file     File
	layout   *format.Layout
}

func (s *fileSettler) Begin(layout *format.Layout) {
	s.layout = layout
	s.file.Tally.Begin()
	if layout == nil {
		return
	}
	for _, note := range layout.Notes {
		s.accounts.log.Warn(s.file.Name + ": " + note)
	}
}

func (s *fileSettler) Settle(ctx context.Context, settled pipeline.Settled) error {
	f := &s.file
	firstReject, err := s.accounts.saveRejects(rejects.Origin{Name: f.Name, Attempt: f.Attempt, Layout: s.layout}, settled.Records)
	if err != nil {
		return err
	}
	if err := f.Sweeper.AfterRecords(ctx, settled.Records); err != nil {
		return err
	}
	counts := f.Tally.Count(settled.Records, settled.Warnings, settled.Bytes)
	s.change(func(e *ledger.Entry) {
		for i := range settled.Records {
			r := &settled.Records[i]
			e.Advance(r.Digest, r.Outcome == record.Rejected, r.HasGeneratedKey)
		}
		e.Count(counts, firstReject, time.Now())
	})
	return nil
}

func (s *fileSettler) Finish(ctx context.Context) error {
	f := &s.file
	s.layout = nil // a sweeper may keep this settler for a long time
	if err := s.accounts.rejects.Finish(f.Attempt); err != nil {
		return err
	}
	finish := func() {
		s.change(func(e *ledger.Entry) { e.Finish(f.IsWhole, time.Now()) })
		f.Tally.Finish()
	}
	if !f.IsWhole {
		finish()
		return nil
	}
	if f.Entry.Watermark.Records == 0 {
		s.accounts.log.Warn(f.Name + " holds no record")
	}
	return f.Sweeper.AfterFile(ctx, finish)
}

// change changes the entry, and has the next checkpoint store it.
func (s *fileSettler) change(transition func(*ledger.Entry)) {
	s.accounts.mu.Lock()
	defer s.accounts.mu.Unlock()
	transition(s.file.Entry)
	if s.file.IsStored {
		s.accounts.unsaved[s.file.Entry] = true
	}
}
