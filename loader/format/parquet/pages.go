package parquet

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/docload/docload/internal/codec"
)

const largestPage = 256 << 20

// pages hands the library the pages of one column of one row group, checked and decompressed. Its own way
// lacks Hadoop's LZ4, and on a damaged LZ4 page asks for memory without end.
type pages struct {
	codec      meta.CompressionCodec
	levels     levelKinds
	source     *codec.Source
	buffered   *bufio.Reader
	valuesLeft int64
	err        error

	unread []byte // of a page's header, or of a page that is handed over in pieces
	packed packedPage
	plain  []byte // for those pieces
}

// packedPage is one that waits for the library's buffer, so that a large one is not held twice.
type packedPage struct {
	stored *[]byte // nil for none
	codec  meta.CompressionCodec
	start  int // of the compressed bytes in stored
	size   int // once they are decompressed
}

// levelKinds says which levels a column's pages have.
type levelKinds struct{ hasRepetition, hasDefinition bool }

// startOf returns where a chunk begins in its file.
func startOf(chunk *meta.ColumnMetaData) int64 {
	if chunk.DictionaryPageOffset > 0 && (chunk.DictionaryPageOffset < chunk.DataPageOffset || chunk.DataPageOffset == 0) {
		return chunk.DictionaryPageOffset
	}
	return chunk.DataPageOffset
}

func openPages(file io.ReaderAt, chunk *meta.ColumnMetaData, levels levelKinds, bufferBytes int64) *pages {
	source := &codec.Source{Reader: io.NewSectionReader(file, startOf(chunk), chunk.TotalCompressedSize)}
	return &pages{
		codec:      chunk.Codec,
		levels:     levels,
		source:     source,
		valuesLeft: chunk.NumValues,
		buffered:   bufio.NewReaderSize(source, int(min(bufferBytes, chunk.TotalCompressedSize))),
	}
}

var spareBuffers = sync.Pool{New: func() any { return new([]byte) }}

// ReadAt ignores the offset, as the library reads each byte once and in turn.
func (p *pages) ReadAt(buffer []byte, _ int64) (int, error) {
	for len(p.unread) == 0 && p.err == nil {
		switch size := p.packed.size; {
		case p.packed.stored == nil:
			p.err = p.explain(p.next())
		case len(buffer) < size || size == 0:
			p.plain = slices.Grow(p.plain[:0], size)[:size]
			p.unread, p.err = p.plain, p.explain(p.packed.unpack(p.plain))
		default:
			p.err = p.explain(p.packed.unpack(buffer[:size:size]))
			if p.err == nil {
				return size, nil
			}
		}
	}
	if p.err != nil {
		return 0, p.err
	}
	n := copy(buffer, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

type unsupportedError string

func (e unsupportedError) Error() string { return string(e) }

func (p *pages) explain(err error) error {
	_, isUnsupported := errors.AsType[unsupportedError](err)
	if err == nil || isUnsupported || err == io.EOF && p.valuesLeft <= 0 {
		return err
	}
	return cmp.Or(p.source.Err, damaged(errors.New(err.Error()))) // it must not pass for an end
}

func (p *pages) next() error {
	if p.valuesLeft <= 0 {
		return io.EOF
	}
	var header meta.PageHeader
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(p.buffered)).Decode(&header); err != nil {
		return err
	}
	count := max(header.DataPageHeader.V.NumValues, header.DataPageHeaderV2.V.NumValues)
	switch size := max(header.CompressedPageSize, header.UncompressedPageSize, count, header.DictionaryPageHeader.V.NumValues); {
	case int64(count) > p.valuesLeft:
		return errSurplus
	case size > largestPage:
		return unsupportedError(fmt.Sprintf("a page is larger than %d MiB, or its header is damaged; "+
			"have it written with smaller pages", largestPage>>20))
	}
	stored := spareBuffers.Get().(*[]byte)
	*stored = slices.Grow((*stored)[:0], int(header.CompressedPageSize))[:header.CompressedPageSize]
	if _, err := io.ReadFull(p.buffered, *stored); err != nil {
		return err
	}
	if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(*stored) {
		return errors.New("a page fails its checksum")
	}
	if count == 0 && header.Type != meta.DictionaryPage { // the library fails on such a page
		return nil
	}
	p.valuesLeft -= int64(count)
	return p.offer(header, stored)
}

// offer makes a page the next that is read, under a header that calls it uncompressed.
func (p *pages) offer(header meta.PageHeader, stored *[]byte) error {
	p.packed = packedPage{stored: stored, codec: p.codec, size: int(header.UncompressedPageSize)}
	var levels []byte
	if header.Type == meta.DataPageV2 {
		header, levels = p.toFirstVersion(header.DataPageHeaderV2.V)
	}
	header.CRC = 0
	header.UncompressedPageSize = int32(len(levels) + p.packed.size)
	header.CompressedPageSize = header.UncompressedPageSize
	text, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	p.unread = append(text, levels...)
	return err
}

// toFirstVersion takes the levels out of the packed page, and returns them each after its length. The library then counts
// the nulls itself. It would trust the count in a header of version 2, which pyarrow gets wrong within lists.
func (p *pages) toFirstVersion(second meta.DataPageHeaderV2) (header meta.PageHeader, levels []byte) {
	stored := *p.packed.stored
	take := func(length int32, isInSchema bool) {
		if isInSchema {
			levels = binary.LittleEndian.AppendUint32(levels, uint32(length))
			levels = append(levels, stored[:length]...)
		}
		stored = stored[length:]
		p.packed.start += int(length)
		p.packed.size -= int(length)
	}
	take(second.RepetitionLevelsByteLength, p.levels.hasRepetition)
	take(second.DefinitionLevelsByteLength, p.levels.hasDefinition)
	if second.IsCompressed.Valid && !second.IsCompressed.V || len(stored) == 0 {
		p.packed.codec = meta.Uncompressed
	}
	first := meta.DataPageHeader{
		NumValues:               second.NumValues,
		Encoding:                second.Encoding,
		RepetitionLevelEncoding: meta.RLE,
		DefinitionLevelEncoding: meta.RLE,
	}
	return meta.PageHeader{Type: meta.DataPage, DataPageHeader: thrift.New(first)}, levels
}

// unpack must be given room of exactly its size.
func (p *packedPage) unpack(plain []byte) error {
	const largestKept = 4 << 20
	stored := p.stored
	p.stored = nil
	if cap(*stored) <= largestKept {
		defer spareBuffers.Put(stored)
	}
	return decompress(p.codec, plain, (*stored)[p.start:])
}
