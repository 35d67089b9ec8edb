package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// match is a file that a pattern found.
type match struct {
	Info
	index   *int64 // what {index} matched
	series  string // the path with {index} in place of that
	members string // the pattern of those that are named, if it is an archive
}

var wildcards = regexp.MustCompile(`\*\*/|\*|\?|\[!?[^\]]+\]|\{index\}`)

// compilePattern turns a pattern, or one name of it, into an expression whose first group is the index.
// It also matches all that is in a folder which the pattern names.
func compilePattern(segment string) (*regexp.Regexp, error) { return compileBelow("", segment) }

// compileBelow is compilePattern for a pattern that follows some text, which has no wildcards.
func compileBelow(text, segment string) (*regexp.Regexp, error) {
	var expression strings.Builder
	expression.WriteString(regexp.QuoteMeta(text))
	end := 0
	for _, at := range wildcards.FindAllStringIndex(segment, -1) {
		expression.WriteString(regexp.QuoteMeta(segment[end:at[0]]))
		switch wildcard := segment[at[0]:at[1]]; wildcard {
		case "**/":
			expression.WriteString("(?:.*/)?")
		case "*":
			expression.WriteString("[^/]*?")
		case "?":
			expression.WriteString("[^/]")
		case IndexToken:
			expression.WriteString("([0-9]+)")
		default:
			expression.WriteString(strings.Replace(wildcard, "[!", "[^", 1))
		}
		end = at[1]
	}
	compiled, err := regexp.Compile("(?s)^" + expression.String() + regexp.QuoteMeta(segment[end:]) + "(?:/.*)?$")
	if err != nil {
		return nil, fmt.Errorf("%w: %q is not a valid pattern; check its brackets", ErrNoFiles, segment)
	}
	return compiled, nil
}

// search finds the files that one pattern names in one place.
type search struct {
	*place
	options      *Options
	keepsFolders bool // as matches, and does not enter them
	found        []match
	absence      error  // the last answer that something is not there
	success      *match // the marker with which Spark ends a folder
}

// find returns the files that a pattern names. Where it leads into an archive, that is the archive.
func (l *Listing) find(ctx context.Context, p *place, pattern string, options *Options) ([]match, error) {
	if archives := findArchives(ctx, p, pattern, options); len(archives) > 0 {
		return archives, nil
	}
	s := search{place: p, options: options}
	err := s.run(ctx, pattern)
	l.absence = nil
	if !p.isLocal() {
		l.absence = errors.Unwrap(s.absence) // without the name
	}
	if err != nil || len(s.found) > 0 || s.success == nil {
		return s.found, err
	}
	// A delivery of no records is still one, and its empty marker stands for it.
	s.success.Info, err = p.stat(ctx, s.success.Path)
	if err != nil || s.success.Size != 0 {
		return nil, err
	}
	return []match{*s.success}, nil
}

func (s *search) run(ctx context.Context, pattern string) error {
	wildcard := wildcards.FindStringIndex(pattern)
	if wildcard == nil || s.isLocal() && !strings.Contains(pattern, IndexToken) {
		// A name that exists means itself, whatever characters it has.
		info, err := s.stat(ctx, pattern)
		if err == nil {
			return s.take(ctx, match{Info: info}, 0)
		}
		if wildcard == nil {
			s.absence = err
			return ignoreAbsent(err)
		}
	}
	cut := strings.LastIndexByte(pattern[:wildcard[0]], '/') + 1
	err := s.descend(ctx, match{Path: pattern[:cut], series: pattern[:cut]}, strings.Split(pattern[cut:], "/"), 0)
	if errors.Is(err, errors.ErrUnsupported) {
		return s.probeIndexes(ctx, pattern)
	}
	return err
}

func ignoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Folders deeper than this are taken for a loop of links.
const maxFolderDepth = 32

// take accepts a file, or all that a folder holds.
func (s *search) take(ctx context.Context, m match, depth int) error {
	if m.IsDir && !s.keepsFolders {
		return s.descend(ctx, m, []string{"*"}, depth)
	}
	s.found = append(s.found, m)
	return nil
}

// descend matches the remaining names of a pattern against what is under a folder.
func (s *search) descend(ctx context.Context, dir match, segments []string, depth int) error {
	if depth > maxFolderDepth {
		return fmt.Errorf("%s: folders nest more than %d deep; is there a loop of links?", s.name(dir.Path), maxFolderDepth)
	}
	if len(segments) == 0 || segments[0] == "" {
		return s.take(ctx, dir, depth)
	}
	segment, rest := segments[0], segments[1:]
	if segment == "**" {
		if err := s.descend(ctx, dir, rest, depth); err != nil || len(rest) == 0 {
			return err
		}
		segment, rest = "*", segments
	}
	expression, err := compilePattern(segment)
	if err != nil {
		return err
	}
	prefix := wildcards.Split(segment, 2)[0]
	entries, err := s.list(ctx, cmp.Or(dir.Path, "."), prefix)
	if err != nil && dir.IsDir {
		return fmt.Errorf("%s is a folder that cannot be listed: %v", s.name(dir.Path), err) //nolint:errorlint // must not pass for an empty match
	}
	for _, entry := range entries {
		name := path.Base(entry.Path)
		if strings.HasSuffix(entry.Path, "//") { // a bucket's folder between two slashes
			name = ""
		}
		at := expression.FindStringSubmatchIndex(name)
		if at == nil || strings.HasPrefix(name, ".") && prefix == "" || s.options.Ignore != nil && s.options.Ignore(name) {
			continue
		}
		if prefix == "" && isMarker(name) {
			if name == successMarker && segment == "*" && len(rest) == 0 {
				s.success = &match{Info: entry, index: dir.index, series: dir.series}
			}
			continue
		}
		if entry.NeedsStat {
			stat, err := s.stat(ctx, entry.Path)
			if err != nil && len(rest) == 0 {
				return fmt.Errorf("%s is listed but cannot be read: %v", s.name(entry.Path), err) //nolint:errorlint // must not pass for an empty match
			}
			entry = stat
			if ignoreAbsent(err) != nil {
				return err
			}
		}
		if !entry.IsDir && len(rest) > 0 || entry.isStream || s.isIgnoredDir(entry) {
			continue
		}
		child := match{Info: entry, index: dir.index, series: path.Join(dir.series, name)}
		if len(at) > 2 {
			child.index = parseIndex(name[at[2]:at[3]])
			child.series = path.Join(dir.series, name[:at[2]]+IndexToken+name[at[3]:])
		} else if dir.index != nil {
			child.series = dir.series
		}
		if err := s.descend(ctx, child, rest, depth+1); err != nil {
			return err
		}
	}
	s.absence = cmp.Or(err, s.absence)
	return ignoreAbsent(err)
}

func (s *search) isIgnoredDir(entry Info) bool {
	if !entry.IsDir || !s.isLocal() {
		return false
	}
	dir, err := realPath(entry.Path)
	return err == nil && slices.ContainsFunc(s.options.IgnoreDirs, func(ignored string) bool {
		ignored, _ = realPath(ignored)
		return ignored == dir
	})
}
