package extjson

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/docload/docload/loader/document"
)

// shellText rewrites a record that the mongo shell or one of its GUIs has printed as Extended JSON. It
// runs only on a record that is not JSON, so plain JSON pays nothing for it.
type shellText struct {
	text []byte
	at   int
	out  []byte
	// isShell says that a constructor, a comment or a bare _id has been met. Without one, bare names
	// and single quotes are more likely a sign of a broken record.
	isShell bool
}

// FromShell returns the record as Extended JSON, or nil if nothing shows that it is the shell's. With an
// error it returns the part before the fault.
func FromShell(text []byte) ([]byte, error) {
	s := shellText{text: text, out: make([]byte, 0, len(text)+len(text)/4)}
	err := s.value(0)
	if err == nil && (s.peek() != 0 || s.at < len(text)) {
		err = errors.New("more text follows the end of the record")
	}
	switch {
	case !s.isShell || !utf8.Valid(text[:s.at]):
		return nil, nil
	case err != nil:
		return s.out, fmt.Errorf("invalid mongo shell syntax at byte %d: %w; mend it, or export with mongoexport", s.at+1, err)
	}
	return s.out, nil
}

// peek passes over white space and comments, and returns the next byte, or 0.
func (s *shellText) peek() byte {
	for {
		rest := bytes.TrimLeft(s.text[s.at:], " \t\r\n")
		s.at = len(s.text) - len(rest)
		switch {
		case len(rest) == 0:
			return 0
		case bytes.HasPrefix(rest, []byte("//")):
			_, rest, _ = bytes.Cut(rest, []byte("\n"))
		case bytes.HasPrefix(rest, []byte("/*")):
			_, rest, _ = bytes.Cut(rest[2:], []byte("*/"))
		default:
			return rest[0]
		}
		s.at = len(s.text) - len(rest)
		s.isShell = true
	}
}

// accept consumes the next byte if it is this one.
func (s *shellText) accept(c byte) bool {
	isNext := s.peek() == c
	if isNext {
		s.at++
	}
	return isNext
}

// word consumes a name, a number or a keyword.
func (s *shellText) word() []byte {
	s.peek()
	start := s.at
	for s.at < len(s.text) && strings.IndexByte(" \t\r\n{}[](),:/\"'`", s.text[s.at]) < 0 {
		s.at++
	}
	return s.text[start:s.at]
}

func isQuote(c byte) bool { return c == '"' || c == '\'' || c == '`' }

func (s *shellText) value(depth int) error {
	switch c := s.peek(); {
	case depth > document.MaxDepth:
		return document.ErrTooDeep
	case c == '{':
		return s.container('}', func() error { return s.member(depth) })
	case c == '[':
		return s.container(']', func() error { return s.value(depth + 1) })
	case c == '/':
		return s.regex()
	case isQuote(c):
		return s.quoted()
	}
	word := s.word()
	if string(word) == "new" {
		word = s.word()
	}
	if s.accept('(') {
		return s.construct(string(word), depth)
	}
	if written, isConstant := shellConstants[string(word)]; isConstant {
		word = []byte(written)
	}
	if !jsontext.Value(word).IsValid() {
		return errors.New("a value is expected")
	}
	s.out = append(s.out, word...)
	return nil
}

func (s *shellText) container(closing byte, item func() error) error {
	s.out = append(s.out, s.text[s.at])
	s.at++
	separator := ""
	err := s.list(closing, func() error {
		s.out = append(s.out, separator...)
		separator = ","
		return item()
	})
	s.out = append(s.out, closing)
	return err
}

// list reads items up to a closing bracket. A comma may follow the last.
func (s *shellText) list(closing byte, item func() error) error {
	for !s.accept(closing) {
		if err := item(); err != nil {
			return err
		}
		if !s.accept(',') && s.peek() != closing {
			return fmt.Errorf("a comma or %c is expected", closing)
		}
	}
	return nil
}

func (s *shellText) member(depth int) (err error) {
	if isQuote(s.peek()) {
		err = s.quoted()
	} else if name := s.word(); len(name) > 0 {
		s.out, err = appendQuoted(s.out, name)
		s.isShell = s.isShell || string(name) == document.IDField
	} else {
		err = errors.New("a name is expected")
	}
	if err != nil {
		return err
	}
	if !s.accept(':') {
		return errors.New("a colon is expected")
	}
	s.out = append(s.out, ':')
	return s.value(depth + 1)
}

// quoted rewrites a string. mongosh prints one of several lines as pieces with + between them.
func (s *shellText) quoted() error {
	s.out = append(s.out, '"')
	for more := true; more; more = s.accept('+') {
		if !isQuote(s.peek()) || !s.piece() {
			return errors.New("a string is not closed on its line")
		}
	}
	s.out = append(s.out, '"')
	return nil
}

func (s *shellText) piece() (isClosed bool) {
	quote := s.text[s.at]
	for s.at++; s.at < len(s.text) && s.text[s.at] != '\n'; s.at++ {
		switch c := s.text[s.at]; {
		case c == quote:
			s.at++
			return true
		case c == '\\' && s.at+1 < len(s.text):
			s.at++
			s.escape(s.text[s.at])
		case c == '"' || c < ' ':
			s.out = fmt.Appendf(s.out, `\u%04x`, c)
		default:
			s.out = append(s.out, c)
		}
	}
	return false
}

// escape rewrites the escapes that JavaScript has and JSON lacks.
func (s *shellText) escape(c byte) {
	switch c {
	case '\'', '`':
		s.out = append(s.out, c)
	case 'x':
		s.out = append(s.out, `\u00`...)
	case 'v':
		s.out = append(s.out, `\u000b`...)
	default:
		s.out = append(s.out, '\\', c)
	}
}

var regexLiteral = regexp.MustCompile(`^/((?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*\])+)/([a-z]*)`)

func (s *shellText) regex() (err error) {
	parts := regexLiteral.FindSubmatch(s.text[s.at:])
	if parts == nil {
		return errors.New("a regular expression is not closed on its line")
	}
	s.at += len(parts[0])
	s.out, err = appendAround(s.out, `{"$regex":`, parts[1], `,"$options":`+strconv.Quote(string(parts[2]))+"}")
	return err
}

func (s *shellText) construct(name string, depth int) error {
	write, isKnown := shellConstructors[name]
	if !isKnown {
		return fmt.Errorf("%.40s(…) is no constructor that is read", name)
	}
	s.isShell = true
	var arguments []string
	start := len(s.out)
	err := s.list(')', func() error {
		err := s.value(depth + 1)
		arguments = append(arguments, string(s.out[start:]))
		s.out = s.out[:start]
		return err
	})
	if err != nil {
		return err
	}
	written := write(arguments)
	if written == "" {
		return fmt.Errorf("%s(…) has the wrong arguments", name)
	}
	s.out = append(s.out, written...)
	return nil
}
