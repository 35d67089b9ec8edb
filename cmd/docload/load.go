package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/docload/docload/config"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/extjson"
	"github.com/docload/docload/loader/source/remote"
)

// jobOf completes the settings' job with this process's surroundings.
func (a *app) jobOf(s *config.Settings) (loader.Job, error) {
	job, headers := s.Job, http.Header{}
	job.Collection = strings.Join(s.Collections, ",")
	for _, header := range s.Headers {
		name, value, found := strings.Cut(header, ":")
		value = strings.TrimSpace(value)
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return job, loader.Usagef("--header takes 'Name: value', on one line")
		}
		headers.Add(name, value)
	}
	job.Dialers = remote.Dialers(headers)
	job.Stop = a.stopping.Done()
	job.Log = a.console.logger()
	return job, job.Check()
}

// streamer is a command that goes through the files.
type streamer struct {
	run   func(context.Context, loader.Database, loader.Job) (*loader.Summary, error)
	lines summaryLines
	// writes says that a job's fault must be found before an earlier job has run.
	writes bool
}

func (a *app) load(ctx context.Context) error {
	return a.stream(ctx, streamer{run: loader.RunIn, lines: loadLines, writes: true})
}

func (a *app) verify(ctx context.Context) error {
	return a.stream(ctx, streamer{run: loader.VerifyIn, lines: verifyLines})
}

func (a *app) stream(ctx context.Context, command streamer) error {
	all := a.settings.Jobs
	if all == nil {
		all = []*config.Settings{a.settings}
	}
	a.metrics = newMetrics(collectionsOf(all))
	databases := connections{}
	defer databases.close(ctx)
	var tasks []task
	for _, s := range all {
		t, err := a.newTask(ctx, s, databases)
		if err != nil {
			return aboutJob(s.Name, err)
		}
		tasks = append(tasks, t)
	}
	if address := a.settings.MetricsListen; address != "" {
		stop, err := a.metrics.serve(ctx, address, a.console.logger())
		if err != nil {
			return err
		}
		defer stop()
	}
	if a.settings.Jobs != nil {
		return a.runList(ctx, command, tasks)
	}
	var err error
	a.summary, err = a.runTask(ctx, command, tasks[0])
	return err
}

// task is a job that is ready to run.
type task struct {
	settings *config.Settings
	job      loader.Job
	database loader.Database
}

func (a *app) newTask(ctx context.Context, s *config.Settings, databases connections) (t task, err error) {
	t.settings = s
	if t.job, err = a.jobOf(s); err != nil {
		return t, err
	}
	if len(s.Collections) != 1 && s.To != "" {
		return t, errOneCollection
	}
	t.database, err = databases.to(ctx, s.To)
	return t, err
}

func (a *app) runTask(ctx context.Context, command streamer, t task) (*loader.Summary, error) {
	display := a.console.newProgress(a.settings.LogEvery)
	report := a.metrics.nextRun()
	t.job.Progress = func(now loader.Progress) {
		display.update(now)
		report(now)
	}
	summary, err := command.run(ctx, t.database, t.job)
	display.close()
	a.console.printSummary(summary, err, command.lines)
	return summary, err
}

func (a *app) preview(ctx context.Context) error {
	job, err := a.jobOf(a.settings)
	if err != nil {
		return err
	}
	model, err := modelOf(a.settings.To, cmp.Or(job.Collection, "preview"))
	if err != nil {
		return err
	}
	return loader.Preview(ctx, model, job, a.settings.Count, func(doc []byte) error {
		line, err := extjson.Encoder{}.AppendDocument(nil, doc)
		if err == nil {
			_, err = fmt.Println(escapeControls(string(line)))
		}
		return err
	})
}
