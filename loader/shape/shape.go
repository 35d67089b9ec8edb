// Package shape changes documents between decoding and storing, alike for every format and target.
// The steps run in this order: types, group, the filter, compute, select and omit, rename, set, nested
// arrays. A filter that names a computed field follows compute.
package shape

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr"

	"github.com/docload/docload/loader/document"
)

// Options say how documents are shaped. Paths are dotted, reach into arrays, and name fields as
// the file has them. The JSON names are how the history notices a change.
type Options struct {
	Types        []string `json:"types,omitempty"` // PATH=TYPE
	Where        string   `json:"-"`
	Select       []string `json:"select,omitempty"`
	Omit         []string `json:"omit,omitempty"`
	Rename       []string `json:"rename,omitempty"` // OLD=NEW
	Set          []string `json:"set,omitempty"`    // PATH=VALUE, where a value that is not JSON is text
	NestedArrays bool     `json:"nested_arrays,omitempty"`
	Group        []string `json:"group,omitempty"`   // NAME=COLUMNS
	Compute      []string `json:"compute,omitempty"` // PATH=EXPR
}

// Shape is a compiled set of Options. It may be shared between goroutines.
type Shape struct {
	options      Options
	grouping     *grouping // nil for none
	rowSteps     []step    // those before the grouping
	steps        []step
	computations []*computation
	expressions  []*expression // theirs, and the filter
	renames      [][2]string

	Typed          []string // the paths that have a --type
	Arrays         []string // those of the type array
	NonText        []string // those whose type cannot hold a word, so that NULL in a cell means no value
	Exact, Literal []string // see document.Values
	watched        []*watchedPath
	dropsFields    bool // by --select or --omit
}

// A step appends the changed document to dst. It returns nil to drop the record.
type step func(s *Shaper, dst, doc []byte) ([]byte, error)

// Compile checks the options and prepares their steps. For nativeTypes see document.Values.
func Compile(options Options, decimalMark string, nativeTypes bool) (*Shape, error) {
	shape := &Shape{}
	var err error
	if shape.grouping, err = shape.compileGrouping(options.Group); err != nil {
		return nil, err
	}
	if shape.grouping != nil {
		options = shape.grouping.adapt(options)
	}
	shape.options = options
	if err := shape.addTypes(options.Types, decimalMark); err != nil {
		return nil, err
	}
	if shape.grouping != nil {
		shape.rowSteps, shape.steps = shape.steps, nil
	}
	if err := shape.addExpressions(options, nativeTypes); err != nil {
		return nil, err
	}
	shape.addProjection(options.Select, true)
	shape.addProjection(options.Omit, false)
	if err := shape.addRenames(options.Rename); err != nil {
		return nil, err
	}
	if err := shape.addConstants(options.Set, nativeTypes); err != nil {
		return nil, err
	}
	if options.NestedArrays {
		shape.steps = append(shape.steps, func(_ *Shaper, dst, doc []byte) ([]byte, error) {
			return appendUnnested(dst, doc, false), nil
		})
	}
	return shape, nil
}

// addExpressions filters first if it can, so that a record which is left out cannot fail a computation.
func (s *Shape) addExpressions(options Options, nativeTypes bool) error {
	if err := s.compileComputations(options.Compute, nativeTypes); err != nil {
		return err
	}
	var filter *expression
	if options.Where != "" {
		var err error
		if filter, err = compileExpression(options.Where, expr.AsBool()); err != nil {
			return fmt.Errorf("--where: %w", err)
		}
	}
	filterAt := len(s.steps)
	for _, c := range s.computations {
		s.steps = append(s.steps, c.step)
		s.expressions = append(s.expressions, c.expression)
		if filter != nil && filter.mentions(document.TopField(c.path)) {
			filterAt = len(s.steps)
		}
	}
	if filter != nil {
		s.steps = slices.Insert(s.steps, filterAt, filter.keepMatches)
		s.expressions = append(s.expressions, filter)
	}
	if s.grouping == nil {
		return nil
	}
	return s.fitGrouping(options, filter)
}

// fitGrouping tells the grouping what the later steps make of its fields.
func (s *Shape) fitGrouping(options Options, filter *expression) (err error) {
	var computed []string
	for _, c := range s.computations {
		err = cmp.Or(err, s.grouping.checkMentions("--compute", c.expression, computed))
		computed = append(computed, document.TopField(c.path))
	}
	if filter != nil {
		err = cmp.Or(err, s.grouping.checkMentions("--where", filter, computed))
	}
	s.grouping.isDropped = func(name string) bool {
		isSelected := len(options.Select) == 0 ||
			slices.ContainsFunc(slices.Concat(options.Select, alwaysSelected), func(path string) bool {
				return document.IsWithin(path, name)
			})
		isRead := slices.ContainsFunc(s.expressions, func(e *expression) bool { return e.mentions(name) })
		return !isRead && (!isSelected || slices.Contains(options.Omit, name))
	}
	return err
}

// Original returns the path in the file of a field in the shaped document.
func (s *Shape) Original(path string) string {
	for _, rename := range slices.Backward(s.renames) {
		if document.IsWithin(path, rename[1]) {
			path = rename[0] + path[len(rename[1]):]
		}
	}
	return path
}

func assignment(flag, text, form string) (path, value string, err error) {
	path, value, found := strings.Cut(text, "=")
	if !found || path == "" || strings.ContainsRune(text, 0) {
		return "", "", fmt.Errorf("%s %q is not of the form %s", flag, text, form)
	}
	return path, value, nil
}
