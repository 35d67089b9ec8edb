package shape

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// An edit appends what becomes of one field: nothing, itself or another.
type edit func(s *Shaper, dst []byte, field document.Field) ([]byte, error)

// pathTree holds the edits of one pass over a document.
type pathTree struct {
	children map[string]*pathTree
	edit     edit
}

func (t *pathTree) add(path string, e edit) {
	for name := range strings.SplitSeq(path, ".") {
		if t.children == nil {
			t.children = map[string]*pathTree{}
		}
		if t.children[name] == nil {
			t.children[name] = &pathTree{}
		}
		t = t.children[name]
	}
	t.edit = e
}

// overlaps reports whether the tree has an edit at, above or below a path.
func (t *pathTree) overlaps(path string) bool {
	for name := range strings.SplitSeq(path, ".") {
		t = t.children[name]
		if t == nil || t.edit != nil {
			return t != nil
		}
	}
	return true
}

// child follows a field's name, which may hold dots itself.
func (t *pathTree) child(name []byte) *pathTree {
	if child := t.children[string(name)]; child != nil {
		return child
	}
	if first, rest, dotted := bytes.Cut(name, []byte(".")); dotted && t.children[string(first)] != nil {
		return t.children[string(first)].child(rest)
	}
	return nil
}

// pass makes a step of the tree. Fields off its paths are kept or dropped.
func (t *pathTree) pass(keepOthers bool) step {
	return func(s *Shaper, dst, doc []byte) ([]byte, error) {
		return t.appendEdited(s, dst, document.Object(doc), keepOthers)
	}
}

func (t *pathTree) appendEdited(s *Shaper, dst []byte, container bsoncore.Value, keepOthers bool) (_ []byte, err error) {
	dst, start := document.Open(dst)
	isArray := container.Type == bsoncore.TypeArray
	items := int64(0)
	for field := range document.Fields(container.Data) {
		node := t
		if !isArray {
			node = t.child(field.Name)
		}
		switch {
		case node != nil && node.edit != nil:
			dst, err = node.edit(s, dst, field)
		case node != nil && document.IsContainer(field.Value):
			name := field.Name
			if isArray && !keepOthers { // items may have been dropped
				name = strconv.AppendInt(nil, items, 10)
				items++
			}
			dst, err = node.appendEdited(s, document.AppendHeader(dst, field.Value.Type, name), field.Value, keepOthers)
		case keepOthers:
			dst = append(dst, field.Raw...)
		}
		if err != nil {
			return dst, err
		}
	}
	return document.Close(dst, start), nil
}

func keep(_ *Shaper, dst []byte, field document.Field) ([]byte, error) {
	return append(dst, field.Raw...), nil
}

func drop(_ *Shaper, dst []byte, _ document.Field) ([]byte, error) { return dst, nil }

// alwaysSelected are the fields that say where a record goes. Like computed ones, they stay unless they are omitted.
var alwaysSelected = []string{document.IDField, document.PathField, document.RootField}

// addProjection keeps or drops the paths.
func (s *Shape) addProjection(paths []string, selects bool) {
	if len(paths) == 0 {
		return
	}
	s.dropsFields = true
	tree := &pathTree{}
	flag := "--omit"
	e := edit(drop)
	if selects {
		flag, e = "--select", keep
		for _, name := range alwaysSelected {
			tree.add(name, keep)
		}
		for _, c := range s.computations {
			tree.add(c.path, keep)
		}
	}
	for _, path := range paths {
		isCovered := slices.ContainsFunc(paths, func(outer string) bool {
			return outer != path && document.IsWithin(path, outer)
		})
		if !isCovered {
			tree.add(path, s.watch(flag, path, e))
		}
	}
	s.steps = append(s.steps, tree.pass(!selects))
}
