package document

import (
	"bytes"
	"cmp"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// Kind names a value's type as a user thinks of it: all numbers are one kind, and so are all times.
func Kind(v bsoncore.Value) string {
	if _, isTime := AsTime(v); isTime {
		return "date"
	}
	switch {
	case v.IsNumber():
		return "number"
	case v.Type == bsoncore.TypeObjectID:
		return "objectid"
	case v.Type == bsoncore.TypeEmbeddedDocument:
		return "object"
	}
	return v.Type.String()
}

// Order compares two numbers, times or ObjectIDs, or two strings that hold integers or ISO 8601 dates.
// It reports false for other values, whose order as text would mislead, and for values of different kinds.
func Order(a, b bsoncore.Value) (int, bool) {
	if x, ok := AsInt(a); ok {
		if y, ok := AsInt(b); ok {
			return cmp.Compare(x, y), true
		}
	}
	if x, ok := Exact(a); ok {
		y, ok := Exact(b)
		if !ok {
			return 0, false
		}
		return x.Cmp(y), true
	}
	if x, ok := AsTime(a); ok {
		y, ok := AsTime(b)
		return x.Compare(y), ok
	}
	switch {
	case a.Type != b.Type:
		return 0, false
	case a.Type == bsoncore.TypeString:
		return orderText(Text(a), Text(b))
	case a.Type == bsoncore.TypeObjectID:
		return bytes.Compare(a.Data, b.Data), true
	}
	return 0, false
}

func orderText(a, b []byte) (int, bool) {
	if x, _, ok := ParseTime(a); ok {
		y, _, ok := ParseTime(b)
		return x.Compare(y), ok
	}
	x, xErr := strconv.ParseInt(string(a), 10, 64)
	y, yErr := strconv.ParseInt(string(b), 10, 64)
	return cmp.Compare(x, y), xErr == nil && yErr == nil
}
