package shape

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
)

// grouping makes one document of several rows. Each row is dealt into parts: first the fields that the
// rows share, and then an item for each array.
type grouping struct {
	arrays  []string
	arrayOf map[string]string // by column
	columns columnTree
	// isDropped reports whether nothing is made of a top-level field, so that the rows may differ in it.
	isDropped func(name string) bool
}

// columnTree says which part each column goes to.
type columnTree struct {
	children map[string]*columnTree
	part     int
	watch    *watchedPath
}

func (t *columnTree) child(name string) *columnTree {
	if t.children == nil {
		t.children = map[string]*columnTree{}
	}
	if t.children[name] == nil {
		t.children[name] = &columnTree{}
	}
	return t.children[name]
}

// compileGrouping returns nil if there is none. Two assignments to one array add up.
func (s *Shape) compileGrouping(assignments []string) (*grouping, error) {
	if len(assignments) == 0 {
		return nil, nil
	}
	g := &grouping{arrayOf: map[string]string{}}
	for _, text := range assignments {
		array, columns, err := assignment("--group", text, "NAME=COLUMNS, as in lines=sku,qty")
		if err != nil {
			return nil, err
		}
		array = strings.TrimSpace(array)
		if array == "" || array == document.IDField || strings.Contains(array, ".") {
			return nil, fmt.Errorf("--group %q: give the array a plain name, and move it with --rename", text)
		}
		if !slices.Contains(g.arrays, array) {
			g.arrays = append(g.arrays, array)
		}
		for column := range strings.SplitSeq(columns, ",") {
			column = strings.TrimSpace(column)
			if column == "" || strings.Contains(column, "=") || g.overlaps(column) {
				return nil, fmt.Errorf("--group %q: name each column once, and give each array a --group of its own", text)
			}
			g.add(column, array, s.newWatch("--group", column))
		}
	}
	return g, nil
}

// add takes a column's name both as a path and as it stands, as a name may hold dots itself.
func (g *grouping) add(column, array string, watch *watchedPath) {
	nested := &g.columns
	for name := range strings.SplitSeq(column, ".") {
		nested = nested.child(name)
	}
	for _, node := range []*columnTree{nested, g.columns.child(column)} {
		node.part = 1 + slices.Index(g.arrays, array)
		node.watch = watch
	}
	g.arrayOf[column] = array
}

func (g *grouping) overlaps(path string) bool {
	for column := range g.arrayOf {
		if document.Overlap(path, column) {
			return true
		}
	}
	return false
}

// within returns where a path of a row is in the grouped document.
func (g *grouping) within(path string) string {
	for column, array := range g.arrayOf {
		if document.IsWithin(path, column) && (column != array || path == column) {
			return array + "." + path
		}
	}
	return path
}

// inRow is the reverse of within.
func (g *grouping) inRow(path string) string {
	if _, rest, _ := strings.Cut(path, "."); g.within(rest) == path {
		return rest
	}
	return path
}

// adapt lets the other options name a grouped column either way: as the file has it, or within its array.
func (g *grouping) adapt(options Options) Options {
	each := func(list []string, change func(string) string) (changed []string) {
		for _, text := range list {
			changed = append(changed, change(text))
		}
		return changed
	}
	unlessArray := func(path string) string {
		if slices.Contains(g.arrays, path) {
			return path
		}
		return g.within(path)
	}
	options.Select = each(options.Select, unlessArray)
	options.Omit = each(options.Omit, unlessArray)
	options.Types = each(options.Types, func(text string) string {
		path, _, _ := strings.Cut(text, "=")
		return g.inRow(path) + text[len(path):]
	})
	options.Rename = each(options.Rename, func(text string) string {
		from, to, isAssignment := strings.Cut(text, "=")
		array := strings.TrimSuffix(unlessArray(from), from)
		if !isAssignment || array == "" {
			return text
		}
		return array + from + "=" + array + strings.TrimPrefix(to, array)
	})
	return options
}

// checkMentions refuses an expression that looks for a column where it no longer is.
func (g *grouping) checkMentions(flag string, e *expression, computed []string) error {
	for name := range e.names {
		if array := g.arrayOf[name]; array != "" && !slices.Contains(g.arrays, name) && !slices.Contains(computed, name) {
			return fmt.Errorf("%s sees the grouped document, where %s is in each item of %s; "+
				"write it as in any(%[3]s, .%[2]s > 0) or sum(%[3]s, .%[2]s)", flag, name, array)
		}
	}
	return nil
}

