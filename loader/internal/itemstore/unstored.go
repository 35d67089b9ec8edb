package itemstore

import (
	"context"

	"github.com/docload/docload/loader/history"
)

// ReadOnly returns a history that reads another, and drops what is put in it.
func ReadOnly(store history.Store) history.Store { return readOnly{store} }

type readOnly struct{ history.Store }

func (readOnly) Put(context.Context, []history.Item) error { return nil }

// None is a history that stays empty.
var None history.Store = none{}

type none struct{}

func (none) List(context.Context, string) ([]history.Item, error) { return nil, nil }
func (none) Put(context.Context, []history.Item) error            { return nil }
func (none) Idle(context.Context, string) bool                    { return false }
