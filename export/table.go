package export

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/frames"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
)

// delimiters has that of each kind of table, by its extension.
var delimiters = map[string]byte{"csv": ',', "tsv": '\t'}

// itemIndex finds one in a column's name.
var itemIndex = regexp.MustCompile(`\[[0-9]+\]`)

// eachRow calls setHeader, and then visit with every document as a row. Only the last document settles the
// columns, so all of them wait in a temporary file.
func eachRow(
	ctx context.Context,
	source loader.Target,
	options Options,
	delimiter byte,
	setHeader func([]byte),
	visit func(row []byte) error,
) (int64, error) {
	waiting, err := newBacklog()
	if err != nil {
		return 0, err
	}
	defer waiting.file.Discard()
	var found columns
	chosen := options.Select
	options.Select = nil
	for _, name := range chosen {
		options.Select = append(options.Select, name, itemIndex.ReplaceAllString(name, ""))
	}
	count, err := eachDocument(ctx, source, options, func(doc []byte) error {
		found.note(&found.root, doc)
		if found.places > 4*mostColumns {
			return found.errTooWide()
		}
		return waiting.add(doc)
	})
	if err = cmp.Or(err, waiting.flush()); err != nil {
		return 0, err
	}
	t := &table{delimiter: delimiter, isRaw: options.RawCells, columns: &found}
	header, err := t.settle(chosen, cmp.Or(options.Log, slog.New(slog.DiscardHandler)))
	if err != nil {
		return 0, err
	}
	setHeader(header)
	return count, waiting.convert(t.appendRows, visit)
}

// table writes documents as rows.
type table struct {
	delimiter byte
	isRaw     bool
	columns   *columns
	width     int
}

// rowWriter is a table with the memory for one row.
type rowWriter struct {
	*table
	values []bsoncore.Value
	cell   []byte
}

// settle numbers the columns, and returns the header.
func (t *table) settle(paths []string, log *slog.Logger) (header []byte, err error) {
	headings := t.columns.root.list(nil, "", "")
	if len(paths) > 0 {
		headings = selected(headings, paths)
	}
	if len(headings) > mostColumns {
		return nil, t.columns.errTooWide()
	}
	for _, name := range distinct(headings) {
		log.Warn(fmt.Sprintf("two fields would have one column's name, so the later is called %q", name))
	}
	for i, h := range headings {
		h.column = i + 1
		switch {
		case h.isMixed():
			log.Warn(fmt.Sprintf("%q is not of one shape in all documents, so its objects and arrays are written as JSON", h.name))
		case h.isAbsent:
			log.Warn(fmt.Sprintf("--select %s: no document has a value there; check the name and its case", h.name))
		}
		header = append(t.appendText(header, []byte(h.name)), t.delimiter)
	}
	if len(header) > 0 {
		header[len(header)-1] = '\n'
	}
	t.width = len(headings)
	return header, nil
}

// appendRows appends the rows of a block of documents. Once the table is settled, it may be called at once.
func (t *table) appendRows(rows, docs []byte) (_ []byte, err error) {
	writer := rowWriter{table: t, values: make([]bsoncore.Value, t.width)}
	var row []byte
	for _, doc := range frames.All(docs) {
		if row, err = writer.appendRow(row[:0], doc); err != nil {
			return nil, unwritable(doc, err)
		}
		rows = frames.Append(rows, row)
	}
	return rows, nil
}

func (t *rowWriter) appendRow(dst, doc []byte) (_ []byte, err error) {
	clear(t.values)
	t.gather(&t.columns.root, doc)
	for i, value := range t.values {
		if i > 0 {
			dst = append(dst, t.delimiter)
		}
		if dst, err = t.appendCell(dst, value); err != nil {
			return dst, err
		}
	}
	if len(dst) == 0 { // an empty line is no row
		dst = append(dst, `""`...)
	}
	return dst, nil
}

