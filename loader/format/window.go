package format

import (
	"bytes"
	"fmt"
	"io"
	"strings"
)

const (
	// MaxRecordBytes is the longest text that is taken for one record.
	MaxRecordBytes = 32 << 20
	// A longer record is passed over to reach the next one, but not without end.
	maxPassedOver = 1 << 30

	spaces       = " \t\r\n"
	spacesInLine = " \t\r"
)

var errTooLong = fmt.Errorf("the record is longer than %d MiB, so it was not saved; "+
	"if it is JSON or XML around the records, name them with --records", MaxRecordBytes>>20)

// window holds the unread part of a text. Offsets into data stay valid until skip is called; slices
// of it only until more is called.
type window struct {
	source  io.Reader
	buffer  []byte
	data    []byte
	line    int64 // of data[0]
	total   int64 // the bytes that the source has given
	newline byte
	err     error // why the source gave no more
	// encodingKnown says that what the text declares of its encoding no longer counts.
	encodingKnown bool
}

func newWindow(source io.Reader) *window { return &window{source: source, line: 1, newline: '\n'} }

// more adds to data. It reports false at the end of the source, or when data is full.
func (w *window) more() bool {
	for w.err == nil && !w.full() {
		smallestRead := int(min(384+w.total/8, 4<<10)) // over many tiny files, buffers would be most of the garbage
		if cap(w.data)-len(w.data) < smallestRead {
			if need := min(2*len(w.data), MaxRecordBytes) + 4*smallestRead; need > len(w.buffer) || 16*need < len(w.buffer) {
				w.buffer = make([]byte, need)
			}
			w.data = append(w.buffer[:0], w.data...)
		}
		var n int
		n, w.err = w.source.Read(w.data[len(w.data):cap(w.data)])
		w.total += int64(n)
		w.data = w.data[:len(w.data)+n]
		if n > 0 {
			return true
		}
	}
	return false
}

func (w *window) full() bool { return len(w.data) > MaxRecordBytes }

// has reports whether data[i] exists, reading on if it must.
func (w *window) has(i int) bool { return i < len(w.data) || w.reach(i) }

func (w *window) reach(i int) bool {
	for i >= len(w.data) {
		if !w.more() {
			return false
		}
	}
	return true
}

// hasAt reports whether the text stands at an offset.
func (w *window) hasAt(i int, text string) bool {
	for k := range len(text) {
		if !w.has(i+k) || w.data[i+k] != text[k] {
			return false
		}
	}
	return true
}

// find returns the offset of the first c at or after an offset, or -1.
func (w *window) find(from int, c byte) int {
	for w.has(from) {
		if i := bytes.IndexByte(w.data[from:], c); i >= 0 {
			return from + i
		}
		from = len(w.data)
	}
	return -1
}

// past returns the offset after the next closing text, or -1.
func (w *window) past(from int, closing string) int {
	for at := from + len(closing) - 1; ; at++ {
		at = w.find(at, closing[len(closing)-1])
		if at < 0 {
			return -1
		}
		if len(closing) == 1 || string(w.data[at+1-len(closing):at+1]) == closing {
			return at + 1
		}
	}
}

// peek returns the first byte from an offset on that is not in the set, or 0, and its offset.
func (w *window) peek(at int, set string) (byte, int) {
	for ; w.has(at); at++ {
		if strings.IndexByte(set, w.data[at]) < 0 {
			return w.data[at], at
		}
	}
	return 0, at
}

// skip consumes n bytes and returns them.
func (w *window) skip(n int) []byte {
	text := w.data[:n]
	w.line += int64(bytes.Count(text, []byte{w.newline}))
	w.data = w.data[n:]
	return text
}

// take consumes n bytes as a record.
func (w *window) take(n int) Record {
	line := w.line
	return Record{Text: w.skip(n), Line: line}
}

// failure returns why the source broke off, if it did, and otherwise the given error.
func (w *window) failure(otherwise error) error {
	if w.err == nil || w.err == io.EOF {
		return otherwise
	}
	if lines := w.line - 1 + int64(bytes.Count(w.data, []byte{w.newline})); lines > 0 {
		return fmt.Errorf("after line %d: %w", lines, w.err)
	}
	return w.err
}

// passOver drops the data of a record that is too long, and counts it against the limit.
func (w *window) passOver(n int, passed *int, line int64) error {
	w.skip(n)
	*passed += n
	if *passed > maxPassedOver {
		return fmt.Errorf("line %d: the record that starts here has no end within %d GiB; check the file and its --format",
			line, maxPassedOver>>30)
	}
	return nil
}

// restOfLine consumes a line as a record.
func (w *window) restOfLine() (Record, error) {
	line, passed := w.line, 0
	end := w.find(0, w.newline)
	for ; end < 0 && w.full(); end = w.find(0, w.newline) {
		if err := w.passOver(len(w.data), &passed, line); err != nil {
			return Record{}, err
		}
	}
	if end < 0 {
		if err := w.failure(nil); err != nil {
			return Record{}, err
		}
		end = len(w.data)
	}
	text := bytes.TrimRight(w.skip(end), spaces)
	if passed > 0 {
		return Record{Line: line, Err: errTooLong}, nil
	}
	return Record{Text: text, Line: line}, nil
}
