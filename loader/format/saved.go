package format

import (
	"bytes"
	"encoding/base64"

	"github.com/docload/docload/internal/frames"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
)

// AsSaved returns the text of a record that is rejected for a cause, as it stands in a file between the Head and the Tail.
func (l *Layout) AsSaved(text []byte, cause error) (saved []byte) {
	if !l.IsGrouped {
		return l.withMark(l.asText(text), markOf(cause))
	}
	marks := marksOf(cause)
	for number, row := range frames.All(text) {
		if number > 1 {
			saved = append(saved, l.Separator...)
		}
		saved = append(saved, l.withMark(l.asText(row), marks[number])...)
	}
	return saved
}

func (l *Layout) asText(record []byte) []byte {
	if l.toText == nil || record == nil {
		return record
	}
	return l.toText(record)
}

// gapInReject is text that is saved without its quotes, so that the record stays a reject until a value is put there.
const gapInReject = "<the value of the formula>"

// savedAsJSON is the extension of the files of SaveAsJSON. Rejects of a JSON file are named .json.
const savedAsJSON = "ndjson"

// SaveAsJSON is for a format whose records cannot be mended in an editor. Its rejects are saved as lines of
// Extended JSON, from the documents that toDocument makes of them.
func (l *Layout) SaveAsJSON(toDocument func(record []byte) ([]byte, error)) {
	l.Extension = "." + savedAsJSON
	l.Head = ""
	l.Separator = "\n"
	l.Tail = "\n"
	l.toText = func(record []byte) []byte {
		doc, err := toDocument(record)
		if err == nil {
			err = document.Validate(doc)
		}
		var line []byte
		if err == nil {
			line, err = extjson.Encoder{KeepsWidths: true}.AppendDocument(nil, doc)
		}
		if err != nil { // this is no document, so it stays a reject until it is written anew
			return append(base64.StdEncoding.AppendEncode([]byte(`"base64:`), record), '"')
		}
		return bytes.ReplaceAll(line, []byte(`"`+gapInReject+`"`), []byte(gapInReject))
	}
}
