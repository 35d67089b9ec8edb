// Package format cuts a file's text into records, and decodes each record to BSON. Cutting is
// sequential and cheap; decoding is independent of it, and may run on every core.
package format

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/internal/codec"
	"github.com/docload/docload/internal/convert"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
)

// Options say how files are read. The zero value tells everything from names and content.
// The JSON names are how the history notices a change.
type Options struct {
	Format      string   `json:"format,omitempty"`   // json, ndjson, csv, tsv or xml
	Encoding    string   `json:"encoding,omitempty"` // a WHATWG label
	Records     string   `json:"records,omitempty"`  // JSON: a path; XML: elements; mongodump: DATABASE[.COLLECTION]
	Fields      []string `json:"fields,omitempty"`   // CSV: the columns of a file with no header
	Delimiter   string   `json:"delimiter,omitempty"`
	HeaderLine  int      `json:"header_line,omitempty"`
	Empty       string   `json:"empty,omitempty"` // what an empty cell becomes
	DecimalMark string   `json:"decimal_mark,omitempty"`
	Quoting     string   `json:"quoting,omitempty"`
	Comment     string   `json:"comment,omitempty"`  // what starts a line that is no row, or "none"
	Null        []string `json:"null,omitzero"`      // the cells that are empty; nil for the usual ones
	OddRows     string   `json:"odd_rows,omitempty"` // what becomes of a row of totals or units
	FlatNames   bool     `json:"flat_names,omitempty"`
	Sheet       string   `json:"sheet,omitempty"`
}

// Hints are what the rest of a job knows of a file. Paths name fields as the file has them.
type Hints struct {
	// Key has the fields of --id or --match. No type is inferred for those, or for the Typed.
	Key, Typed []string
	// NonText has the typed fields of which no word is a value, so that NULL is an empty cell.
	NonText []string
	// Arrays names the XML elements that are arrays even where they do not repeat.
	Arrays []string
	// Agree takes the types inferred for one file, by field, and returns those to use, with those of
	// earlier files. It keeps them from drifting. Nil accepts them as they are.
	Agree func(inferred map[string]string) (map[string]string, error)
	// IsRejects says that the file was made of another's records, so it is no wrapper.
	IsRejects bool
	// OriginalQuoting is the Layout.Quoting of that other file.
	OriginalQuoting string
	// Verbatim cuts records by the options alone. It follows no convention and asks no question.
	Verbatim bool
	// RowKey, if set, has the rows that follow one another with one key made one record.
	RowKey RowKey
	// Part says what to read of a file that holds several collections.
	Part Part
	// Needed, unless it is nil, has the paths of all the fields that the job looks at. A format may leave the others unread.
	Needed []string
}

// setup is all that a format's constructor is told.
type setup struct {
	Options
	Hints
	name      string // of the file, without its folder
	extension string // of that, without that of its compression
	isSheet   bool   // the text is that of SheetRow
}

// ErrLeftOut is the Err of a record that the options leave out on purpose.
var ErrLeftOut = errors.New("left out")

// Record is one record as the file has it. Text is valid until the next call of Next.
type Record struct {
	Text []byte
	Line int64
	Err  error // why it is refused without being decoded
	// Group is the hash of its rows' key, or 0 if it is no group.
	Group uint64
}

// Reader cuts one file into records.
type Reader interface {
	// Next returns the next record, or io.EOF after the last. Any other error fails the file.
	Next() (Record, error)
	// Decode appends the document that a record's text holds. It may be called from many goroutines
	// once Next has returned a record.
	Decode(dst, text []byte, scratch *Scratch) ([]byte, error)
	// Layout describes the file. It does not change once the Reader has been made.
	Layout() *Layout
}

