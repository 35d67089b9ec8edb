package format

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"

	"github.com/docload/docload/loader/document"
)

// bulkReader reads the body of Elasticsearch's bulk request. A record is a line with an action, and the
// line with its document.
type bulkReader struct {
	lineReader
	keyFields []string
	ahead     *Record      // an action that was read in search of a document
	index     []byte       // that the first action names
	actions   actionParser // of Next; Decode has its own in the Scratch
}

// startsWithBulkAction waits for a second line only if the first is an action.
func startsWithBulkAction(w *window) bool {
	const longestAction = 4 << 10
	_, name := w.peek(1, spacesInLine)
	if !w.hasAt(name, `"index"`) && !w.hasAt(name, `"create"`) && !w.hasAt(name, `"update"`) && !w.hasAt(name, `"delete"`) {
		return false
	}
	end := name
	for end < longestAction && w.has(end) && w.data[end] != '\n' {
		end++
	}
	next, _ := w.peek(end, spaces)
	return next == '{' && new(actionParser).isAction(w.data[:end])
}

func newBulk(w *window, options setup) Reader {
	r := &bulkReader{lineReader: lineReader{newJSONReader(w, options)}, keyFields: options.Key}
	r.layout.Description = "Elasticsearch bulk request"
	r.layout.note("each action and the line after it are one document; --format ndjson makes one of every line")
	lineEnd := w.find(0, '\n')
	first, _ := r.actions.parse(w.data[:lineEnd+1])
	r.index = bytes.Clone(first.index)
	r.layout.addToFingerprint("%q", r.index)
	return r
}

func (r *bulkReader) nextLine() (Record, error) {
	if ahead := r.ahead; ahead != nil {
		r.ahead = nil
		return *ahead, nil
	}
	line, err := r.lineReader.Next()
	line.Text = bytes.Clone(line.Text)
	return line, err
}

func (r *bulkReader) Next() (Record, error) {
	record, err := r.nextLine()
	if err != nil || !r.actions.isAction(record.Text) {
		return record, err
	}
	second, err := r.nextLine()
	switch {
	case err == io.EOF:
	case err != nil:
		return Record{}, err
	case second.Err != nil:
		record.Text, record.Err = nil, second.Err
	case r.actions.isAction(second.Text):
		r.ahead = &second
	default:
		record.Text = append(append(record.Text, '\n'), second.Text...)
	}
	return record, nil
}

func (r *bulkReader) Decode(dst, text []byte, scratch *Scratch) ([]byte, error) {
	line, body, hasBody := bytes.Cut(text, []byte("\n"))
	action, isAction := scratch.actions.parse(line)
	switch {
	case !isAction:
		return dst, errors.New("no action stands before this line; mend the file, or give --format ndjson if it is no bulk request")
	case action.verb != "index" && action.verb != "create" || !hasBody:
		return dst, fmt.Errorf("the %s action brings no whole document; "+
			"load such records from a file of their own, with --mode merge or delete", action.verb)
	case !bytes.Equal(action.index, r.index):
		return dst, errors.New("the action names another index than the file's first; " +
			"load these rejects into a collection of their own")
	}
	id := action.id
	if id == nil || string(id) == "null" {
		return scratch.json.AppendDocument(dst, body)
	}
	if id[0] == '"' {
		var err error
		if id, err = jsontext.AppendUnquote(nil, id); err != nil { // the parser has checked all else
			return dst, document.Under(document.IDField, document.ErrNotUTF8)
		}
	}
	return appendKeyed(dst, string(id), body, r.keyFields, scratch)
}
