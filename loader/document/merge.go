package document

import (
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// index finds fields by name in linear time overall. Documents of one collection mostly share
// their field order, so it tries the next field before it builds a map.
type index struct {
	doc, next []byte
	byName    map[string]bsoncore.Value
}

func newIndex(doc []byte) index { return index{doc: doc, next: doc[4 : len(doc)-1]} }

func (x *index) get(name []byte) (bsoncore.Value, bool) {
	if len(x.next) > 0 {
		if field := ReadField(x.next); string(field.Name) == string(name) {
			x.next = x.next[len(field.Raw):]
			return field.Value, true
		}
	}
	if x.byName == nil {
		x.byName = map[string]bsoncore.Value{}
		for field := range Fields(x.doc) {
			x.byName[string(field.Name)] = field.Value
		}
	}
	value, ok := x.byName[string(name)]
	return value, ok
}

func bothObjects(a, b bsoncore.Value) bool {
	return a.Type == bsoncore.TypeEmbeddedDocument && b.Type == bsoncore.TypeEmbeddedDocument
}

// AppendMerged appends base with patch laid over it. Objects merge deeply; all else is replaced.
func AppendMerged(dst, base, patch []byte) []byte {
	dst, start := Open(dst)
	inPatch, inBase := newIndex(patch), newIndex(base)
	for field := range Fields(base) {
		switch value, ok := inPatch.get(field.Name); {
		case !ok:
			dst = append(dst, field.Raw...)
		case bothObjects(field.Value, value):
			dst = AppendMerged(AppendHeader(dst, value.Type, field.Name), field.Value.Data, value.Data)
		default:
			dst = AppendField(dst, field.Name, value)
		}
	}
	for field := range Fields(patch) {
		if _, ok := inBase.get(field.Name); !ok {
			dst = append(dst, field.Raw...)
		}
	}
	return Close(dst, start)
}

// Change is a field that differs between two documents. A zero Old or New means that it is absent.
type Change struct {
	Path     []string
	Old, New bsoncore.Value
}

// Diff lists the deepest fields that differ, whatever their order. The changes point into both
// documents. Those under one object are adjacent.
func Diff(before, after []byte) []Change { return appendDiff(nil, nil, before, after) }

func appendDiff(changes []Change, parent []string, before, after []byte) []Change {
	pathTo := func(field Field) []string { return append(slices.Clip(parent), string(field.Name)) }
	inBefore, inAfter := newIndex(before), newIndex(after)
	for field := range Fields(after) {
		switch old, _ := inBefore.get(field.Name); {
		case old.Equal(field.Value):
		case bothObjects(old, field.Value):
			changes = appendDiff(changes, pathTo(field), old.Data, field.Value.Data)
		default:
			changes = append(changes, Change{Path: pathTo(field), Old: old, New: field.Value})
		}
	}
	for field := range Fields(before) {
		if _, ok := inAfter.get(field.Name); !ok {
			changes = append(changes, Change{Path: pathTo(field), Old: field.Value})
		}
	}
	return changes
}

// Branches splits changes into the runs that share their path's name at the given depth.
func Branches(changes []Change, depth int) [][]Change {
	var branches [][]Change
	for len(changes) > 0 {
		n := 1
		for n < len(changes) && changes[n].Path[depth] == changes[0].Path[depth] {
			n++
		}
		branches, changes = append(branches, changes[:n]), changes[n:]
	}
	return branches
}
