package source

import (
	"net/url"
	"path/filepath"
	"strings"
	"time"
)

// Series is a source with {date} or {index}, whose files each have a place in it.
type Series struct {
	// Key is the source as it was typed, made absolute. Its links are not followed, as they may be
	// repointed. What its query says of the files is in it as a hash.
	Key  string
	Name string // for people; free of secrets
}

// SeriesOf returns the Series of a source.
func SeriesOf(source string) *Series {
	parts := urlParts.FindStringSubmatch(source)
	if parts == nil {
		return &Series{Key: absolute(source), Name: source}
	}
	server := &url.URL{Scheme: strings.ToLower(parts[1]), RawQuery: parts[4]}
	if account, err := url.Parse("//" + parts[2]); err == nil {
		server.User = account.User
	}
	return &Series{Key: Redact(source) + querySuffix(identityQuery(server)), Name: Redact(source)}
}

// NameOn returns what the series is called on one day.
func (s *Series) NameOn(day time.Time) string { return WithDate(s.Name, day) }

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path // with no working folder, no relative path names a file
}

// AbsentDay is a day on which a series has no file.
type AbsentDay struct {
	Series   *Series
	Day      time.Time
	Unmarked []string // the markers that its files wait for, if it has some
}

// Numbered is the indexes that a series has, selected or not.
type Numbered struct {
	Series  *Series
	Day     string // if the series is one day of another
	Present []int64
}
