package format

import (
	"bytes"
	"fmt"
)

// withRemainder returns where a scanned record ends. If a stray bracket closed it early, that is after
// its remainder, so that the whole is one reject and no fragment is loaded.
func (r *jsonReader) withRemainder(scan *jsonScan) (int, error) {
	end, inArray := scan.at, r.arrayLine > 0
	oneLine := bytes.IndexByte(r.data[:end], '\n') < 0
	if !r.closedEarly(end, oneLine) {
		return end, nil
	}
	lineEnd, more := scan.passLine()
	switch {
	case oneLine && (!inArray || more && scan.startsRecord()):
	case inArray:
		return 0, fmt.Errorf("line %d: a bracket too many, in or before the record that starts %.40q, has broken the array; "+
			"records just before it may have been loaded in part. Mend the file and load it again", r.line, r.data[:end])
	default:
		for more && scan.indent >= 0 && !scan.startsRecord() {
			lineEnd, more = scan.passLine()
		}
	}
	return lineEnd, nil
}

// closedEarly reports whether what follows an object is the rest of one. It looks beyond the line only
// where the text must go on, so that a live stream is not kept waiting.
func (r *jsonReader) closedEarly(end int, oneLine bool) bool {
	const inLine = " \t\r"
	next, at := r.peek(end, inLine)
	if r.arrayLine > 0 || next == ',' && !oneLine {
		next, at = r.peek(at, spaces+",")
	} else {
		next, at = r.peek(at, inLine+",")
	}
	switch next {
	case '"':
		if at = r.find(at+1, '"'); at >= 0 {
			next, _ = r.peek(at+1, spaces)
		}
		return next == ':'
	case ']':
		blank := inLine
		if isIndented := r.data[at-1] == ' ' || r.data[at-1] == '\t'; isIndented {
			blank = spaces
		}
		if next, at = r.peek(at+1, blank); next == ',' {
			next, _ = r.peek(at+1, blank)
			return r.path == nil && (next == '{' || next == '"')
		}
		return r.path == nil && (next == '}' || next == ']')
	}
	return next == '}'
}

// passLine moves to the next line, if there is one, and returns where this one ends.
func (s *jsonScan) passLine() (end int, more bool) {
	if end = s.find(s.at, '\n'); end < 0 {
		return len(s.data), false
	}
	s.at = end + 1
	return end, true
}
