package memory

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docload/docload/loader/history"
)

type storedItem struct {
	history.Item
	stored time.Time
}

type historyStore struct{ server *Server }

func (h historyStore) List(ctx context.Context, prefix string) (items []history.Item, err error) {
	err = h.server.call(ctx, Call{Kind: List, IDs: []string{prefix}}, func() error {
		for id, item := range h.server.items {
			if strings.HasPrefix(id, prefix) {
				items = append(items, h.aged(item))
			}
		}
		return nil
	})
	slices.SortFunc(items, func(a, b history.Item) int { return strings.Compare(a.ID, b.ID) })
	return items, err
}

func (h historyStore) Get(ctx context.Context, ids []string) (items []history.Item, err error) {
	err = h.server.call(ctx, Call{Kind: Get, IDs: ids}, func() error {
		for _, id := range slices.Backward(ids) {
			if item, exists := h.server.items[id]; exists {
				items = append(items, h.aged(item))
			}
		}
		return nil
	})
	return items, err
}

func (h historyStore) aged(item storedItem) history.Item {
	item.Age = h.server.now().Sub(item.stored)
	return item.Item
}

// Put is not atomic: it stores every item that it can.
func (h historyStore) Put(ctx context.Context, items []history.Item) error {
	var revision string
	err := h.server.call(ctx, Call{Kind: Put, Items: items}, func() (conflict error) {
		revision = strconv.FormatInt(h.server.nextRevision(), 10)
		for _, item := range items {
			switch {
			case h.server.items[item.ID].Revision != item.Revision:
				conflict = history.ErrConflict
			case item.Body == nil:
				delete(h.server.items, item.ID)
			default:
				item.Body = bytes.Clone(item.Body)
				item.Revision = revision
				h.server.items[item.ID] = storedItem{Item: item, stored: h.server.now()}
			}
		}
		return conflict
	})
	if err != nil {
		return err
	}
	for i := range items {
		items[i].Revision = revision
	}
	return nil
}

func (h historyStore) Idle(_ context.Context, connectionID string) (idle bool) {
	h.server.locked(func() { idle = !h.server.connections[connectionID] && len(h.server.late) == 0 })
	return idle
}
