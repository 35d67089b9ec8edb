// Package changes writes and reads the file of --changes: a line of canonical Extended JSON for each change
// to a document, with the document before and after it. That is a stored format.
package changes

import (
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
	"github.com/docload/docload/loader/internal/client"
)

// Origin is the run that made a change.
type Origin struct {
	Collection string `json:"collection"`
	// Load is the run that first met the newest of its records. It is the same for those that continue or repeat that.
	Load    int64     `json:"load"`
	Run     int64     `json:"run"`     // its sequence in the history, or 0 for none
	Started time.Time `json:"started"` // tells it from the run with that sequence in another history
	IsDry   bool      `json:"dry_run,omitempty"`
}

// line is a change as the file has it.
type line struct {
	Op     string          `json:"op"`
	ID     json.RawMessage `json:"id"`
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
	Origin
}

// appendLine takes the end of every line of a run, which is its Origin as JSON without the opening brace.
func appendLine(dst []byte, change client.Change, end []byte) (_ []byte, err error) {
	encoder := extjson.Encoder{Canonical: true}
	dst, _ = jsontext.AppendQuote(append(dst, `{"op":`...), change.Op())
	dst, err = encoder.AppendValue(append(dst, `,"id":`...), change.ID)
	for i, doc := range [...]bsoncore.Document{change.Before, change.After} {
		value := bsoncore.Value{Type: bsoncore.TypeNull}
		if doc != nil {
			value = document.Object(doc)
		}
		if err == nil {
			dst, err = encoder.AppendValue(append(dst, [...]string{`,"before":`, `,"after":`}[i]...), value)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the document %s cannot be written as JSON: %w; mend it, or leave --changes out",
			extjson.Show(change.ID), err)
	}
	return append(append(append(dst, ','), end...), '\n'), nil
}

var errNoChange = errors.New("it is not a change as --changes writes them")

func parseLine(text []byte) (l line, err error) {
	if json.Unmarshal(text, &l) != nil || l.Op == "" || l.ID == nil || l.Before == nil || l.After == nil {
		return l, errNoChange
	}
	return l, nil
}

// change decodes the line's documents.
func (l line) change(decoder *extjson.Decoder) (change client.Change, err error) {
	if change.ID.Data, change.ID.Type, err = decoder.AppendValue(nil, l.ID); err != nil {
		return change, err
	}
	if change.Before, err = decodeDocument(decoder, l.Before, change.ID); err != nil {
		return change, err
	}
	change.After, err = decodeDocument(decoder, l.After, change.ID)
	return change, err
}

// decodeDocument returns nil for null.
func decodeDocument(decoder *extjson.Decoder, text []byte, id bsoncore.Value) (bsoncore.Document, error) {
	doc, kind, err := decoder.AppendValue(nil, text)
	switch {
	case err != nil || kind == bsoncore.TypeNull:
		return nil, err
	case kind != bsoncore.TypeEmbeddedDocument || len(doc) == bsoncore.EmptyDocumentLength ||
		string(document.ReadField(doc[4:]).Name) != document.IDField:
		return nil, fmt.Errorf("a document must begin with its _id, here %s", extjson.Show(id))
	}
	return doc, nil
}
