package loader

import (
	"context"
	"fmt"
	"io"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/internal/ledger"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/source"
)

// file is one file on its way through the pipeline.
type file struct {
	source.File
	entry           *ledger.Entry // guarded by the tally's lock
	summary         *FileSummary  // likewise
	resume          ledger.Mark   // where loading starts
	idBase          idbase.Base
	generatedBefore int64  // as its entry had it at the start
	attempt         string // names its rejects
	// tracked says that its entry is kept in the history.
	tracked bool
	// done, if set, is called once all its records are durable.
	done func() error

	content      *readAhead
	traffic      traffic
	settledBytes atomic.Int64 // decompressed
}

// read cuts the files into chunks, and sends each to a decoder and to the batcher. Files follow one
// another unless their order does not matter; the next few are opened and decompressed meanwhile.
func (p *pipeline) read(ctx context.Context, files iter.Seq[*file]) {
	lanes := 1
	if p.job.AnyOrder && p.job.Skip == 0 && p.job.Limit == 0 && !p.job.isFeed() {
		lanes = p.job.ParallelFiles
	}
	slots, opened := make(chan struct{}, p.job.ParallelFiles), make(chan *file, p.job.ParallelFiles)
	var cutting sync.WaitGroup
	for range lanes {
		cutting.Go(func() {
			for f := range opened {
				p.cut(ctx, f)
				f.content.stop()
				f.content = nil // the file outlives its buffers
				<-slots
			}
		})
	}
	for f := range files {
		if !send(ctx, slots, struct{}{}) {
			break
		}
		f.content = startReadAhead(ctx, f.File, &f.traffic)
		opened <- f
	}
	close(opened)
	cutting.Wait()
}

func send[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

func (p *pipeline) cut(ctx context.Context, f *file) {
	if ctx.Err() != nil {
		return
	}
	p.tally.begin(f)
	c := newChunk(f)
	var reader format.Reader
	flush := func() {
		if len(c.records) > 0 {
			c.reader = reader
			p.emit(ctx, c)
			c = newChunk(f)
		}
	}
	f.content.onIdle = flush
	var err error
	if !p.limitReached() {
		reader, err = p.openRecords(f.content, f.Name)
	}
	if reader != nil && err == nil {
		for _, note := range reader.Layout().Notes {
			p.job.Log.Warn(f.Name + ": " + note)
		}
		err = passSettled(reader, f.resume)
	}
	for number := f.resume.Records + 1; err == nil && !p.limitReached() && ctx.Err() == nil; number++ {
		var cut format.Record
		if cut, err = reader.Next(); err != nil {
			break
		}
		if p.job.Skip > 0 || p.job.Limit > 0 {
			if p.position++; p.position <= p.job.Skip {
				f.entry.Advance(ledger.Sum(cut.Text, meaningOf(reader)), false) // the settler has not met this file yet
				continue
			}
		}
		if c.add(cut, number); c.isFull() {
			flush()
		}
	}
	if c.reader, c.last = reader, true; err != io.EOF {
		c.err = err
	}
	p.emit(ctx, c)
}

func (p *pipeline) openRecords(content io.Reader, name string) (format.Reader, error) {
	options := p.job.Format
	if p.job.isFeed() {
		options.Format = "ndjson"
	}
	return format.Open(content, name, options, p.hints)
}

func (p *pipeline) limitReached() bool {
	return p.job.Limit > 0 && p.position >= p.job.Skip+p.job.Limit
}

// emit does nothing once reading has been stopped, so that the batcher never sees a file with a hole.
func (p *pipeline) emit(ctx context.Context, c *chunk) {
	defer p.waits.backpressure.addSince(time.Now())
	c.end = c.file.content.consumed
	if c.weight = c.memory(); p.budget.acquire(ctx, c.weight) == nil && send(ctx, p.undecoded, c) {
		send(ctx, p.inOrder, c)
	}
}

// passSettled passes over the records before the watermark without decoding them.
func passSettled(reader format.Reader, watermark ledger.Mark) error {
	if watermark.Records == 0 {
		return nil
	}
	var reached ledger.Mark
	err := readMarks(reader, func(m ledger.Mark) bool {
		reached = m
		return m.Records < watermark.Records
	})
	if err == nil && reached != watermark {
		return fmt.Errorf("its first %d records are not those that were loaded; run again with --force", watermark.Records)
	}
	return err
}

func readMarks(reader format.Reader, visit func(ledger.Mark) bool) error {
	seed := meaningOf(reader)
	for mark := (ledger.Mark{}); ; {
		cut, err := reader.Next()
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		if mark = mark.Next(ledger.Sum(cut.Text, seed)); !visit(mark) {
			return nil
		}
	}
}

func meaningOf(reader format.Reader) uint64 { return ledger.Sum(reader.Layout().Meaning, 0) }
