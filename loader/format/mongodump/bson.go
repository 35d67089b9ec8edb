// Package mongodump reads what mongodump writes: files of BSON documents, folders of those, and archives.
// A record is a document's own bytes.
package mongodump

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/format"
)

// BSON is the wiring of a file of documents.
var BSON = format.Binary{Matches: isBSON, Open: openBSON}

// isBSON goes by the first document's length, and by its first field's type and name. Text has none such.
func isBSON(head []byte, extension string) bool {
	if extension == "bson" || len(head) < format.HeadBytes {
		return extension == "bson"
	}
	length := binary.LittleEndian.Uint32(head)
	kind := bsoncore.Type(head[4])
	isUTF16 := head[0] == 0xff && head[1] == 0xfe || head[5] == 0
	return length > format.HeadBytes && length <= document.MaxBytes && kind > 0 && kind <= bsoncore.TypeDecimal128 && !isUTF16
}

// stream cuts documents out of a file.
type stream struct {
	source *bufio.Reader
	offset int64
	buffer []byte
}

func newStream(content io.Reader) *stream {
	return &stream{source: bufio.NewReaderSize(content, 32<<10)}
}

const terminator = 0xffffffff

// next returns nil for the terminator of an archive's block, and io.EOF at the end between two documents.
func (s *stream) next() ([]byte, error) {
	s.buffer = slices.Grow(s.buffer[:0], 4)[:4]
	if _, err := io.ReadFull(s.source, s.buffer); err != nil {
		return nil, s.explain(err)
	}
	length := binary.LittleEndian.Uint32(s.buffer)
	if length == terminator {
		s.offset += 4
		return nil, nil
	}
	if length < bsoncore.EmptyDocumentLength || length > document.MaxBytes {
		return nil, s.damaged()
	}
	s.buffer = slices.Grow(s.buffer, int(length))[:length]
	if _, err := io.ReadFull(s.source, s.buffer[4:]); err == io.EOF {
		return nil, s.explain(io.ErrUnexpectedEOF)
	} else if err != nil {
		return nil, s.explain(err)
	}
	if s.buffer[length-1] != 0 {
		return nil, s.damaged()
	}
	s.offset += int64(length)
	return s.buffer, nil
}

func (s *stream) damaged() error {
	return fmt.Errorf("byte %d: no BSON document begins here, so the dump is damaged; make it again", s.offset)
}

func (s *stream) explain(err error) error {
	if err == io.ErrUnexpectedEOF {
		return fmt.Errorf("byte %d: %w", s.offset, errCutShort)
	}
	return err
}

var errCutShort = errors.New("the dump ends too early; was it cut short? Fetch it again")

// documents is the part of a format.Reader that all of a dump's have.
type documents struct {
	layout format.Layout
	count  int64
}

func newDocuments(description string) documents {
	d := documents{layout: format.Layout{Description: description}}
	d.layout.SaveAsJSON(validated)
	return d
}

func (d *documents) Layout() *format.Layout { return &d.layout }

func (d *documents) record(doc []byte) format.Record {
	d.count++
	return format.Record{Text: doc, Line: d.count}
}

func (*documents) Decode(dst, doc []byte, _ *format.Scratch) ([]byte, error) {
	doc, err := validated(doc)
	return append(dst, doc...), err
}

func validated(doc []byte) ([]byte, error) {
	if err := document.Validate(doc); err != nil {
		return nil, err
	}
	if document.MayHavePath(doc) {
		return document.WithLiteralPath(doc), nil
	}
	return doc, nil
}

type bsonReader struct {
	documents
	stream *stream
}

func openBSON(content format.Content, _ format.Options, _ format.Hints) (format.Reader, error) {
	return &bsonReader{documents: newDocuments("BSON documents"), stream: newStream(content)}, nil
}

func (r *bsonReader) Next() (format.Record, error) {
	doc, err := r.stream.next()
	if err == nil && doc == nil {
		err = r.stream.damaged()
	}
	if err != nil {
		return format.Record{}, err
	}
	return r.record(doc), nil
}
