// Package frames keeps several items in one slice of bytes, each after its length.
package frames

import (
	"encoding/binary"
	"iter"
)

// Append appends an item.
func Append(block, item []byte) []byte {
	return append(binary.AppendUvarint(block, uint64(len(item))), item...)
}

// All yields the items of a block, with their numbers from 1.
func All(block []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		rest := block
		for number := 1; len(rest) > 0; number++ {
			length, start := binary.Uvarint(rest)
			end := start + int(length)
			if !yield(number, rest[start:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}