func (t *rowWriter) gather(parent *place, container []byte) {
	at := 0
	for field := range document.Fields(container) {
		switch p := parent.child(field.Name, at); {
		case p.column > 0:
			t.values[p.column-1] = field.Value
		case document.IsContainer(field.Value):
			t.gather(p, field.Value.Data)
		}
		at++
	}
}

// appendCell writes a value as a load reads it back, where CSV has a form for it, and else as Extended JSON.
func (t *rowWriter) appendCell(dst []byte, v bsoncore.Value) (_ []byte, err error) {
	if v.Type == 0 || v.Type == bsoncore.TypeNull {
		return dst, nil
	}
	if at, isTime := document.AsTime(v); isTime {
		return at.AppendFormat(dst, time.RFC3339Nano), nil
	}
	switch v.Type {
	case bsoncore.TypeString:
		if !utf8.Valid(document.Text(v)) {
			return dst, errors.New("it has text that is not UTF-8")
		}
		return t.appendText(dst, document.Text(v)), nil
	case bsoncore.TypeObjectID:
		return append(hex.AppendEncode(append(dst, "ObjectId("...), v.Data), ')'), nil
	case bsoncore.TypeDecimal128:
		return append(dst, document.AsDecimal(v).String()...), nil
	case bsoncore.TypeDouble:
		if f := v.Double(); math.IsNaN(f) || math.IsInf(f, 0) {
			return append(dst, strings.TrimPrefix(strconv.FormatFloat(f, 'g', -1, 64), "+")...), nil
		}
		return extjson.Encoder{}.AppendValue(dst, v)
	case bsoncore.TypeInt32, bsoncore.TypeInt64, bsoncore.TypeBoolean:
		return extjson.Encoder{}.AppendValue(dst, v)
	}
	if document.IsContainer(v) && len(v.Data) == bsoncore.EmptyDocumentLength {
		return dst, nil
	}
	t.cell, err = appendOther(t.cell[:0], v)
	return t.appendText(dst, t.cell), err
}

// appendOther writes those in the forms that --type reads.
func appendOther(dst []byte, v bsoncore.Value) ([]byte, error) {
	if point, isPoint := document.AsGeoPoint(v); isPoint {
		return fmt.Appendf(dst, "%v,%v", point.Latitude, point.Longitude), nil
	}
	if path, isReference := document.AsReference(v); isReference {
		return append(dst, path...), nil
	}
	if id, isUUID := document.AsUUID(v); isUUID {
		return document.AppendUUID(dst, id), nil
	}
	if subtype, data, isBinary := v.BinaryOK(); isBinary && subtype == 0 {
		return base64.StdEncoding.AppendEncode(dst, data), nil
	}
	return extjson.Encoder{}.AppendValue(dst, v)
}

// appendText puts an apostrophe before what a spreadsheet would run. Semicolons are quoted too, as
// a spreadsheet may part the cells by those.
func (t *table) appendText(dst, text []byte) []byte {
	start := text
	for len(start) > 0 && (start[0] == ' ' || start[0] == '\n') {
		start = start[1:]
	}
	isFormula := !t.isRaw && len(start) > 0 && strings.IndexByte("=+-@\t\r", start[0]) >= 0
	needsQuotes := len(text) > 0 && (text[0] == ' ' || text[0] == '#' || text[len(text)-1] == ' ') ||
		slices.ContainsFunc(text, partsCells)
	if needsQuotes {
		dst = append(dst, '"')
	}
	if isFormula {
		dst = append(dst, '\'')
	}
	if !needsQuotes {
		return append(dst, text...)
	}
	if bytes.IndexByte(text, '"') >= 0 {
		text = bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))
	}
	return append(append(dst, text...), '"')
}

var separators = [256]bool{'"': true, ',': true, ';': true, '\t': true, '\r': true, '\n': true}

func partsCells(c byte) bool { return separators[c] }
