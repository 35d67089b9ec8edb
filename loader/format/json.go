package format

import (
	"bytes"
	"fmt"
	"io"
)

// jsonReader cuts NDJSON, documents that follow one another, and arrays or objects of documents.
type jsonReader struct {
	*window
	layout  Layout
	wrapper *jsonWrapper // nil unless the records are within one
	failed  error        // what Next is to return

	arrayLine     int64 // where the open array or object of records began; 0 outside one
	indent        int   // of the next record, or -1 if other text stands before it on its line
	byLine        bool  // the last record had a line to itself, so the next probably does
	sawArray      bool
	checkedTo     int64 // the line up to which cutsInsideList has read ahead
	keepsComments bool  // as records
}

func newJSONReader(w *window, options setup) *jsonReader {
	return &jsonReader{window: w, keepsComments: options.Verbatim, layout: Layout{
		Description: "JSON documents", Extension: ".json", Head: options.byteOrderMark(), Separator: "\n", Tail: "\n",
	}}
}

// firstByte moves to the first thing in the text, and returns its first byte, or 0.
func (r *jsonReader) firstByte() byte {
	if !r.skipSeparators() {
		return 0
	}
	return r.data[0]
}

func (r *jsonReader) Layout() *Layout { return &r.layout }

func (r *jsonReader) Decode(dst, text []byte, scratch *Scratch) ([]byte, error) {
	return scratch.json.AppendDocument(dst, text)
}

func (r *jsonReader) Next() (Record, error) {
	for r.failed == nil && r.skipSeparators() {
		isKeyed := r.wrapper != nil && r.wrapper.isKeyed
		switch c := r.data[0]; {
		case r.arrayLine > 0 && (c == ']' && !isKeyed || c == '}' && isKeyed):
			r.skip(1)
			r.arrayLine, r.indent = 0, -1
		case r.arrayLine > 0 && isKeyed:
			return r.member()
		case r.arrayLine > 0:
			return r.value(true)
		case r.wrapper != nil:
			r.failed = r.seekRecords()
		case c == '[' && r.sawArray:
			r.openArray()
		case c == '{':
			return r.document()
		default:
			return r.restOfLine()
		}
	}
	switch {
	case r.failed != nil:
		return Record{}, r.failure(r.failed)
	case r.arrayLine > 0:
		return Record{}, r.failure(r.cutShort())
	case r.wrapper != nil && len(r.wrapper.open) > 0:
		return Record{}, r.failure(fmt.Errorf("line %d: the file ends inside the object around the records; "+
			"was it cut short? Fetch it again", r.line))
	}
	return Record{}, r.failure(io.EOF)
}

func (r *jsonReader) cutShort() error {
	container := "array"
	if r.wrapper != nil && r.wrapper.isKeyed {
		container = "object"
	}
	return fmt.Errorf("line %d: the %s that opens here is never closed; "+
		"if the file was cut short, fetch it again, and otherwise look for a lost quote or bracket", r.arrayLine, container)
}

func (r *jsonReader) openArray() {
	r.skip(1)
	r.arrayLine = r.line
	r.indent = -1
	r.sawArray = true
}

// skipSeparators moves to the next thing in the text, and reports whether there is one.
func (r *jsonReader) skipSeparators() bool {
	const recordSeparator, endOfFileMark = 0x1e, 0x1a
	for r.has(0) {
		switch r.data[0] {
		case '\n':
			r.line++
			r.indent = 0
		case ' ', '\t':
			if r.indent >= 0 {
				r.indent++
			}
		case ',', '\r', recordSeparator, endOfFileMark:
		case 0xef:
			if !r.hasAt(0, "\ufeff") { // files that were joined keep their byte order marks
				return true
			}
			r.data = r.data[2:]
		case '/':
			if !r.skipComment() {
				return r.failed == nil
			}
			continue
		default:
			return true
		}
		r.data = r.data[1:]
	}
	return false
}

// skipComment consumes a comment between records, and reports whether there was one.
func (r *jsonReader) skipComment() bool {
	end := -1
	switch {
	case r.keepsComments:
	case r.hasAt(0, "//"):
		end = r.find(0, '\n')
		if end < 0 {
			end = len(r.data)
		}
	case r.hasAt(0, "/*"):
		end = r.past(2, "*/")
		if end < 0 {
			r.failed = fmt.Errorf("line %d: the comment that opens here is never closed; close it with */", r.line)
		}
	}
	if end > 0 {
		r.skip(end)
	}
	return end > 0
}

// document cuts a top-level document. For NDJSON it looks at little more than the line's end.
func (r *jsonReader) document() (Record, error) {
	if r.byLine {
		if end := r.find(0, '\n'); end > 0 {
			text := r.data[:end]
			if text[end-1] != '}' {
				text = bytes.TrimRight(text, spaces)
			}
			if text[len(text)-1] == '}' && !holdsSeveral(text) {
				r.data, r.indent = r.data[end+1:], 0
				r.line++
				return Record{Text: text, Line: r.line - 1}, nil
			}
		}
	}
	startsLine := r.indent == 0
	record, err := r.value(true)
	// Only past a closing brace has value looked ahead. Otherwise the size of a read would decide.
	r.byLine = startsLine && record.Line == r.line && bytes.HasSuffix(record.Text, []byte("}")) &&
		len(r.data) > 0 && (r.data[0] == '\n' || r.data[0] == '\r')
	return record, err
}

// holdsSeveral reports whether a line may hold one document straight after another.
func holdsSeveral(line []byte) bool {
	for {
		i := bytes.IndexByte(line[1:], '{')
		if i < 0 {
			return false
		}
		if before := line[i]; before == '}' || before == ' ' && i > 0 && line[i-1] == '}' {
			return true
		}
		line = line[i+1:]
	}
}
