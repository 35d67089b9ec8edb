// Package groups keeps one part of a group of rows from replacing another: where its key comes back
// later, or a file's end has cut it.
package groups

import (
	"cmp"
	"context"
	"errors"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/spool"
	"github.com/docload/docload/loader/source"
)

var (
	errComesBack = &format.PartError{Err: errors.New("earlier rows have this key too, " +
		"with other keys between, and these would replace them; " +
		"sort the rows by their key or, if a later file holds a newer version, give --mode upsert")}
	errCut = &format.PartError{Err: errors.New("the file before this one ends with rows of this key, and these would replace them; " +
		"put all its rows in one file or, if a later day holds a newer version, give --mode upsert")}
	errMayBePart = errors.New("some of these rejects were parts of groups whose other rows are loaded, " +
		"and this one would replace a document; " +
		"see that it has all the rows of its key, and load it with --force")
)

// Watch knows the keys of one run's groups. One goroutine at a time may use it, and it must be closed.
type Watch struct {
	opener *input.Opener
	// isVersioned says that the user expects a later file to replace a group.
	isVersioned bool

	seen     spool.Set
	lastFile *source.File // that had a group
	lastKey  uint64
}

// NewWatch returns a Watch that has seen no file.
func NewWatch(opener *input.Opener, isVersioned bool) *Watch {
	return &Watch{opener: opener, isVersioned: isVersioned}
}

// Loaded is the first records of a file, which the run that this one continues has loaded.
type Loaded struct {
	File    *source.File
	Records int64
}

// File is a file that is about to be loaded.
type File struct {
	Loaded
	// Earlier are the files just before it that other runs have loaded, and whose keys it must not have.
	Earlier []Loaded
	// Before, unless it is nil, returns the file that one follows in its source, loaded or not; or nil.
	Before func(context.Context, *source.File) (*source.File, error)
}

// ForFile returns a check of a file's records that rejects the later parts.
func (w *Watch) ForFile(ctx context.Context, file File) func([]record.Record) error {
	var cutKey uint64
	hasBegun := false
	return func(records []record.Record) (err error) {
		if !hasBegun {
			hasBegun = true
			if cutKey, err = w.begin(ctx, file); err != nil {
				return err
			}
		}
		for i := range records {
			r := &records[i]
			if r.Group == 0 {
				continue
			}
			isKnown, err := w.note(file.File, r.Group)
			switch mayLoad := r.Outcome == record.Undecided || r.Outcome == record.Rejected; {
			case err != nil:
				return err
			case mayLoad && r.Group == cutKey:
				r.Reject(errCut)
			case mayLoad && isKnown:
				r.Reject(errComesBack)
			}
			cutKey = 0 // only the first group can be the rest of one
		}
		return nil
	}
}

// begin catches up with earlier runs, and returns the last key before the file.
func (w *Watch) begin(ctx context.Context, file File) (cutKey uint64, err error) {
	for _, earlier := range file.Earlier {
		if err := w.read(ctx, earlier); err != nil {
			return 0, err
		}
	}
	if file.Records > 0 || file.Before == nil {
		return 0, w.read(ctx, file.Loaded)
	}
	for before := file.File; cutKey == 0 && ctx.Err() == nil; { // a file may have no rows
		if before, err = file.Before(ctx, before); err != nil || before == nil || w.isVersioned && before.Day != file.File.Day {
			return 0, err
		}
		cutKey = w.lastKeyOf(ctx, before)
	}
	return cutKey, context.Cause(ctx)
}

func (w *Watch) lastKeyOf(ctx context.Context, file *source.File) (key uint64) {
	if file == w.lastFile {
		return w.lastKey
	}
	_ = w.opener.Each(ctx, file, func(_ *input.Reader, item input.Item, _ input.Mark) bool { // its own load reports its faults
		key = cmp.Or(item.Group, key)
		return true
	})
	return key
}

func (w *Watch) read(ctx context.Context, loaded Loaded) (err error) {
	if loaded.Records == 0 {
		return nil
	}
	readErr := w.opener.Each(ctx, loaded.File, func(_ *input.Reader, item input.Item, _ input.Mark) bool {
		if item.Group != 0 {
			_, err = w.note(loaded.File, item.Group)
		}
		return err == nil && item.Number < loaded.Records
	})
	return errors.Join(readErr, err)
}

// note reports whether a key has had a group: in the same file or, unless files are versions, on the same day.
func (w *Watch) note(file *source.File, key uint64) (isKnown bool, err error) {
	scope := file.Day
	if w.isVersioned {
		scope = file.Name
	}
	w.lastFile, w.lastKey = file, key
	return w.seen.Add(key ^ xxh3.HashString(scope))
}

// Close removes the temporary files.
func (w *Watch) Close() { w.seen.Close() }

// Restrain is the check of a file of rejects that has parts. Its records add documents, but change none.
func Restrain(records []record.Record) error {
	for i := range records {
		records[i].Restraint = errMayBePart
	}
	return nil
}
