package pipeline

import (
	"context"
	"io"
	"iter"
	"sync"
	"time"

	"github.com/docload/docload/loader/internal/input"
)

// read cuts the files into chunks. Files follow one another unless their order does not matter; the
// next few are fetched and decompressed meanwhile.
func (p *Pipeline) read(ctx context.Context, files iter.Seq[*File], chunks fork[*chunk]) {
	lanes := 1
	if p.settings.AnyOrder && p.subset.IsWhole() {
		lanes = p.settings.ParallelFiles
	}
	slots := make(chan struct{}, p.settings.ParallelFiles)
	waiting := make(chan *cutter, p.settings.ParallelFiles)
	var cutting sync.WaitGroup
	for range lanes {
		cutting.Go(func() {
			for c := range waiting {
				c.cut(ctx, p.subset)
				<-slots
			}
		})
	}
	emit := func(c *chunk) {
		defer p.waits.backpressure.AddSince(time.Now())
		// Nothing goes on once reading has been stopped, so the batcher never sees a file with a hole.
		if c.reserve(ctx, p.budget) == nil {
			chunks.send(ctx, c)
		}
	}
	for f := range files {
		if !send(ctx, slots, struct{}{}) {
			break
		}
		c := &cutter{file: f, emit: emit}
		if f.decoded == nil {
			c.prefetch = p.opener.Prefetch(ctx, f.Source, f.Traffic)
		}
		waiting <- c
	}
	close(waiting)
	cutting.Wait()
}

// cutter cuts one file into chunks.
type cutter struct {
	file     *File
	prefetch *input.Prefetch
	emit     func(*chunk)

	reader  *input.Reader // nil unless the file has been opened
	open    *chunk
	emitted int64 // decompressed bytes
}

func (c *cutter) cut(ctx context.Context, subset *input.Subset) {
	if c.file.decoded != nil {
		c.replay(ctx)
		return
	}
	defer c.prefetch.Close()
	if ctx.Err() != nil {
		return
	}
	c.open = newChunk(c.file)
	err := c.begin(subset)
	for err == nil && !subset.IsFull() && ctx.Err() == nil {
		var item input.Item
		if item, err = c.reader.Next(); err != nil {
			break
		}
		c.open.add(item, subset.Takes())
		if c.open.isFull() {
			c.flush()
		}
	}
	c.open.endsFile = true
	c.open.isCut = err == nil
	if err != io.EOF {
		c.open.err = err
	}
	c.emitOpen()
}

func (c *cutter) begin(subset *input.Subset) (err error) {
	subset.PassOver(c.file.SkippedBefore + c.file.Resume.Records)
	if !subset.IsFull() {
		c.reader, err = c.prefetch.Open(c.flush)
	}
	if c.reader == nil {
		c.file.Settler.Begin(nil)
		return err
	}
	c.file.Settler.Begin(c.reader.Layout())
	return c.reader.Resume(c.file.Resume)
}

func (c *cutter) flush() {
	if len(c.open.records) > 0 {
		c.emitOpen()
		c.open = newChunk(c.file)
	}
}

func (c *cutter) emitOpen() {
	if c.reader != nil {
		c.open.reader = c.reader
		c.open.fileBytes = c.reader.Consumed() - c.emitted
		c.emitted = c.reader.Consumed()
	}
	c.emit(c.open)
}
