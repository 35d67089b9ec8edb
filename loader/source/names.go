package source

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// fixedFolder returns the folders of a local source that come before its first wildcard.
func fixedFolder(source string) string {
	return source[:strings.LastIndexAny(source[:strings.IndexAny(source+"*", "{*?[")], `/\`)+1]
}

// PatternOf returns the name under which history format 1 stored a source. Only the upgrade uses it.
// The links before the first wildcard are followed, and a URL is as Redact gives it.
func PatternOf(source string) string {
	if urlParts.MatchString(source) {
		return Redact(source)
	}
	dir, err := realPath(fixedFolder(source))
	if err != nil {
		return source // there is no such folder, and so no file
	}
	return dir + "/" + source[len(fixedFolder(source)):]
}

// Names tells the identities that some sources name, whether or not those files still exist.
type Names []sourceName

// sourceName is one source on one day.
type sourceName struct {
	pattern *regexp.Regexp
	literal *regexp.Regexp // takes its wildcards for text; nil for a URL
	query   string         // see querySuffix
}

// NamesOf returns the Names of the sources on some days.
func NamesOf(sources []string, days []time.Time) (names Names, err error) {
	for _, source := range sources {
		ownDays := days
		if !HasDate(source) {
			ownDays = []time.Time{{}}
		}
		for _, day := range ownDays {
			name, err := nameOf(WithDate(source, day))
			if err != nil {
				return nil, err
			}
			names = append(names, name)
		}
	}
	return names, nil
}

func nameOf(source string) (name sourceName, err error) {
	if urlParts.MatchString(source) {
		server, pattern, err := splitURL(source)
		if err != nil {
			return name, err
		}
		pattern, name.query = cutQuery(placeOf(server).unresolvedIdentity(pattern))
		name.pattern, err = compilePattern(strings.TrimSuffix(pattern, "/"))
		return name, err
	}
	name.literal, err = compileBelow(withLinksFollowed(source), "")
	if err != nil || !wildcards.MatchString(source) {
		name.pattern = name.literal
		return name, err
	}
	folder := fixedFolder(source)
	name.pattern, err = compileBelow(withLinksFollowed(folder)+"/", path.Clean(filepath.ToSlash(source[len(folder):])))
	return name, err
}

// withLinksFollowed makes a path absolute, and follows the links in as much of it as still exists.
func withLinksFollowed(name string) string {
	full := absolute(name)
	for dir := full; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if followed, err := filepath.EvalSymlinks(dir); err == nil {
			return filepath.ToSlash(followed + full[len(dir):])
		}
	}
	return strings.TrimSuffix(filepath.ToSlash(full), "/")
}

// Has reports whether a source may name an identity, as a pattern or as it stands.
func (n Names) Has(identity string) bool {
	plain, query := cutQuery(identity)
	return slices.ContainsFunc(n, func(name sourceName) bool {
		return name.query == query && name.pattern.MatchString(plain) || name.isLiterally(identity)
	})
}

func (n sourceName) isLiterally(identity string) bool {
	return n.literal != nil && n.literal.MatchString(filepath.ToSlash(identity))
}

// Among returns the Names given that these files have existed. As in a load, a source that is a file's very
// name means that file, whatever characters it has.
func (n Names) Among(identities []string) Names {
	narrowed := slices.Clone(n)
	for i, name := range n {
		if slices.ContainsFunc(identities, name.isLiterally) {
			narrowed[i].pattern = name.literal
		}
	}
	return narrowed
}