// Layout is what was found out about a file.
type Layout struct {
	Description   string
	Types         []string // "field: type", in the file's order
	Columns       []string // of a table
	Notes         []string // what the user should know of how it was read
	PointMayGroup bool     // see document.Values
	IsGrouped     bool     // see Hints.RowKey
	// Quoting is what the sample of a TSV has shown: QuotingRFC, QuotingNone or nothing. Its few rejects may show less.
	Quoting string
	// Preamble is the text, outside the records, on which their meaning depends: a CSV header or a DOCTYPE.
	Preamble []byte
	// These make a file of some of the records that is read as this one was.
	Extension, Head, Separator, Tail string
	toText                           func(record []byte) []byte // nil if a record is saved as it is
	delimiter                        byte                       // of a table

	decisions uint64 // a hash of what else Decode depends on
}

// Fingerprint is equal for two files only if, under the same options, the same text is the same document in both.
func (l *Layout) Fingerprint() uint64 {
	return xxh3.HashSeed(fmt.Appendf(nil, "%q %q %q %v", l.Description, l.Types, l.Preamble, l.PointMayGroup), l.decisions)
}

// addToFingerprint adds to the Fingerprint.
func (l *Layout) addToFingerprint(format string, args ...any) {
	l.decisions = xxh3.HashSeed(fmt.Appendf(nil, format, args...), l.decisions)
}

func (l *Layout) note(format string, args ...any) {
	l.Notes = append(l.Notes, fmt.Sprintf(format, args...))
}

// Scratch is the memory that one goroutine reuses between calls of Decode.
type Scratch struct {
	Values *document.Values
	// Only, if set, has the top-level fields that are needed. Decode may leave the others out, and overlook their faults.
	Only []string

	json      *extjson.Decoder
	converter *convert.Converter
	cells     [][]byte
	text      []byte
	xml       xmlTree
	actions   actionParser
}

// NewScratch returns a Scratch that makes its values, and counts its warnings, through values.
func NewScratch(values *document.Values) *Scratch {
	return &Scratch{Values: values, json: extjson.NewDecoder(values), converter: convert.New(values)}
}

// formats holds the constructor of each format by its name.
var formats = map[string]func(*window, setup) (Reader, error){
	"json": newJSON, "jsonl": newJSON, "ndjson": newNDJSON, BackupFormat: newJSON,
	"csv": newCSV, "tsv": newTSV,
	"xml": newXML,
}

// Check reports a setting that has no meaning.
func (o Options) Check() error {
	if _, known := formats[o.Format]; !known && o.Format != "" {
		return fmt.Errorf("--format %q is not one of %s; other formats are told by their content",
			o.Format, strings.Join(slices.Sorted(maps.Keys(formats)), ", "))
	}
	if _, err := htmlindex.Get(o.Encoding); err != nil && o.Encoding != "" {
		return fmt.Errorf("--encoding %q is not known; use a name such as windows-1252, latin1, shift_jis or utf-16le", o.Encoding)
	}
	return o.checkCSV()
}

// Open reads the start of a file's decompressed content and returns the Reader for its format. Where two
// readings are plausible, the error holds a question that names the flags.
func Open(content io.Reader, name string, options Options, hints Hints) (Reader, error) {
	reader, err := openFormat(content, name, options, hints)
	if err != nil {
		return nil, err
	}
	return Complete(reader, name, options, hints)
}

// Complete adds to a format's Reader what is the same for all: the fields of folders, and groups of rows.
func Complete(reader Reader, name string, options Options, hints Hints) (Reader, error) {
	if hints.IsRejects {
		reader = markedRows{Reader: reader, oddRows: options.OddRows}
	}
	reader, err := withFolderFields(reader, name, hints)
	if err != nil || hints.RowKey == nil {
		return reader, err
	}
	return inGroups(reader, hints.RowKey), nil
}

func openFormat(content io.Reader, name string, options Options, hints Hints) (Reader, error) {
	w, err := openText(content, options.Encoding)
	if err != nil {
		return nil, err
	}
	given := setup{Options: options, Hints: hints, name: path.Base(codec.TrimExtension(name)), extension: ExtensionOf(name)}
	format, err := detect(w, given)
	if err != nil {
		return nil, err
	}
	return formats[format](w, given)
}

// ExtensionOf returns that of a file's format, in lower case and without its dot.
func ExtensionOf(name string) string {
	return strings.TrimPrefix(strings.ToLower(path.Ext(codec.TrimExtension(name))), ".")
}
