// Package codec decompresses a stream according to its content, and compresses one according to its name.
package codec

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
)

// maxWindow caps a decompressor's memory. The highest presets of zstd and xz stay within it.
const maxWindow = 128 << 20

type codec struct {
	name       string
	extensions []string
	magics     []string // '?' stands for any byte
	newReader  func(*bufio.Reader) (io.ReadCloser, error)
	newWriter  func(io.Writer) (Writer, error)
}

var codecs = []codec{
	{"gzip", []string{".gz", ".gzip"}, []string{"\x1f\x8b"}, newGzipReader, newGzipWriter},
	{"zlib", []string{".zz", ".zlib"}, zlibMagics(), newZlibReader, newZlibWriter},
	{"zstd", []string{".zst", ".zstd"}, []string{"\x28\xb5\x2f\xfd", "?\x2a\x4d\x18"}, newZstdReader, newZstdWriter},
	{"bzip2", []string{".bz2"}, []string{"BZh?1AY&SY", "BZh?\x17\x72\x45\x38\x50\x90"}, newBzip2Reader, nil},
	{"xz", []string{".xz"}, []string{"\xfd7zXZ\x00"}, newXZReader, nil},
}

// zlibMagics lists the valid zlib headers, except those with which a text file could begin. "x^" could
// begin one too, but it stays, as many compressors write it.
func zlibMagics() []string {
	magics := []string{"x^"}
	for header := 0x08; header <= 0x78; header += 0x10 { // each size of window
		for level := range 4 {
			flags := level << 6
			flags += (31 - (header<<8|flags)%31) % 31
			if header < ' ' || flags < '\t' || '\r' < flags && flags < ' ' ||
				0x80 <= flags && flags < 0xc2 || header == 0x78 && flags == 0xda {
				magics = append(magics, string([]byte{byte(header), byte(flags)}))
			}
		}
	}
	return magics
}

func byExtension(name string) *codec {
	extension := strings.ToLower(path.Ext(name))
	for i := range codecs {
		if slices.Contains(codecs[i].extensions, extension) {
			return &codecs[i]
		}
	}
	return nil
}

// TrimExtension returns a file's name without the extension of its compression.
func TrimExtension(name string) string {
	if byExtension(name) == nil {
		return name
	}
	return strings.TrimSuffix(name, path.Ext(name))
}

// NewReader returns the decompressed content of r. A stream that is cut or corrupt ends in an error,
// never in io.EOF. Closing the result does not close r.
func NewReader(r io.Reader, name string) (io.ReadCloser, error) {
	source := &Source{Reader: r}
	buffered := buffers.Get().(*bufio.Reader)
	buffered.Reset(source)
	for _, c := range codecs {
		if slices.ContainsFunc(c.magics, func(magic string) bool { return startsWith(buffered, magic) }) {
			decoded := &decodedReader{codec: c.name, source: source}
			var err error
			if decoded.ReadCloser, err = c.newReader(buffered); err != nil {
				return nil, decoded.explain(err)
			}
			return decoded, nil
		}
	}
	if source.Err != nil {
		return nil, source.Err
	}
	if c := byExtension(name); c != nil && source.ended && isCutMagic(buffered, c) {
		return nil, fmt.Errorf("the file is too short to be %s data; was its download cut? Fetch it again", c.name)
	}
	return plainReader{buffered}, nil
}

// buffers are reused, as over many small files they would be most of the garbage.
var buffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 32<<10) }}

// plainReader must be closed only once.
type plainReader struct{ *bufio.Reader }

func (p plainReader) Close() error {
	p.Reset(nil)
	buffers.Put(p.Reader)
	return nil
}

// isCutMagic reports whether all that a stream holds is the start of a codec's magic.
func isCutMagic(r *bufio.Reader, c *codec) bool {
	return slices.ContainsFunc(c.magics, func(magic string) bool {
		return r.Buffered() < len(magic) && startsWith(r, magic[:r.Buffered()])
	})
}

// startsWith looks at one byte at a time, so that it waits on a live stream only while it must.
func startsWith(r *bufio.Reader, magic string) bool {
	for i := range len(magic) {
		head, err := r.Peek(i + 1)
		if err != nil || magic[i] != '?' && magic[i] != head[i] {
			return false
		}
	}
	return true
}

type decodedReader struct {
	io.ReadCloser
	codec  string
	source *Source
}

func (d *decodedReader) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		err = d.explain(err)
	}
	return n, err
}

// ErrCut is the end of the message for compressed data that ends early.
var ErrCut = errors.New("is cut short; fetch the file again")

func (d *decodedReader) explain(err error) error {
	switch {
	case d.source.Err != nil:
		return d.source.Err
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF), errors.Is(err, xz.ErrBuf):
		return fmt.Errorf("the %s data %w", d.codec, ErrCut)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded), errors.Is(err, xz.ErrMemlimit):
		return fmt.Errorf("the %s data needs more than %d MiB to decompress; compress it with a smaller window",
			d.codec, maxWindow>>20)
	}
	return fmt.Errorf("the %s data is corrupt (%w), and so may be the records already loaded from it; fetch the file again",
		d.codec, err)
}

func newGzipReader(r *bufio.Reader) (io.ReadCloser, error) {
	member, err := gzip.NewReader(r)
	if err != nil {
		return nil, err
	}
	member.Multistream(false)
	return &members{ReadCloser: member, source: r, next: func() error {
		defer member.Multistream(false)
		return member.Reset(r)
	}}, nil
}

func newZlibReader(r *bufio.Reader) (io.ReadCloser, error) {
	member, err := zlib.NewReader(r)
	return &members{ReadCloser: member, source: r, next: func() error { return member.(zlib.Resetter).Reset(r, nil) }}, err
}

// members reads compressed streams that follow one another. It hands over the end of each before it
// waits for the next, which gzip's own multistream mode does not.
type members struct {
	io.ReadCloser
	source *bufio.Reader
	next   func() error
	ended  bool
}

func (m *members) Read(p []byte) (int, error) {
	if m.ended {
		if _, err := m.source.Peek(1); err != nil {
			return 0, err
		}
		if err := m.next(); err != nil {
			return 0, fmt.Errorf("after a complete stream: %w", err)
		}
	}
	n, err := m.ReadCloser.Read(p)
	m.ended = err == io.EOF
	if m.ended {
		return n, nil
	}
	return n, err
}

func newZstdReader(r *bufio.Reader) (io.ReadCloser, error) {
	decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

func newBzip2Reader(r *bufio.Reader) (io.ReadCloser, error) {
	return io.NopCloser(bzip2.NewReader(r)), nil
}

func newXZReader(r *bufio.Reader) (io.ReadCloser, error) {
	reader, err := xz.NewReader(r, maxWindow)
	return io.NopCloser(reader), err
}
