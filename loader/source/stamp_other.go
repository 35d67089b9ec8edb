//go:build !unix

package source

import (
	"fmt"
	"io/fs"
)

// stampOf gives a stamp that is never trusted: a program can rewrite a file and keep both its parts.
func stampOf(_ string, stat fs.FileInfo) (Stamp, error) {
	version := fmt.Sprintf("size %d, mtime %d", stat.Size(), stat.ModTime().UnixNano())
	return Stamp{Version: version, Delivery: version, Modified: stat.ModTime().UnixNano()}, nil
}
