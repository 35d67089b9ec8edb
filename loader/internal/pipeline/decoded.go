package pipeline

import (
	"cmp"
	"context"
	"io"

	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/source"
)

// Decoded returns a File of records that have their documents already. next ends in io.EOF.
func Decoded(name string, next func() (record.Record, error), settler Settler) *File {
	return &File{
		Source:  &source.File{Name: name},
		Check:   func([]record.Record) error { return nil },
		Settler: settler,
		decoded: next,
	}
}

// replay is cut for such a file.
func (c *cutter) replay(ctx context.Context) {
	c.file.expansion.Store(1) // the documents are counted among the items
	c.open = newChunk(c.file)
	var err error
	for err == nil && ctx.Err() == nil {
		var r record.Record
		if r, err = c.file.decoded(); err != nil {
			break
		}
		c.open.addDecoded(r)
		if c.open.isFull() {
			c.flush()
		}
	}
	c.open.endsFile = true
	if err != io.EOF {
		c.open.err = cmp.Or(err, context.Cause(ctx))
	}
	c.emitOpen()
}

// addDecoded copies a record in, as add does.
func (c *chunk) addDecoded(r record.Record) {
	for _, part := range [...]*[]byte{&r.Data, &r.Key, &r.Lookup.Data, (*[]byte)(&r.Doc)} {
		start := len(c.items)
		c.items = append(c.items, *part...)
		*part = c.items[start:len(c.items):len(c.items)]
	}
	c.records = append(c.records, r)
	c.decoded++
}
