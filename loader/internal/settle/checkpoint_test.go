package settle

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/itemstore"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/rejects"
	"github.com/docload/docload/loader/internal/sweep"
	"github.com/docload/docload/loader/internal/tally"
	"github.com/docload/docload/targets/memory"
)

// disk syncs the rejects, or fails to.
type disk struct {
	rejects.Saver
	failure error
}

func (d disk) Sync() error { return d.failure }

func TestWatermarkPassesARejectOnlyOnceThatIsDurable(t *testing.T) {
	for failure, wantStored := range map[error]int{nil: 1, errors.New("the disk is full"): 0} {
		kept := ledger.New(itemstore.New(memory.NewServer().Open("pets").History(), "pets", "run"))
		accounts := New(disk{Saver: rejects.Discard, failure: failure}, kept, nil, slog.New(slog.DiscardHandler))
		entry, counts := ledger.NewEntry("a.json", idbase.Base{}), tally.New(tally.RejectBudget{}).AddFile("a.json", 0, history.Counts{})
		settler := accounts.ForFile(File{Entry: entry, IsStored: true, Tally: counts, Sweeper: sweep.Nothing.ForFile("", entry, counts)})
		var broken record.Record
		broken.Reject(errors.New("broken"))
		if err := settler.Settle(t.Context(), pipeline.Settled{Records: []record.Record{broken}}); err != nil {
			t.Fatal(err)
		}
		err := accounts.Checkpoint(t.Context())
		if stored, _ := kept.Entries(t.Context()); !errors.Is(err, failure) || len(stored) != wantStored {
			t.Errorf("where syncing gives %v, the checkpoint gave %v and stored %d entries", failure, err, len(stored))
		}
	}
}
