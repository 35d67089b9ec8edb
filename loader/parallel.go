package loader

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/docload/docload/internal/codec"
	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/source"
)

// A small collection mostly waits for the history's writes, so many run at once. Each has buffers beside the
// memory that they share, so a large one runs alone.
const (
	mostAtOnce     = 16
	textForOneTurn = 256 << 10
)

// turns returns how many of mostAtOnce a part takes.
func (p *part) turns() int64 {
	const usualCompression = 10
	var text, least int64 = 0, 1
	for _, file := range p.listing.Files {
		switch {
		case file.Size < 0:
			return mostAtOnce
		case codec.TrimExtension(file.Name) != file.Name:
			text += usualCompression * file.Size
			least = 2 // it may hold far more
		default:
			text += file.Size
		}
	}
	return min(least+text/textForOneTurn, mostAtOnce)
}

// result is what became of a part.
type result struct {
	part     *part
	summary  *Summary
	err      error
	progress atomic.Pointer[Progress]
}

// runAll runs the parts, the earlier first. One that fails does not hold the others up, unless the
// database is out of reach or the job is stopped.
func (m *multiRun) runAll(ctx context.Context, parts []*part, job Job, run runner) []*result {
	results := make([]*result, len(parts))
	for i, p := range parts {
		results[i] = &result{part: p, summary: p.unstarted()}
		results[i].progress.Store(p.expectedProgress())
	}
	defer reportProgress(job.Progress, func() Progress { return totalProgress(results) })()
	starting, giveUp := context.WithCancelCause(untilStopped(ctx, job.Stop))
	defer giveUp(nil)
	turns := semaphore.NewWeighted(mostAtOnce)
	var running sync.WaitGroup
	for _, r := range results {
		taken := r.part.turns()
		if job.task == checking {
			taken = min(taken, mostAtOnce/DefaultParallelFiles)
		}
		if turns.Acquire(starting, taken) != nil {
			r.err = context.Cause(starting)
			continue
		}
		running.Go(func() {
			defer turns.Release(taken)
			r.summary, r.err = run(ctx, r.part.target, r.jobOf(job))
			if KindOf(r.err) == Transient {
				giveUp(errors.New("it was not begun, as the database cannot be reached"))
			}
		})
	}
	running.Wait()
	return results
}

func (r *result) jobOf(whole Job) Job {
	job := whole
	job.part = r.part
	job.Changes = source.WithName(job.Changes, r.part.target.Name())
	if job.Log != nil {
		job.Log = slog.New(prefixed{Handler: job.Log.Handler(), prefix: r.part.collection + ": "})
	}
	if job.Progress != nil {
		job.Progress = func(now Progress) { r.progress.Store(&now) }
	}
	return job
}

// prefixed puts a collection's name before each message.
type prefixed struct {
	slog.Handler
	prefix string
}

func (h prefixed) Handle(ctx context.Context, record slog.Record) error {
	record.Message = h.prefix + record.Message
	return h.Handler.Handle(ctx, record)
}

func (p *part) unstarted() *Summary {
	summary := &Summary{}
	for _, file := range p.listing.Files {
		summary.Files = append(summary.Files, &FileSummary{Name: file.Name, Index: file.Index, Status: StatusFailed})
	}
	return summary
}

func (r *result) addTo(total *Summary) {
	s, name := r.summary, r.part.collection
	for _, file := range s.Files {
		file.Collection = name
	}
	for i := range s.Warnings {
		s.Warnings[i].Collection = name
	}
	total.Add(s)
	own := &CollectionSummary{
		Name:        name,
		Counts:      s.Counts,
		Added:       s.Added,
		Changed:     s.Changed,
		Differences: s.Differences,
		Compared:    s.Compared,
	}
	if r.err != nil {
		own.Error = r.err.Error()
	}
	total.Collections = append(total.Collections, own)
}

func (r *result) namedError() error {
	if r.err == nil || errors.Is(r.err, ErrStopped) {
		return r.err
	}
	if _, isUsage := errors.AsType[*UsageError](r.err); isUsage {
		return usage.About("collection "+r.part.collection, r.err)
	}
	return fmt.Errorf("collection %s: %w", r.part.collection, r.err)
}

// isFinished reports whether its days need not be looked at again. Rejects wait for no rerun.
func (r *result) isFinished(allowsGaps bool) bool {
	isDone := r.err == nil || errors.Is(r.err, ErrIncomplete)
	return isDone && (len(r.summary.Gaps) == 0 || allowsGaps)
}
