// Package extjson converts between JSON text, MongoDB's Extended JSON included, and raw BSON.
package extjson

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// Decoder turns JSON texts into BSON. It reuses its memory, so each goroutine needs its own.
type Decoder struct {
	values      *document.Values
	text        []byte
	at          int // the offset in text of what is unread
	out         []byte
	limit       int         // the length of out at which the record is too large
	fields      []openField // of all open objects
	open        []int       // where the fields of each open object begin among those
	wrapper     []byte
	inRecord    bool // and not in a value whose own path is unknown
	inEscape    bool // the next object is that of an escape, and stands for itself
	isMalformed bool // the last text was not JSON
}

// NewDecoder returns a decoder that makes its values, and counts its warnings, through values.
func NewDecoder(values *document.Values) *Decoder { return &Decoder{values: values} }

// AppendDocument appends the document that text holds, as JSON or as the mongo shell prints it.
func (d *Decoder) AppendDocument(dst, text []byte) ([]byte, error) {
	earlier := d.values.Warnings // set aside, so that a second try does not count twice
	d.values.Warnings = nil
	out, kind, err := d.decode(dst, text, 0)
	if err != nil {
		out, kind, err = d.decodeShell(dst, text, err)
	}
	if err != nil {
		err = d.explained(err)
	}
	if d.values.Warnings != nil {
		earlier.AddAll(d.values.Warnings)
	}
	d.values.Warnings = earlier
	if err == nil && kind != bsoncore.TypeEmbeddedDocument {
		return dst, errors.New("a record must be a JSON object, {…}")
	}
	return out, err
}

// decodeShell is the second try at a record. It returns the first one's error unless the record is the shell's.
func (d *Decoder) decodeShell(dst, text []byte, first error) ([]byte, bsoncore.Type, error) {
	if !d.isMalformed {
		return dst, 0, first
	}
	rewritten, err := FromShell(text)
	if rewritten == nil || err != nil {
		return dst, 0, cmp.Or(err, first)
	}
	d.values.Warnings = nil
	return d.decode(dst, rewritten, 0)
}

// AppendValue appends the data of the value that text holds.
func (d *Decoder) AppendValue(dst, text []byte) ([]byte, bsoncore.Type, error) {
	out, kind, err := d.decode(dst, text, 1)
	if err != nil {
		err = d.explained(err)
	}
	return out, kind, err
}

func (d *Decoder) decode(dst, text []byte, depth int) ([]byte, bsoncore.Type, error) {
	d.text, d.at = text, 0
	d.out = dst
	d.limit = len(dst) + document.MaxBytes
	d.inRecord = depth == 0
	d.fields = d.fields[:0]
	d.open = d.open[:0]
	d.inEscape = false
	d.isMalformed = false
	kind, err := d.value(nil, depth)
	if err != nil {
		return dst, 0, err
	}
	d.peek()
	if d.at < len(text) {
		d.isMalformed = true
		return dst, 0, errors.New("invalid JSON: more text follows the end of the record; put each record on a line of its own")
	}
	return d.out, kind, nil
}

// value appends the data of the next value. The name of its field is for warnings.
func (d *Decoder) value(name []byte, depth int) (bsoncore.Type, error) {
	switch next := d.peek(); next {
	case '"':
		start := len(d.out)
		d.out = append(d.out, 0, 0, 0, 0)
		if _, ok := d.appendString(); ok {
			binary.LittleEndian.PutUint32(d.out[start:], uint32(len(d.out)-start-4))
			return bsoncore.TypeString, nil
		}
	case '{', '[':
		if depth > document.MaxDepth {
			return 0, document.ErrTooDeep
		}
		d.at++
		if next == '{' {
			return d.object(name, depth)
		}
		return bsoncore.TypeArray, d.array(name, depth)
	case 'n':
		if d.acceptWord("null") {
			return bsoncore.TypeNull, nil
		}
	case 't', 'f':
		if d.acceptWord("true") || d.acceptWord("false") {
			d.out = bsoncore.AppendBoolean(d.out, next == 't')
			return bsoncore.TypeBoolean, nil
		}
	default:
		return d.number(name)
	}
	return 0, d.malformed()
}

