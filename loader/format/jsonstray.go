package format

import (
	"bytes"
	"fmt"
	"strings"
)

// withRemainder returns where a scanned record ends. If a stray bracket closed it early, that is after
// its remainder, so that the whole is one reject and no fragment is loaded.
func (r *jsonReader) withRemainder(scan *jsonScan) (int, error) {
	end, inArray := scan.at, r.arrayLine > 0
	oneLine := bytes.IndexByte(r.data[:end], '\n') < 0
	endInDoubt := inArray && scan.escapedBracket && (oneLine || r.cutsInsideList(end))
	if !endInDoubt && !r.closedEarly(end, oneLine) {
		return end, nil
	}
	lineEnd, more := scan.passLine()
	switch {
	case oneLine && (!inArray || more && scan.startsRecord()):
		return lineEnd, r.checkCut(lineEnd)
	case inArray:
		return 0, r.brokenArray(end)
	}
	for more && scan.indent >= 0 && !scan.startsRecord() {
		lineEnd, more = scan.passLine()
	}
	return lineEnd, nil
}

func (r *jsonReader) brokenArray(recordEnd int) error {
	return fmt.Errorf("line %d: a bracket too many or too few, in or next to the record that starts %.40q, has broken the array; "+
		"mend the file and load it again. "+
		"If several brackets are wrong, the records just before it may have been loaded in part", r.line, r.data[:recordEnd])
}

// closedEarly reports whether what follows a value is the rest of an object. It looks beyond the line only
// where the text must go on, so that a live stream is not kept waiting.
func (r *jsonReader) closedEarly(end int, oneLine bool) bool {
	next, at := r.peek(end, spacesInLine)
	if continuesNumber := at == end && strings.IndexByte("0123456789.eE", next) >= 0; continuesNumber {
		return true
	}
	if r.arrayLine > 0 || next == ',' && !oneLine {
		next, at = r.peek(at, spaces+",")
	} else {
		next, at = r.peek(at, spacesInLine+",")
	}
	switch next {
	case '"':
		name := jsonScan{window: r.window, at: at + 1}
		name.endString('"')
		next, _ = r.peek(name.at, spaces)
		return next == ':'
	case ']':
		blank := spacesInLine
		if isIndented := r.data[at-1] == ' ' || r.data[at-1] == '\t'; isIndented {
			blank = spaces
		}
		next, at = r.peek(at+1, blank)
		if next == ',' {
			next, _ = r.peek(at+1, blank)
			return r.wrapper == nil && (next == '{' || next == '"')
		}
		return r.wrapper == nil && (next == '}' || next == ']')
	}
	return next == '}' || next == ':'
}

// passLine moves to the next line, if there is one, and returns where this one ends.
func (s *jsonScan) passLine() (end int, more bool) {
	end = s.find(s.at, '\n')
	if end < 0 {
		return len(s.data), false
	}
	s.at = end + 1
	return end, true
}
