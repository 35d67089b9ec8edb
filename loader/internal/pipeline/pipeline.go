// Package pipeline carries items from files, as documents in batches, to a Committer, and hands them
// to their file's Settler in order. It touches neither the history nor the database.
//
//	read ─ chunks ─► decode (every core) ─► batch ─ batches ─► commit (several at once) ─► settle
//
// Each chunk and each batch goes down two channels: one to whichever worker is free, and one that
// keeps the order for the stage after.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docload/docload/internal/backoff"
	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/source"
)

// Committer gives records their outcomes. It is called from several goroutines at once, but never for
// one key twice at once.
type Committer interface {
	// Commit takes the first record of each key, which links to the later ones. It returns the time
	// after which none of its writes can land any more.
	Commit(ctx context.Context, firsts []*record.Record) (safeAt time.Time, err error)
	// BatchBytes is the most that a batch should hold now, by the records' Size.
	BatchBytes() int
}

// Settler accounts for one file. Settle and Finish are called for all files from one goroutine, in
// order, so what a file has had settled is an unbroken run of its records. Their errors end the run.
type Settler interface {
	// Begin is called first, from a reader's goroutine. The layout is nil if the file is not opened.
	Begin(layout *format.Layout)
	// Admit sees the decoded records, in order, from the batcher's goroutine and before any is written.
	Admit(ctx context.Context, records []record.Record) error
	// Settle takes records whose outcomes are final, and must not keep them.
	Settle(ctx context.Context, settled Settled) error
	// Finish follows the last record, unless the file ended in an error. The file may go on beyond a limit.
	Finish(ctx context.Context, sawEveryRecord bool) error
}

// Settled is the next stretch of a file.
type Settled struct {
	Records  []record.Record
	Warnings document.Warnings
	Bytes    int64 // how many more of the file's decompressed bytes are done with
}

// File is one file to load.
type File struct {
	Source *source.File
	Resume input.Mark // where loading starts
	// SkippedBefore is the items of the files just before it that are not loaded. A Subset counts them.
	SkippedBefore int64
	Seed          func(item int64) idbase.Base // of a generated ID
	Traffic       *input.Traffic
	// Check sees the decoded records, in order, before they are batched, and may change them. Its error ends the run.
	Check   func([]record.Record) error
	Settler Settler

	// expansion is the size of its latest documents, in percent of their items' size; 0 before the first.
	expansion atomic.Int64
	decoded   func() (record.Record, error) // nil unless its records come from there; see Decoded
}

// Files yields the files to load. It must end when the context does.
type Files func(context.Context) iter.Seq[*File]

// Repeats says how the records of one key go into batches.
type Repeats int

// The ways with repeated keys.
const (
	// RepeatsFold has them share a batch and count as one document, as they will make one write.
	RepeatsFold Repeats = iota
	// RepeatsCount has them share a batch and count each, as they may need a write each.
	RepeatsCount
	// RepeatsApart starts a new batch at each, as what comes between them may depend on their order.
	RepeatsApart
)

// Settings say how much a pipeline does at once.
type Settings struct {
	BatchDocs     int
	Repeats       Repeats
	Workers       int  // batches in flight; 0 to follow the latency
	ParallelFiles int  // files that are open
	AnyOrder      bool // those are also read at once
	Memory        Memory
	Recognizer    Recognizer // may be nil
	// ShouldStop is asked as records are settled. Its error ends the run once what is in flight has finished.
	ShouldStop func() error
}

// Pipeline serves one Run.
type Pipeline struct {
	opener    *input.Opener
	subset    *input.Subset
	decoding  Decoding
	committer Committer
	settings  Settings

	budget *budget
	flight *flight
	waits  waits
}

// New returns a Pipeline.
func New(opener *input.Opener, subset *input.Subset, decoding Decoding, committer Committer, settings Settings) *Pipeline {
	return &Pipeline{
		opener: opener, subset: subset, decoding: decoding, committer: committer, settings: settings,
		budget: settings.Memory.budget, flight: newFlight(settings.Workers),
	}
}

var errFinished = errors.New("finished")

