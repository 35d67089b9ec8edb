package loader

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"iter"
	"runtime"
	"sync"
	"time"

	"github.com/docload/docload/internal/ledger"
	"github.com/docload/docload/internal/rejects"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/shape"
)

// pipeline carries records from files to the database:
//
//	read ─ chunks ─► decode (every core) ─► batch ─ batches ─► commit (several at once) ─► settle
//
// Each chunk and each batch goes down two channels: one to whichever worker is free, and one that
// keeps the order for the stage after.
type pipeline struct {
	job    *Job
	limits Limits
	hints  format.Hints
	shape  *shape.Shape
	keying *keying
	rules  rules
	flight *flight
	// serial is set where records with different keys can clash, so that their order matters too.
	serial bool

	db        *database
	ledger    *ledger.Ledger // nil without a history
	strategy  *strategy
	guard     *guard
	rejects   *rejects.Store
	rehearsal *rehearsal // nil but in a dry run
	kept      *keySet    // nil unless pruning
	shrunk    []*file    // not finished until pruning has removed their surplus

	budget budget
	tally  tally
	waits  waits

	undecoded, inOrder     chan *chunk
	uncommitted, unsettled chan *batch
	// stopReading lets what is in flight finish, and has the run end with the given error.
	stopReading context.CancelCauseFunc

	position     int64 // of the reader among all records, for --skip and --limit
	rejectsShown int   // by the settler
}

// mostUnsettled bounds how far commits run ahead of a slow one.
func (p *pipeline) mostUnsettled() int { return 2 * p.flight.most() }

func (p *pipeline) isStopped() bool {
	select {
	case <-p.job.Stop:
		return true
	default:
		return false
	}
}

var errFinished = errors.New("finished")

// stream runs the files through the pipeline, and saves its progress even if it fails.
func (p *pipeline) stream(parent context.Context, files func(context.Context) iter.Seq[*file], stop <-chan struct{}) error {
	ctx, abort := context.WithCancelCause(parent)
	defer abort(nil)
	reading, stopReading := context.WithCancelCause(ctx)
	p.stopReading = stopReading
	decoders := runtime.GOMAXPROCS(0)
	p.undecoded, p.inOrder = make(chan *chunk, decoders), make(chan *chunk, 2*decoders)
	p.uncommitted, p.unsettled = make(chan *batch), make(chan *batch, p.mostUnsettled())

	var stages sync.WaitGroup
	settled := make(chan struct{})
	stages.Go(func() {
		select {
		case <-stop:
			stopReading(ErrStopped)
		case <-reading.Done():
		}
	})
	stages.Go(func() {
		p.read(reading, files(reading))
		close(p.undecoded)
		close(p.inOrder)
	})
	for range decoders {
		stages.Go(p.decode)
	}
	stages.Go(func() {
		stopReading(cmp.Or(p.batch(ctx, reading), errFinished))
		close(p.uncommitted)
		close(p.unsettled)
		defer p.waits.committing.addSince(time.Now())
		<-settled
	})
	for range p.flight.most() {
		stages.Go(func() {
			for b := range p.uncommitted {
				if p.commit(ctx, b); b.err != nil {
					stopReading(b.err)
				}
				p.flight.slots.adjust(-1)
			}
		})
	}
	var checkpointErr error
	stages.Go(func() {
		if checkpointErr = p.keepCheckpoints(ctx, settled); checkpointErr != nil {
			abort(checkpointErr)
		}
	})

	err := p.settle(ctx)
	close(settled)
	if err != nil {
		p.drain(ctx, abort, err)
	}
	stages.Wait()

	if cause := context.Cause(reading); err == nil && !errors.Is(cause, errFinished) {
		err = cause
	}
	if err == nil && !p.tally.endless {
		err = p.tally.checkRejects(true)
	}
	if checkpointErr != nil {
		return cmp.Or(err, checkpointErr)
	}
	return cmp.Or(err, p.lastCheckpoint(parent, err))
}

// drain ends a run whose settler has failed. Writes in flight get a moment to finish, as one that is
// cut off has an unknown outcome, for which the next run would have to wait.
func (p *pipeline) drain(ctx context.Context, abort context.CancelCauseFunc, cause error) {
	p.stopReading(cause)
	time.AfterFunc(graceAfterFailure, func() { abort(cause) })
	for b := range p.unsettled {
		select {
		case <-b.done:
		case <-ctx.Done():
		}
	}
}

// graceAfterFailure is how long a failed run waits for a database that may be gone.
const graceAfterFailure = 2 * time.Second

func newPipeline(job *Job, model Model) *pipeline {
	p := &pipeline{
		job: job, limits: model.Limits(),
		keying: &keying{model: model, id: job.ID, match: job.Match, seed: maphash.MakeSeed()},
		rules:  rules{mode: job.Mode, newerBy: job.NewerBy, rewrite: job.Compare == CompareNever},
		budget: budget{limit: memoryBudget},
		tally:  tally{maxRejects: *job.MaxRejects, endless: job.isFeed(), subset: job.isSubset(), budgetSince: time.Now()},
	}
	p.shape, _ = shape.Compile(job.Shape, job.Format.DecimalMark, p.limits.NativeTypes) // Check has compiled it
	p.hints.Arrays = p.shape.Arrays
	for _, field := range append(job.keyFields(), "_id") {
		p.hints.Untyped = append(p.hints.Untyped, p.shape.Original(field))
	}
	p.hints.Untyped = append(p.hints.Untyped, p.shape.Typed...)
	if job.Prune {
		p.kept = new(keySet)
	}
	return p
}
