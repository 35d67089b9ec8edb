package spool

import "slices"

// The first ShelfBits of a hash are the number of its shelf.
const (
	ShelfBits  = 8
	ShelfCount = 1 << ShelfBits
)

// A shelf goes to the temporary file whenever it holds this much in memory.
const shelfBytes = 16 << 10

// Shelves splits any number of entries by one byte of a hash, so that each share can be worked on in memory.
// The zero value is empty, and must be closed.
type Shelves struct {
	file   File
	open   [ShelfCount][]byte
	stored [ShelfCount][]extent
}

type extent struct {
	offset int64
	length int
}

// Add copies an entry to the shelf of a hash.
func (s *Shelves) Add(hash uint64, entry []byte) error {
	number := hash >> (64 - ShelfBits)
	if open := s.open[number]; len(open)+len(entry) > shelfBytes {
		offset, err := s.file.Append(open)
		if err != nil {
			return err
		}
		s.stored[number] = append(s.stored[number], extent{offset: offset, length: len(open)})
		s.open[number] = open[:0]
	}
	s.open[number] = append(s.open[number], entry...)
	return nil
}

// Take empties a shelf, and returns its entries in the order in which they were added. They are in the buffer.
func (s *Shelves) Take(number int, buffer *[]byte) ([]byte, error) {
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

// Close removes the temporary file.
func (s *Shelves) Close() { s.file.Close() }
