package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/docload/docload/internal/codec"
)

// Options say how sources are turned into files. The zero value serves for local files.
type Options struct {
	Index Selection
	Days  []time.Time // what {date} stands for, in order
	// NewestOnly takes only the last of those days that has files.
	NewestOnly bool
	// MayLackDays says that a source with {date} may have no file on any of them.
	MayLackDays bool
	// Marker, if set, is the file that a folder must hold for its files to count.
	Marker string
	// IsKnown, if set, tells the series with {date} that have had files, and so may have none now.
	IsKnown    func(*Series) bool
	Stdin      io.Reader // what "-" stands for
	Dialers    map[string]Dialer
	Timeout    time.Duration // for one request to a server, or one silence in a transfer
	RetryFor   time.Duration
	Notify     func(message string)
	Ignore     func(name string) bool // names that no wildcard or walk takes
	IsRejects  func(name string) bool // tells the files that hold another's rejects
	IgnoreDirs []string               // local folders that no wildcard or walk enters
}

// ErrNoFiles says that a source names nothing that can be loaded.
var ErrNoFiles = errors.New("no file to load")

// Listing is what the sources named. Close it when its files have been read.
type Listing struct {
	Files      []*File
	Dated      []*Series
	AbsentDays []AbsentDay
	Numbered   []Numbered
	Days       []time.Time // that were looked at
	Unmarked   []string    // the markers that files without a day wait for

	places  map[string]*place
	listed  map[string]*place
	idle    transferPool
	isPart  bool  // so the places are another listing's
	sources int32 // how many have been searched
	// absence is what a server said of the last source, if it said that something is not there.
	absence error
}

// Discover finds the files that the sources name, in the order in which they are to be loaded.
// Archives go on using ctx when their members are read.
func Discover(ctx context.Context, sources []string, options Options) (*Listing, error) {
	options.Timeout = cmp.Or(options.Timeout, time.Minute)
	if options.Notify == nil {
		options.Notify = func(string) {}
	}
	l := &Listing{places: map[string]*place{}, listed: map[string]*place{}}
	if err := l.addAll(ctx, sources, &options); err != nil {
		l.Close()
		return nil, err
	}
	l.listed = nil
	return l, nil
}

// Part returns a listing of some of its files, with all else that it has found. That is valid until this one is closed.
func (l *Listing) Part(files []*File) *Listing {
	return &Listing{
		Files: files, Dated: l.Dated, AbsentDays: l.AbsentDays, Numbered: l.Numbered, Days: l.Days, Unmarked: l.Unmarked,
		places: l.places, isPart: true,
	}
}

// Close hangs up on the servers.
func (l *Listing) Close() {
	l.idle.trim(0)
	if l.isPart {
		return
	}
	for _, p := range l.places {
		_ = p.files.Close() // nothing was written, so nothing can be lost
	}
}

func (l *Listing) addAll(ctx context.Context, sources []string, options *Options) error {
	if options.NewestOnly {
		day, err := l.newestDay(ctx, sources, options)
		if err != nil {
			return err
		}
		options.Days = []time.Time{day}
	}
	l.Days = options.Days
	for _, group := range groupByDating(sources) {
		if err := l.addGroup(ctx, group, options); err != nil {
			return err
		}
	}
	orderByDay(l.Files)
	l.Files = slices.DeleteFunc(l.Files, func(file *File) bool { return !options.Index.Has(file.Index) })
	l.dropMarkers()
	// If every day is absent, that is reported as missing days, and --index is not to blame.
	someDayHadFiles := len(l.AbsentDays) < max(len(l.Dated)*len(l.Days), 1)
	if len(l.Files)+len(l.Unmarked) == 0 && len(options.Index) > 0 && someDayHadFiles {
		return fmt.Errorf("%w: no file has an index in %v; check --index", ErrNoFiles, options.Index)
	}
	return nil
}

// addGroup adds the files of neighbouring sources.
func (l *Listing) addGroup(ctx context.Context, sources []string, options *Options) error {
	for _, source := range orderSources(sources) {
		if err := l.addSource(ctx, source, options); err != nil {
			return err
		}
	}
	return nil
}

func (l *Listing) addSource(ctx context.Context, source string, options *Options) error {
	l.sources++
	if source == "-" && options.Stdin != nil {
		l.Files = append(l.Files, stream("stdin", options.Stdin))
		return nil
	}
	if HasDate(source) {
		return l.addDays(ctx, source, options)
	}
	found, err := l.findMatches(ctx, source, time.Time{}, options)
	if err != nil {
		return err
	}
	l.Unmarked = append(l.Unmarked, found.unmarked...)
	hasFiles, err := l.addMatches(ctx, found, File{}, options)
	if err == nil && !hasFiles && len(found.unmarked) == 0 {
		return l.nothingMatches(Redact(source))
	}
	return err
}

