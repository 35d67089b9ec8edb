package parquet

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	meta "github.com/parquet-go/parquet-go/format"
)

// column is a cursor over the values of one leaf of the schema.
type column struct {
	path        string
	index       int // among all the file's
	decoder     *parquet.FileColumnChunk
	levels      levelKinds
	bufferBytes int64

	source *pages
	pages  *parquet.FilePages // nil between two row groups
	page   parquet.Page
	values parquet.ValueReader
	buffer [64]parquet.Value
	ahead  []parquet.Value
	err    error
}

func (c *column) begin(file io.ReaderAt, group *meta.RowGroup) {
	c.end()
	c.source = openPages(file, &group.Columns[c.index].MetaData, c.levels, c.bufferBytes)
	c.pages = c.decoder.PagesFrom(c.source)
}

func (c *column) end() {
	if c.pages != nil {
		parquet.Release(c.page)
		_ = c.pages.Close() // it only gives buffers back
	}
	c.pages = nil
	c.page = nil
	c.values = nil
	c.ahead = nil
}

// hasValue reports whether the row group has another. It makes those that have been taken invalid.
func (c *column) hasValue() bool { return len(c.ahead) > 0 || c.fill() }

func (c *column) fill() bool {
	for c.pages != nil && len(c.ahead) == 0 {
		if err := c.read(); err != nil {
			c.fail(err)
		}
	}
	return len(c.ahead) > 0
}

func (c *column) read() (err error) {
	if c.values == nil {
		parquet.Release(c.page)
		if c.page, err = c.pages.ReadPage(); err != nil {
			return err
		}
		c.values = c.page.Values()
	}
	n, err := c.values.ReadValues(c.buffer[:])
	c.ahead = c.buffer[:n]
	if err == io.EOF || n == 0 && err == nil {
		c.values, err = nil, nil
	}
	return err
}

func (c *column) fail(err error) {
	switch own := c.source.err; {
	case own == io.EOF && errors.Is(err, io.EOF):
	case own != nil && own != io.EOF:
		c.err = fmt.Errorf("column %q: %w", c.path, own)
	default:
		c.err = fmt.Errorf("column %q: %w", c.path, damaged(errors.New(err.Error())))
	}
	c.end()
}

var errShort = errors.New("a column has fewer values than its rows")

// peek returns a null once the column has failed.
func (c *column) peek() *parquet.Value {
	if c.hasValue() {
		return &c.ahead[0]
	}
	if c.err == nil {
		c.err = damaged(errShort)
	}
	return new(parquet.Value)
}

// take returns a value that is valid until the column is next used.
func (c *column) take() *parquet.Value {
	value := c.peek()
	c.ahead = c.ahead[min(1, len(c.ahead)):]
	return value
}
