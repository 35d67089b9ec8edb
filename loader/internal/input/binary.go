package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/docload/docload/internal/tempfile"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/format/mongodump"
	"github.com/docload/docload/loader/format/parquet"
	"github.com/docload/docload/loader/format/xlsx"
	"github.com/docload/docload/loader/source"
)

// binaries are the formats that are not text.
var binaries = []format.Binary{parquet.Format, xlsx.Format, mongodump.Archive, mongodump.BSON}

// content is a format.Content. It must be closed.
type content struct {
	ctx     context.Context
	file    *source.File
	traffic *Traffic

	stream  *readAhead // nil until it is needed
	head    []byte
	ranged  atomic.Int64 // the bytes that were read by range
	copied  *tempfile.File
	onClose []func()
}

// openContent starts to fetch the file, unless its name says that it will be read by range.
func openContent(ctx context.Context, file *source.File, traffic *Traffic) *content {
	c := &content{ctx: ctx, file: file, traffic: traffic}
	extension := format.ExtensionOf(file.Name)
	if file.ReadAt == nil || extension == "" ||
		!slices.ContainsFunc(binaries, func(b format.Binary) bool { return b.Extension == extension }) {
		c.streamed()
	}
	return c
}

func (c *content) streamed() *readAhead {
	if c.stream == nil {
		c.stream = startReadAhead(c.ctx, c.file, c.traffic)
	}
	return c.stream
}

// binary returns the file's format, or nil for text. A failure to read is left for the text's reader to report.
func (c *content) binary(options format.Options) *format.Binary {
	if options.Format != "" {
		return nil
	}
	if c.stream == nil {
		c.head = c.rawHead()
		if c.head != nil && c.matching("") != nil {
			return c.matching("")
		}
	}
	head, err := c.streamed().head()
	if err != nil && err != io.EOF {
		return nil
	}
	c.head = bytes.Clone(head)
	return c.matching(format.ExtensionOf(c.file.Name))
}

func (c *content) matching(extension string) *format.Binary {
	at := slices.IndexFunc(binaries, func(b format.Binary) bool { return b.Matches(c.head, extension) })
	if at < 0 {
		return nil
	}
	return &binaries[at]
}

// rawHead returns the first bytes before any decompression, or nil.
func (c *content) rawHead() []byte {
	head := make([]byte, format.HeadBytes)
	if c.file.ReadAt == nil || c.file.Size < format.HeadBytes || c.file.ReadAt(c.ctx, head, 0) != nil {
		return nil
	}
	return head
}

func (c *content) Read(p []byte) (int, error) { return c.streamed().Read(p) }

// Head implements format.Content.
func (c *content) Head() []byte { return c.head }

// RandomAccess implements format.Content.
func (c *content) RandomAccess() (*io.SectionReader, error) {
	if c.stream == nil || len(c.head) > 0 && bytes.Equal(c.rawHead(), c.head) {
		switch err := c.file.ReadAt(c.ctx, make([]byte, 1), c.file.Size-1); {
		case err == nil:
			c.stopStream()
			return io.NewSectionReader(c, 0, c.file.Size), nil
		case !errors.Is(err, errors.ErrUnsupported):
			return nil, err
		}
	}
	var err error
	if c.copied, err = tempfile.New(); err != nil {
		return nil, err
	}
	size, err := io.Copy(explainedWriter{c.copied}, c.streamed())
	return io.NewSectionReader(c.copied, 0, size), err
}

type explainedWriter struct{ io.Writer }

func (w explainedWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if err != nil {
		err = fmt.Errorf("it must be copied to be read, and that failed: %w; set TMPDIR to a folder with room", err)
	}
	return n, err
}

// ReadAt is called only within the file's size.
func (c *content) ReadAt(p []byte, offset int64) (int, error) {
	defer c.traffic.waiting.AddSince(time.Now())
	if err := c.file.ReadAt(c.ctx, p, offset); err != nil {
		return 0, err
	}
	c.traffic.received.Add(int64(len(p)))
	c.traffic.decompressed.Add(int64(len(p)))
	c.ranged.Add(int64(len(p)))
	return len(p), nil
}

// consumed returns how many decompressed bytes have been read so far.
func (c *content) consumed() int64 {
	if c.stream == nil {
		return c.ranged.Load()
	}
	return c.ranged.Load() + c.stream.consumed
}

func (c *content) stopStream() {
	if c.stream != nil {
		c.stream.stop()
	}
}

// OnClose implements format.Content.
func (c *content) OnClose(tidy func()) { c.onClose = append(c.onClose, tidy) }

func (c *content) close() {
	for _, tidy := range c.onClose {
		tidy()
	}
	c.stopStream()
	if c.copied != nil {
		c.copied.Discard()
	}
}
