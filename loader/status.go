package loader

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/internal/lease"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/source"
)

// Status is what the history says of a collection.
type Status struct {
	Target  string       `json:"target"`
	Running []string     `json:"running"` // the runs that hold it
	Files   []FileStatus `json:"files"`
}

// FileStatus is what the history says of one file. Its counts add up over resumptions.
type FileStatus struct {
	Name  string `json:"name"`
	Index *int64 `json:"index"`
	State string `json:"state"` // see history.Pending and its neighbours
	history.Counts
	FirstReject *history.Reject `json:"first_reject,omitempty"`
	Started     time.Time       `json:"started,omitzero"`
	Updated     time.Time       `json:"updated,omitzero"`
	Finished    *time.Time      `json:"finished,omitempty"`
}

// ReadStatus reads a collection's history, and writes nothing.
func ReadStatus(ctx context.Context, target Target, retry Retry) (*Status, error) {
	collection, err := Reach(ctx, target)
	if err != nil {
		return nil, err
	}
	items := readOnlyItems(target, client.NewCaller(ctx, retry, func() {}, slog.New(slog.DiscardHandler)))
	entries, err := ledger.New(items).Entries(ctx)
	if err != nil {
		return nil, err
	}
	holders, err := lease.Holders(ctx, items)
	status := &Status{Target: target.String(), Running: []string{}, Files: []FileStatus{}}
	for _, holder := range holders {
		status.Running = append(status.Running, holder.String())
	}
	ledger.Clear(ledger.Outdated(entries, collection.ID, collection.Empty), collection.Empty)
	for _, e := range entries {
		status.Files = append(status.Files, FileStatus{
			Name: e.File, Index: e.Index, State: e.State, Counts: e.Counts, FirstReject: e.FirstReject,
			Started: e.Started, Updated: e.Updated, Finished: e.Finished,
		})
	}
	slices.SortFunc(status.Files, func(a, b FileStatus) int { return source.CompareNaturally(a.Name, b.Name) })
	return status, err
}
