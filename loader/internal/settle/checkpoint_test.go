package settle

import (
	"context"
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
	"github.com/docload/docload/loader/target"
	"github.com/docload/docload/targets/memory"
)

// disk syncs the rejects, or fails to.
type disk struct {
	rejects.Saver
	failure error
}

func (d disk) Sync() error { return d.failure }

func TestWatermarkPassesARejectOnlyOnceThatIsDurable(t *testing.T) {
	for failure, wantStored := range map[error]bool{nil: true, errors.New("the disk is full"): false} {
		inspect := func(context.Context) (target.Collection, error) { return target.Collection{}, nil }
		kept, _, err := ledger.Open(t.Context(), itemstore.New(memory.NewServer().Open("pets").History(), "pets", "run"), inspect, false)
		if err != nil {
			t.Fatal(err)
		}
		accounts := New(disk{Saver: rejects.Discard, failure: failure}, kept, nil, slog.New(slog.DiscardHandler))
		counts := tally.New(tally.RejectBudget{}).AddFile("a.json", 0, history.Counts{})
		settler := accounts.ForFile(File{Delivery: ledger.NewDelivery(1, idbase.Base{}, new(string)), Tally: counts, Sweeper: sweep.Nothing.ForFile(sweep.File{})})
		var broken record.Record
		broken.Reject(errors.New("broken"))
		if err := settler.Settle(t.Context(), pipeline.Settled{Records: []record.Record{broken}}); err != nil {
			t.Fatal(err)
		}
		err = accounts.Checkpoint(t.Context())
		if stored, _ := kept.Deliveries(t.Context(), []int64{1}); !errors.Is(err, failure) || (stored[0] != nil) != wantStored {
			t.Errorf("where syncing gives %v, the checkpoint gave %v and stored %v", failure, err, stored[0])
		}
	}
}
