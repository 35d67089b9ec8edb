package shape

import (
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/cockroachdb/apd/v3"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
)

// exactValues takes values into a --compute and out again, so that their types survive.
type exactValues struct {
	values *document.Values
	// objects has the text of each map that was read. One that comes out again keeps its fields' order.
	objects map[unsafe.Pointer][]byte
}

// opaque is a value that an expression can only pass on, compare and show.
type opaque struct{ value bsoncore.Value }

func (o opaque) String() string {
	if o.value.Type == bsoncore.TypeObjectID {
		return hex.EncodeToString(o.value.Data)
	}
	return extjson.Show(o.value)
}

// MarshalText is for toJSON.
func (o opaque) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

func (x *exactValues) read(v bsoncore.Value) any {
	switch v.Type {
	case bsoncore.TypeInt64:
		if n := v.Int64(); n == int64(int32(n)) { // an int of this size would come out narrower
			return n
		}
		return plain(v)
	case bsoncore.TypeInt32, bsoncore.TypeDouble, bsoncore.TypeString, bsoncore.TypeBoolean, bsoncore.TypeNull:
		return plain(v)
	case bsoncore.TypeDecimal128:
		number, _, _ := apd.NewFromString(document.AsDecimal(v).String()) // it reads all that the driver writes
		return number
	case bsoncore.TypeArray:
		items := []any{}
		for item := range document.Fields(v.Data) {
			items = append(items, x.read(item.Value))
		}
		return items
	case bsoncore.TypeEmbeddedDocument:
		fields := map[string]any{}
		for field := range document.Fields(v.Data) {
			fields[string(field.Name)] = x.read(field.Value)
		}
		x.objects[reflect.ValueOf(fields).UnsafePointer()] = v.Data
		return fields
	}
	if t, isTime := document.AsTime(v); isTime {
		return t
	}
	return opaque{v}
}

// append appends the data of a result. Its error completes "the expression gives".
func (x *exactValues) append(dst []byte, result any, path string, depth int) (_ []byte, kind bsoncore.Type, err error) {
	switch v := result.(type) {
	case nil:
		return dst, bsoncore.TypeNull, nil
	case bool:
		return bsoncore.AppendBoolean(dst, v), bsoncore.TypeBoolean, nil
	case int64:
		return bsoncore.AppendInt64(dst, v), bsoncore.TypeInt64, nil
	case float64:
		return bsoncore.AppendDouble(dst, v), bsoncore.TypeDouble, nil
	case *apd.Decimal:
		dst, err = document.AppendDecimal(dst, v.String())
		return dst, bsoncore.TypeDecimal128, err
	case string:
		if !utf8.ValidString(v) {
			return dst, 0, errors.New("text that is not valid UTF-8; keep it encoded")
		}
		return bsoncore.AppendString(dst, v), bsoncore.TypeString, nil
	case time.Time:
		dst, kind = x.values.AppendTime(dst, v, []byte(path))
		return dst, kind, nil
	case time.Duration:
		return dst, 0, errors.New("a duration, which no database stores; take its .Seconds() or .Hours()")
	case opaque:
		return append(dst, v.value.Data...), v.value.Type, nil
	}
	if depth > document.MaxDepth || len(dst) > document.MaxBytes {
		return dst, 0, errors.New("more than a document can hold; compute less")
	}
	switch v := reflect.ValueOf(result); {
	case v.CanInt():
		dst, kind = document.AppendInt(dst, v.Int())
		return dst, kind, nil
	case v.Kind() == reflect.Slice:
		dst, err = x.appendFields(dst, v.Len(), path, depth, func(i int) (string, any) {
			return fmt.Sprint(i), v.Index(i).Interface()
		})
		return dst, bsoncore.TypeArray, err
	case v.Kind() == reflect.Map && x.objects[v.UnsafePointer()] != nil:
		return append(dst, x.objects[v.UnsafePointer()]...), bsoncore.TypeEmbeddedDocument, nil
	case v.Kind() == reflect.Map:
		pairs := sortedPairs(v)
		dst, err = x.appendFields(dst, len(pairs), path, depth, func(i int) (string, any) {
			return pairs[i].name, pairs[i].value
		})
		return dst, bsoncore.TypeEmbeddedDocument, err
	}
	return dst, 0, fmt.Errorf("a value of the type %T, which no database stores; make it text with string()", result)
}

func (x *exactValues) appendFields(
	dst []byte, count int, path string, depth int, field func(int) (name string, value any),
) ([]byte, error) {
	dst, start := document.Open(dst)
	var previous string
	for i := range count {
		name, value := field(i)
		if strings.ContainsRune(name, 0) || !utf8.ValidString(name) || i > 0 && name == previous {
			return dst, fmt.Errorf("an object in which the name %q is there twice, or cannot be stored; give it other keys", name)
		}
		header := len(dst)
		out, kind, err := x.append(document.AppendHeader(dst, 0, []byte(name)), value, path, depth+1)
		if err != nil {
			return dst, err
		}
		dst, previous = out, name
		dst[header] = byte(kind)
	}
	return document.Close(dst, start), nil
}

// pair is a member of a map.
type pair struct {
	name       string
	key, value any
}

// sortedPairs puts a map in order, as Go's own differs from run to run.
func sortedPairs(object reflect.Value) (pairs []pair) {
	for key, value := range object.Seq2() {
		pairs = append(pairs, pair{name: fmt.Sprint(key.Interface()), key: key.Interface(), value: value.Interface()})
	}
	slices.SortFunc(pairs, func(a, b pair) int { return strings.Compare(a.name, b.name) })
	return pairs
}
