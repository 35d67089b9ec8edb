// Package spool keeps on disk what a run must hold for later, and would not fit in memory.
package spool

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"github.com/docload/docload/internal/tempfile"
)

// Spool is a temporary file of entries, each made of some parts. The zero value is empty, and may be used
// from many goroutines at once. It must be closed.
type Spool struct {
	mu     sync.Mutex
	file   *tempfile.File // made with the first entry
	writer *bufio.Writer
	length int64
}

// Len returns the offset that the next entry will have.
func (s *Spool) Len() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.length
}

// Append adds an entry, and returns its offset.
func (s *Spool) Append(parts ...[]byte) (offset int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		if s.file, err = tempfile.New(); err != nil {
			return 0, err
		}
		s.writer = bufio.NewWriterSize(s.file, 256<<10)
	}
	size := 0
	for _, part := range parts {
		size += 4 + len(part)
	}
	s.writeLength(size)
	for _, part := range parts {
		s.writeLength(len(part))
		_, err = s.writer.Write(part) // it keeps its first error
	}
	offset = s.length
	s.length += int64(4 + size)
	return offset, explained(err)
}

func (s *Spool) writeLength(length int) {
	_, _ = s.writer.Write(binary.LittleEndian.AppendUint32(s.writer.AvailableBuffer(), uint32(length)))
}

func explained(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("a temporary file: %w; set TMPDIR to a folder with more room", err)
}

func (s *Spool) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writer == nil {
		return nil
	}
	return explained(s.writer.Flush())
}

// At returns the parts of the entry at an offset.
func (s *Spool) At(offset int64) ([][]byte, error) {
	if err := s.flush(); err != nil {
		return nil, err
	}
	const usualEntry = 1 << 10
	parts, err := readEntry(bufio.NewReaderSize(io.NewSectionReader(s.file, offset, 1<<62), usualEntry))
	return parts, explained(err)
}

// Reader reads entries in order.
type Reader struct {
	entries *bufio.Reader
	err     error
}

// Between returns a Reader of the entries from one offset up to another.
func (s *Spool) Between(from, to int64) *Reader {
	if from == to {
		return &Reader{err: io.EOF}
	}
	return &Reader{
		entries: bufio.NewReaderSize(io.NewSectionReader(s.file, from, to-from), int(min(to-from, 256<<10))),
		err:     s.flush(),
	}
}

// Next returns the parts of the next entry, which are the caller's, or io.EOF after the last.
func (r *Reader) Next() ([][]byte, error) {
	if r.err != nil {
		return nil, r.err
	}
	parts, err := readEntry(r.entries)
	if err == io.EOF {
		return nil, err
	}
	return parts, explained(err)
}

// Each calls visit with the parts of every entry.
func (s *Spool) Each(visit func(parts [][]byte) error) error {
	for entries := s.Between(0, s.Len()); ; {
		parts, err := entries.Next()
		if err == io.EOF {
			return nil
		}
		if err == nil {
			err = visit(parts)
		}
		if err != nil {
			return err
		}
	}
}

// readEntry returns an empty part as nil.
func readEntry(from io.Reader) (parts [][]byte, err error) {
	var header [4]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return nil, err
	}
	entry := make([]byte, binary.LittleEndian.Uint32(header[:]))
	if _, err := io.ReadFull(from, entry); err != nil {
		return nil, err
	}
	for len(entry) > 0 {
		end := 4 + binary.LittleEndian.Uint32(entry)
		var part []byte
		if end > 4 {
			part = entry[4:end:end]
		}
		parts = append(parts, part)
		entry = entry[end:]
	}
	return parts, nil
}

// Close removes the file.
func (s *Spool) Close() {
	if s.file != nil {
		s.file.Discard()
	}
}
