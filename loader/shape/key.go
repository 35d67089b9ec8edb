package shape

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docload/docload/loader/document"
)

// ForKey returns the options that give a single row its key fields and do nothing else, and the top-level
// fields that they read. Rows are grouped by that key.
func (s *Shape) ForKey(keyFields []string) (_ Options, inputs []string, err error) {
	options := Options{Rename: s.options.Rename, Set: s.options.Set}
	needed := map[string]bool{}
	for _, field := range keyFields {
		needed[s.Original(field)] = true
	}
	overlaps := func(path string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(needed)), func(other string) bool {
			return document.Overlap(path, other)
		})
	}
	for _, c := range slices.Backward(s.computations) {
		if !overlaps(c.path) {
			continue
		}
		if c.names[LineVariable] || c.names[RecordVariable] || c.wholeUses > 0 {
			return options, nil, errors.New("--group joins the rows that have one key, " +
				"so the key cannot be computed from $line, $record or all of $env")
		}
		options.Compute = slices.Insert(options.Compute, 0, c.text)
		maps.Copy(needed, c.names)
	}
	for path := range needed {
		if s.grouping != nil && (slices.Contains(s.grouping.arrays, document.TopField(path)) || s.grouping.within(path) != path) {
			return options, nil, fmt.Errorf("--group joins the rows that have one key, "+
				"so the key cannot be made of %s, which differs between them", path)
		}
		inputs = append(inputs, path, document.TopField(path))
	}
	for _, text := range s.options.Types {
		if path, _, _ := strings.Cut(text, "="); overlaps(path) {
			options.Types = append(options.Types, text)
		}
	}
	return options, inputs, nil
}

// Needed returns the paths of all the fields of a file that the result depends on, or nil if that may be any.
func (s *Shape) Needed() (paths []string) {
	if len(s.options.Select) == 0 {
		return nil
	}
	paths = slices.Concat(s.options.Select, alwaysSelected)
	for _, e := range s.expressions {
		if e.wholeUses > 0 {
			return nil
		}
		paths = slices.AppendSeq(paths, maps.Keys(e.names))
	}
	if s.grouping != nil {
		paths = slices.AppendSeq(paths, maps.Keys(s.grouping.arrayOf))
	}
	return paths
}
