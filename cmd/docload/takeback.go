package main

import (
	"context"

	"github.com/docload/docload/loader"
)

func (a *app) undo(ctx context.Context) error {
	job := a.settings.Job
	if len(job.Sources) != 1 {
		return loader.Usagef("name one file that --changes wrote; see docload undo --help")
	}
	job.Stop = a.stopping.Done()
	job.Log = a.console.logger()
	return a.withTarget(ctx, "--to", a.settings.To, func(target loader.Target) (err error) {
		a.summary, err = loader.Undo(ctx, target, job.Sources[0], job)
		a.console.printSummary(a.summary, err, undoLines)
		return err
	})
}

func (a *app) unload(ctx context.Context) error {
	job, err := a.jobOf(a.settings)
	if err != nil {
		return err
	}
	return a.withTarget(ctx, "--to", a.settings.To, func(target loader.Target) (err error) {
		a.summary, err = loader.Unload(ctx, target, job)
		a.console.printSummary(a.summary, err, unloadLines)
		return err
	})
}
