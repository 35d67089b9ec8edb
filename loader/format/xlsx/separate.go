package xlsx

import (
	"context"
	"io"
	"strings"

	"github.com/docload/docload/loader/format"
)

// separatedMagic begins a sheet that has been separated from its workbook. The text of its table follows.
const separatedMagic = "\x00sheet\x00\x00"

// separate reads the strings once for all sheets. Each would otherwise go through those of all the others.
func separate(ctx context.Context, file *io.SectionReader, _ format.Options) (format.PartOpener, error) {
	w, err := workbookIn(file)
	if err != nil {
		return nil, err
	}
	const textsInMemory = 64 << 10 // little, as a job may keep hundreds of workbooks until its end
	common, err := w.openCommon(textsInMemory)
	if err != nil {
		return nil, err
	}
	err = common.strings.readAll()
	context.AfterFunc(ctx, common.strings.close)
	if err != nil {
		return nil, err
	}
	return func(name string) (io.Reader, error) {
		named, _, err := w.chosen(name)
		if err != nil {
			return nil, err
		}
		table, err := w.openTable(named[0], common)
		return io.MultiReader(strings.NewReader(separatedMagic), table), err
	}, nil
}

func openSeparated(content format.Content, options format.Options, hints format.Hints) (format.Reader, error) {
	if _, err := io.CopyN(io.Discard, content, int64(len(separatedMagic))); err != nil {
		return nil, err
	}
	return format.OpenSheet(content, describeSheet(hints.Part.Name), options, hints)
}
