package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go"
	meta "github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var errWrongSize = errors.New("a page has another size than its header says")

// decompress must fill plain exactly.
func decompress(codec meta.CompressionCodec, plain, stored []byte) error {
	switch codec {
	case meta.Lz4:
		if unframe(plain, stored) == nil {
			return nil
		}
		return decompressLZ4(plain, stored) // as older versions of Arrow wrote it
	case meta.Lz4Raw:
		return decompressLZ4(plain, stored)
	case meta.Uncompressed, meta.Snappy, meta.Gzip, meta.Zstd, meta.Brotli:
	default:
		return unsupportedError(fmt.Sprintf("its pages are compressed with %s; have it written with Snappy or zstd", codec))
	}
	decoded, err := parquet.LookupCompressionCodec(codec).Decode(plain[:0], stored)
	if err == nil && len(decoded) != len(plain) {
		return errWrongSize
	}
	copy(plain, decoded) // most often they are the same bytes
	return err
}

func decompressLZ4(plain, block []byte) error {
	n, err := lz4.UncompressBlock(block, plain)
	if err == nil && n != len(plain) {
		return errWrongSize
	}
	return err
}

// unframe reads Hadoop's LZ4: the length of some plain bytes, then blocks of them, each after its own length.
func unframe(plain, stored []byte) error {
	const lengthBytes = 4
	for left := 0; len(plain) > 0; {
		if left == 0 && len(stored) >= lengthBytes {
			left = int(binary.BigEndian.Uint32(stored))
			stored = stored[lengthBytes:]
		}
		if len(stored) < lengthBytes || left > len(plain) || int(binary.BigEndian.Uint32(stored)) > len(stored)-lengthBytes {
			return errWrongSize
		}
		end := lengthBytes + int(binary.BigEndian.Uint32(stored))
		n, err := lz4.UncompressBlock(stored[lengthBytes:end], plain[:left])
		if err != nil {
			return err
		}
		plain = plain[n:]
		stored = stored[end:]
		left -= n
	}
	return nil
}
