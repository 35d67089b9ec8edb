package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
)

// Options say how sources are turned into files. The zero value serves for local files.
type Options struct {
	Index      Selection
	Days       Days      // what {date} stands for
	Stdin      io.Reader // what "-" stands for
	Dialers    map[string]Dialer
	Timeout    time.Duration // for one request to a server, or one silence in a transfer
	RetryFor   time.Duration
	Notify     func(message string)
	Ignore     func(name string) bool // names that no wildcard or walk takes
	IgnoreDirs []string               // local folders that no wildcard or walk enters
}

// ErrNoFiles says that a source names nothing that can be loaded.
var ErrNoFiles = errors.New("no file to load")

// Listing is what the sources named. Close it when its files have been read.
type Listing struct {
	Files       []File
	Gaps        []string // files and days that a series lacks
	FirstGapDay string   // the earliest day with a gap, if any

	places map[string]*place
	listed map[string]*place
	idle   transferPool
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
	return l, nil
}

// Close hangs up on the servers.
func (l *Listing) Close() {
	l.idle.trim(0)
	for _, p := range l.places {
		_ = p.files.Close() // nothing was written, so nothing can be lost
	}
}

func (l *Listing) addAll(ctx context.Context, sources []string, options *Options) error {
	for _, group := range groupByDating(sources) {
		if err := l.addGroup(ctx, group, options); err != nil {
			return err
		}
	}
	orderByDay(l.Files)

	var present []int64
	l.Files = slices.DeleteFunc(l.Files, func(file File) bool { return !options.Index.has(file.Index) })
	if len(l.Files) == 0 && len(options.Index) > 0 {
		return fmt.Errorf("%w: no file has an index in %v; check --index", ErrNoFiles, options.Index)
	}
	if len(options.Index) > 0 && len(l.Gaps) == 0 {
		for _, file := range l.Files {
			present = append(present, *file.Index)
		}
		for _, gap := range options.Index.missing(present) {
			l.Gaps = append(l.Gaps, "index "+gap.String())
		}
	}
	return nil
}

// addGroup adds the files of neighbouring sources.
func (l *Listing) addGroup(ctx context.Context, sources []string, options *Options) error {
	for _, source := range orderSources(sources) {
		found, err := l.addSource(ctx, source, options)
		if err != nil {
			return err
		}
		if !found {
			return fmt.Errorf("%w: nothing matches %s; check the path", ErrNoFiles, Redact(withDate(source, options.Days.To)))
		}
	}
	return nil
}

// addSource adds the files of one source, and reports whether there were any.
func (l *Listing) addSource(ctx context.Context, source string, options *Options) (found bool, err error) {
	if source == "-" && options.Stdin != nil {
		l.Files = append(l.Files, stream("stdin", options.Stdin))
		return true, nil
	}
	if !HasDate(source) {
		return l.addMatches(ctx, source, File{}, options)
	}
	if withDate(source, options.Days.From) == withDate(source, options.Days.From.AddDate(1, 1, 1)) {
		return false, fmt.Errorf("%w: the layout in %s has no part of a date; write it as in {date:YYYY/MM/DD}", ErrNoFiles, Redact(source))
	}
	for day := options.Days.From; !day.After(options.Days.To); day = day.AddDate(0, 0, 1) {
		dated := withDate(source, day)
		template, gaps := File{Pattern: PatternOf(source), Day: day.Format(time.DateOnly)}, len(l.Gaps)
		foundDay, err := l.addMatches(ctx, dated, template, options)
		if err != nil {
			return false, err
		}
		if isFinished := options.Days.IsFinished; !foundDay && isFinished != nil && isFinished(template.Pattern, template.Day) {
			foundDay = day.Equal(options.Days.To) || found
		} else if !foundDay {
			l.Gaps = append(l.Gaps, Redact(dated))
		}
		if len(l.Gaps) > gaps {
			l.FirstGapDay = min(cmp.Or(l.FirstGapDay, template.Day), template.Day)
		}
		found = found || foundDay
	}
	return found, nil
}

func (l *Listing) addMatches(ctx context.Context, source string, template File, options *Options) (bool, error) {
	p, pattern, err := l.locate(ctx, source, options)
	if err != nil {
		return false, err
	}
	s := search{place: p, options: options}
	if err := s.run(ctx, pattern); err != nil {
		return false, err
	}
	var found []File
	series := map[string][]int64{}
	for _, m := range s.found {
		files, err := l.filesOf(ctx, p, m, template)
		if err != nil {
			return false, err
		}
		found = append(found, files...)
		if m.index != nil {
			series[m.series] = append(series[m.series], *m.index)
		}
	}
	slices.SortFunc(found, func(a, b File) int { return CompareNaturally(a.Name, b.Name) })
	for _, file := range found {
		if earlier := l.listed[file.Identity]; file.Identity == "" || earlier == nil {
			l.Files, l.listed[file.Identity] = append(l.Files, file), p
		} else if earlier.rawQuery != p.rawQuery {
			return false, fmt.Errorf("%w: %s is named twice with only its token or signature differing, so the history could not tell the two apart; "+
				"add a parameter that does, such as part=2", ErrNoFiles, file.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(series)) {
		for _, gap := range options.Index.missing(series[name]) {
			l.Gaps = append(l.Gaps, strings.Replace(p.name(name), IndexToken, gap.String(), 1))
		}
	}
	return len(found) > 0, nil
}

// filesOf returns the file that was matched, or the members of an archive.
func (l *Listing) filesOf(ctx context.Context, p *place, m match, file File) (_ []File, err error) {
	file.Name, file.Index, file.Size, file.Stamp = p.name(m.Path), cmp.Or(m.index, lastNumber(m.Path)), m.Size, m.Stamp
	file.Open = func(ctx context.Context) (io.ReadCloser, error) { return p.open(ctx, m.Info, 0), nil }
	if m.isStream {
		return []File{file}, nil
	}
	if file.Identity, err = p.identity(m.Path); err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	if p.isZip(m.Info) {
		return l.members(ctx, p, m, file)
	}
	return []File{file}, nil
}
