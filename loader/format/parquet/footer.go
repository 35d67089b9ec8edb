package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"
	"github.com/zeebo/xxh3"
)

const (
	magic, encryptedMagic = "PAR1", "PARE"
	largestFooter         = 128 << 20
)

var errEncrypted = errors.New("the Parquet file is encrypted; have it written without that")

func readFooter(file *io.SectionReader) (*meta.FileMetaData, error) {
	var tail [4 + len(magic)]byte
	end := file.Size() - int64(len(tail))
	if end >= int64(len(magic)) {
		if _, err := file.ReadAt(tail[:], end); err != nil {
			return nil, err
		}
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	switch {
	case string(tail[4:]) == encryptedMagic:
		return nil, errEncrypted
	case string(tail[4:]) != magic || length > end:
		return nil, errors.New("the Parquet file has no footer; was it cut short? Fetch it again")
	case length > largestFooter:
		return nil, fmt.Errorf("its footer is larger than %d MiB; have it written with fewer row groups", largestFooter>>20)
	}
	text := make([]byte, length)
	if _, err := file.ReadAt(text, end-length); err != nil {
		return nil, err
	}
	footer := &meta.FileMetaData{}
	if err := thrift.NewDecoder(boundedLists{
		thriftReader: new(thrift.CompactProtocol).NewReaderFromBytes(text),
		size:         len(text),
	}).Decode(footer); err != nil {
		return nil, damaged(err)
	}
	if footer.EncryptionAlgorithm.Value != nil {
		return nil, errEncrypted
	}
	rows := int64(0)
	for _, group := range footer.RowGroups {
		rows += group.NumRows
		if group.NumRows < 0 {
			rows = -1
			break
		}
	}
	if rows != footer.NumRows && footer.NumRows != 0 || rows < 0 { // some old writers leave the total out
		return nil, damaged(errors.New("its row groups do not add up"))
	}
	return footer, checkSingle(file, footer, end-length)
}

// boundedLists refuses a list that its text cannot hold. The library would make room for any number of items.
type boundedLists struct {
	thriftReader
	size int
}

// thriftReader lets it be embedded, as it has a method named Reader.
type thriftReader = thrift.Reader

func (b boundedLists) ReadList() (thrift.List, error) {
	const mostItems = 1 << 20
	list, err := b.thriftReader.ReadList()
	if err == nil && int(list.Size) > min(b.size-b.BytesRead(), mostItems) {
		err = errors.New("a list in its footer is too long")
	}
	return list, err
}

// checkSingle looks for the seam between two files, in the bytes before the footer that it does not account
// for. The last file's footer may fit the first one's pages.
func checkSingle(file *io.SectionReader, footer *meta.FileMetaData, footerStart int64) error {
	var end int64
	for _, group := range footer.RowGroups {
		for _, c := range group.Columns {
			end = max(end, startOf(&c.MetaData)+c.MetaData.TotalCompressedSize, c.OffsetIndexOffset, c.MetaData.BloomFilterOffset)
		}
	}
	const farthest = 16 << 20
	surplus := make([]byte, min(max(footerStart-end, 0), farthest))
	if len(surplus) == 0 {
		return nil
	}
	if _, err := file.ReadAt(surplus, end); err != nil {
		return err
	}
	if bytes.Contains(surplus, []byte(magic+magic)) {
		return errors.New("it is several Parquet files joined into one; name each of them instead")
	}
	return nil
}

// fingerprint stands for all the columns, by their sizes and their extremes.
func fingerprint(footer *meta.FileMetaData) []byte {
	hash := xxh3.New()
	for _, group := range footer.RowGroups {
		for _, c := range group.Columns {
			_, _ = fmt.Fprintf(hash, "%d %x %x;",
				c.MetaData.TotalCompressedSize, c.MetaData.Statistics.MinValue, c.MetaData.Statistics.MaxValue)
		}
	}
	return hash.Sum(nil)
}

// decoderOf returns the library's decoder for a column's pages, once they are decompressed. The library makes
// one only from a file, so it is given one with nothing but this column's way down and its physical type.
func decoderOf(path []meta.SchemaElement) (*parquet.FileColumnChunk, error) {
	leaf := path[len(path)-1]
	const endless = math.MaxInt64 / 2 // the pages say where a chunk ends
	chunk := meta.ColumnChunk{MetaData: meta.ColumnMetaData{Type: leaf.Type.V, NumValues: endless, TotalCompressedSize: endless}}
	bare := &meta.FileMetaData{
		Schema:    []meta.SchemaElement{{NumChildren: thrift.New[int32](1)}},
		RowGroups: []meta.RowGroup{{Columns: []meta.ColumnChunk{chunk}}},
	}
	for _, element := range path[:len(path)-1] {
		bare.Schema = append(bare.Schema, meta.SchemaElement{
			Name:           "group",
			RepetitionType: element.RepetitionType,
			NumChildren:    thrift.New[int32](1),
		})
	}
	bare.Schema = append(bare.Schema, meta.SchemaElement{
		Name:           "leaf",
		RepetitionType: leaf.RepetitionType,
		Type:           leaf.Type,
		TypeLength:     leaf.TypeLength,
	})
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), bare)
	if err != nil {
		return nil, err
	}
	text := append(binary.LittleEndian.AppendUint32(append([]byte(magic), footer...), uint32(len(footer))), magic...)
	file, err := parquet.OpenFile(bytes.NewReader(text), int64(len(text)),
		parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, damaged(err)
	}
	return file.RowGroups()[0].ColumnChunks()[0].(*parquet.FileColumnChunk), nil
}
