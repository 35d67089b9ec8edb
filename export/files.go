package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/docload/docload/internal/codec"
	"github.com/docload/docload/internal/durable"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/source"
)

// Files exports to a file, compressed as its extension says. With split above zero it writes a series
// of files of that many documents, numbered from 1 where the name has {index}, in place of any earlier
// series of that name. No file gets its name until all are complete.
func Files(ctx context.Context, from loader.Target, options Options, name string, split int64) (count int64, names []string, err error) {
	if (split > 0) != strings.Contains(name, source.IndexToken) {
		return 0, nil, loader.Usagef("--split and {index} in the output's name go together, as in -o 'pets_{index}.ndjson.zst' --split 100000")
	}
	if err := codec.CheckWritable(name); err != nil {
		return 0, nil, &loader.UsageError{Err: err}
	}
	if slices.Contains([]string{".csv", ".tsv", ".xml", ".zip"}, strings.ToLower(filepath.Ext(codec.TrimExtension(name)))) {
		return 0, nil, loader.Usagef("an export is JSON; name the file .ndjson or .json, with .gz or .zst to compress it")
	}
	if stat, err := os.Stat(name); err == nil && !stat.Mode().IsRegular() {
		return 0, nil, loader.Usagef("%s is not a plain file; name a file, or leave -o out and redirect the output", name)
	}
	if err := reach(ctx, from, options); err != nil {
		return 0, nil, err
	}
	s := &series{pattern: name, array: options.Array}
	defer s.discard()
	if err := s.start(); err != nil {
		return 0, nil, err
	}
	count, err = each(ctx, from, options, func(line []byte) error {
		if s.lines.count == split && split > 0 {
			if err := errors.Join(s.finish(), s.start()); err != nil {
				return err
			}
		}
		return s.lines.add(line)
	})
	if err == nil {
		err = s.finish()
	}
	if err != nil {
		return count, nil, err
	}
	names, err = s.publish()
	return count, names, err
}

// series writes files under hidden names, which no folder or pattern of a load takes.
type series struct {
	pattern string
	array   bool
	hidden  []string

	file       *os.File
	compressor io.WriteCloser
	lines      *lines
}

func (s *series) name(index int) string {
	return strings.ReplaceAll(s.pattern, source.IndexToken, strconv.Itoa(index))
}

func (s *series) start() (err error) {
	dir, base := filepath.Split(s.name(len(s.hidden) + 1))
	hidden := filepath.Join(dir, fmt.Sprintf(".%s.%d.partial", base, os.Getpid()))
	mode := os.FileMode(0o666)
	if replaced, err := os.Stat(s.name(len(s.hidden) + 1)); err == nil {
		mode = replaced.Mode().Perm()
	}
	if s.file, err = os.OpenFile(hidden, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode); err != nil {
		return fmt.Errorf("cannot write in %s: %w", cmp.Or(dir, "this folder"), errors.Unwrap(err))
	}
	s.hidden = append(s.hidden, hidden)
	s.compressor, err = codec.NewWriter(s.file, s.pattern)
	s.lines = &lines{to: s.compressor, array: s.array}
	return err
}

func (s *series) finish() error {
	return errors.Join(s.lines.end(), s.compressor.Close(), s.file.Sync(), s.file.Close())
}

// publish removes an earlier series, then names the first and last files before those between, so
// that a crash leaves a gap that a load reports, not a mixture or a short series.
func (s *series) publish() (names []string, err error) {
	const widestGap = 1000
	for index, last := 2, 1; s.name(index) != s.pattern && index-last < widestGap; index++ {
		if err := os.Remove(s.name(index)); err == nil {
			last = index
		} else if !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
	}
	names = make([]string, len(s.hidden))
	for k := range names {
		i := (len(names) - k) % len(names)
		names[i] = s.name(i + 1)
		if err := errors.Join(os.Rename(s.hidden[i], names[i]), durable.SyncDir(filepath.Dir(names[i]))); err != nil {
			return nil, err
		}
	}
	s.hidden = nil
	return names, nil
}

func (s *series) discard() {
	_ = s.file.Close()
	for _, hidden := range s.hidden {
		_ = os.Remove(hidden)
	}
}
