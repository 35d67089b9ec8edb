//go:build unix

package source

import (
	"fmt"
	"io/fs"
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
	delivery := fmt.Sprintf("size %d, mtime %d", stat.Size(), stat.ModTime().UnixNano())
	return Stamp{
		Version:  fmt.Sprintf("%s, inode %d, ctime %d", delivery, system.Ino, changed.UnixNano()),
		Delivery: delivery,
		Trusted:  time.Since(changed) > tick,
	}, nil
}
