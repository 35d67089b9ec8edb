package format

import (
	"bytes"
	"encoding/base64"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/internal/frames"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
)

// AsSaved returns a record's text as it stands in a file between the Head and the Tail.
func (l *Layout) AsSaved(text []byte) (saved []byte) {
	if !l.IsGrouped {
		return l.asText(text)
	}
	for number, row := range frames.All(text) {
		if number > 1 {
			saved = append(saved, l.Separator...)
		}
		saved = append(saved, l.asText(row)...)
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

// uneditedRows keeps the odd rows of a file of rejects out. That file lacks the rest of the table, which showed them.
type uneditedRows struct {
	Reader
	hashes map[uint64]bool
	err    error
}

func withoutUneditedRows(reader Reader, options Options, hints Hints) Reader {
	switch {
	case len(hints.OddRowHashes) == 0, options.OddRows == OddRowsLoad:
		return reader
	case options.OddRows == OddRowsSkip:
		return uneditedRows{Reader: reader, hashes: hints.OddRowHashes, err: ErrLeftOut}
	}
	return uneditedRows{Reader: reader, hashes: hints.OddRowHashes, err: errUnedited}
}

func (r uneditedRows) Next() (Record, error) {
	record, err := r.Reader.Next()
	if record.Text != nil && r.hashes[xxh3.Hash(record.Text)] {
		record.Err = r.err
	}
	return record, err
}
