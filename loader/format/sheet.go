package format

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// A sheet of a workbook is read as a table of text, so that its header and its odd rows are found as a CSV
// file's are. Cells are parted by tabs and escaped by backslashes. Numbers, bools, ISO 8601 times and error
// values stand as they are, and text that could pass for one of those ends in a mark.
const (
	textMark    = 0x01
	unsavedMark = "=\x02"
)

// AppendTextCell appends a cell of a sheet that holds text.
func AppendTextCell(dst, text []byte) []byte {
	start := len(dst)
	for _, c := range text {
		if escaped := sheetEscapes[c]; escaped != 0 {
			dst = append(dst, '\\', escaped)
		} else {
			dst = append(dst, c)
		}
	}
	if len(dst) > start && (mayBeValue(text) || text[len(text)-1] <= unsavedMark[1]) {
		dst = append(dst, textMark)
	}
	return dst
}

var sheetEscapes = [256]byte{'\t': 't', '\n': 'n', '\r': 'r', '\\': '\\', '"': '"', 0: '0', 0x1a: 'Z'}

func mayBeValue(cell []byte) bool {
	return cell[0] == '-' || cell[0] == '#' || '0' <= cell[0] && cell[0] <= '9' ||
		string(cell) == "true" || string(cell) == "false"
}

// AppendNumberCell appends one that holds a finite number.
func AppendNumberCell(dst []byte, number float64) []byte {
	const firstInexact = 1 << 53
	if number == math.Trunc(number) && math.Abs(number) < firstInexact {
		return strconv.AppendInt(dst, int64(number), 10)
	}
	return strconv.AppendFloat(dst, number, 'g', -1, 64)
}

// AppendTimeCell appends one that holds a time, to the millisecond.
func AppendTimeCell(dst []byte, t time.Time) []byte { return t.UTC().AppendFormat(dst, sheetTime) }

const sheetTime = "2006-01-02T15:04:05.999"

// AppendErrorCell appends one that holds an error value, such as #N/A.
func AppendErrorCell(dst, value []byte) []byte {
	if !slices.Contains(usualNulls, string(value)) {
		value = []byte("#VALUE!")
	}
	return append(dst, value...)
}

// AppendUnsavedCell appends a formula whose value was never saved.
func AppendUnsavedCell(dst []byte) []byte { return append(dst, unsavedMark...) }

// OpenSheet returns the Reader of such a table, whose lines are the sheet's rows.
func OpenSheet(text io.Reader, description string, options Options, hints Hints) (Reader, error) {
	options.Delimiter = "tab"
	options.Quoting = QuotingBackslash
	options.Comment = cmp.Or(options.Comment, "none")
	options.Encoding = ""
	reader, err := newTSV(newWindow(text), setup{Options: options, Hints: hints, isSheet: true})
	if err != nil {
		return nil, err
	}
	layout := reader.Layout()
	layout.Description = description
	columns := *reader.(*csvReader) // without its sample, which a reject must not keep
	columns.sampler, columns.rows.window = sampler{}, nil
	layout.SaveAsJSON(func(row []byte) ([]byte, error) {
		row = bytes.ReplaceAll(row, []byte(unsavedMark), []byte(gapInReject))
		return columns.Decode(nil, row, NewScratch(&document.Values{}))
	})
	return reader, nil
}

var errUnsaved = errors.New("the cell is a formula with no saved value; open the workbook in a spreadsheet, and save it")

// noteValues marks the columns in which few cells are text. It gives no types, as each cell has its own.
func (r *csvReader) noteValues(table []Record) {
	lead := make([]int, len(r.columns)) // of the values over the texts
	for _, row := range table {
		cells, _ := r.cells.split(row.Text, len(lead), &r.odd.scratch)
		for i, cell := range cells[:min(len(cells), len(lead))] {
			switch {
			case len(cell) == 0, r.nulls.inNumbers(cell):
			case isSheetValue(cell):
				lead[i]++
			default:
				lead[i]--
			}
		}
	}
	for i, c := range r.columns {
		c.isNonText = c.isNonText || c.isInferred && lead[i] > 0
		r.layout.addToFingerprint("%v", c.isNonText)
	}
}

func isSheetValue(cell []byte) bool { return mayBeValue(cell) && cell[len(cell)-1] != textMark }

// appendSheetCell is appendCell for a cell that has its own type.
func (r *csvReader) appendSheetCell(dst []byte, c *column, cell []byte, scratch *Scratch) ([]byte, bsoncore.Type, error) {
	text := bytes.TrimSuffix(cell, []byte{textMark})
	isValue := isSheetValue(cell)
	switch {
	case string(cell) == unsavedMark:
		return dst, 0, document.Under(c.name, errUnsaved)
	case isValue && cell[0] == '#', r.nulls.inText(text), c.isNonText && r.nulls.inNumbers(text):
		scratch.Values.Warnings.Add(c.path, "an error value, or a marker of a missing one, is taken for an empty cell", 1)
		return dst, 0, nil
	case c.declared != nil:
		return r.appendDeclared(dst, c, text, scratch)
	case c.isKey:
		dst, kind := appendKey(dst, text)
		return dst, kind, nil
	case !isValue:
		if c.isNonText && c.isInferred {
			scratch.Values.Warnings.Add(c.path,
				"the cell is text among numbers or dates, and stays text; choose a type with --type", 1)
		}
		return document.AppendText(dst, text), bsoncore.TypeString, nil
	case isBool(cell):
		return bsoncore.AppendBoolean(dst, cell[0] == 't'), bsoncore.TypeBoolean, nil
	case bytes.IndexByte(cell, 'T') > 0:
		t, err := time.Parse(sheetTime, string(cell))
		dst, kind := scratch.Values.AppendTime(dst, t, []byte(c.path))
		return dst, kind, err
	}
	return document.AppendNumber(dst, cell)
}

// sheetName takes the mark from a cell of the header.
func sheetName(cell string) string { return strings.TrimSuffix(cell, string(rune(textMark))) }
