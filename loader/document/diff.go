package document

import (
	"bytes"
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// Change is a field that differs between two documents. An Old or New of no type means that it is absent.
type Change struct {
	Path     []string
	Old, New bsoncore.Value
}

func pathTo(parent []string, field Field) []string {
	return append(slices.Clip(parent), string(field.Name))
}

// Diff lists the deepest fields that differ, whatever their order. The changes point into both
// documents. Those under one object are adjacent.
func Diff(before, after []byte) []Change { return appendDiff(nil, nil, before, after) }

func appendDiff(changes []Change, parent []string, before, after []byte) []Change {
	inBefore := NewDraft(before)
	inAfter := NewDraft(after)
	for field := range Fields(after) {
		switch old := inBefore.Get(string(field.Name)); {
		case old.Equal(field.Value):
		case bothObjects(old, field.Value):
			changes = appendDiff(changes, pathTo(parent, field), old.Data, field.Value.Data)
		default:
			changes = append(changes, Change{Path: pathTo(parent, field), Old: old, New: field.Value})
		}
	}
	for field := range Fields(before) {
		if inAfter.find(field.Name) == nil {
			changes = append(changes, Change{Path: pathTo(parent, field), Old: field.Value})
		}
	}
	return changes
}

// FieldsToSet lists the deepest fields to set so that a document becomes, byte for byte, what merges
// have made of it. The changes point into neither document, so each Old has only its type. Those under
// one object are adjacent.
func FieldsToSet(before, merged []byte) []Change {
	changes, _ := appendFieldsToSet(nil, nil, before, merged)
	return changes
}

// FieldsToSetOrNil is FieldsToSet for any two documents. It returns nil if a field would have to be removed
// or moved, or an object be set whole.
func FieldsToSetOrNil(before, after []byte) []Change {
	changes, isEnough := appendFieldsToSet(nil, nil, before, after)
	if !isEnough || slices.ContainsFunc(changes, func(c Change) bool { return c.Old.Type == bsoncore.TypeEmbeddedDocument }) {
		return nil
	}
	return changes
}

// appendFieldsToSet reports false if the object has lost a field or its order, and must be set whole.
// That happens where one merge replaced it and a later one made it anew.
func appendFieldsToSet(changes []Change, parent []string, before, merged []byte) ([]Change, bool) {
	start := len(changes)
	rest := Elements(before)
	for field := range Fields(merged) {
		var old Field
		if len(rest) > 0 {
			old = ReadField(rest)
			rest = rest[len(old.Raw):]
			if !bytes.Equal(old.Name, field.Name) {
				return changes[:start], false
			}
		}
		isSet := bytes.Equal(old.Raw, field.Raw)
		if !isSet && bothObjects(old.Value, field.Value) {
			changes, isSet = appendFieldsToSet(changes, pathTo(parent, field), old.Value.Data, field.Value.Data)
		}
		if !isSet {
			changes = append(changes, Change{
				Path: pathTo(parent, field),
				Old:  bsoncore.Value{Type: old.Value.Type},
				New:  Clone(field.Value),
			})
		}
	}
	if len(rest) > 0 {
		return changes[:start], false
	}
	return changes, true
}

// Branches splits changes into the runs that share their path's name at the given depth.
func Branches(changes []Change, depth int) [][]Change {
	var branches [][]Change
	for len(changes) > 0 {
		n := 1
		for n < len(changes) && changes[n].Path[depth] == changes[0].Path[depth] {
			n++
		}
		branches = append(branches, changes[:n])
		changes = changes[n:]
	}
	return branches
}

// SameFields reports whether two documents have the same fields beside their IDs, in any order. Nil is no document.
func SameFields(a, b []byte) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return sameInAnyOrder(bsoncore.BuildDocumentValue(Body(a)), bsoncore.BuildDocumentValue(Body(b)))
}

func sameInAnyOrder(a, b bsoncore.Value) bool {
	if a.Equal(b) {
		return true
	}
	if a.Type != b.Type || len(a.Data) != len(b.Data) || !IsContainer(a) {
		return false
	}
	others := NewDraft(b.Data)
	for field := range Fields(a.Data) {
		if !sameInAnyOrder(field.Value, others.Get(string(field.Name))) {
			return false
		}
	}
	return true
}
