// Package format cuts a file's text into records, and decodes each record to BSON. Cutting is
// sequential and cheap; decoding is independent of it, and may run on every core.
package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/docload/docload/internal/codec"
	"github.com/docload/docload/internal/convert"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
)

// Options say how files are read. The zero value tells everything from names and content.
// Every field that changes the documents has a JSON name, by which the history notices a change.
type Options struct {
	Format      string   `json:"format,omitempty"`   // json, ndjson, csv, tsv or xml
	Encoding    string   `json:"encoding,omitempty"` // a WHATWG label
	Records     string   `json:"records,omitempty"`  // JSON: the path to the array; XML: the element
	Fields      []string `json:"fields,omitempty"`   // CSV: the columns of a file with no header
	Delimiter   string   `json:"delimiter,omitempty"`
	HeaderLine  int      `json:"header_line,omitempty"`
	Empty       string   `json:"empty,omitempty"` // what an empty cell becomes
	DecimalMark string   `json:"decimal_mark,omitempty"`

	// Untyped names the columns for which no type is inferred.
	Untyped []string `json:"-"`
	// Arrays names the XML elements that are arrays even where they do not repeat.
	Arrays []string `json:"-"`
	// Agree takes the types inferred for one file, by field, and returns those to use, with those of
	// earlier files. It keeps them from drifting. Nil accepts them as they are.
	Agree func(inferred map[string]string) (map[string]string, error) `json:"-"`
}

// Record is one record as the file has it. Text is valid until the next call of Next.
type Record struct {
	Text []byte
	Line int64
	Err  error // why it is refused without being decoded
}

// Reader cuts one file into records.
type Reader interface {
	// Next returns the next record, or io.EOF after the last. Any other error fails the file.
	Next() (Record, error)
	// Decode appends the document that a record's text holds. It may be called from many goroutines
	// once Next has returned a record.
	Decode(dst, text []byte, scratch *Scratch) ([]byte, error)
	// Layout describes the file, once Next has returned a record.
	Layout() *Layout
}

// Layout is what was found out about a file.
type Layout struct {
	Description   string
	Types         []string // "field: type", in the file's order
	Notes         []string // what the user should know of how it was read
	PointMayGroup bool     // see document.Values
	// Meaning is the text, outside the records, on which their meaning depends: a CSV header.
	Meaning []byte
	// These make a file of some of the records that is read as this one was.
	Extension, Head, Separator, Tail string
}

// Scratch is the memory that one goroutine reuses between calls of Decode.
type Scratch struct {
	Values    *document.Values
	json      *extjson.Decoder
	converter *convert.Converter
	cells     [][]byte
	text      []byte
	xml       xmlTree
}

// NewScratch returns a Scratch that makes its values, and counts its warnings, through values.
func NewScratch(values *document.Values) *Scratch {
	return &Scratch{Values: values, json: extjson.NewDecoder(values), converter: convert.New(values)}
}

// formats holds the constructor of each format by its name.
var formats = map[string]func(*window, Options) (Reader, error){
	"json": newJSON, "jsonl": newJSON, "ndjson": newNDJSON,
	"csv": newCSV, "tsv": newTSV,
	"xml": newXML,
}

// Check reports a setting that has no meaning.
func (o Options) Check() error {
	if _, known := formats[o.Format]; !known && o.Format != "" {
		return fmt.Errorf("--format %q is not one of json, ndjson, csv, tsv and xml", o.Format)
	}
	if _, err := htmlindex.Get(o.Encoding); err != nil && o.Encoding != "" {
		return fmt.Errorf("--encoding %q is not known; use a name such as windows-1252, latin1, shift_jis or utf-16le", o.Encoding)
	}
	return o.checkCSV()
}

// Open reads the start of a file's decompressed content and returns the Reader for its format.
func Open(content io.Reader, name string, options Options) (Reader, error) {
	var decoder transform.Transformer = transform.Nop
	if encoding, err := htmlindex.Get(options.Encoding); err == nil && encoding != unicode.UTF8 {
		decoder = encoding.NewDecoder()
	}
	w := newWindow(transform.NewReader(content, unicode.BOMOverride(decoder)))
	extension := strings.TrimPrefix(strings.ToLower(path.Ext(codec.TrimExtension(name))), ".")
	format, err := detect(w, extension, options)
	if err != nil {
		return nil, err
	}
	return formats[format](w, options)
}

// byteOrderMark starts a file of rejects, which is UTF-8, where --encoding would have it misread.
func byteOrderMark(options Options) string {
	if options.Encoding == "" {
		return ""
	}
	return "\ufeff"
}

var notText = []struct {
	at            int
	magic, remedy string
}{
	{257, "ustar", "a tar archive; unpack it, or pipe it through tar -xO"},
	{0, "PAR1\x15", "a Parquet file; convert it to NDJSON or CSV"},
	{0, "Obj\x01", "an Avro file; convert it to NDJSON or CSV"},
	{0, "\xd0\xcf\x11\xe0", "an Excel workbook or other Office document; save it as CSV"},
	{0, "PK\x03\x04", "a zip archive or xlsx workbook; a zip is read only from a file of its own, named .zip if remote, and a workbook must be saved as CSV"},
	{0, "%PDF-", "a PDF; export its data as CSV"},
	{0, "SQLite format 3\x00", "an SQLite database; export its tables as CSV"},
	{0, "7z\xbc\xaf", "a 7z archive; unpack it"},
	{0, "\x04\x22\x4d\x18", "compressed with lz4; pipe it through lz4 -dc"},
	{0, "\x1f\x8b", "compressed twice; pipe it through gzip -dc"},
}

func detect(w *window, extension string, options Options) (string, error) {
	if options.Format == "ndjson" {
		return options.Format, nil
	}
	for len(bytes.TrimLeft(w.data, spaces)) == 0 && len(w.data) < 1<<16 && w.more() {
	}
	for _, kind := range notText {
		if len(w.data) > kind.at && bytes.HasPrefix(w.data[kind.at:], []byte(kind.magic)) && (kind.at == 0 || w.data[kind.at-1] == 0) {
			return "", fmt.Errorf("the file is not text but %s", kind.remedy)
		}
	}
	if head := w.data[:min(len(w.data), 64)]; bytes.Count(head, []byte{0}) > 1 {
		return "", errors.New("the file is not text; if it is UTF-16 with no byte order mark, give --encoding utf-16le, and if it is a mongodump, use mongorestore")
	}
	text := bytes.TrimLeft(w.data, spaces)
	startsWith := func(prefix string) bool {
		return len(text) >= len(prefix) && strings.EqualFold(string(text[:len(prefix)]), prefix)
	}
	_, named := formats[extension]
	isTable := extension == "csv" || extension == "tsv"
	switch {
	case options.Format != "":
		return options.Format, nil
	case startsWith("<html"), startsWith("<!doctype html"):
		return "", errors.New("the file is a web page, perhaps a server's error message; fetch it again")
	case startsWith("<?xml") && named && extension != "xml":
		return "", fmt.Errorf("the file is named .%s but holds XML, perhaps a server's error message; fetch it again, or give --format xml", extension)
	case len(text) == 0, startsWith(`{"`), startsWith("[{"), !isTable && (text[0] == '{' || text[0] == '['):
		return "json", nil
	case named:
		return extension, nil
	case text[0] == '<':
		return "xml", nil
	case len(options.Fields) > 0, options.Delimiter != "", looksLikeTable(w):
		return "csv", nil
	}
	return "", w.failure(errors.New("neither its name nor its content tells the file's format; give --format, or leave the file out"))
}
