package xlsx

import (
	"fmt"

	"github.com/docload/docload/internal/tempfile"
)

// spill is bytes that are appended and read at random. It has the first and the last in memory, where the
// commonest texts and the newest are, and the others in a temporary file.
type spill struct {
	headBytes  int // the most that head holds
	head, tail []byte
	file       *tempfile.File // nil until it is needed
	written    int64
}

const tailBytes = 64 << 10

func (s *spill) length() int64 { return int64(len(s.head)+len(s.tail)) + s.written }

func (s *spill) append(data []byte) (err error) {
	fits := min(s.headBytes-len(s.head), len(data))
	s.head = append(s.head, data[:fits]...)
	s.tail = append(s.tail, data[fits:]...)
	if len(s.tail) < tailBytes {
		return nil
	}
	if s.file == nil {
		if s.file, err = tempfile.New(); err != nil {
			return err
		}
	}
	if _, err := s.file.Write(s.tail); err != nil {
		return fmt.Errorf("%w; set TMPDIR to a folder with room", err)
	}
	s.written += int64(len(s.tail))
	s.tail = s.tail[:0]
	return nil
}

func (s *spill) readAt(buffer []byte, offset int64) error {
	n := copy(buffer, s.head[min(offset, int64(len(s.head))):])
	buffer = buffer[n:]
	offset += int64(n - len(s.head))
	if onDisk := min(int64(len(buffer)), s.written-offset); onDisk > 0 {
		if _, err := s.file.ReadAt(buffer[:onDisk], offset); err != nil {
			return err
		}
		buffer = buffer[onDisk:]
		offset += onDisk
	}
	if len(buffer) > 0 {
		copy(buffer, s.tail[offset-s.written:])
	}
	return nil
}

func (s *spill) close() {
	if s.file != nil {
		s.file.Discard()
	}
}
