package format

import (
	"bytes"
	"encoding/hex"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// keyField holds a key that stands outside its record, where another field is the document's ID.
const keyField = "_key"

// shadowedID takes a record's own _id, where that is not its key.
const shadowedID = "_id_field"

// keyedReader reads the members of an object as records. A record's text begins with its key.
type keyedReader struct {
	*jsonReader
	keyFields []string
}

func (r *keyedReader) Decode(dst, text []byte, scratch *Scratch) ([]byte, error) {
	name := jsonScan{window: &window{data: text, err: io.EOF}, at: 1}
	name.endString('"')
	key, err := jsontext.AppendUnquote(nil, text[:name.at])
	if err != nil {
		return dst, fmt.Errorf("invalid JSON in the record's key: %w", err)
	}
	_, value, hasColon := bytes.Cut(text[name.at:], []byte(":"))
	if !hasColon {
		return dst, errors.New("invalid JSON: a colon must follow the record's key")
	}
	return appendKeyed(dst, string(key), value, r.keyFields, scratch)
}

// appendKeyed appends the document in a text, with a key that the file gives outside it. That is its ID,
// unless the job names another. Neither the key nor a field of the record is lost.
func appendKeyed(dst []byte, key string, text []byte, keyFields []string, scratch *Scratch) (_ []byte, err error) {
	if scratch.text, err = scratch.json.AppendDocument(scratch.text[:0], text); err != nil {
		return dst, err
	}
	record := scratch.text
	own, hasOwn := document.OwnID(record)
	isID := len(keyFields) == 0 || !hasOwn && slices.Contains(keyFields, document.IDField)
	name := keyField
	if isID {
		name = document.IDField
	}
	if stored, _ := document.Get(record, name); spells(stored, key) {
		return append(dst, record...), nil
	}
	dst, start := document.Open(dst)
	if !isID {
		name = unusedName(record, name)
	}
	dst = bsoncore.AppendStringElement(dst, name, key)
	for field := range document.Fields(record) {
		if !isID || string(field.Name) != document.IDField {
			dst = append(dst, field.Raw...)
			continue
		}
		scratch.Values.Warnings.Add(document.IDField,
			"the record's own _id gives way to its key, and is kept as _id_field; --id _id keeps it as the ID", 1)
		dst = document.AppendField(dst, []byte(unusedName(record, shadowedID)), own)
	}
	return document.Close(dst, start), nil
}

// spells reports whether a key is a value written as text.
func spells(value bsoncore.Value, key string) bool {
	if n, isInt := document.AsInt(value); isInt {
		return fmt.Sprint(n) == key
	}
	if value.Type == bsoncore.TypeObjectID {
		return hex.EncodeToString(value.Data) == key
	}
	return value.Equal(document.String(key))
}

func unusedName(record []byte, name string) string {
	for {
		if _, isUsed := document.Get(record, name); !isUsed {
			return name
		}
		name += "_"
	}
}
