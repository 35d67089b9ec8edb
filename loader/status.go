package loader

import (
	"context"
	"slices"
	"time"

	"github.com/docload/docload/internal/ledger"
	"github.com/docload/docload/loader/history"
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
	kept := ledger.New(retriedStore{target: target, retry: retry.withDefaults()}, target.Name(), target.ConnectionID())
	entries, err := kept.Entries(ctx)
	if err != nil {
		return nil, err
	}
	holders, err := kept.Holders(ctx)
	status := &Status{Target: target.String(), Running: []string{}, Files: []FileStatus{}}
	for _, holder := range holders {
		status.Running = append(status.Running, holder.String())
	}
	ledger.Void(outdated(entries, collection), collection.Empty)
	for _, e := range entries {
		status.Files = append(status.Files, FileStatus{
			Name: e.File, Index: e.Index, State: e.State, Counts: e.Counts, FirstReject: e.FirstReject,
			Started: e.Started, Updated: e.Updated, Finished: e.Finished,
		})
	}
	slices.SortFunc(status.Files, func(a, b FileStatus) int { return source.CompareNaturally(a.Name, b.Name) })
	return status, err
}

// outdated returns the entries that speak of documents which the collection has lost.
func outdated(entries []*ledger.Entry, collection Collection) []*ledger.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e *ledger.Entry) bool { return !collection.Empty && e.CollectionID == collection.ID })
}
