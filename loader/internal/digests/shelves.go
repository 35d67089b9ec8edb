package digests

import (
	"slices"

	"github.com/docload/docload/loader/internal/spool"
)

const (
	shelfBits  = 8
	shelfCount = 1 << shelfBits
	// A shelf goes to the temporary file whenever it holds this much in memory.
	shelfBytes = 16 << 10
)

// shelves splits any number of entries by one byte of a hash, so that each share can be sorted in memory.
type shelves struct {
	file   spool.File
	open   [shelfCount][]byte
	stored [shelfCount][]extent
}

type extent struct {
	offset int64
	length int
}

func shelfOf(hash uint64) int { return int(hash >> (64 - shelfBits)) }

func (s *shelves) add(hash uint64, e entry) error {
	number := shelfOf(hash)
	if open := s.open[number]; len(open)+len(e) > shelfBytes {
		offset, err := s.file.Append(open)
		if err != nil {
			return err
		}
		s.stored[number] = append(s.stored[number], extent{offset: offset, length: len(open)})
		s.open[number] = open[:0]
	}
	s.open[number] = append(s.open[number], e...)
	return nil
}

// take empties a shelf, and returns its entries in the order in which they were added. They are in the buffer.
func (s *shelves) take(number int, buffer *[]byte) ([]byte, error) {
	entries := (*buffer)[:0]
	for _, stored := range s.stored[number] {
		start := len(entries)
		entries = slices.Grow(entries, stored.length)[:start+stored.length]
		if err := s.file.ReadAt(entries[start:], stored.offset); err != nil {
			return nil, err
		}
	}
	*buffer = append(entries, s.open[number]...)
	s.open[number], s.stored[number] = nil, nil
	return *buffer, nil
}