// gathering is the memory in which a group is made.
type gathering struct {
	parts  [][]byte // of one row
	shared []byte   // a document
	arrays [][]byte // their elements
	counts []int
	doc    []byte
}

// gather returns the document of some rows that follow one another.
func (g *grouping) gather(s *Shaper, rows []byte) ([]byte, error) {
	m := &s.gathering
	if m.parts == nil {
		m.parts = make([][]byte, 1+len(g.arrays))
		m.arrays = make([][]byte, len(g.arrays))
		m.counts = make([]int, len(g.arrays))
	}
	for i := range m.arrays {
		m.arrays[i], m.counts[i] = m.arrays[i][:0], 0
	}
	for number := 1; len(rows) > 0; number++ {
		var row bsoncore.Document
		row, rows, _ = bsoncore.ReadDocument(rows)
		row, err := s.run(s.shape.rowSteps, row)
		if err == nil {
			err = g.addRow(m, row, number)
		}
		if err != nil {
			return nil, document.InRow(number, err)
		}
	}
	m.doc = append(m.doc[:0], m.shared[:len(m.shared)-1]...)
	for i, array := range g.arrays {
		if _, isTaken := document.Get(m.shared, array); isTaken {
			return nil, document.Errorf(array,
				"the rows have a field of this name, which --group gives its array; choose another name")
		}
		m.doc = bsoncore.BuildDocument(bsoncore.AppendHeader(m.doc, bsoncore.TypeArray, array), m.arrays[i])
	}
	if len(m.doc) > document.MaxBytes {
		return nil, document.ErrTooLarge
	}
	return document.Close(m.doc, 0), nil
}

func (g *grouping) addRow(m *gathering, row []byte, number int) error {
	for i := range m.parts {
		m.parts[i], _ = document.Open(m.parts[i][:0])
	}
	g.columns.splitRow(m.parts, row)
	for i := range m.parts {
		m.parts[i] = document.Close(m.parts[i], 0)
	}
	for i, item := range m.parts[1:] {
		if hasValue(item) {
			m.arrays[i] = append(document.AppendItemHeader(m.arrays[i], bsoncore.TypeEmbeddedDocument, m.counts[i]), item...)
			m.counts[i]++
		}
	}
	if number == 1 {
		m.shared = append(m.shared[:0], m.parts[0]...)
	}
	if bytes.Equal(m.shared, m.parts[0]) {
		return nil
	}
	return g.mergeShared(m, m.parts[0])
}

// splitRow appends each field of an object to its part. An object that loses all its fields to others is left out.
func (t *columnTree) splitRow(parts [][]byte, object []byte) {
	for field := range document.Fields(object) {
		switch column := t.children[string(field.Name)]; {
		case column != nil && column.part > 0:
			parts[column.part] = append(parts[column.part], field.Raw...)
			column.watch.note()
		case column != nil && field.Value.Type == bsoncore.TypeEmbeddedDocument:
			inner := make([][]byte, len(parts))
			column.splitRow(inner, field.Value.Data)
			for i, elements := range inner {
				if len(elements) > 0 {
					parts[i] = bsoncore.BuildDocumentElement(parts[i], string(field.Name), elements)
				}
			}
		default:
			parts[0] = append(parts[0], field.Raw...)
		}
	}
}

func hasValue(object []byte) bool {
	for field := range document.Fields(object) {
		if field.Value.Type != bsoncore.TypeNull {
			return true
		}
	}
	return false
}

// mergeShared adds the fields that a row has and the earlier ones lack. An empty cell disagrees with nothing, as
// many exports fill the shared columns only in a group's first row.
func (g *grouping) mergeShared(m *gathering, fields []byte) error {
	shared := document.NewDraft(m.shared)
	var added []byte
	for field := range document.Fields(fields) {
		switch earlier := shared.Get(string(field.Name)); {
		case field.Value.Type == bsoncore.TypeNull || earlier.Equal(field.Value):
		case earlier.Type == 0 || earlier.Type == bsoncore.TypeNull:
			added = append(added, field.Raw...)
		case !g.isDropped(string(field.Name)):
			return document.Errorf(string(field.Name), "it is %.60s here and %.60s in an earlier row of the same key; "+
				"make them agree, or add the column to --group or --omit",
				extjson.Show(field.Value), extjson.Show(earlier))
		}
	}
	if added != nil {
		m.shared = document.AppendMerged(nil, m.shared, bsoncore.BuildDocument(nil, added))
	}
	return nil
}
