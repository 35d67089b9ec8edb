// Package indexes makes the indexes of --ensure-index and --match, each when it costs least and does its
// job. Nothing of that is stored: every run makes what is missing.
package indexes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/target"
)

// Settings say which indexes are wanted, and how the run goes.
type Settings struct {
	Wanted []target.Index
	// Match has the fields of --match, unless the collection has an index for them.
	Match []string
	// MayWait says that the collection is empty and the load will end, so that most indexes are best built afterwards.
	MayWait bool
	IsDry   bool
	Timeout time.Duration
}

// Plan is the indexes that one run has to make.
type Plan struct {
	indexer     target.Indexer
	caller      *client.Caller
	log         *slog.Logger
	settings    Settings
	first, rest []target.Index
}

// NewPlan finds out which are missing. The indexer may be nil if none is wanted.
func NewPlan(
	ctx context.Context, indexer target.Indexer, caller *client.Caller, log *slog.Logger, settings Settings,
) (*Plan, error) {
	p := &Plan{indexer: indexer, caller: caller, log: log, settings: settings}
	if len(settings.Wanted) == 0 {
		return p, nil
	}
	var missing []target.Index
	err := caller.Do(ctx, func(ctx context.Context) (err error) {
		missing, err = indexer.MissingIndexes(ctx, settings.Wanted)
		return err
	})
	for _, index := range missing {
		if index.Unique || !settings.MayWait || Serves(index, settings.Match) {
			p.first = append(p.first, index)
		} else {
			p.rest = append(p.rest, index)
		}
	}
	return p, err
}

// Serves reports whether an index starts with some fields, in any order, or is unique on part of them.
func Serves(index target.Index, fields []string) bool {
	leading := index.Paths()[:min(len(fields), len(index.Fields))]
	isWithin := !slices.ContainsFunc(leading, func(path string) bool { return !slices.Contains(fields, path) })
	return index.Specification == nil && len(fields) > 0 && isWithin && (len(leading) == len(fields) || index.Unique)
}

// IsEmpty reports whether there is nothing to make.
func (p *Plan) IsEmpty() bool { return len(p.first)+len(p.rest) == 0 }

// BuildFirst must come before any record is written.
func (p *Plan) BuildFirst(ctx context.Context) error { return p.build(ctx, p.first) }

// BuildRest follows the last record. A failure is no fault of usage, as records have been written.
func (p *Plan) BuildRest(ctx context.Context) error {
	err := p.build(ctx, p.rest)
	if target.KindOf(err) == target.Unsupported {
		return errors.New("the records are in, but " + err.Error())
	}
	return err
}

func (p *Plan) build(ctx context.Context, indexes []target.Index) error {
	if len(indexes) == 0 {
		return nil
	}
	var names []string
	for _, index := range indexes {
		names = append(names, index.String())
	}
	which := "the index on " + strings.Join(names, ", and that on ")
	if p.settings.IsDry {
		p.log.Info("a load would build " + which)
		return nil
	}
	p.log.Info("building " + which)
	if err := p.await(ctx, indexes); err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("%s could not be built: %w", which, err))
	}
	return nil
}

// await sets no deadline, as a build may take hours, and ending the request could end the build. In case
// the connection has fallen silent it asks again beside it, ever more seldom.
func (p *Plan) await(ctx context.Context, indexes []target.Index) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error, 1)
	ask := func() {
		select {
		case ended <- p.caller.Repeat(ctx, func() error { return p.indexer.BuildIndexes(ctx, indexes) }):
		default:
		}
	}
	go ask()
	const reportEvery = 5 * time.Second
	started := time.Now()
	patience := p.settings.Timeout
	for reports, askAgain := time.Tick(reportEvery), time.After(patience); ; {
		select {
		case err := <-ended:
			return err
		case <-askAgain:
			patience *= 2
			askAgain = time.After(patience)
			go ask()
		case <-reports:
			limited, cancel := context.WithTimeout(ctx, reportEvery)
			progress := cmp.Or(p.indexer.BuildProgress(limited), "still building")
			cancel()
			p.log.Info(fmt.Sprintf("indexes, after %s: %s", time.Since(started).Round(time.Second), progress))
		}
	}
}
