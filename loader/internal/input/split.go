package input

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/source"
)

// Split is a file that holds several collections.
type Split struct {
	format.Survey
	file     *source.File
	separate func() (format.PartOpener, error) // nil if each part reads the whole file
}

// neverSplit are the extensions of files that are not opened to look for collections in them.
var neverSplit = []string{"ndjson", "jsonl", "geojson", "csv", "tsv", "tab", "txt", "xml", "parquet", "bson"}

// Split returns nil for a file that is one collection. What it returns is valid until ctx ends.
func (o *Opener) Split(ctx context.Context, file *source.File) (_ *Split, err error) {
	extension := format.ExtensionOf(file.Name)
	if slices.Contains(neverSplit, extension) {
		return nil, nil
	}
	c := openContent(ctx, file, new(Traffic))
	defer c.close()
	s := &Split{file: file}
	switch kind := c.binary(o.options); {
	case kind != nil && kind.Survey != nil:
		err = s.survey(ctx, c, kind, o.options)
	case kind == nil && file.Identity != "" &&
		(extension == "json" || o.options.Format == "json" || o.options.Format == format.BackupFormat):
		s.Parts, err = format.SurveyBackup(c, file.Name, o.options, o.hints.Key)
	}
	if err != nil || s.Parts == nil {
		return nil, err
	}
	return s, nil
}

func (s *Split) survey(ctx context.Context, c *content, kind *format.Binary, options format.Options) (err error) {
	if s.file.Identity == "" { // it can be read only once
		whole, err := keep(ctx, c)
		if err != nil {
			return err
		}
		s.file = within(s.file, whole)
		c = openContent(ctx, s.file, new(Traffic))
		defer c.close()
		c.binary(options)
	}
	s.Survey, err = kind.Survey(c, options)
	if err != nil || kind.Separate == nil || len(s.Parts) < kind.FewestToSeparate {
		return err
	}
	s.separate = sync.OnceValues(func() (format.PartOpener, error) {
		c := openContent(ctx, s.file, new(Traffic))
		defer c.close()
		c.binary(options)
		whole, err := keep(ctx, c)
		if err != nil {
			return nil, err
		}
		return kind.Separate(ctx, whole, options)
	})
	return nil
}

// keep returns random access that lasts until ctx ends.
func keep(ctx context.Context, c *content) (*io.SectionReader, error) {
	whole, err := c.RandomAccess()
	if copied := c.copied; copied != nil {
		c.copied = nil
		context.AfterFunc(ctx, copied.Discard)
	}
	return whole, err
}

// within returns a file that is read from a copy.
func within(file *source.File, copied *io.SectionReader) *source.File {
	own := new(*file)
	own.Size = copied.Size()
	own.Open = func(context.Context) (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(copied, 0, copied.Size())), nil
	}
	own.ReadAt = func(_ context.Context, buffer []byte, offset int64) error {
		_, err := copied.ReadAt(buffer, offset)
		return err
	}
	return own
}

// FileOf returns the file as the collection of one part reads it. The parts are separated when the first is opened.
func (s *Split) FileOf(part format.Part) *source.File {
	own := new(*s.file)
	own.PartOffset = part.Offset
	if s.separate == nil {
		return own
	}
	own.ReadAt = nil
	own.Size = max(own.Size/int64(len(s.Parts)), -1)
	own.Open = func(context.Context) (io.ReadCloser, error) {
		open, err := s.separate()
		if err != nil {
			return nil, err
		}
		content, err := open(part.Name)
		return io.NopCloser(content), err
	}
	return own
}
