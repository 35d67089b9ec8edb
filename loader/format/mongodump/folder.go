package mongodump

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/docload/docload/internal/codec"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/source"
)

const dataEnding, metadataEnding = ".bson", ".metadata.json"

// Folder is what the files of dump folders among a listing's hold.
type Folder struct {
	format.Survey
	database string
	// Files are the listing's, less those of a dump that are not to be loaded.
	Files []*source.File
	// PartOf has the collection of each that has metadata.
	PartOf map[*source.File]format.Part
}

// ReadFolder finds the metadata beside each BSON file, whether or not the listing has it.
func ReadFolder(ctx context.Context, listing *source.Listing, namespace string) (*Folder, error) {
	folder := &Folder{Files: listing.Files, PartOf: map[*source.File]format.Part{}}
	if !mayHaveDump(ctx, listing) {
		return folder, nil
	}
	byPath := map[string]*source.File{}
	for _, file := range listing.Files {
		byPath[plainPath(file)] = file
	}
	described := map[*source.File]collection{}
	isDump := false
	var all []collection
	for _, file := range listing.Files {
		c, isOfDump, err := describe(ctx, listing, byPath, file)
		if err != nil {
			return nil, err
		}
		isDump = isDump || isOfDump
		if isOfDump || hasEnding(file, dataEnding) {
			described[file] = c
		}
		if c.lacksData || hasEnding(file, dataEnding) {
			all = append(all, c)
		}
	}
	if !isDump {
		return folder, nil
	}
	var err error
	if folder.database, folder.Survey, err = choose(all, namespace); err != nil {
		return nil, err
	}
	isChosen := map[string]bool{}
	for _, part := range folder.Parts {
		isChosen[part.Name] = true
	}
	folder.Files = slices.DeleteFunc(slices.Clone(listing.Files), func(file *source.File) bool {
		c, isOfDump := described[file]
		isLoaded := isOfDump && isChosen[c.name] && c.database == folder.database && hasEnding(file, dataEnding)
		if isLoaded {
			folder.PartOf[file] = format.Part{Name: c.name, Definition: c.definition}
		}
		return isOfDump && !isLoaded
	})
	return folder, nil
}

// mayHaveDump also knows one that was stopped before it had any data. Other programs name files as it does its metadata.
func mayHaveDump(ctx context.Context, listing *source.Listing) bool {
	if slices.ContainsFunc(listing.Files, func(f *source.File) bool { return hasEnding(f, dataEnding) }) {
		return true
	}
	at := slices.IndexFunc(listing.Files, func(f *source.File) bool { return hasEnding(f, metadataEnding) })
	if at < 0 || len(listing.Files) == 1 {
		return false
	}
	text, _ := readAll(ctx, listing.Files[at]) // its load reports a fault
	return bytes.Contains(text, []byte(`"indexes":[`)) && bytes.Contains(text, []byte(`"collectionName":`))
}

// plainPath returns a file's whole path, without the extension of its compression.
func plainPath(file *source.File) string { return codec.TrimExtension(file.Path()) }

// AskIfSeveral is for a job of one collection.
func (f *Folder) AskIfSeveral() error {
	parts := slices.CompactFunc(slices.SortedFunc(slices.Values(f.Parts), func(a, b format.Part) int {
		return strings.Compare(a.Name, b.Name)
	}),
		func(a, b format.Part) bool { return a.Name == b.Name })
	if len(parts) > 1 {
		return askWhichCollection(f.database, parts)
	}
	return nil
}

func hasEnding(file *source.File, ending string) bool {
	return strings.HasSuffix(codec.TrimExtension(file.Name), ending)
}

// describe reports false for a file that does not itself show that it is a dump's.
func describe(
	ctx context.Context, listing *source.Listing, byPath map[string]*source.File, file *source.File,
) (c collection, isOfDump bool, err error) {
	name := plainPath(file)
	c = collection{database: path.Base(path.Dir(name)), name: source.FullStem(file)}
	metadata := byPath[strings.TrimSuffix(name, dataEnding)+metadataEnding]
	switch at := strings.LastIndex(file.Identity, dataEnding); {
	case path.Base(name) == "prelude.json", strings.HasPrefix(c.name, bucketsPrefix):
		return c, true, nil
	case path.Base(name) == "oplog"+dataEnding && metadata == nil && len(listing.Files) > 1:
		return collection{name: "oplog"}, true, nil
	case hasEnding(file, metadataEnding) && byPath[strings.TrimSuffix(name, metadataEnding)+dataEnding] != nil:
		return c, true, nil // it is read for that file
	case hasEnding(file, metadataEnding):
		metadata = file
		c.name = strings.TrimSuffix(c.name, ".metadata")
		c.lacksData = true
	case !hasEnding(file, dataEnding):
		return c, false, nil
	case metadata == nil && at >= 0:
		metadata, err = listing.Look(ctx, file.Identity[:at]+metadataEnding+file.Identity[at+len(dataEnding):])
		if errors.Is(err, errors.ErrUnsupported) {
			err = nil
		}
	}
	if metadata == nil {
		c.lacksMetadata = true
		return c, false, err
	}
	text, err := readAll(ctx, metadata)
	if err == nil {
		err = c.describe(text)
	}
	if err != nil {
		return c, false, fmt.Errorf("%s: %w", metadata.Name, err)
	}
	return c, true, nil
}

func readAll(ctx context.Context, file *source.File) ([]byte, error) {
	raw, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer raw.Close()
	content, err := codec.NewReader(raw, file.Name)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(io.LimitReader(content, format.MaxRecordBytes))
}
