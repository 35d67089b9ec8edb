package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/docload/docload/loader/source"
)

func keyOf(name string) string { return strings.TrimPrefix(name, "/") }

// keyPrefix is what the keys of a folder's entries begin with.
func keyPrefix(dir, prefix string) string { return keyOf(strings.TrimSuffix(dir, "/") + "/" + prefix) }

// folderAt is the folder whose keys have a prefix. The one between the slashes of a//b has no name,
// and keeps its last slash, or it would be taken for its parent.
func folderAt(prefix string) source.Info {
	name := "/" + prefix
	if !strings.HasSuffix(name, "//") {
		name = strings.TrimSuffix(name, "/")
	}
	return source.Info{Path: name, IsDir: true}
}

// noBucket keeps a wrong bucket from passing for an absent file, whose cause is not shown.
func noBucket(refusal error) error {
	return fmt.Errorf("%w: %w", source.ErrNoFiles, final("%w; check the bucket's name", refusal))
}

// addObject leaves out the empty objects by which consoles mark folders.
func addObject(page *source.Page, object source.Info) {
	if !strings.HasSuffix(object.Path, "/") {
		page.Entries = append(page.Entries, object)
	}
}

// statInBucket finds an object, or else a folder, which exists only as the prefix of keys. A user who
// may not list the whole bucket is refused an absent key as if it were forbidden, so the listings decide.
func statInBucket(
	ctx context.Context, bucket source.FileSystem, name string, head func() (source.Info, error),
) (source.Info, error) {
	var forbidden error
	if !strings.HasSuffix(name, "/") {
		info, err := head()
		if errors.Is(err, fs.ErrPermission) {
			forbidden = err
		} else if !errors.Is(err, fs.ErrNotExist) {
			return info, err
		}
	}
	inside, err := bucket.List(ctx, name, "", "")
	switch {
	case err == nil && (len(inside.Entries) > 0 || inside.Next != ""):
		return source.Info{Path: name, IsDir: true}, nil
	case forbidden != nil && (err == nil || errors.Is(err, fs.ErrPermission)):
		return source.Info{}, absentOrForbidden(ctx, bucket, name, forbidden, err == nil)
	}
	return source.Info{}, cmp.Or(err, fs.ErrNotExist)
}

// absentOrForbidden looks for a refused key in a listing, where it would come first of all that begin with it.
func absentOrForbidden(ctx context.Context, bucket source.FileSystem, name string, forbidden error, isNoFolder bool) error {
	dir, base := path.Split(name)
	beside, err := bucket.List(ctx, dir, base, "")
	switch {
	case err != nil && !errors.Is(err, fs.ErrPermission):
		return err
	case slices.ContainsFunc(beside.Entries, func(entry source.Info) bool { return entry.Path == name }):
		return forbidden
	case err == nil && isNoFolder && (len(beside.Entries) > 0 || beside.Next == ""):
		return fs.ErrNotExist
	}
	return fmt.Errorf("%w and the right to list, without which a folder or an absent key is refused too", forbidden)
}
