package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/target"
)

// History returns a database's history store, with the deadlines and retries of its other calls.
func History(database target.Database, caller *Caller) history.Store {
	return historyStore{database: database, caller: caller}
}

type historyStore struct {
	database target.Database
	caller   *Caller
}

func (s historyStore) List(ctx context.Context, prefix string) (items []history.Item, err error) {
	err = s.do(ctx, func(ctx context.Context) (err error) {
		items, err = s.database.History().List(ctx, prefix)
		return err
	})
	return items, err
}

func (s historyStore) Get(ctx context.Context, ids []string) (items []history.Item, err error) {
	err = s.do(ctx, func(ctx context.Context) (err error) {
		items, err = s.database.History().Get(ctx, ids)
		return err
	})
	return items, err
}

// Put syncs first, so that a watermark is never more durable than the data under it.
func (s historyStore) Put(ctx context.Context, items []history.Item) error {
	return s.do(ctx, func(ctx context.Context) error {
		if err := s.database.Sync(ctx); err != nil {
			return err
		}
		return s.database.History().Put(ctx, items)
	})
}

func (s historyStore) Idle(ctx context.Context, connectionID string) bool {
	ctx, cancel := context.WithTimeout(ctx, s.caller.retry.Timeout)
	defer cancel()
	return s.database.History().Idle(ctx, connectionID)
}

func (s historyStore) do(ctx context.Context, call func(context.Context) error) error {
	err := s.caller.Do(ctx, call)
	switch {
	case target.KindOf(err) == target.Denied:
		return fmt.Errorf("%w, or run without a history by --no-history", err)
	case err != nil && !errors.Is(err, history.ErrConflict):
		return fmt.Errorf("the history in %s: %w", history.Collection, err)
	}
	return err
}
