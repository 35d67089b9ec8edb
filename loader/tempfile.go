package loader

import (
	"fmt"
	"os"
)

// tempFile is scratch space on disk, for what would not fit in memory.
type tempFile struct{ *os.File }

func newTempFile() (tempFile, error) {
	file, err := os.CreateTemp("", "docload-")
	if err != nil {
		return tempFile{}, fmt.Errorf("%w; set TMPDIR to a folder that can be written", err)
	}
	_ = os.Remove(file.Name()) // where an open file can be removed, even a crash leaves nothing
	return tempFile{file}, nil
}

func (t tempFile) close() {
	_ = t.Close()
	_ = os.Remove(t.Name())
}
