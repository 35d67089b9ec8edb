package format

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
)

// tokenStream reads a window's text as JSON tokens. It knows the line that it is at, and bounds what one value may hold.
type tokenStream struct {
	*jsontext.Decoder
	text *tokenSource
	base int64 // the offset in the text at which the decoder began
}

type tokenSource struct {
	window  *window
	pending string // what is read before the window
	skipped int64  // how much of the window is still to be passed over
	allowed int    // how much more may be read
}

var errValueTooLong = fmt.Errorf("a document is longer than %d MiB, which no database stores; remove it", MaxRecordBytes>>20)

// newTokenStream starts at the text's start. With an offset it starts at the name of a member there, as if that were an object's first.
func newTokenStream(w *window, offset int64) *tokenStream {
	s := &tokenStream{text: &tokenSource{window: w, allowed: MaxRecordBytes}}
	s.base = w.total - int64(len(w.data)) // spaces may have been passed over
	if offset > 0 {
		s.text.pending = "{"
		s.text.skipped = offset - s.base
		s.base = offset - 1
	}
	s.Decoder = jsontext.NewDecoder(s.text, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return s
}

func (s *tokenSource) Read(p []byte) (int, error) {
	if s.pending != "" {
		n := copy(p, s.pending)
		s.pending = s.pending[n:]
		return n, nil
	}
	w := s.window
	for s.skipped > 0 && w.has(0) {
		s.skipped -= int64(len(w.skip(int(min(s.skipped, int64(len(w.data)))))))
	}
	switch {
	case s.allowed < 0:
		return 0, errValueTooLong
	case !w.has(0):
		return 0, w.err
	}
	const mostAhead = 4 << 10 // so that finding the line stays cheap
	n := copy(p, w.skip(min(len(p), len(w.data), max(mostAhead, (MaxRecordBytes-s.allowed)/4))))
	s.allowed -= n
	return n, nil
}

// allow sets how much more of the text may be read.
func (s *tokenStream) allow(length int) { s.text.allowed = length }

// skipValue passes over a value of any size.
func (s *tokenStream) skipValue() error {
	for depth := s.StackDepth(); ; {
		s.allow(MaxRecordBytes)
		if _, err := s.ReadToken(); err != nil || s.StackDepth() == depth {
			return err
		}
	}
}

// offset is that of the end of the last token, within the whole text.
func (s *tokenStream) offset() int64 { return s.base + s.InputOffset() }

// line is that of the next token, once it has been peeked at.
func (s *tokenStream) line() int64 {
	ahead := bytes.TrimLeft(s.UnreadBuffer(), spaces+",:")
	return s.text.window.line - int64(bytes.Count(ahead, []byte("\n")))
}

// explain gives an error its line and its remedy.
func (s *tokenStream) explain(err error) error {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case err == io.EOF:
	case errors.Is(err, errValueTooLong):
		err = fmt.Errorf("line %d: %w", s.line(), errValueTooLong)
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = fmt.Errorf("line %d: the file ends inside the backup; was it cut short? Fetch it again", s.text.window.line)
	case isSyntax:
		err = fmt.Errorf("line %d: invalid JSON: %w; mend the file or fetch it again", s.line(), syntax.Err)
	default:
		err = fmt.Errorf("line %d: %w", s.line(), err)
	}
	return s.text.window.failure(err)
}
