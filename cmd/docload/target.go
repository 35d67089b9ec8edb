package main

import (
	"context"
	"strings"
	"time"

	"github.com/docload/docload/loader"
	"github.com/docload/docload/targets/firestore"
	"github.com/docload/docload/targets/mongodb"
)

// openTarget is the one place that knows which targets there are. It does not connect yet.
func openTarget(ctx context.Context, flag, url, collection string) (loader.Target, error) {
	switch scheme, _, _ := strings.Cut(url, "://"); scheme {
	case "mongodb", "mongodb+srv":
		return mongodb.Open(url, collection)
	case "firestore":
		return firestore.Open(ctx, url, collection)
	}
	return nil, loader.Usagef("%s needs mongodb://HOST/DATABASE, mongodb+srv://HOST/DATABASE or firestore://PROJECT[/DATABASE]", flag)
}

// modelOf is for a command that must not connect, or even look for credentials.
func modelOf(url, collection string) (loader.Model, error) {
	if strings.HasPrefix(url, "firestore://") {
		return firestore.NewModel(url, collection)
	}
	return mongodb.Model{}, nil
}

// withTarget runs work on the one collection that the settings name.
func (a *app) withTarget(ctx context.Context, flag, url string, work func(loader.Target) error) error {
	if len(a.settings.Collections) != 1 && url != "" {
		return loader.Usagef("name one collection with --collection")
	}
	target, err := openTarget(ctx, flag, url, strings.Join(a.settings.Collections, ""))
	if err != nil {
		return err
	}
	defer closeTarget(ctx, target)
	return work(target)
}

func closeTarget(ctx context.Context, target loader.Target) {
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	_ = target.Close(ctx) // every write has had its reply
}