func (l *Listing) nothingMatches(name string) error {
	if l.absence != nil {
		return fmt.Errorf("%w: nothing matches %s; check the path (%s)", ErrNoFiles, name, l.absence.Error())
	}
	return fmt.Errorf("%w: nothing matches %s; check the path", ErrNoFiles, name)
}

// addMatches adds the files of a delivery, and reports whether there were any.
func (l *Listing) addMatches(ctx context.Context, d matchSet, template File, options *Options) (bool, error) {
	p := d.place
	var found []*File
	numbered := map[string]*Numbered{}
	template.Source = l.sources
	// The files share one allocation. Singly, they would lie among the garbage of looking them up, and pin it.
	matched := slices.Repeat([]File{template}, len(d.matches))
	for i, m := range d.matches {
		files, err := l.filesOf(ctx, p, m, &matched[i])
		if err != nil {
			return false, err
		}
		for _, file := range files {
			file.IsRejects = options.IsRejects != nil && options.IsRejects(file.Name)
			found = append(found, file.File)
			if file.series == "" || file.Index == nil {
				continue
			}
			plain := codec.TrimExtension(file.series) // a file stays in its series when it is compressed
			if numbered[plain] == nil {
				numbered[plain] = &Numbered{
					Series: &Series{Key: p.unresolvedIdentity(plain), Name: p.name(file.series)},
					Day:    template.Day,
				}
			}
			series := numbered[plain]
			if len(series.Present) == 0 || series.Present[len(series.Present)-1] != *file.Index {
				series.Present = append(series.Present, *file.Index)
			}
			file.Numbered = series.Series
		}
	}
	slices.SortFunc(found, func(a, b *File) int { return CompareNaturally(a.Name, b.Name) })
	for _, file := range found {
		if earlier := l.listed[file.Identity]; file.Identity == "" || earlier == nil {
			l.Files = append(l.Files, file)
			l.listed[file.Identity] = p
		} else if earlier.rawQuery != p.rawQuery {
			return false, fmt.Errorf("%w: %s is named twice with only its token or signature differing, "+
				"so the history could not tell the two apart; "+
				"add a parameter that does, such as part=2", ErrNoFiles, file.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(numbered)) {
		l.Numbered = append(l.Numbered, *numbered[name])
	}
	return len(found) > 0, nil
}

// foundFile is a file with its path as its series has it, or "" if {index} did not match it.
type foundFile struct {
	*File
	series string
}

// filesOf fills in the file that was matched. It returns that file, or the members of an archive.
func (l *Listing) filesOf(ctx context.Context, p *place, m match, file *File) (_ []foundFile, err error) {
	itself := []foundFile{{File: file}}
	if m.index != nil {
		itself[0].series = m.series
	}
	file.Name = p.name(m.Path)
	file.Index = cmp.Or(m.index, LastNumber(m.Path))
	file.Size = m.Size
	file.Stamp = m.Stamp
	path := m.Path
	isPinned := m.Pinned
	isStream := m.isStream // all else is in the file, of which there may be many
	file.Open = func(ctx context.Context) (io.ReadCloser, error) {
		return p.open(ctx, Info{Path: path, Size: file.Size, Stamp: file.Stamp, Pinned: isPinned, isStream: isStream}, 0), nil
	}
	if isStream {
		return itself, nil
	}
	if file.Size > 0 && file.Stamp.Version != "" { // without a version, two reads could be of different files
		file.ReadAt = func(ctx context.Context, buffer []byte, offset int64) error {
			part := p.open(ctx, Info{
				Path:   path,
				Size:   file.Size,
				Stamp:  file.Stamp,
				Pinned: isPinned,
				End:    offset + int64(len(buffer)),
			}, offset)
			defer part.Close()
			_, err := io.ReadFull(part, buffer)
			return err
		}
	}
	if file.Identity, err = p.identity(m.Path); err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	if typed := p.unresolvedIdentity(m.Path); typed != file.Identity {
		file.Alias = typed
		file.LinkedAt = newestLink(typed)
	}
	if m.members != "" || p.isZip(m.Info) {
		return l.members(ctx, p, m, itself[0])
	}
	return itself, nil
}
