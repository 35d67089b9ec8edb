package mongodump

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"strings"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/format"
)

// Archive is the wiring of a file of mongodump --archive. That has a prelude, which describes each collection,
// and then blocks of their documents in any order. Each collection's last block has its checksum.
var Archive = format.Binary{
	Matches:          isArchive,
	Open:             openArchive,
	Survey:           surveyArchive,
	Separate:         separateArchive,
	FewestToSeparate: 2,
}

const archiveMagic = "\x6d\xe2\x99\x81"

func isArchive(head []byte, _ string) bool { return bytes.HasPrefix(head, []byte(archiveMagic)) }

// header is that of a collection in the prelude, or of a block.
type header struct {
	Database   string `bson:"db"`
	Collection string `bson:"collection"`
	Metadata   string `bson:"metadata"`
	IsLast     bool   `bson:"EOF"`
	Checksum   int64  `bson:"CRC"`
}

// readHeader returns nil for a terminator.
func (s *stream) readHeader() (*header, error) {
	doc, err := s.next()
	if doc == nil {
		return nil, err
	}
	h := new(header)
	if document.Validate(doc) != nil || bson.Unmarshal(doc, h) != nil {
		return nil, s.damaged()
	}
	return h, nil
}

// stretch is some bytes of an archive.
type stretch struct{ from, to int64 }

// prelude is what an archive says of the database that the options choose.
type prelude struct {
	database string
	format.Survey
	// These say where its pieces stand.
	start, end stretch
	headers    map[[2]string]stretch // by database and collection
}

func readPrelude(s *stream, options format.Options) (p prelude, err error) {
	discarded, _ := s.source.Discard(len(archiveMagic)) // it has been seen
	s.offset = int64(discarded)
	if _, err := s.next(); err != nil { // the versions of the tool and the server
		return p, s.within(err)
	}
	p.start = stretch{to: s.offset}
	p.headers = map[[2]string]stretch{}
	var all []collection
	for {
		from := s.offset
		h, err := s.readHeader()
		if err != nil {
			return p, s.within(err)
		}
		if h == nil {
			p.end = stretch{from: from, to: s.offset}
			p.database, p.Survey, err = choose(all, options.Records)
			return p, err
		}
		c := collection{database: h.Database, name: h.Collection}
		if err := c.describe([]byte(h.Metadata)); err != nil {
			return p, err
		}
		all = append(all, c)
		p.headers[[2]string{c.database, c.name}] = stretch{from: from, to: s.offset}
	}
}

// within is for an error where the file must not end.
func (s *stream) within(err error) error {
	if err == io.EOF {
		return s.explain(io.ErrUnexpectedEOF)
	}
	return err
}

func surveyArchive(content format.Content, options format.Options) (format.Survey, error) {
	p, err := readPrelude(newStream(content), options)
	return p.Survey, err
}

// separateArchive finds all the blocks in one pass. It makes an archive of each collection's header and blocks.
func separateArchive(_ context.Context, content *io.SectionReader, options format.Options) (format.PartOpener, error) {
	s := newStream(bufio.NewReaderSize(content, 1<<20))
	p, err := readPrelude(s, options)
	stretches := map[string][]stretch{}
	for _, part := range p.Parts {
		stretches[part.Name] = []stretch{p.start, p.headers[[2]string{p.database, part.Name}], p.end}
	}
	for err == nil {
		from := s.offset
		var h *header
		if h, err = s.readHeader(); h == nil {
			break
		}
		err = s.skipBlock()
		if own := stretches[h.Collection]; h.Database == p.database && own != nil {
			stretches[h.Collection] = append(own, stretch{from: from, to: s.offset})
		}
	}
	if err != io.EOF {
		return nil, cmp.Or(err, s.damaged())
	}
	return func(name string) (io.Reader, error) {
		var pieces []io.Reader
		for _, piece := range stretches[name] {
			pieces = append(pieces, io.NewSectionReader(content, piece.from, piece.to-piece.from))
		}
		return io.MultiReader(pieces...), nil
	}, nil
}

func (s *stream) skipBlock() error {
	for {
		if doc, err := s.next(); doc == nil {
			return s.within(err)
		}
	}
}

// archiveReader reads one collection of an archive.
type archiveReader struct {
	documents
	stream               *stream
	database, collection string

	isInBlock bool
	checksum  uint64
	end       error
}

func openArchive(content format.Content, options format.Options, hints format.Hints) (_ format.Reader, err error) {
	r := &archiveReader{stream: newStream(content), collection: hints.Part.Name}
	p, err := readPrelude(r.stream, options)
	if err != nil {
		return nil, err
	}
	r.database = p.database
	if r.collection == "" {
		if r.collection, err = soleCollection(r.database, p.Survey, hints.Part.All); err != nil {
			return nil, err
		}
	}
	r.documents = newDocuments(fmt.Sprintf("a mongodump archive, collection %s.%s", r.database, r.collection))
	if hints.Part.Name == "" && len(p.LeftOut) > 0 {
		r.layout.Notes = []string{"left out: " + strings.Join(p.LeftOut, ", ")}
	}
	if hints.Part.All && len(p.Parts) > 1 {
		r.layout.Notes = append(r.layout.Notes, fmt.Sprintf("this is the first of %d collections; --records shows another",
			len(p.Parts)))
	}
	return r, nil
}

func soleCollection(database string, survey format.Survey, takesFirst bool) (string, error) {
	switch {
	case len(survey.Parts) == 0:
		return "", usage.Errorf("it has no collection that can be loaded, only %s",
			strings.Join(append(survey.Missing, survey.LeftOut...), ", "))
	case len(survey.Parts)+len(survey.Missing) == 1 || takesFirst:
		return survey.Parts[0].Name, nil
	}
	return "", askWhichCollection(database, survey.Parts)
}

var checksums = sync.OnceValue(func() *crc64.Table { return crc64.MakeTable(crc64.ECMA) })

func (r *archiveReader) Next() (format.Record, error) {
	for r.end == nil {
		if !r.isInBlock {
			r.end = r.openBlock()
			continue
		}
		doc, err := r.stream.next()
		if doc != nil {
			r.checksum = crc64.Update(r.checksum, checksums(), doc)
			return r.record(doc), nil
		}
		r.isInBlock = false
		r.end = r.stream.within(err)
	}
	return format.Record{}, r.end
}

// openBlock passes over another collection's, and returns io.EOF for this one's last.
func (r *archiveReader) openBlock() error {
	h, err := r.stream.readHeader()
	switch {
	case h == nil:
		return cmp.Or(r.stream.within(err), r.stream.damaged())
	case h.Database != r.database || h.Collection != r.collection:
		return r.stream.skipBlock()
	case !h.IsLast:
		r.isInBlock = true
		return nil
	case uint64(h.Checksum) != r.checksum:
		return errors.New("the collection's documents fail their checksum, so the archive is damaged; fetch it again")
	}
	return io.EOF
}
