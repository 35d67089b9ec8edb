package format

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// jsonReader cuts NDJSON, documents that follow one another, and arrays of documents.
type jsonReader struct {
	*window
	layout Layout
	path   []string // of the array within its wrapper

	wrappers  int   // how many of the path's objects are open
	arrayLine int64 // where the open array began; 0 outside one
	indent    int   // of the next record, or -1 if other text stands before it on its line
	byLine    bool  // the last record had a line to itself, so the next probably does
	sawArray  bool
	checkedTo int64    // the line up to which cutsInsideList has read ahead
	passedBy  []string // names met while looking for the array
}

func newJSON(w *window, options setup) (Reader, error) {
	r := &jsonReader{window: w}
	r.layout = Layout{Description: "JSON documents", Extension: ".json", Head: options.byteOrderMark(), Separator: "\n", Tail: "\n"}
	if options.Records != "" {
		r.path = strings.Split(options.Records, ".")
		for _, name := range r.path {
			quoted, _ := jsontext.AppendQuote(nil, name)
			r.layout.Head += "{" + string(quoted) + ":"
		}
		r.layout.Head, r.layout.Separator, r.layout.Tail = r.layout.Head+"[\n", ",\n", "\n]"+strings.Repeat("}", len(r.path))+"\n"
	}
	if r.sawArray = bytes.HasPrefix(bytes.TrimLeft(w.data, spaces), []byte("[")); r.sawArray || r.path != nil {
		r.layout.Description = "JSON array"
	}
	return r, nil
}

func (r *jsonReader) Layout() *Layout { return &r.layout }

func (r *jsonReader) Decode(dst, text []byte, scratch *Scratch) ([]byte, error) {
	return scratch.json.AppendDocument(dst, text)
}

func (r *jsonReader) Next() (Record, error) {
	for r.skipSeparators() {
		switch c := r.data[0]; {
		case r.arrayLine > 0 && c == ']':
			r.skip(1)
			r.arrayLine, r.indent = 0, -1
		case r.arrayLine > 0:
			return r.value(true)
		case r.path != nil:
			if err := r.seekArray(); err != nil {
				return Record{}, r.failure(err)
			}
		case c == '[' && r.sawArray:
			r.openArray()
		case c == '{':
			return r.document()
		default:
			return r.restOfLine()
		}
	}
	switch {
	case r.arrayLine > 0:
		return Record{}, r.failure(r.cutShort())
	case r.wrappers > 0:
		return Record{}, r.failure(fmt.Errorf("line %d: the file ends inside the object around the records; was it cut short? Fetch it again", r.line))
	}
	return Record{}, r.failure(io.EOF)
}

func (r *jsonReader) cutShort() error {
	return fmt.Errorf("line %d: the array that opens here is never closed; if the file was cut short, fetch it again, and otherwise look for a lost quote or bracket", r.arrayLine)
}

func (r *jsonReader) openArray() {
	r.skip(1)
	r.arrayLine, r.indent, r.sawArray = r.line, -1, true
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
		default:
			return true
		}
		r.data = r.data[1:]
	}
	return false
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
	r.byLine = startsLine && record.Line == r.line && bytes.HasSuffix(record.Text, []byte("}")) && len(r.data) > 0 && (r.data[0] == '\n' || r.data[0] == '\r')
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

// seekArray takes one step through the objects around the array.
func (r *jsonReader) seekArray() error {
	switch c := r.data[0]; {
	case r.wrappers == 0 && c == '{':
		r.skip(1)
		r.wrappers, r.sawArray, r.passedBy = 1, false, nil
		return nil
	case r.wrappers > 0 && c == '}':
		r.skip(1)
		if r.wrappers--; r.wrappers == 0 && !r.sawArray {
			return fmt.Errorf("line %d: --records %s names no array in the object that ends here; its fields include %q", r.line, strings.Join(r.path, "."), r.passedBy)
		}
		return nil
	case r.wrappers == 0 || c != '"':
		return fmt.Errorf("line %d: --records %s needs an object here; remove any text around the JSON, or leave --records out for a plain array", r.line, strings.Join(r.path, "."))
	}
	quoted, err := r.value(false)
	if err != nil {
		return err
	}
	name, _ := jsontext.AppendUnquote(nil, quoted.Text) // a malformed name is not the one sought
	if !r.skipSeparators() || r.skip(1)[0] != ':' || !r.skipSeparators() {
		return fmt.Errorf("line %d: invalid JSON around the records: a name lacks its value; mend the file or fetch it again", r.line)
	}
	isLast := r.wrappers == len(r.path)
	switch onPath := string(name) == r.path[r.wrappers-1]; {
	case onPath && isLast && r.data[0] == '[':
		r.openArray()
	case onPath && !isLast && r.data[0] == '{':
		r.skip(1)
		r.wrappers++
	default:
		if len(r.passedBy) < 10 {
			r.passedBy = append(r.passedBy, strings.Join(append(r.path[:r.wrappers-1:r.wrappers-1], string(name)), "."))
		}
		r.indent = -1
		_, err = r.value(false)
	}
	return err
}
