package export

import (
	"io"
	"slices"

	"github.com/docload/docload/internal/frames"
	"github.com/docload/docload/internal/tempfile"
)

// backlog keeps documents in a temporary file, in blocks that can be worked on at once.
type backlog struct {
	file  *tempfile.File
	open  []byte
	count int   // of the documents in that
	sizes []int // of the blocks in the file
}

func newBacklog() (*backlog, error) {
	file, err := tempfile.New()
	return &backlog{file: file}, err
}

func (b *backlog) add(doc []byte) error {
	const mostDocuments = 256 // as even an empty one makes a row of the table's width
	b.open = frames.Append(b.open, doc)
	b.count++
	if len(b.open) < blockBytes && b.count < mostDocuments {
		return nil
	}
	return b.flush()
}

func (b *backlog) flush() error {
	_, err := b.file.Write(b.open)
	b.sizes = append(b.sizes, len(b.open))
	b.open, b.count = b.open[:0], 0
	return err
}

// conversion is the work on one block. Its buffers are used again for later ones.
type conversion struct {
	docs, rows []byte
	done       chan error
}

// convert has a few blocks turned into rows at once, and calls visit with the rows in order.
func (b *backlog) convert(appendRows func(rows, docs []byte) ([]byte, error), visit visitor) error {
	var conversions [blocks]conversion
	var offset int64
	for i := range len(b.sizes) + blocks {
		c := &conversions[i%blocks]
		if c.done != nil {
			if err := c.finish(visit); err != nil {
				return err
			}
		}
		if i < len(b.sizes) {
			c.start(io.NewSectionReader(b.file, offset, int64(b.sizes[i])), appendRows)
			offset += int64(b.sizes[i])
		}
	}
	return nil
}

func (c *conversion) start(block *io.SectionReader, appendRows func(rows, docs []byte) ([]byte, error)) {
	c.done = make(chan error, 1)
	go func() {
		c.docs = slices.Grow(c.docs[:0], int(block.Size()))[:block.Size()]
		_, err := io.ReadFull(block, c.docs)
		if err == nil {
			c.rows, err = appendRows(c.rows[:0], c.docs)
		}
		c.done <- err
	}()
}

func (c *conversion) finish(visit visitor) error {
	err := <-c.done
	c.done = nil
	if err != nil {
		return err
	}
	return visitAll(c.rows, visit)
}
