package export

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/source"
)

// Backup is what Database has written.
type Backup struct {
	Documents   int64
	Collections []string
	Files       []string
	// LeftOut has what holds no documents of its own, such as views.
	LeftOut []string
	// Strays are the files that the output's name fits too, and that are not of this export.
	Strays []string
}

// Database is Files for every collection but the history, with all subcollections and exact types. The name
// must have {name}, and its folders are made. No file gets its name until all are complete.
func Database(
	ctx context.Context, database loader.Database, options Options, name string, split int64,
) (backup Backup, err error) {
	if !strings.Contains(filepath.Base(name), source.NameToken) {
		return backup, loader.Usagef("name a collection with --collection, " +
			"or export them all with {name} in the output's file name, as in -o 'dump/{name}.ndjson.zst'")
	}
	if err := checkName(name, split); err != nil {
		return backup, err
	}
	if backup.Collections, backup.LeftOut, err = loader.ListCollections(ctx, database, options.Retry); err != nil {
		return backup, err
	}
	if len(backup.Collections) == 0 {
		return backup, loader.Usagef("the database has no collection; check its name")
	}
	var all []*series
	for i, pattern := range fileNames(name, backup.Collections) {
		s := &series{pattern: pattern, array: options.Array}
		defer s.discard()
		count, err := s.writeWhole(ctx, database, backup.Collections[i], options, split)
		if err != nil {
			return backup, fmt.Errorf("collection %s: %w", backup.Collections[i], err)
		}
		all = append(all, s)
		backup.Documents += count
	}
	for _, s := range all {
		names, err := s.publish()
		if err != nil {
			return backup, err
		}
		backup.Files = append(backup.Files, names...)
	}
	backup.Strays = strays(name, backup.Files)
	return backup, nil
}

func (s *series) writeWhole(
	ctx context.Context, database loader.Database, collection string, options Options, split int64,
) (int64, error) {
	from, err := database.Collection(collection)
	if err != nil {
		return 0, err
	}
	if err := os.MkdirAll(filepath.Dir(s.pattern), 0o777); err != nil {
		return 0, err
	}
	options.Recursive = from.Limits().Path != ""
	options.keepsWidths = from.Limits().TypedIDs
	return s.write(ctx, from, options, split)
}

// fileNames keeps two collections apart whose names differ only in case, as many file systems would not.
func fileNames(pattern string, collections []string) (names []string) {
	spellings := map[string]int{}
	for _, collection := range collections {
		spellings[strings.ToLower(collection)]++
	}
	for _, collection := range collections {
		if spellings[strings.ToLower(collection)] > 1 {
			names = append(names, source.WithCaselessName(pattern, collection))
		} else {
			names = append(names, source.WithName(pattern, collection))
		}
	}
	return names
}

func strays(pattern string, written []string) (names []string) {
	dir, base := filepath.Split(pattern)
	fits := strings.NewReplacer(source.NameToken, "*", source.IndexToken, "*").Replace(base)
	entries, _ := os.ReadDir(filepath.Clean(dir)) // with {name} in the folder too there is none
	for _, entry := range entries {
		isFit, _ := filepath.Match(fits, entry.Name())
		if isFit && entry.Name()[0] != '.' && !slices.Contains(written, dir+entry.Name()) {
			names = append(names, dir+entry.Name())
		}
	}
	return names
}
