package source

import (
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/docload/docload/internal/codec"
)

// NameToken stands for a file's Stem in a collection's name, and for a collection in a file's name.
const NameToken = "{name}"

const stemSeparators = "_-. "

var (
	lastExtension = regexp.MustCompile(`\.[A-Za-z][A-Za-z0-9]*$`)
	seriesNumber  = regexp.MustCompile(`[_. -]([0-9]{4}-[0-9]{2}-[0-9]{2}([_. -][0-9]+)?|[0-9]+)$`)
)

// FullStem returns a file's name without its folder and its extensions: that of its compression, and one more.
func FullStem(f *File) string { return percentDecoded(bareName(f.Name)) }

// Stem is FullStem without the file's place in its series. That is what {date} and {index} have matched in
// its name, or else a number or a day at its end, after a separator. It may be empty.
func Stem(f *File) string {
	full := bareName(f.Name)
	stem := full
	if f.Numbered != nil && strings.Contains(bareName(f.Numbered.Name), IndexToken) {
		stem = without(bareName(f.Numbered.Name), IndexToken)
	}
	hasLostIndex := stem != full
	if f.Dated != nil {
		stem = withoutDay(stem, f)
	}
	if !hasLostIndex {
		stem = seriesNumber.ReplaceAllString(stem, "")
	}
	return percentDecoded(stem)
}

// withoutDay heeds only the tokens in the last name of the file's source, which a layout may reach into.
func withoutDay(stem string, f *File) string {
	day, _ := time.Parse(time.DateOnly, f.Day)
	for _, at := range dateToken.FindAllStringIndex(f.Dated.Name, -1) {
		if after := dateToken.ReplaceAllString(f.Dated.Name[at[1]:], ""); !strings.Contains(after, "/") {
			stem = without(stem, path.Base(WithDate(f.Dated.Name[at[0]:at[1]], day)))
		}
	}
	return stem
}

func bareName(name string) string {
	return lastExtension.ReplaceAllString(codec.TrimExtension(path.Base(filepath.ToSlash(name))), "")
}

// without takes a piece out of a name, with the separator before it, or else the one after it.
func without(name, piece string) string {
	before, after, found := strings.CutLast(name, piece)
	if !found {
		return name
	}
	switch {
	case before != "" && strings.IndexByte(stemSeparators, before[len(before)-1]) >= 0:
		before = before[:len(before)-1]
	case before == "" && after != "" && strings.IndexByte(stemSeparators, after[0]) >= 0:
		after = after[1:]
	}
	return before + after
}

func percentDecoded(text string) string {
	if plain, err := url.PathUnescape(text); err == nil && utf8.ValidString(plain) {
		return plain
	}
	return text // a bare % means itself
}
