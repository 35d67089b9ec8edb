package ledger

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/docload/docload/loader/history"
)

// inferredTypes are the types that a collection's CSV columns and XML elements were first given.
type inferredTypes struct {
	Header `bson:",inline"`
	Fields []inferredType `bson:"fields"` // a list, as a user's names cannot all be stored as names
}

type inferredType struct {
	Field string `bson:"field"`
	Type  string `bson:"type"`
}

const typesName = "types"

// AgreeTypes returns the collection's types, with the inferred ones added for fields that had none.
// If keep is set, it stores those additions first.
func (l *Ledger) AgreeTypes(ctx context.Context, inferred map[string]string, keep bool) (map[string]string, error) {
	for {
		stored, err := get[inferredTypes](ctx, l, typesName)
		if err != nil {
			return nil, err
		}
		agreed := map[string]string{}
		for _, field := range stored.Fields {
			agreed[field.Field] = field.Type
		}
		known := len(stored.Fields)
		for _, field := range slices.Sorted(maps.Keys(inferred)) {
			if agreed[field] == "" {
				agreed[field], stored.Fields = inferred[field], append(stored.Fields, inferredType{Field: field, Type: inferred[field]})
			}
		}
		if keep && len(stored.Fields) > known {
			err = save(ctx, l, stored)
		}
		if !errors.Is(err, history.ErrConflict) { // a conflict means that another run has made progress
			return agreed, err
		}
	}
}
