package itemstore

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/docload/docload/loader/history"
)

// None is a history that stays empty.
var None history.Store = none{}

type none struct{}

func (none) List(context.Context, string) ([]history.Item, error)  { return nil, nil }
func (none) Get(context.Context, []string) ([]history.Item, error) { return nil, nil }
func (none) Put(context.Context, []history.Item) error             { return nil }
func (none) Idle(context.Context, string) bool                     { return false }

// ReadOnly returns a history that reads another, and keeps what is put in it to itself.
func ReadOnly(store history.Store) history.Store {
	return &overlay{Store: store, written: map[string]history.Item{}}
}

type overlay struct {
	history.Store
	mu      sync.Mutex
	written map[string]history.Item // with no Body if it was deleted
}

func (o *overlay) Put(_ context.Context, items []history.Item) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for i := range items {
		items[i].Revision = "unstored"
		o.written[items[i].ID] = items[i]
	}
	return nil
}

func (o *overlay) List(ctx context.Context, prefix string) ([]history.Item, error) {
	items, err := o.Store.List(ctx, prefix)
	o.mu.Lock()
	defer o.mu.Unlock()
	items = slices.DeleteFunc(items, func(item history.Item) bool { return o.written[item.ID].ID != "" })
	for id, item := range o.written {
		if strings.HasPrefix(id, prefix) && item.Body != nil {
			items = append(items, item)
		}
	}
	slices.SortFunc(items, func(a, b history.Item) int { return strings.Compare(a.ID, b.ID) })
	return items, err
}

func (o *overlay) Get(ctx context.Context, ids []string) ([]history.Item, error) {
	var own []history.Item
	var others []string
	o.mu.Lock()
	for _, id := range ids {
		if item, isWritten := o.written[id]; !isWritten {
			others = append(others, id)
		} else if item.Body != nil {
			own = append(own, item)
		}
	}
	o.mu.Unlock()
	if len(others) == 0 {
		return own, nil
	}
	items, err := o.Store.Get(ctx, others)
	return append(items, own...), err
}
