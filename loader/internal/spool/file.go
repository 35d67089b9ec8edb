package spool

import "github.com/docload/docload/internal/tempfile"

// File is a temporary file of plain bytes, for a caller that writes large pieces and knows where they are.
// The zero value is empty. It may be read from many goroutines at once, and must be closed.
type File struct {
	file   *tempfile.File // made with the first bytes
	length int64
}

// Append adds bytes, and returns their offset.
func (f *File) Append(data []byte) (offset int64, err error) {
	if f.file == nil {
		if f.file, err = tempfile.New(); err != nil {
			return 0, err
		}
	}
	_, err = f.file.Write(data)
	offset = f.length
	f.length += int64(len(data))
	return offset, explained(err)
}

// ReadAt fills a buffer with the bytes at an offset.
func (f *File) ReadAt(buffer []byte, offset int64) error {
	if len(buffer) == 0 {
		return nil
	}
	_, err := f.file.ReadAt(buffer, offset)
	return explained(err)
}

// Close removes the file.
func (f *File) Close() {
	if f.file != nil {
		f.file.Discard()
	}
}
