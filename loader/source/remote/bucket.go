package remote

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/docload/docload/loader/source"
)

func keyOf(path string) string { return strings.TrimPrefix(path, "/") }

// keyPrefix is what the keys of a folder's entries begin with.
func keyPrefix(dir, prefix string) string { return keyOf(strings.TrimSuffix(dir, "/") + "/" + prefix) }

func folderAt(prefix string) source.Info {
	return source.Info{Path: "/" + strings.TrimSuffix(prefix, "/"), IsDir: true}
}

// addObject leaves out the empty objects by which consoles mark folders.
func addObject(page *source.Page, object source.Info) {
	if !strings.HasSuffix(object.Path, "/") {
		page.Entries = append(page.Entries, object)
	}
}

// statInBucket finds an object, or else a folder, which exists only as the prefix of keys.
func statInBucket(ctx context.Context, bucket source.FileSystem, path string, head func() (source.Info, error)) (source.Info, error) {
	if !strings.HasSuffix(path, "/") {
		if info, err := head(); !errors.Is(err, fs.ErrNotExist) {
			return info, err
		}
	}
	page, err := bucket.List(ctx, path, "", "")
	if err == nil && len(page.Entries) == 0 && page.Next == "" {
		err = fs.ErrNotExist
	}
	return source.Info{Path: path, IsDir: true}, err
}
