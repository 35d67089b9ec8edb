package source

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
)

// localFiles is the FileSystem of this machine.
type localFiles struct{}

func (localFiles) List(_ context.Context, dir, _, _ string) (page Page, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		page.Entries = append(page.Entries, Info{Path: path.Join(dir, entry.Name()), NeedsStat: true})
	}
	return page, err
}

func (localFiles) Stat(_ context.Context, name string) (Info, error) {
	stat, err := os.Stat(name)
	if errors.Is(err, syscall.ENOTDIR) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return Info{}, err
	}
	if !stat.IsDir() && !stat.Mode().IsRegular() {
		return Info{Path: name, Size: -1, isStream: true}, nil
	}
	stamp, err := stampOf(name, stat)
	return Info{Path: name, IsDir: stat.IsDir(), Size: stat.Size(), Stamp: stamp}, err
}

func (localFiles) Open(_ context.Context, file Info, offset int64) (io.ReadCloser, int64, error) {
	content, err := os.Open(file.Path)
	if err != nil || offset == 0 {
		return content, 0, err
	}
	if _, err := content.Seek(offset, io.SeekStart); err != nil {
		return nil, 0, errors.Join(err, content.Close())
	}
	return content, offset, nil
}

func (localFiles) Close() error { return nil }

// newestLink returns when the newest link on an absolute path was made, in nanoseconds.
func newestLink(name string) (made int64) {
	for ; name != filepath.Dir(name); name = filepath.Dir(name) {
		if stat, err := os.Lstat(name); err == nil && stat.Mode()&fs.ModeSymlink != 0 {
			made = max(made, stat.ModTime().UnixNano())
		}
	}
	return made
}

// realPath is the one spelling of a local path.
func realPath(name string) (string, error) {
	if !filepath.IsAbs(name) {
		dir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		name = dir + string(filepath.Separator) + name // not cleaned: ".." comes after a link is followed
	}
	return filepath.EvalSymlinks(name)
}
