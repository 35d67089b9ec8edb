// Package input turns a file's bytes into items, each with a position and a digest. The sources, the
// codecs and the formats are below it, and nothing above it knows what an item's bytes are.
package input

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/source"
)

// Item is one unit of a file, such as a line, a row or an element.
type Item struct {
	// Data is what is decoded, and what is saved if the item is rejected. It is nil if it was too long to keep.
	Data   []byte
	Number int64 // within its file, from 1
	Line   int64
	Digest uint64 // of the data, and of the preamble that gives it its meaning
	Group  uint64 // see format.Record
	Err    error  // why it is rejected, or format.ErrLeftOut
	// MayBeCut is for a file's last item. It says that no line break follows.
	MayBeCut bool
}

// Opener opens the files of one job. Its methods may be called at once.
type Opener struct {
	options format.Options
	hints   format.Hints
	perFile PerFile
}

// PerFile makes what depends on the file that is opened.
type PerFile struct {
	Origin func(*source.File) Origin
	RowKey func(Origin) format.RowKey // nil unless rows are grouped
}

// Origin is where a file's items come from. For a file of rejects that is its original.
type Origin struct {
	Name string
	Day  time.Time // zero for none
	// Quoting is set only for a file of rejects; see format.Hints.
	Quoting string
	// Lines and Numbers are those of its first items, if they have others in this file.
	Lines, Numbers []int64
}

// PlaceOf returns the line and the number that an item had there.
func (o *Origin) PlaceOf(item *Item) (line, number int64) {
	if item.Number <= int64(len(o.Lines)) {
		return o.Lines[item.Number-1], o.Numbers[item.Number-1]
	}
	return item.Line, item.Number
}

// NewOpener returns an Opener that reads files by these options.
func NewOpener(options format.Options, hints format.Hints, perFile PerFile) *Opener {
	return &Opener{options: options, hints: hints, perFile: perFile}
}

// Verbatim returns an Opener that follows no convention; see format.Hints.
func (o *Opener) Verbatim() *Opener {
	verbatim := *o
	verbatim.hints.Verbatim = true
	return &verbatim
}

// Prefetch is a file whose first bytes are on their way. It must be closed.
type Prefetch struct {
	opener  *Opener
	file    *source.File
	content *content
}

// Prefetch starts to fetch and decompress a file, and counts its bytes in traffic.
func (o *Opener) Prefetch(ctx context.Context, file *source.File, traffic *Traffic) *Prefetch {
	return &Prefetch{opener: o, file: file, content: openContent(ctx, file, traffic)}
}

// Close ends the fetching. Items that have been read can still be decoded.
func (p *Prefetch) Close() { p.content.close() }

// Open finds out the file's layout. If onIdle is not nil, the Reader calls it whenever the source has
// kept it waiting for Linger.
func (p *Prefetch) Open(onIdle func()) (*Reader, error) {
	if p.content.stream != nil {
		p.content.stream.onIdle = onIdle
	}
	hints := p.opener.hints
	hints.IsRejects = p.file.IsRejects
	hints.Part.Offset = p.file.PartOffset
	origin := p.opener.perFile.Origin(p.file)
	hints.OriginalQuoting = origin.Quoting
	if rowKey := p.opener.perFile.RowKey; rowKey != nil {
		hints.RowKey = rowKey(origin)
	}
	r := &Reader{content: p.content, origin: origin}
	if err := r.open(p.file.Name, p.opener.options, hints); err != nil {
		return nil, err
	}
	r.layout = new(*r.records.Layout()) // a copy, which can be kept without the reader's buffers
	r.preamble = xxh3.Hash(r.layout.Preamble)
	r.fingerprint = r.layout.Fingerprint()
	return r, nil
}

func (r *Reader) open(name string, options format.Options, hints format.Hints) (err error) {
	kind := r.content.binary(options)
	if kind == nil {
		r.text = r.content.streamed()
		r.records, err = format.Open(r.text, name, options, hints)
		return err
	}
	if r.records, err = kind.Open(r.content, options, hints); err != nil {
		return err
	}
	if hints.RowKey == nil { // or its records are not the items
		r.skipper, _ = r.records.(format.Skipper)
	}
	r.records, err = format.Complete(r.records, name, options, hints)
	return err
}

// Each reads a file and calls visit with each item and the mark after it, until visit returns false.
func (o *Opener) Each(ctx context.Context, file *source.File, visit func(*Reader, Item, Mark) bool) error {
	prefetch := o.Prefetch(ctx, file, new(Traffic))
	defer prefetch.Close()
	reader, err := prefetch.Open(nil)
	if err != nil {
		return err
	}
	return reader.each(visit)
}

// Reader yields one file's items. Decode and Layout may be called from any goroutine.
type Reader struct {
	records     format.Reader
	content     *content
	text        *readAhead     // nil for a binary format
	skipper     format.Skipper // nil if it is none
	origin      Origin
	layout      *format.Layout
	preamble    uint64
	fingerprint uint64
	count       int64
}

// Origin returns where its items come from.
func (r *Reader) Origin() *Origin { return &r.origin }

// Fingerprint is that of the layout; see format.Layout.
func (r *Reader) Fingerprint() uint64 { return r.fingerprint }

// Next returns the next item, whose data is valid until the next call, or io.EOF after the last.
func (r *Reader) Next() (Item, error) {
	record, err := r.records.Next()
	if err != nil {
		return Item{}, err
	}
	r.count++
	return Item{
		Data:     record.Text,
		Number:   r.count,
		Line:     record.Line,
		Digest:   xxh3.Hash(record.Text) ^ r.preamble,
		Group:    record.Group,
		Err:      record.Err,
		MayBeCut: r.text != nil && r.text.lastByte != '\n' && r.text.lastByte != '\r',
	}, nil
}

// Resume passes over the items before a mark without decoding them, and checks that they are the same.
// A format that can skip them unread does so: the plan has found them the same in this version of the file.
func (r *Reader) Resume(from Mark) error {
	if from.Records == 0 {
		return nil
	}
	if r.skipper != nil {
		r.count = from.Records
		return r.skipper.Skip(from.Records)
	}
	var reached Mark
	err := r.each(func(_ *Reader, _ Item, m Mark) bool {
		reached = m
		return m.Records < from.Records
	})
	if err == nil && reached != from {
		return fmt.Errorf("its first %d records are not those that were loaded; run again with --force", from.Records)
	}
	return err
}

func (r *Reader) each(visit func(*Reader, Item, Mark) bool) error {
	var mark Mark
	for {
		item, err := r.Next()
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		mark = mark.Next(item.Digest)
		if !visit(r, item, mark) {
			return nil
		}
	}
}

// Decode appends the document that an item's data holds.
func (r *Reader) Decode(dst, data []byte, scratch *format.Scratch) ([]byte, error) {
	return r.records.Decode(dst, data, scratch)
}

// Layout describes the file, and says how to save its items.
func (r *Reader) Layout() *format.Layout { return r.layout }

// Consumed returns how many decompressed bytes have been read so far.
func (r *Reader) Consumed() int64 { return r.content.consumed() }
