package shape

import (
	"fmt"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// keepMatches is the step that keeps the records for which an expression is true.
func (e *expression) keepMatches(s *Shaper, dst, doc []byte) ([]byte, error) {
	s.evaluator.take(e, doc, plain)
	result, err := s.evaluator.machine.Run(e.program, s.evaluator.fields)
	if err != nil {
		return nil, fmt.Errorf("--where cannot judge it: %s; give the field a type with --type, or a default with ??",
			firstLine(err))
	}
	if matches, _ := result.(bool); !matches {
		return nil, nil
	}
	return append(dst, doc...), nil
}

// plain returns a value as the expression library takes it.
func plain(v bsoncore.Value) any {
	if n, ok := document.AsInt(v); ok {
		return int(n)
	}
	if f, ok := document.AsFloat(v); ok {
		return f
	}
	if t, ok := document.AsTime(v); ok {
		return t
	}
	switch v.Type {
	case bsoncore.TypeNull:
		return nil
	case bsoncore.TypeBoolean:
		return v.Boolean()
	case bsoncore.TypeString:
		return v.StringValue()
	case bsoncore.TypeArray:
		items := []any{}
		for item := range document.Fields(v.Data) {
			items = append(items, plain(item.Value))
		}
		return items
	case bsoncore.TypeEmbeddedDocument:
		fields := map[string]any{}
		for field := range document.Fields(v.Data) {
			fields[string(field.Name)] = plain(field.Value)
		}
		return fields
	}
	return opaque{v}.String()
}
