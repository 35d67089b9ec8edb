package shape

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/docload/docload/loader/document"
)

// watchedPath notes whether a setting's path has named a field in any record.
type watchedPath struct {
	flag, path string
	matched    atomic.Bool
}

// note reads before it writes, as every core calls it.
func (w *watchedPath) note() {
	if !w.matched.Load() {
		w.matched.Store(true)
	}
}

func (s *Shape) newWatch(flag, path string) *watchedPath {
	w := &watchedPath{flag: flag, path: path}
	s.watched = append(s.watched, w)
	return w
}

func (s *Shape) watch(flag, path string, e edit) edit {
	w := s.newWatch(flag, path)
	return func(shaper *Shaper, dst []byte, field document.Field) ([]byte, error) {
		w.note()
		return e(shaper, dst, field)
	}
}

// UnmatchedPaths returns a warning for each setting whose path has named no field so far.
func (s *Shape) UnmatchedPaths() (warnings []string) {
	for _, w := range s.watched {
		if !w.matched.Load() {
			warnings = append(warnings, fmt.Sprintf("%s %s: no record has a value there; %s", w.flag, w.path, s.remedy(w)))
		}
	}
	return warnings
}

func (s *Shape) remedy(w *watchedPath) string {
	const checkSpelling = "check the name and its case"
	originals := s.renamedTo(w.path)
	switch {
	case w.flag != "--rename" && len(originals) > 0:
		return w.flag + " takes the name that the file has, before --rename: " + strings.Join(originals, ", ")
	case w.flag == "--type" && slices.ContainsFunc(s.computations, func(c *computation) bool { return c.path == w.path }):
		return "--type comes before --compute, so give the type to the fields that this one is computed from"
	case w.flag == "--rename" && s.dropsFields:
		return checkSpelling + ", and that --select and --omit leave it in"
	}
	return checkSpelling
}

// renamedTo returns, in quotes, the file's names of the fields that --rename puts at or under a path.
func (s *Shape) renamedTo(path string) (originals []string) {
	results := []string{path}
	for _, rename := range s.renames {
		if strings.HasPrefix(rename[1], path+".") {
			results = append(results, rename[1])
		}
	}
	for _, result := range results {
		if original := s.Original(result); original != result {
			originals = append(originals, strconv.Quote(original))
		}
	}
	return slices.Compact(originals)
}
