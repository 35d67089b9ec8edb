package target

import (
	"slices"
	"strings"
)

// Pattern is the path of a collection: the names of collections and of documents in turn, parted by slashes.
// In a document's place, {field} stands for any. The pattern then names all the collections of that shape.
type Pattern string

// Steps returns its names.
func (p Pattern) Steps() []string { return strings.Split(string(p), "/") }

// FieldOf returns the field that a step stands for, if it is a placeholder in a document's place.
func FieldOf(step string, place int) (field string, isField bool) {
	if place%2 == 0 || len(step) < len("{x}") || step[0] != '{' ||
		strings.IndexAny(step[1:], "{}") != len(step)-2 || !strings.HasSuffix(step, "}") {
		return "", false
	}
	return step[1 : len(step)-1], true
}

// Fields returns those of its placeholders.
func (p Pattern) Fields() (fields []string) {
	for place, step := range p.Steps() {
		if field, isField := FieldOf(step, place); isField && !slices.Contains(fields, field) {
			fields = append(fields, field)
		}
	}
	return fields
}
