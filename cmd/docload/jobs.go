package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/docload/docload/config"
	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/source"
)

// jobResult is what became of one of a job file's jobs.
type jobResult struct {
	Name string `json:"name"`
	result
}

// listResult is what --json prints. With a list of jobs, its own figures add theirs up.
type listResult struct {
	result
	Jobs []jobResult `json:"jobs,omitempty"`
}

// chooseJob has a command that works on one collection go on with the settings of one of a job file's jobs.
func (a *app) chooseJob(c command) error {
	jobs := a.settings.Jobs
	if jobs == nil || c.kind&(config.Load|config.Verify) != 0 {
		return nil
	}
	isElsewhere := func(s *config.Settings) bool {
		return s.To != jobs[0].To || s.From != jobs[0].From || !slices.Equal(s.Collections, jobs[0].Collections)
	}
	if len(jobs) > 1 && (c.kind&config.WithSources != 0 || slices.ContainsFunc(jobs, isElsewhere)) {
		name, _, _ := strings.Cut(c.use, " ")
		return loader.Usagef("%s works on one job; pick it with --job, as in --job %s", name, usage.Quote(jobs[0].Name))
	}
	a.settings = jobs[0]
	return nil
}

func collectionsOf(jobs []*config.Settings) (names []string) {
	for _, s := range jobs {
		names = append(names, s.Collections...)
	}
	return slices.Compact(names)
}

func aboutJob(name string, err error) error {
	if err == nil || name == "" || errors.Is(err, loader.ErrStopped) {
		return err
	}
	return usage.About("job "+name, err)
}

// runList runs the jobs in order. One that fails ends the list, as later ones may build on it.
func (a *app) runList(ctx context.Context, command streamer, tasks []task) error {
	if command.writes && len(tasks) > 1 {
		if err := checkAll(ctx, tasks); err != nil {
			return err
		}
	}
	a.summary = &loader.Summary{Files: []*loader.FileSummary{}}
	var errs []error
	hasWritten := false
	for i, t := range tasks {
		a.console.logger().Info(fmt.Sprintf("job %s, %d of %d", t.settings.Name, i+1, len(tasks)))
		summary, err := a.runTask(ctx, command, t)
		a.summary.Add(summary)
		a.summary.Seconds += summary.Seconds
		a.jobs = append(a.jobs, jobResult{Name: t.settings.Name, result: resultOf(summary, err)})
		errs = append(errs, aboutJob(t.settings.Name, err))
		hasWritten = hasWritten || command.writes && !t.job.DryRun && summary.Written+summary.Pruned > 0
		if rest := tasks[i+1:]; len(rest) > 0 && err != nil && !errors.Is(err, loader.ErrIncomplete) {
			a.console.logger().Warn(plural(len(rest), "later job") + " did not run")
			break
		}
	}
	return loader.Worst(errs, hasWritten)
}

// checkAll asks nothing about a collection that an earlier job may change first.
func checkAll(ctx context.Context, tasks []task) error {
	for i, t := range tasks {
		isTouched := slices.ContainsFunc(tasks[:i], func(earlier task) bool {
			names := earlier.job.Collection + t.job.Collection
			return earlier.database == t.database && (earlier.job.Collection == t.job.Collection || strings.Contains(names, "{"))
		})
		sharesChanges := func(earlier task) bool {
			return earlier.job.Changes == t.job.Changes && earlier.job.Collection != t.job.Collection
		}
		if t.job.Changes != "" && !strings.Contains(t.job.Changes, source.NameToken) &&
			slices.ContainsFunc(tasks[:i], sharesChanges) {
			return aboutJob(t.settings.Name, loader.Usagef("each collection needs a file of changes of its own; "+
				"put {name} into changes, as in 'changes_{name}.ndjson.zst'"))
		}
		if err := loader.CheckIn(ctx, t.database, t.job, isTouched); err != nil {
			return aboutJob(t.settings.Name, err)
		}
	}
	return nil
}
