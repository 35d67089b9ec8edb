package shape

import (
	"encoding/json"
	"errors"
	"strconv"
	"time"
	"unsafe"

	"github.com/cockroachdb/apd/v3"
	"github.com/expr-lang/expr/builtin"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
)

// The library's conversions lose digits, or show Go's own notation. These take their place in a --compute.

func integer(v ...any) (any, error) {
	if asDecimal(v[0]) == nil {
		return builtin.Int(v[0]), nil
	}
	return toInteger(v[0])
}

func double(v ...any) (any, error) {
	if number, isDecimal := v[0].(*apd.Decimal); isDecimal {
		return number.Float64()
	}
	return builtin.Float(v[0]), nil
}

func text(v ...any) (any, error) {
	switch value := v[0].(type) {
	case nil:
		return nil, errors.New("string() has no text for a missing value")
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), nil
	case *apd.Decimal:
		return value.Text('f'), nil
	case time.Time:
		return value.Format(time.RFC3339Nano), nil
	case []any, map[string]any:
		return nil, errors.New("string() takes no array or object, but toJSON() does")
	}
	return builtin.String(v[0]), nil
}

func fromJSON(v any, nativeTypes bool) (any, error) {
	written, isText := v.(string)
	if !isText {
		return nil, errors.New("fromJSON() takes text")
	}
	data, kind, err := extjson.NewDecoder(&document.Values{Native: nativeTypes}).AppendValue(nil, []byte(written))
	if err != nil {
		return nil, err
	}
	values := exactValues{objects: map[unsafe.Pointer][]byte{}}
	return values.read(bsoncore.Value{Type: kind, Data: data}), nil
}

func toJSON(v ...any) (any, error) {
	written, err := json.Marshal(withPlainDecimals(v[0]))
	return string(written), err
}

func withPlainDecimals(v any) any {
	switch value := v.(type) {
	case *apd.Decimal:
		return json.Number(value.String())
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withPlainDecimals(item)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(value))
		for name, field := range value {
			fields[name] = withPlainDecimals(field)
		}
		return fields
	}
	return v
}

// groupName stands around the key of a groupBy.
const groupName = "groupName"

// comparableOf returns a key of a map, which is the same for equal values.
func comparableOf(v any) any {
	switch value := v.(type) {
	case int64:
		return int(value)
	case *apd.Decimal:
		reduced, _ := new(apd.Decimal).Reduce(value)
		return reduced.Text('f')
	case opaque:
		return value.String()
	}
	return v
}