func (d *Decoder) number(name []byte) (bsoncore.Type, error) {
	start := len(d.out)
	out, kind, length, err := document.AppendLeadingNumber(d.out, d.text[d.at:])
	if length == 0 {
		return 0, d.malformed()
	}
	d.out = out
	d.at += length
	if kind == bsoncore.TypeInt32 || kind == bsoncore.TypeInt64 {
		return kind, nil
	}
	text := d.text[d.at-length : d.at]
	if d.isAt(d.values.Literal, name) {
		d.out = document.AppendText(d.out[:start], text)
		return bsoncore.TypeString, nil
	}
	if d.isAt(d.values.Exact, name) {
		d.out, err = document.AppendDecimal(d.out[:start], string(text))
		return bsoncore.TypeDecimal128, err
	}
	const mostOfADouble = 17
	if len(text) > mostOfADouble && kind == bsoncore.TypeDouble && err == nil && significantDigits(text) > mostOfADouble {
		d.values.Warnings.Add(string(name),
			"the number is rounded to a double; keep its digits with --type PATH=decimal or string", 1)
	}
	return kind, err
}

func significantDigits(number []byte) int {
	if exponent := bytes.IndexAny(number, "eE"); exponent >= 0 {
		number = number[:exponent]
	}
	digits := bytes.Trim(number, "-0.")
	return len(digits) - bytes.Count(digits, []byte("."))
}

// isAt reports whether the value being decoded has one of a record's paths.
func (d *Decoder) isAt(paths []string, name []byte) bool {
	return len(paths) > 0 && d.inRecord &&
		slices.ContainsFunc(paths, func(path string) bool { return strings.HasSuffix(path, string(name)) && path == d.path() })
}

// path names the value being decoded.
func (d *Decoder) path() string {
	var path []byte
	for level := range d.open {
		end := len(d.fields) // the field in hand is the last of its object
		if level+1 < len(d.open) {
			end = d.open[level+1]
		}
		name, _, _ := bytes.Cut(d.out[d.fields[end-1].start+1:], []byte{0})
		path = append(append(path, '.'), name...)
	}
	return strings.TrimPrefix(string(path), ".")
}

func (d *Decoder) array(name []byte, depth int) error {
	var start int
	d.out, start = document.Open(d.out)
	for i := 0; !d.accept(']'); i++ {
		if i > 0 && !d.accept(',') {
			return d.malformed()
		}
		header := len(d.out)
		d.out = document.AppendItemHeader(d.out, 0, i)
		kind, err := d.value(name, depth+1)
		if err != nil {
			return err
		}
		d.out[header] = byte(kind)
		if len(d.out) > d.limit {
			return document.ErrTooLarge
		}
	}
	d.out = document.Close(d.out, start)
	return nil
}

func (d *Decoder) object(name []byte, depth int) (bsoncore.Type, error) {
	var (
		start        int
		seen         nameFilter
		first        = len(d.fields)
		mayRepeat    bool
		mayBeWrapper bool
		isPlain      = depth == 0 || d.inEscape // it cannot stand for another value
	)
	d.inEscape = false
	d.open = append(d.open, first)
	d.out, start = document.Open(d.out)
	for !d.accept('}') {
		if len(d.fields) > first && !d.accept(',') || d.peek() != '"' {
			return 0, d.malformed()
		}
		header := len(d.out)
		d.out = append(d.out, 0)
		hasEscapes, ok := d.appendString()
		if !ok {
			return 0, d.malformed()
		}
		field := d.out[header+1 : len(d.out)-1]
		if hasEscapes && bytes.IndexByte(field, 0) >= 0 {
			return 0, document.Errorf(string(field), "a field name cannot hold a NUL character; rename it")
		}
		if d.out[header+1] == '$' && !isPlain {
			mayBeWrapper = true
			d.inEscape = string(field) == escapeKeyword
		}
		hash := xxh3.Hash(field)
		mayBeSeen := seen.add(hash)
		mayRepeat = mayRepeat || mayBeSeen && mayHaveName(d.fields[first:], hash)
		d.fields = append(d.fields, openField{start: header, hash: hash})

		if !d.accept(':') {
			return 0, document.Under(string(field), d.malformed())
		}
		kind, err := d.value(field, depth+1)
		if err == nil && len(d.out) > d.limit {
			err = document.ErrTooLarge
		}
		if err != nil {
			return 0, document.Under(string(field), err)
		}
		d.out[header] = byte(kind)
	}
	names := d.fields[first:]
	mayBeFirestore := len(names) == 2 && !isPlain && (d.out[names[0].start+1] == '_' || d.out[names[1].start+1] == '_')
	d.fields = d.fields[:first]
	d.open = d.open[:len(d.open)-1]
	d.out = document.Close(d.out, start)
	if mayRepeat {
		d.dropRepeats(start)
	}
	switch {
	case mayBeWrapper:
		return d.unwrap(name, start)
	case mayBeFirestore:
		return d.unwrapFirestore(name, start), nil
	}
	return bsoncore.TypeEmbeddedDocument, nil
}