// Run loads the files. When stopping ends, what is in flight finishes and Run returns the cause.
func (p *Pipeline) Run(ctx, stopping context.Context, files Files) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	reading, stopReading := context.WithCancelCause(ctx)
	defer context.AfterFunc(stopping, func() { stopReading(context.Cause(stopping)) })()

	decoders := runtime.GOMAXPROCS(0)
	workers := MostWorkers(p.settings.Workers)
	chunks := newFork[*chunk](decoders, 2*decoders)
	batches := newFork[*batch](0, 2*workers)
	settled := make(chan struct{})
	var stages sync.WaitGroup
	stages.Go(func() {
		p.read(reading, files(reading), chunks)
		chunks.close()
	})
	for range decoders {
		stages.Go(func() { p.decodeAhead(chunks.toWorkers) })
	}
	stages.Go(func() {
		err := p.newBatcher(chunks.inOrder, batches).run(ctx, reading)
		stopReading(cmp.Or(err, errFinished))
		batches.close()
		defer p.waits.committing.AddSince(time.Now())
		<-settled
	})
	for range workers {
		stages.Go(func() { p.commitEach(ctx, batches.toWorkers, stopReading) })
	}

	err := p.settleEach(ctx, batches.inOrder, stopReading)
	close(settled)
	if err != nil {
		// A write that is cut off has an unknown outcome, for which the next run would have to wait.
		stopReading(err)
		grace := time.AfterFunc(backoff.GraceAfterFailure, func() { abort(err) })
		defer grace.Stop()
		for b := range batches.inOrder {
			_ = b.wait(ctx) // the first failure is the one to report
		}
	}
	stages.Wait()
	if cause := context.Cause(reading); !errors.Is(cause, errFinished) {
		return cmp.Or(err, cause)
	}
	return cmp.Or(err, context.Cause(ctx))
}

// fork sends each value both to whichever worker is free and to the stage that needs them in order.
type fork[T any] struct{ toWorkers, inOrder chan T }

func newFork[T any](forWorkers, inOrder int) fork[T] {
	return fork[T]{toWorkers: make(chan T, forWorkers), inOrder: make(chan T, inOrder)}
}

func (f fork[T]) send(ctx context.Context, value T) bool {
	return send(ctx, f.toWorkers, value) && send(ctx, f.inOrder, value)
}

func (f fork[T]) close() {
	close(f.toWorkers)
	close(f.inOrder)
}

func send[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

func (p *Pipeline) commitEach(ctx context.Context, batches <-chan *batch, stopReading context.CancelCauseFunc) {
	for b := range batches {
		b.err = b.waitForEarlier(ctx)
		if b.err == nil {
			started := time.Now()
			b.safeAt, b.err = p.committer.Commit(ctx, b.firsts)
			p.flight.observe(time.Now(), time.Since(started), b.bytes)
		}
		if b.err != nil {
			stopReading(b.err)
		}
		close(b.committed)
		p.flight.slots.adjust(-1)
	}
}

func (p *Pipeline) settleEach(ctx context.Context, batches <-chan *batch, stopReading context.CancelCauseFunc) error {
	for b := range batches {
		if err := b.wait(ctx); err != nil {
			return err
		}
		for _, s := range b.spans {
			name := s.chunk.file.Source.Name // settling gives the chunk back
			if err := p.settle(ctx, s); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		b.spans, b.firsts = nil, nil
		close(b.settled)
		if err := p.settings.ShouldStop(); err != nil {
			stopReading(err)
		}
	}
	return nil
}

func (p *Pipeline) settle(ctx context.Context, s span) error {
	c, settler := s.chunk, s.chunk.file.Settler
	settled := Settled{Records: c.records[s.from:s.to]}
	endsChunk := s.to == len(c.records)
	if endsChunk {
		settled.Warnings = c.warnings
		settled.Bytes = c.fileBytes
	}
	if recognizer := p.settings.Recognizer; recognizer != nil {
		if err := recognizer.Remember(settled.Records); err != nil {
			return err
		}
	}
	if err := settler.Settle(ctx, settled); err != nil || !endsChunk {
		return err
	}
	endsFile := c.endsFile
	isCut := c.isCut
	err := c.err
	c.release(p.budget)
	if !endsFile || err != nil {
		return err
	}
	return settler.Finish(ctx, !isCut)
}
