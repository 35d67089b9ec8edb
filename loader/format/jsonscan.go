package format

import (
	"bytes"
	"encoding/json/jsontext"
	"strings"

	"github.com/docload/docload/loader/document"
)

// jsonScan finds the end of one value by its brackets. So that a broken record costs only itself,
// it watches for a line that begins a new one: "{" at the record's own indent.
type jsonScan struct {
	*window
	indent  int
	at      int
	depth   int
	quote   byte // that ends the open string, or 0
	restart int  // the first such line that valid JSON could also explain, or 0
	// escapedBracket says that a bracket followed a backslash. If it is a stray one, it has taken the
	// escape from a quote, and from there on strings pass for structure.
	escapedBracket bool
}

var jsonStructure = [256]bool{
	'"':  true,
	'{':  true,
	'}':  true,
	'[':  true,
	']':  true,
	'\n': true,
	',':  true,
	'\'': true,
	'`':  true,
	'/':  true,
}

func isBracket(c byte) bool { return c == '{' || c == '}' || c == '[' || c == ']' }

// value consumes the value at the start of the data: a record, or a part of the wrapper.
func (r *jsonReader) value(isRecord bool) (Record, error) {
	scan := jsonScan{window: r.window, indent: r.indent}
	line, passed := r.line, 0
	r.indent = -1
	end, ended := scan.run()
	for ; !ended && scan.restart == 0 && r.full(); end, ended = scan.run() {
		if err := r.passOver(min(scan.at, len(r.data)), &passed, line); err != nil {
			return Record{}, err
		}
		scan.at = 0
	}
	isClosed := ended && scan.depth == 0 && end == scan.at
	isObject := isClosed && r.data[end-1] == '}' // valid or not, its inner objects are no records
	var err error
	switch {
	case !isObject && scan.restart > 0 && (!ended || !isValidJSON(r.data[:end])):
		end = scan.restart
		err = r.checkCut(end)
	case !ended && r.arrayLine > 0:
		err = r.cutShort()
	case !ended:
		err = r.failure(nil)
	case scan.depth > 0: // a new record begins before this one is closed
		err = r.checkCut(end)
	case isClosed && isRecord && passed == 0:
		end, err = r.withRemainder(&scan)
	}
	if err != nil {
		return Record{}, r.failure(err)
	}
	text := bytes.TrimRight(r.skip(end), spaces+",")
	if passed > 0 {
		return Record{Line: line, Err: errTooLong}, nil
	}
	return Record{Text: text, Line: line}, nil
}

func isValidJSON(text jsontext.Value) bool {
	return text.IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// run returns the value's length, and whether its end was found.
func (s *jsonScan) run() (int, bool) {
	for s.has(s.at) {
		if s.quote != 0 {
			if !s.endString(s.quote) {
				break
			}
			s.quote = 0
			if s.depth == 0 {
				return s.at, true
			}
			continue
		}
		if s.depth > 0 {
			s.at = skim(s.data, s.at)
			if s.at == len(s.data) {
				continue
			}
		}
		c := s.data[s.at]
		s.at++
		if !jsonStructure[c] {
			continue
		}
		switch {
		case c == '"':
			s.quote = c
		case c == '\'' || c == '`' || c == '/':
			s.shellMark(c)
		case c == '{' || c == '[':
			s.depth++
			if s.depth > 2*document.MaxDepth && s.restart > 0 {
				return s.at, false // a run of broken lines; looking further would take quadratic time
			}
		case s.depth == 0:
			return max(s.at-1, 1), true // a bare word or number ends here
		case c == '}' || c == ']':
			s.depth--
			if s.depth == 0 {
				return s.at, true
			}
		case c == '\n' && s.startsRecord():
			before := bytes.TrimRight(s.data[:s.at], spaces)
			if len(before) > 0 && strings.IndexByte(":[,", before[len(before)-1]) < 0 {
				return s.at - 1, true
			}
			if s.restart == 0 {
				s.restart = s.at - 1
			}
		}
	}
	return len(s.data), false
}

// skim passes over what cannot end an object or array: scalars, commas and strings with no escape.
func skim(data []byte, at int) int {
	for ; at < len(data); at++ {
		if c := data[at]; c == '"' {
			end := stringStop(data, at+1)
			if end == len(data) || data[end] != '"' {
				break
			}
			at = end
		} else if c != ',' && jsonStructure[c] {
			break
		}
	}
	return at
}

// stringStop returns the offset of the next quote, escape or line break, or the data's length.
func stringStop(data []byte, at int) int {
	for at < len(data) && !jsonStringEnds[data[at]] {
		at++
	}
	return at
}

var jsonStringEnds = [256]bool{'"': true, '\\': true, '\n': true}

// endString moves past the closing quote, or up to the line's end if there is none.
func (s *jsonScan) endString(quote byte) bool {
	for s.has(s.at) {
		data, at := s.data, s.at
		if quote == '"' {
			at = stringStop(data, at)
		}
		s.at = at
		switch {
		case at == len(data):
		case data[at] == quote:
			s.at++
			return true
		case data[at] == '\n':
			return true
		case data[at] != '\\':
			s.at++
		case !s.has(at + 1):
			return false
		case s.data[at+1] == '\n':
			s.at++
		case isBracket(s.data[at+1]):
			s.escapedBracket = true
			s.at += 2
		default:
			s.at += 2
		}
	}
	return false
}

func (s *jsonScan) startsRecord() bool {
	for i := 0; i <= s.indent && s.has(s.at+i); i++ {
		if c := s.data[s.at+i]; c != ' ' && c != '\t' {
			return c == '{' && i == s.indent
		}
	}
	return false
}
