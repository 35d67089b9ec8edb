package codec

import (
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// CheckWritable reports a name whose extension promises a compression that cannot be written.
func CheckWritable(name string) error {
	if c := byExtension(name); c != nil && c.newWriter == nil {
		return fmt.Errorf("%s can be read but not written; name the file .gz, .zst or .zz", c.name)
	}
	return nil
}

// Writer writes one compressed stream. After Reset it writes another, with the memory that it has.
type Writer interface {
	io.WriteCloser
	Reset(io.Writer)
}

// NewWriter compresses as the name's extension says, if at all. Closing the result does not close w.
func NewWriter(w io.Writer, name string) (Writer, error) {
	if err := CheckWritable(name); err != nil {
		return nil, err
	}
	if c := byExtension(name); c != nil {
		return c.newWriter(w)
	}
	return &plainWriter{w}, nil
}

type plainWriter struct{ io.Writer }

func (*plainWriter) Close() error { return nil }

func (p *plainWriter) Reset(w io.Writer) { p.Writer = w }

func newGzipWriter(w io.Writer) (Writer, error) { return gzip.NewWriter(w), nil }

func newZlibWriter(w io.Writer) (Writer, error) { return zlib.NewWriter(w), nil }

func newZstdWriter(w io.Writer) (Writer, error) {
	return zstd.NewWriter(w, zstd.WithZeroFrames(true))
}
