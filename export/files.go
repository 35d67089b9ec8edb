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
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/source"
)

// Files exports to a file, compressed as its extension says. With split above zero it writes a series
// of files of that many documents, numbered from 1 where the name has {index}, in place of any earlier
// series of that name. No file gets its name until all are complete.
func Files(
	ctx context.Context, from loader.Target, options Options, name string, split int64,
) (count int64, names []string, err error) {
	s := &series{pattern: source.WithName(name, from.Name()), array: options.Array}
	defer s.discard()
	if count, err = s.write(ctx, from, options, split); err != nil {
		return count, nil, err
	}
	names, err = s.publish()
	return count, names, err
}

func checkName(name string, split int64) error {
	if (split > 0) != strings.Contains(name, source.IndexToken) {
		return loader.Usagef("--split and {index} in the output's name go together, as in -o 'pets_{index}.ndjson.zst' --split 100000")
	}
	if err := codec.CheckWritable(name); err != nil {
		return &loader.UsageError{Err: err}
	}
	if slices.Contains([]string{"xml", "zip", "xlsx", "parquet", "bson"}, format.ExtensionOf(name)) {
		return loader.Usagef("an export is JSON or a table; " +
			"name the file .ndjson, .json, .csv or .tsv, with .gz or .zst to compress it")
	}
	if stat, err := os.Stat(name); err == nil && (!stat.Mode().IsRegular() || isStandardOutput(stat)) {
		return loader.Usagef("%s is standard output or no plain file; name a file, or leave -o out and redirect the output", name)
	}
	return nil
}

// write fills the hidden files.
func (s *series) write(ctx context.Context, from loader.Target, options Options, split int64) (count int64, err error) {
	if err := checkName(s.pattern, split); err != nil {
		return 0, err
	}
	if err := reach(ctx, from, options); err != nil {
		return 0, err
	}
	delimiter := delimiters[format.ExtensionOf(s.pattern)]
	if delimiter != 0 && (options.Array || options.Canonical) || delimiter == 0 && options.RawCells {
		return 0, loader.Usagef("--array and --canonical are for JSON, and --raw-cells for a file named .csv or .tsv")
	}
	if err := s.start(); err != nil {
		return 0, err
	}
	add := func(line []byte) error {
		if s.lines.count == split && split > 0 {
			if err := errors.Join(s.finish(), s.start()); err != nil {
				return err
			}
		}
		return s.lines.add(line)
	}
	if delimiter == 0 {
		count, err = each(ctx, from, options, add)
	} else {
		count, err = eachRow(ctx, from, options, delimiter, s.setHeader, add)
	}
	if err != nil {
		return count, err
	}
	return count, s.finish()
}

func isStandardOutput(file os.FileInfo) bool {
	out, err := os.Stdout.Stat()
	return err == nil && os.SameFile(file, out)
}

// series writes files under hidden names, which no folder or pattern of a load takes.
type series struct {
	pattern string
	array   bool
	header  []byte // of a table, with its line break
	hidden  []string

	file       *os.File
	compressor io.WriteCloser
	lines      *lines
}

func (s *series) name(index int) string {
	return strings.ReplaceAll(s.pattern, source.IndexToken, strconv.Itoa(index))
}

// path follows a link, so that the file behind it is the one replaced.
func (s *series) path(index int) string {
	target, _ := filepath.EvalSymlinks(s.name(index))
	return cmp.Or(target, s.name(index))
}

// createHidden makes a file that is to take another's place, and has its permissions.
func createHidden(path, kind string) (*os.File, error) {
	dir, base := filepath.Split(path)
	mode := os.FileMode(0o666)
	replaced, statErr := os.Stat(path)
	if statErr == nil {
		mode = replaced.Mode().Perm()
	}
	file, err := os.OpenFile(filepath.Join(dir, fmt.Sprintf(".%s.%d.%s",
		base, os.Getpid(), kind)), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return nil, fmt.Errorf("cannot write in %s: %w", cmp.Or(dir, "this folder"), errors.Unwrap(err))
	}
	if statErr == nil {
		_ = file.Chmod(mode) // the umask may have narrowed it; some file systems have no modes
	}
	return file, nil
}

func (s *series) start() (err error) {
	if s.file, err = createHidden(s.path(len(s.hidden)+1), "partial"); err != nil {
		return err
	}
	s.hidden = append(s.hidden, s.file.Name())
	s.compressor, err = codec.NewWriter(s.file, s.pattern)
	s.lines = &lines{to: s.compressor, array: s.array, buffer: slices.Clone(s.header)}
	return err
}

// setHeader comes before the first line.
func (s *series) setHeader(header []byte) { s.header, s.lines.buffer = header, slices.Clone(header) }

func (s *series) finish() error {
	err := errors.Join(s.lines.end(), s.compressor.Close(), s.file.Sync(), s.file.Close())
	s.lines, s.compressor = nil, nil // a series may wait for hundreds of others
	return err
}

// publish names the first file last. Until then a failure mark has its place, so that no load takes
// what a crash leaves for a whole series.
func (s *series) publish() (names []string, err error) {
	hidden := s.hidden
	if s.name(1) != s.pattern {
		if err := s.markUnfinished(); err != nil {
			return nil, err
		}
		s.hidden = nil // they are now the only whole copy
		err = s.removeFrom(len(hidden) + 1)
	}
	names = make([]string, len(hidden))
	for i := len(hidden) - 1; i >= 0 && err == nil; i-- {
		names[i] = s.name(i + 1)
		err = rename(hidden[i], s.path(i+1))
	}
	if err != nil && s.hidden == nil {
		return nil, fmt.Errorf("%w; the files that lack their names are kept, such as %s", err, hidden[0])
	}
	return names, err
}

func (s *series) markUnfinished() error {
	mark, err := createHidden(s.path(1), "mark")
	if err != nil {
		return err
	}
	defer os.RemoveAll(mark.Name())
	_, err = mark.WriteString(failureMark + "\n")
	if err = errors.Join(err, mark.Sync(), mark.Close()); err != nil {
		return err
	}
	return rename(mark.Name(), s.path(1))
}

// removeFrom removes the surplus of an earlier series.
func (s *series) removeFrom(first int) error {
	const widestGap = 1000
	for index, last := first, first; index-last < widestGap; index++ {
		if err := os.Remove(s.name(index)); err == nil {
			last = index
		} else if !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}

func rename(from, to string) error {
	return errors.Join(os.Rename(from, to), durable.SyncDir(filepath.Dir(to)))
}

func (s *series) discard() {
	_ = s.file.Close()
	for _, hidden := range s.hidden {
		_ = os.Remove(hidden)
	}
}
