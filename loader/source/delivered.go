package source

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

// matchSet is what a source names on one day, or without any.
type matchSet struct {
	place    *place
	matches  []match
	unmarked []string // the markers that its other files wait for
}

// findMatches finds the files of a source that their markers vouch for. A day is delivered whole or not at all.
func (l *Listing) findMatches(ctx context.Context, source string, day time.Time, options *Options) (matchSet, error) {
	p, pattern, err := l.locate(ctx, WithDate(source, day), options)
	if err != nil {
		return matchSet{}, err
	}
	d := matchSet{place: p}
	d.matches, err = l.find(ctx, p, pattern, options)
	if err != nil || options.Marker == "" {
		return d, err
	}
	markers := markerSearch{
		place: p,
		name:  WithDate(options.Marker, day),
		top:   topFolder(source, pattern),
		holds: map[string]bool{},
	}
	// Markers are no data. But a lone _SUCCESS stays, as it stands for a delivery with no records.
	if isStandIn := len(d.matches) == 1 && markers.name == successMarker; !isStandIn {
		d.matches = slices.DeleteFunc(d.matches, func(m match) bool { return path.Base(m.Path) == markers.name })
	}
	var marked []match
	for _, m := range d.matches {
		isMarked, err := markers.hasMarker(ctx, m.Path)
		if err != nil {
			return d, err
		}
		if isMarked {
			marked = append(marked, m)
		} else {
			d.unmarked = append(d.unmarked, p.name(folderOf(m.Path)+markers.name))
		}
	}
	d.matches = marked
	d.unmarked = slices.Compact(d.unmarked)
	if HasDate(source) && len(d.unmarked) > 0 {
		d.matches = nil
	}
	return d, nil
}

// folderOf returns all up to the last slash. It cleans nothing, as a bucket's keys may have two in a row.
func folderOf(name string) string { return name[:strings.LastIndexByte(name, '/')+1] }

// topFolder returns the highest folder whose marker counts: the one that the pattern starts from, or the day's.
func topFolder(source, pattern string) string {
	top := strings.TrimSuffix(pattern, "/") + "/"
	if wildcard := wildcards.FindStringIndex(pattern); wildcard != nil {
		top = folderOf(pattern[:wildcard[0]])
	}
	dates := dateToken.FindAllStringIndex(Redact(source), -1)
	if dates == nil {
		return top
	}
	ofDay := pattern + "/"
	for range strings.Count(Redact(source)[dates[len(dates)-1][1]:], "/") {
		ofDay = folderOf(strings.TrimSuffix(ofDay, "/"))
	}
	return min(top, ofDay) // one is a prefix of the other, so this is the higher folder
}

// markerSearch asks once for each folder whether it holds the marker.
type markerSearch struct {
	place     *place
	name, top string
	holds     map[string]bool
}

// hasMarker reports whether a file's folder holds the marker, or one above it does.
func (s markerSearch) hasMarker(ctx context.Context, file string) (bool, error) {
	for folder := folderOf(file); ; folder = folderOf(strings.TrimSuffix(folder, "/")) {
		holds, isKnown := s.holds[folder]
		if !isKnown {
			_, err := s.place.stat(ctx, folder+s.name)
			if ignoreAbsent(err) != nil {
				return false, err
			}
			holds = err == nil
			s.holds[folder] = holds
		}
		if holds || len(folder) <= len(s.top) {
			return holds, nil
		}
	}
}

// newestDay returns the last of the days on which a source with {date} has been delivered, or else the last of all.
func (l *Listing) newestDay(ctx context.Context, sources []string, options *Options) (time.Time, error) {
	for _, day := range slices.Backward(options.Days) {
		for _, source := range sources {
			if !HasDate(source) {
				continue
			}
			found, err := l.findMatches(ctx, source, day, options)
			if err != nil || len(found.matches) > 0 {
				return day, err
			}
			if len(found.unmarked) > 0 {
				options.Notify(fmt.Sprintf("%s is passed over, as %s is missing", day.Format(time.DateOnly), found.unmarked[0]))
			}
		}
	}
	return options.Days[len(options.Days)-1], nil
}

func (l *Listing) addDays(ctx context.Context, source string, options *Options) error {
	if someDay := time.Unix(0, 0); WithDate(source, someDay) == WithDate(source, someDay.AddDate(1, 1, 1)) {
		return fmt.Errorf("%w: the layout in %s has no part of a date; write it as in {date:YYYY/MM/DD}",
			ErrNoFiles, Redact(source))
	}
	series := SeriesOf(source)
	l.Dated = append(l.Dated, series)
	exists := options.IsKnown != nil && options.IsKnown(series) || options.MayLackDays && mayExist(source)
	lastName := series.Name
	for _, day := range options.Days {
		found, err := l.findMatches(ctx, source, day, options)
		if err != nil {
			return err
		}
		hasFiles, err := l.addMatches(ctx, found, File{Dated: series, Day: day.Format(time.DateOnly)}, options)
		if err != nil {
			return err
		}
		if !hasFiles {
			l.AbsentDays = append(l.AbsentDays, AbsentDay{Series: series, Day: day, Unmarked: found.unmarked})
		}
		exists = exists || hasFiles || len(found.unmarked) > 0
		lastName = series.NameOn(day)
	}
	if !exists {
		return l.nothingMatches(lastName)
	}
	return nil
}

// mayExist reports false for a source whose fixed folder is not on this machine, as that is a mistyped path.
func mayExist(source string) bool {
	if urlParts.MatchString(source) {
		return true
	}
	_, err := os.Stat(fixedFolder(source) + ".")
	return err == nil
}
