package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
)

// bulkReader reads the body of Elasticsearch's bulk request. A record is a line with an action, and the
// line with its document.
type bulkReader struct {
	lineReader
	keyFields []string
	ahead     *Record // an action that was read in search of a document
	index     []byte  // that the first action names
}

const (
	jsonScalar  = `("(?:[^"\\]|\\.)*"|[-\w.]+)`
	bulkSetting = `\s*"(?:_\w+|routing|pipeline|version|version_type|if_seq_no|if_primary_term|require_alias|retry_on_conflict)"\s*:\s*` +
		jsonScalar + `\s*,?`
)

var (
	bulkAction = regexp.MustCompile(`^\{\s*"(index|create|update|delete)"\s*:\s*\{(?:` + bulkSetting + `)*\s*\}\s*\}\s*$`)
	bulkID     = regexp.MustCompile(`[{,]\s*"_id"\s*:\s*` + jsonScalar)
	bulkIndex  = regexp.MustCompile(`[{,]\s*"_index"\s*:\s*` + jsonScalar)
)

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
	return bulkAction.Match(w.data[:end]) && next == '{'
}

func newBulk(w *window, options setup) Reader {
	r := &bulkReader{lineReader: lineReader{newJSONReader(w, options)}, keyFields: options.Key}
	r.layout.Description = "Elasticsearch bulk request"
	r.layout.note("each action and the line after it are one document; --format ndjson makes one of every line")
	r.index = bytes.Clone(lastGroup(bulkIndex, w.data[:w.find(0, '\n')+1]))
	r.layout.addToFingerprint("%q", r.index)
	return r
}

func lastGroup(expression *regexp.Regexp, text []byte) []byte {
	if groups := expression.FindSubmatch(text); groups != nil {
		return groups[len(groups)-1]
	}
	return nil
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
	if err != nil || !bulkAction.Match(record.Text) {
		return record, err
	}
	second, err := r.nextLine()
	switch {
	case err == io.EOF:
	case err != nil:
		return Record{}, err
	case second.Err != nil:
		record.Text, record.Err = nil, second.Err
	case bulkAction.Match(second.Text):
		r.ahead = &second
	default:
		record.Text = append(append(record.Text, '\n'), second.Text...)
	}
	return record, nil
}

func (r *bulkReader) Decode(dst, text []byte, scratch *Scratch) ([]byte, error) {
	action, body, hasBody := bytes.Cut(text, []byte("\n"))
	parts := bulkAction.FindSubmatch(action)
	switch {
	case parts == nil:
		return dst, errors.New("no action stands before this line; mend the file, or give --format ndjson if it is no bulk request")
	case string(parts[1]) != "index" && string(parts[1]) != "create" || !hasBody:
		return dst, fmt.Errorf("the %s action brings no whole document; "+
			"load such records from a file of their own, with --mode merge or delete", parts[1])
	case !bytes.Equal(lastGroup(bulkIndex, action), r.index):
		return dst, errors.New("the action names another index than the file's first; " +
			"load these rejects into a collection of their own")
	}
	id := lastGroup(bulkID, action)
	if id == nil || string(id) == "null" {
		return scratch.json.AppendDocument(dst, body)
	}
	if unquoted, err := jsontext.AppendUnquote(nil, id); err == nil {
		id = unquoted
	}
	return appendKeyed(dst, string(id), body, r.keyFields, scratch)
}
