package source

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
)

// Look returns the file that has an identity now, whether or not a source names it, or nil if there is
// none. It asks only this machine and the servers that the sources name. For others, and for a server
// that will not say, it returns errors.ErrUnsupported.
func (l *Listing) Look(ctx context.Context, identity string) (*File, error) {
	p, name := l.placeOf(identity)
	if p == nil {
		return nil, errors.ErrUnsupported
	}
	info, err := p.stat(ctx, name)
	if archive := archiveAround(name); errors.Is(err, fs.ErrNotExist) && archive != "" {
		info, err = p.stat(ctx, archive)
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, errors.ErrUnsupported
	case err != nil || info.IsDir || info.isStream:
		return nil, ignoreAbsent(err)
	}
	files, err := l.filesOf(ctx, p, match{Info: info}, &File{})
	for _, file := range files {
		if file.Identity == identity || len(files) == 1 && info.Path == name {
			return file.File, nil
		}
	}
	return nil, err
}

func (l *Listing) placeOf(identity string) (_ *place, name string) {
	if !urlParts.MatchString(identity) {
		return &place{files: localFiles{}}, filepath.ToSlash(identity)
	}
	for _, p := range l.places {
		name, hasOrigin := strings.CutPrefix(identity, p.origin+"/")
		name, hasQuery := strings.CutSuffix(name, querySuffix(p.query))
		if hasOrigin && hasQuery && !strings.Contains(name, "?") {
			return p, "/" + name
		}
	}
	return nil, ""
}

// archiveAround returns the part of a path that names a zip archive, or "".
func archiveAround(name string) string {
	for dir := path.Dir(name); len(dir) > 1; dir = path.Dir(dir) {
		if strings.EqualFold(path.Ext(dir), ".zip") {
			return dir
		}
	}
	return ""
}
