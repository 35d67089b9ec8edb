package format

import (
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// appendField appends the data of one field of a row. It returns no type for a field that is left out,
// and reports whether any of its cells is filled.
func (r *csvReader) appendField(
	dst []byte, field *csvField, cells [][]byte, scratch *Scratch,
) (_ []byte, kind bsoncore.Type, isFilled bool, err error) {
	c, start := field.column, len(dst)
	switch {
	case field.isArray:
		dst, isFilled, err = r.appendArray(dst, field.children, cells, scratch)
		if isFilled || r.options.Empty == EmptyNull || r.options.Empty == EmptyText {
			kind = bsoncore.TypeArray
		}
		return dst, kind, isFilled, err
	case c == nil:
		dst, isFilled, err = r.appendObject(dst, field.children, cells, scratch)
		if len(dst)-start > bsoncore.EmptyDocumentLength {
			kind = bsoncore.TypeEmbeddedDocument
		}
		return dst, kind, isFilled, err
	case c.position < len(cells) && len(cells[c.position]) > 0:
		if dst, kind, err = r.appendCell(dst, c, cells[c.position], scratch); kind != 0 || err != nil {
			return dst, kind, true, err
		}
	}
	switch {
	case c.unnamed:
	case r.options.Empty == EmptyNull:
		kind = bsoncore.TypeNull
	case r.options.Empty == EmptyText:
		dst = document.AppendText(dst, nil)
		kind = bsoncore.TypeString
	}
	return dst, kind, false, nil
}

// appendObject appends the object that some fields of a row make.
func (r *csvReader) appendObject(
	dst []byte, fields []*csvField, cells [][]byte, scratch *Scratch,
) (_ []byte, isFilled bool, err error) {
	dst, start := document.Open(dst)
	for _, field := range fields {
		if c := field.column; c != nil && c.isPlainText && c.position < len(cells) && r.nulls.isText(cells[c.position]) { // most cells are
			dst = document.AppendText(document.AppendHeader(dst, bsoncore.TypeString, field.name), cells[c.position])
			isFilled = true
			continue
		}
		header := len(dst)
		out, kind, hasValue, err := r.appendField(document.AppendHeader(dst, 0, field.name), field, cells, scratch)
		if err != nil {
			return dst, false, err
		}
		dst = out
		isFilled = isFilled || hasValue
		dst[header] = byte(kind)
		if kind == 0 {
			dst = dst[:header]
		}
	}
	return document.Close(dst, start), isFilled, nil
}

// appendOnly appends the object of the fields in Scratch.Only.
func (r *csvReader) appendOnly(dst []byte, cells [][]byte, scratch *Scratch) ([]byte, error) {
	var room [4]*csvField
	fields := room[:0]
	for _, field := range r.fields {
		if slices.Contains(scratch.Only, string(field.name)) {
			fields = append(fields, field)
		}
	}
	dst, _, err := r.appendObject(dst, fields, cells, scratch)
	return dst, err
}

// appendArray ends at the last item that is filled. An empty one before that is null, so that the others keep their places.
func (r *csvReader) appendArray(
	dst []byte, items []*csvField, cells [][]byte, scratch *Scratch,
) (_ []byte, isFilled bool, err error) {
	dst, start := document.Open(dst)
	end := len(dst)
	for i, item := range items {
		header := len(dst)
		dst = document.AppendItemHeader(dst, bsoncore.TypeNull, i)
		out, kind, hasValue, err := r.appendField(dst, item, cells, scratch)
		if err != nil {
			return dst, false, err
		}
		if kind != 0 {
			dst = out
			dst[header] = byte(kind)
		}
		if hasValue {
			end, isFilled = len(dst), true
		}
	}
	return document.Close(dst[:end], start), isFilled, nil
}
