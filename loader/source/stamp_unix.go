//go:build unix

package source

import (
	"fmt"
	"io/fs"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// stampOf rests on the change time, which no program can set back.
func stampOf(name string, stat fs.FileInfo) (Stamp, error) {
	var system unix.Stat_t
	if err := unix.Stat(name, &system); err != nil {
		return Stamp{}, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	changed := time.Unix(system.Ctim.Unix())
	tick := 20 * time.Millisecond
	if changed.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	modified := stat.ModTime().UnixNano()
	version := fmt.Sprintf("size %d, mtime %d, inode %d, ctime %d", stat.Size(), modified, system.Ino, changed.UnixNano())
	delivery, _, _ := strings.Cut(version, ", inode")
	return Stamp{
		Version: version, Delivery: delivery, Trusted: time.Since(changed) > tick,
		Modified: modified, Inode: system.Ino, Born: birthTime(name),
	}, nil
}
