package shape

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// addRenames moves each field within the deepest object that its two paths share.
func (s *Shape) addRenames(assignments []string) error {
	for _, text := range assignments {
		from, to, err := assignment("--rename", text, "OLD=NEW")
		if err != nil {
			return err
		}
		if slices.Contains(strings.Split(to, "."), "") || from == to {
			return fmt.Errorf("--rename %q gives the field no new name", text)
		}
		s.renames = append(s.renames, [2]string{from, to})
		w := s.newWatch("--rename", from)
		s.steps = append(s.steps, func(_ *Shaper, dst, doc []byte) ([]byte, error) {
			dst, ok := appendRenamed(dst, document.Object(doc), from, to)
			if !ok {
				return dst, document.Errorf(from, "--rename cannot move it to %q, which is taken, "+
					"lies across an array or would get two values; --omit that field or choose another name", to)
			}
			if !w.matched.Load() && !bytes.Equal(dst, doc) {
				w.matched.Store(true)
			}
			return dst, nil
		})
	}
	return nil
}

func appendRenamed(dst []byte, container bsoncore.Value, from, to string) (_ []byte, ok bool) {
	isArray := container.Type == bsoncore.TypeArray
	if !isArray && !hasSharedParent(container.Data, from, to) {
		return appendMoved(dst, container.Data, from, to)
	}
	dst, start := document.Open(dst)
	for field := range document.Fields(container.Data) {
		fromRest, toRest := from, to
		switch {
		case isArray && document.IsContainer(field.Value):
		case !isArray && leadsTo(field, from) && leadsTo(field, to):
			fromRest = pathWithin(field, from)
			toRest = pathWithin(field, to)
		default:
			dst = append(dst, field.Raw...)
			continue
		}
		dst = document.AppendHeader(dst, field.Value.Type, field.Name)
		dst, ok = appendRenamed(dst, field.Value, fromRest, toRest)
		if !ok {
			return dst, false
		}
	}
	return document.Close(dst, start), true
}

// hasSharedParent reports whether both paths lead into one field. A field that is named by the whole
// of the old path goes before that.
func hasSharedParent(object []byte, from, to string) bool {
	if _, literal := document.Get(object, from); literal {
		return false
	}
	for field := range document.Fields(object) {
		if leadsTo(field, from) && leadsTo(field, to) {
			return true
		}
	}
	return false
}

// leadsTo reports whether a path goes on inside the field, whose name may hold dots itself.
func leadsTo(field document.Field, path string) bool {
	n := len(field.Name)
	return document.IsContainer(field.Value) && n < len(path) && path[n] == '.' && path[:n] == string(field.Name)
}

func pathWithin(field document.Field, path string) string { return path[len(field.Name)+1:] }

// crossesArray reports whether an array stands on the way to a path.
func crossesArray(object []byte, path string) bool {
	for field := range document.Fields(object) {
		if !leadsTo(field, path) {
			continue
		}
		if field.Value.Type == bsoncore.TypeArray || crossesArray(field.Value.Data, pathWithin(field, path)) {
			return true
		}
	}
	return false
}

func appendMoved(dst, object []byte, from, to string) ([]byte, bool) {
	_, literal := document.Get(object, from)
	switch {
	case !literal && !strings.Contains(from, "."):
		return append(dst, object...), true
	case !literal && crossesArray(object, from):
		return append(dst, object...), false
	case literal && !strings.Contains(to, "."): // it keeps its place
		_, taken := document.Get(object, to)
		dst, start := document.Open(dst)
		for field := range document.Fields(object) {
			if string(field.Name) == from {
				field.Name = []byte(to)
			}
			dst = document.AppendField(dst, field.Name, field.Value)
		}
		return document.Close(dst, start), !taken
	}
	var without pathTree
	var values []bsoncore.Value // several, where names with dots spell one path in two ways
	without.add(from, func(_ *Shaper, dst []byte, field document.Field) ([]byte, error) {
		values = append(values, field.Value)
		return dst, nil
	})
	rest, _ := without.pass(true)(nil, nil, object) // dropping cannot fail
	if len(values) == 0 {
		return append(dst, object...), true
	}
	_, taken := document.Lookup(rest, to)
	return document.AppendMerged(dst, rest, document.Nested(strings.Split(to, "."), values[0])), len(values) == 1 &&
		!taken && nonObjectOnPath(rest, to) == 0
}

// nonObjectOnPath returns the type of the value on the way to a path that is not an object, or 0.
func nonObjectOnPath(object []byte, path string) bsoncore.Type {
	name, rest, dotted := strings.Cut(path, ".")
	value, found := document.Get(object, name)
	if !dotted || !found {
		return 0
	}
	if value.Type != bsoncore.TypeEmbeddedDocument {
		return value.Type
	}
	return nonObjectOnPath(value.Data, rest)
}
