package shape

import (
	"fmt"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/convert"
	"github.com/docload/docload/loader/document"
)

// addTypes converts in one pass, and starts another where a path overlaps an earlier one, so that
// "tags=json" can be followed by "tags.at=date".
func (s *Shape) addTypes(assignments []string, decimalMark string) error {
	var tree *pathTree
	for _, text := range assignments {
		path, name, err := assignment("--type", text, "PATH=TYPE")
		if err != nil {
			return err
		}
		t, err := convert.Parse(name)
		if err != nil {
			return fmt.Errorf("--type %s: %w", path, err)
		}
		if tree == nil || tree.overlaps(path) {
			tree = &pathTree{}
			s.steps = append(s.steps, tree.pass(true))
		}
		tree.add(path, s.watch("--type", path, typed(path, t.WithDecimalMark(decimalMark))))
		if t.IsString() {
			s.Literal = append(s.Literal, path)
		} else if t.KeepsDigits() {
			s.Exact = append(s.Exact, path)
		}
		s.Typed = append(s.Typed, path)
		if !t.AcceptsText() {
			s.NonText = append(s.NonText, path)
		}
		if t.WrapsInArray() {
			s.Arrays = append(s.Arrays, path)
		}
	}
	return nil
}

func typed(path string, t convert.Type) edit {
	var apply edit
	apply = func(s *Shaper, dst []byte, field document.Field) (_ []byte, err error) {
		header := len(dst)
		dst = document.AppendHeader(dst, field.Value.Type, field.Name)
		if field.Value.Type == bsoncore.TypeArray && !t.TakesWhole(field.Value.Data) {
			dst, start := document.Open(dst)
			for item := range document.Fields(field.Value.Data) {
				if dst, err = apply(s, dst, item); err != nil {
					return dst, err
				}
			}
			return document.Close(dst, start), nil
		}
		dst, kind, err := s.converter.Append(dst, t, field.Value, path)
		if err != nil {
			return dst, document.Under(path, err)
		}
		dst[header] = byte(kind)
		return dst, nil
	}
	return apply
}
