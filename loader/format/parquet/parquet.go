// Package parquet reads Parquet files. A record is a row, as BSON.
package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	meta "github.com/parquet-go/parquet-go/format"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/format"
)

// Format is the wiring of this package.
var Format = format.Binary{Matches: matches, Open: open, Extension: "parquet"}

// matches also takes a file that is cut within its magic, if its name says what it is.
func matches(head []byte, extension string) bool {
	const firstField = "\x15" // of a page's header, and of the footer
	return bytes.HasPrefix(head, []byte(magic+firstField)) ||
		extension == "parquet" && (bytes.HasPrefix([]byte(magic), head) || bytes.HasPrefix(head, []byte("PAR")))
}

type reader struct {
	layout format.Layout
	file   *io.SectionReader
	root   *node
	groups []meta.RowGroup // those that are still to come

	row, rowsLeft int64 // the last one's number; how many the open group has left
	rows          assembler
	small         []byte // the open group, if it was read at once
}

func open(content format.Content, _ format.Options, hints format.Hints) (_ format.Reader, err error) {
	defer recoverDamage(&err)
	file, err := content.RandomAccess()
	if err != nil {
		return nil, err
	}
	footer, err := readFooter(file)
	if err != nil {
		return nil, err
	}
	r := &reader{file: file, groups: footer.RowGroups, layout: format.Layout{Description: "Parquet"}}
	if r.root, err = readSchema(footer, hints); err != nil {
		return nil, err
	}
	r.findText(footer)
	for _, field := range r.root.children {
		r.layout.Columns, r.layout.Types = append(r.layout.Columns,
			field.name), append(r.layout.Types, field.name+": "+field.describe())
	}
	isKeyless := len(hints.Key) == 0 && !slices.Contains(r.layout.Columns, document.IDField)
	if isKeyless && hints.Needed != nil {
		r.layout.Preamble = fingerprint(footer) // two files are no copies just because the columns that are read agree
	}
	r.layout.SaveAsJSON(func(row []byte) ([]byte, error) { return row, nil })
	return r, nil
}

// findText takes bytes for text in a file of a writer that marks no text as such, if their first values are.
func (r *reader) findText(footer *meta.FileMetaData) {
	first := slices.IndexFunc(r.groups, func(group meta.RowGroup) bool { return group.NumRows > 0 })
	if first < 0 || slices.ContainsFunc(footer.Schema, isMarkedText) {
		return
	}
	for _, n := range r.root.leaves() {
		if !n.mayBeText {
			continue
		}
		const enough = 1000
		c, isText := n.columns[0], true
		c.begin(r.file, &r.groups[first])
		for seen := 0; isText && seen < enough && c.hasValue(); seen++ {
			value := c.take().ByteArray()
			isText = utf8.Valid(value) && !slices.ContainsFunc(value, func(b byte) bool { return b < '\t' })
		}
		c.end()
		if isText {
			n.typeName, n.convert = "string", textOrBytes
		}
	}
}

// recoverDamage turns a panic into an error. The library trusts the lengths within a page.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(fmt.Errorf("%v", cause))
	}
}

func damaged(cause error) error {
	return fmt.Errorf("the Parquet file is damaged (%w); fetch it again", cause)
}

func (r *reader) Layout() *format.Layout { return &r.layout }

func (r *reader) Next() (_ format.Record, err error) {
	defer recoverDamage(&err)
	for r.rowsLeft == 0 {
		if err := r.nextGroup(); err != nil {
			return format.Record{}, err
		}
	}
	r.row++
	r.rowsLeft--
	record, err := r.rows.assemble(r.root)
	if err != nil {
		return format.Record{}, fmt.Errorf("row %d: %w", r.row, err)
	}
	record.Line = r.row
	return record, nil
}

var errSurplus = errors.New("a column has more values than its rows")

func (r *reader) nextGroup() error {
	for _, c := range r.root.columns {
		if c.hasValue() {
			return damaged(errSurplus)
		}
		if c.err != nil {
			return c.err
		}
	}
	if len(r.groups) == 0 {
		return io.EOF
	}
	group := r.groups[0]
	r.groups, r.rowsLeft = r.groups[1:], group.NumRows
	file, err := r.fetch(&group)
	if err != nil {
		return err
	}
	for _, c := range r.root.columns {
		c.begin(file, &group)
	}
	return nil
}

// fetch reads a small row group in one request, where each of its columns would make its own.
func (r *reader) fetch(group *meta.RowGroup) (io.ReaderAt, error) {
	const largestFetched = 8 << 20
	start := r.file.Size()
	end := int64(0)
	needed := int64(0)
	for _, c := range r.root.columns {
		chunk := &group.Columns[c.index].MetaData
		start = min(start, startOf(chunk))
		end = max(end, startOf(chunk)+chunk.TotalCompressedSize)
		needed += chunk.TotalCompressedSize
	}
	length := end - start
	if start < 0 || end > r.file.Size() || length <= 0 || length > min(largestFetched, needed+needed/4) {
		return r.file, nil
	}
	r.small = slices.Grow(r.small[:0], int(length))[:length]
	_, err := r.file.ReadAt(r.small, start)
	return excerpt{Reader: bytes.NewReader(r.small), start: start}, err
}

// excerpt is some bytes of a file, at their offsets there.
type excerpt struct {
	*bytes.Reader
	start int64
}

func (e excerpt) ReadAt(buffer []byte, offset int64) (int, error) {
	return e.Reader.ReadAt(buffer, offset-e.start)
}

// Skip implements format.Skipper. It reads only the row group in which it ends.
func (r *reader) Skip(records int64) (err error) {
	for len(r.groups) > 0 && r.row+r.groups[0].NumRows <= records {
		r.row += r.groups[0].NumRows
		r.groups = r.groups[1:]
	}
	for r.row < records && err == nil {
		_, err = r.Next()
	}
	if err == io.EOF {
		return fmt.Errorf("it has fewer than the %d records that were loaded; run again with --force", records)
	}
	return err
}

func (r *reader) Decode(dst, row []byte, scratch *format.Scratch) ([]byte, error) {
	return scratch.Values.AppendWithTimesCut(dst, row), nil
}
