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
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/source"
)

// Status is what the history says of a collection.
type Status struct {
	Target  string         `json:"target"`
	Running []string       `json:"running"` // the runs that hold it
	States  map[string]int `json:"states"`  // how many files are in each
	Totals  history.Counts `json:"totals"`
	Files   []FileStatus   `json:"files"`
}

// FileStatus is what the history says of one delivery. Its counts add up over resumptions.
type FileStatus struct {
	Name  string `json:"name"`
	Index *int64 `json:"index"`
	State string `json:"state"` // see history.Pending and its neighbours
	history.Counts
	Mended      int64           `json:"mended,omitempty"` // of the rejected records
	FirstReject *history.Reject `json:"first_reject,omitempty"`
	Started     time.Time       `json:"started,omitzero"`
	Updated     time.Time       `json:"updated,omitzero"`
	Finished    *time.Time      `json:"finished,omitempty"`
}

// NeedsAttention reports whether the file is unfinished, or has records that are not in.
func (f FileStatus) NeedsAttention() bool { return f.State == history.Pending || f.Rejected > f.Mended }

// ReadStatus reads a collection's history, and writes nothing.
func ReadStatus(ctx context.Context, target Target, retry Retry) (*Status, error) {
	found, err := Reach(ctx, target)
	if err != nil {
		return nil, err
	}
	items := readOnlyItems(target, target.Name(), client.NewCaller(ctx, retry, func() {}, slog.New(slog.DiscardHandler)))
	kept, _, err := ledger.Open(ctx, items, func(context.Context) (Collection, error) { return found, nil }, true)
	if err != nil {
		return nil, err
	}
	status := &Status{Target: target.String(), Running: []string{}, States: map[string]int{}, Files: []FileStatus{}}
	err = kept.Visit(ctx, numbers.Between(1, kept.State().Deliveries), func(d *ledger.Delivery) {
		file := statusOf(d)
		status.Files = append(status.Files, file)
		status.States[file.State]++
		status.Totals.Add(file.Counts)
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(status.Files, func(a, b FileStatus) int { return source.CompareNaturally(a.Name, b.Name) })
	holders, err := lease.Holders(ctx, items)
	for _, holder := range holders {
		status.Running = append(status.Running, holder.String())
	}
	return status, err
}

func statusOf(d *ledger.Delivery) FileStatus {
	status := FileStatus{Name: d.Name, Index: d.Index(), State: d.State, Updated: d.Updated}
	if d.IsCleared() && d.State != history.Withdrawn && (d.State == history.Loaded || d.Watermark.Records > 0) {
		status.State = history.Cleared
		return status
	}
	status.Counts = d.Counts
	status.Mended = d.Counts.Rejected - d.Rejects()
	status.FirstReject = d.FirstReject
	status.Started = d.Started
	if d.State == history.Loaded {
		status.Finished = &status.Updated
	}
	if d.State == history.Loaded && d.Filter != "" {
		status.State = history.Partial
	}
	return status
}
