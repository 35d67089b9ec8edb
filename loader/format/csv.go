package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/docload/docload/loader/document"
)

// What an empty cell becomes.
const (
	EmptyOmit = "omit"
	EmptyNull = "null"
	EmptyText = "text"
)

func (o Options) checkCSV() error {
	switch {
	case !slices.Contains([]string{"", EmptyOmit, EmptyNull, EmptyText}, o.Empty):
		return fmt.Errorf("--empty %q is not one of omit, null and text", o.Empty)
	case !slices.Contains([]string{"", QuotingRFC, QuotingNone, QuotingBackslash}, o.Quoting):
		return fmt.Errorf("--quoting %q is not one of rfc, none and backslash", o.Quoting)
	case !slices.Contains([]string{"", OddRowsReject, OddRowsSkip, OddRowsLoad}, o.OddRows):
		return fmt.Errorf("--odd-rows %q is not one of reject, skip and load", o.OddRows)
	case !slices.Contains([]string{"", ".", ","}, o.DecimalMark):
		return fmt.Errorf("--decimal-mark %q is neither . nor ,", o.DecimalMark)
	case o.Delimiter != "" && (o.delimiter() == 0 || bytes.ContainsRune([]byte("\"\r\n"), rune(o.delimiter()))):
		return fmt.Errorf("--delimiter %q is not one ASCII character, tab or spaces", o.Delimiter)
	case strings.ContainsAny(o.Comment, "\"\r\n"):
		return fmt.Errorf("--comment %q cannot hold a quote or a line break", o.Comment)
	case o.HeaderLine < 0:
		return errors.New("--header-line counts from 1")
	}
	return nil
}

// spacesDelimiter, as Options.Delimiter, has any run of spaces part the cells.
const spacesDelimiter = "spaces"

func (o Options) delimiter() byte {
	if o.Delimiter == spacesDelimiter {
		return ' '
	}
	if o.Delimiter == "tab" || o.Delimiter == `\t` {
		return '\t'
	}
	if len(o.Delimiter) != 1 {
		return 0
	}
	return o.Delimiter[0]
}

func (o Options) decimalMark() byte {
	if o.DecimalMark == "" {
		return 0
	}
	return o.DecimalMark[0]
}

// csvReader reads CSV and TSV.
type csvReader struct {
	sampler
	rows    rowCutter
	cells   dialect // by which rows are split; it knows more of their quotes than the cutter may
	options setup
	layout  Layout
	columns []*column
	fields  []*csvField // the columns, nested as their names say
	nulls   nullMarkers
	odd     oddRows

	widest       int  // the most cells that a row has had, up to the header's
	trustsQuotes bool // the sample shows that its writer quotes as RFC 4180 says
	mayEscape    bool // it shows a writer that escapes, and the user has not said
}

func newTSV(w *window, options setup) (Reader, error) { return newTable(w, options, "\t,;|") }

func newCSV(w *window, options setup) (Reader, error) { return newTable(w, options, delimiters) }

// newTable is the one place that decides a table's layout. From its first lines come the comments, the
// delimiter and the header. From the sample come the quoting, the rows that are no records, and the types.
func newTable(w *window, options setup, candidates string) (Reader, error) {
	r := &csvReader{rows: rowCutter{window: w, comments: options.commentRule()}, options: options, nulls: options.nullMarkers()}
	r.cut = r.nextRow
	header, err := r.readHeader(candidates)
	switch {
	case err == io.EOF && options.HeaderLine > 1:
		return nil, fmt.Errorf("the file ends before --header-line %d", options.HeaderLine)
	case err == io.EOF:
		r.err = io.EOF
		return r, nil
	case err != nil:
		return nil, err
	}
	r.rows.width = r.namedColumns()
	r.fill()
	r.settleQuotes(header)
	r.mayEscape = options.Quoting == "" &&
		slices.ContainsFunc(r.ahead, func(row Record) bool { return showsEscapedNull(row.Text) })
	r.layout.addToFingerprint("%v %v %d", r.cells, r.mayEscape, r.rows.width)
	r.odd.header = header
	return r, r.inferTypes()
}

func (r *csvReader) Layout() *Layout { return &r.layout }

// nextRow refuses a last row that may have been cut: it has no line break, and fewer cells than others.
func (r *csvReader) nextRow() (Record, error) {
	record, err := r.rows.next()
	if err != nil || r.widest == r.rows.width && !r.rows.unterminated {
		return record, err
	}
	cells, splitErr := r.rows.split(record.Text, len(r.columns), &r.odd.scratch)
	if splitErr == nil && r.rows.unterminated && len(cells) < cmp.Or(r.widest, r.rows.width) {
		record.Err = errors.New("the last row lacks cells and a line break; was the file cut short?")
	}
	r.widest = min(max(r.widest, len(cells)), r.rows.width)
	return record, nil
}

func (r *csvReader) Next() (Record, error) {
	record, err := r.sampler.Next()
	if err != nil {
		return record, err
	}
	if record.Err == errMayMergeRows && r.trustsQuotes {
		record.Err = nil
	}
	return r.judgeRow(record), nil
}

func (r *csvReader) Decode(dst, text []byte, scratch *Scratch) ([]byte, error) {
	cells, err := r.cells.split(text, len(r.columns), scratch)
	switch {
	case err != nil:
		return dst, err
	case scratch.Only != nil:
		return r.appendOnly(dst, cells, scratch)
	case r.mayEscape && bytes.Count(text, []byte(`\`)) > bytes.Count(text, []byte(`\N`)) && escapedCell.Match(text):
		return dst, errMayBeEscaped
	case len(cells) > len(r.columns) && r.options.isSheet:
		return dst, errors.New("the row has a cell to the right of the table; give its column a name in the header, or clear it")
	case len(cells) > len(r.columns) && !r.cells.escapes && bytes.IndexByte(text, '\\') >= 0:
		return dst, fmt.Errorf("the row has more cells than the header's %d; "+
			"give --quoting backslash if its backslashes are escapes, or put quotes around a cell that holds %q",
			len(r.columns), r.cells.delimiter)
	case len(cells) > len(r.columns):
		return dst, fmt.Errorf("the row has more cells than the header's %d; "+
			"put quotes around a cell that holds %q, or name the header with --header-line", len(r.columns), r.cells.delimiter)
	case !utf8.Valid(text):
		at := slices.IndexFunc(cells, func(cell []byte) bool { return !utf8.Valid(cell) })
		return dst, document.Under(r.columns[max(at, 0)].name, document.ErrNotUTF8)
	case len(cells) < r.rows.width && !r.options.isSheet:
		scratch.Values.Warnings.Add("", "the row has fewer cells than the header; the rest are taken as empty", 1)
	}
	dst, _, err = r.appendObject(dst, r.fields, cells, scratch)
	return dst, err
}

// namedColumns leaves out those that delimiters at the header's end made.
func (r *csvReader) namedColumns() int {
	n := len(r.columns)
	for n > 0 && r.columns[n-1].unnamed {
		n--
	}
	return n
}
