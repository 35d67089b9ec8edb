package document

import (
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// IsWithin reports whether a dotted path is another, or leads through it.
func IsWithin(path, outer string) bool {
	rest, hasPrefix := strings.CutPrefix(path, outer)
	return hasPrefix && (rest == "" || rest[0] == '.')
}

// Overlap reports whether one of two dotted paths is within the other.
func Overlap(a, b string) bool { return IsWithin(a, b) || IsWithin(b, a) }

// TopField returns the first name of a dotted path.
func TopField(path string) string {
	top, _, _ := strings.Cut(path, ".")
	return top
}

// Nested returns a document that holds one value at a path.
func Nested(path []string, value bsoncore.Value) []byte {
	if len(path) > 1 {
		value = Object(Nested(path[1:], value))
	}
	return bsoncore.BuildDocument(nil, bsoncore.AppendValueElement(nil, path[0], value))
}

// Below returns the rest of each path that begins with a name. It reports whether one ends there.
func Below(paths [][]string, name string) (rests [][]string, isNamed bool) {
	for _, path := range paths {
		switch {
		case path[0] != name:
		case len(path) == 1:
			isNamed = true
		default:
			rests = append(rests, path[1:])
		}
	}
	return rests, isNamed
}

// Without returns an object without the fields at some paths, and without the objects on them that are then empty.
func Without(object []byte, paths [][]string) []byte {
	dst, start := Open(make([]byte, 0, len(object)))
	for field := range Fields(object) {
		switch rests, isNamed := Below(paths, string(field.Name)); {
		case isNamed:
		case len(rests) > 0 && field.Value.Type == bsoncore.TypeEmbeddedDocument:
			if inner := Without(field.Value.Data, rests); len(inner) > bsoncore.EmptyDocumentLength {
				dst = append(AppendHeader(dst, field.Value.Type, field.Name), inner...)
			}
		default:
			dst = append(dst, field.Raw...)
		}
	}
	return Close(dst, start)
}

// AppendWith appends an object in which the field with a name has this value: in its place, or else last.
func AppendWith(dst, object []byte, name string, value bsoncore.Value) []byte {
	dst, start := Open(dst)
	isSet := false
	for field := range Fields(object) {
		if string(field.Name) == name {
			dst = AppendField(dst, field.Name, value)
			isSet = true
		} else {
			dst = append(dst, field.Raw...)
		}
	}
	if !isSet {
		dst = bsoncore.AppendValueElement(dst, name, value)
	}
	return Close(dst, start)
}
