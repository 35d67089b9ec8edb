// Package convert turns a value into the type that a user asked for, exactly or not at all.
package convert

import (
	"bytes"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
)

// Type is a type with its argument, as in date(YYYY-MM-DD).
type Type struct {
	name, argument string
	layout         string // of a date, as package time has it
	decimalMark    byte   // 0 where the user has not said
}

// Converter holds the memory that one goroutine reuses.
type Converter struct {
	values *document.Values
	json   *extjson.Decoder
	text   []byte
}

// New returns a Converter that makes its values, and counts its warnings, through values.
func New(values *document.Values) *Converter {
	return &Converter{values: values, json: extjson.NewDecoder(values)}
}

type request struct {
	*Converter
	Type
	dst   []byte
	value bsoncore.Value
	field string

	pointMayGroup bool // see document.Values
}

type conversion struct {
	apply     func(request) ([]byte, bsoncore.Type, error)
	arguments []string // those allowed; "*" allows any
}

var conversions = map[string]conversion{
	"string":    {apply: toString},
	"int":       {apply: toInt, arguments: []string{"32", "64"}},
	"double":    {apply: toDouble},
	"decimal":   {apply: toDecimal},
	"bool":      {apply: toBool},
	"date":      {apply: toDate, arguments: []string{"*"}},
	"objectid":  {apply: toObjectID},
	"binary":    {apply: toBinary, arguments: []string{"base64", "base32", "hex"}},
	"json":      {apply: fromJSON},
	"array":     {apply: toArray, arguments: []string{"*"}},
	"geopoint":  {apply: toGeoPoint, arguments: []string{"latlng", "lnglat"}},
	"reference": {apply: toReference, arguments: []string{"*"}},
	"vector":    {apply: toVector, arguments: []string{"float32"}},
}

// Parse reads NAME, NAME(ARGUMENT) or NAME:ARGUMENT.
func Parse(text string) (t Type, err error) {
	t.name = text
	if at := strings.IndexAny(text, "(:"); at >= 0 {
		t.name, t.argument = text[:at], text[at+1:]
		if text[at] == '(' {
			t.argument = strings.TrimSuffix(t.argument, ")")
		}
	}
	t.name = strings.ToLower(t.name)
	c, known := conversions[t.name]
	switch {
	case !known:
		return t, fmt.Errorf("%q is not one of %s", t.name, strings.Join(slices.Sorted(maps.Keys(conversions)), ", "))
	case t.argument != "" && !slices.Contains(c.arguments, t.argument) && !slices.Contains(c.arguments, "*"):
		return t, fmt.Errorf("%s takes no argument %q; it allows %q", t.name, t.argument, c.arguments)
	case t.name == "date":
		t.layout, err = dateLayout(t.argument)
	}
	return t, err
}

// ParseHeaderType reads a type of mongoimport's typed headers, such as int32 or date_go.
func ParseHeaderType(name, argument string) (Type, error) {
	switch name {
	case "int32", "int64":
		name, argument = "int", name[3:]
	case "boolean":
		name = "bool"
	case "date_go", "date_ms":
		name = "date"
	case "date_oracle":
		name = "date"
		argument = oracleLayout.Replace(strings.ToUpper(argument))
	}
	return Parse(name + "(" + argument + ")")
}

// WithDecimalMark says whether "." or "," parts a fraction off; the other one then groups thousands.
func (t Type) WithDecimalMark(mark string) Type {
	if mark != "" {
		t.decimalMark = mark[0]
	}
	return t
}

func (t Type) String() string {
	if t.argument == "" {
		return t.name
	}
	return t.name + "(" + t.argument + ")"
}

// IsString reports whether the type makes text of a value.
func (t Type) IsString() bool { return t.name == "string" }

// WrapsInArray reports whether the type makes an array of a value, without splitting it.
func (t Type) WrapsInArray() bool { return t.name == "array" && t.argument == "" }

// KeepsDigits reports whether the type holds a number that a double would round.
func (t Type) KeepsDigits() bool { return t.name == "decimal" || t.name == "int" }

// TakesWhole reports whether the type applies to an array itself, not to each of its items.
func (t Type) TakesWhole(array []byte) bool {
	if t.name == "geopoint" && len(array) > bsoncore.EmptyDocumentLength {
		first := document.ReadField(array[4:]).Value
		text, isText := first.StringValueOK()
		return first.IsNumber() || isText && !strings.Contains(text, ",")
	}
	return t.name == "array" || t.name == "vector"
}

// AcceptsText reports whether a word such as NULL could be a value of the type.
func (t Type) AcceptsText() bool {
	return slices.Contains([]string{"string", "array", "binary", "json", "reference"}, t.name)
}

// Append appends the data of a value as the type. Null stays null, and so does blank text become,
// for every type but string.
func (c *Converter) Append(dst []byte, t Type, value bsoncore.Value, field string) ([]byte, bsoncore.Type, error) {
	isBlank := value.Type == bsoncore.TypeString && len(bytes.TrimSpace(document.Text(value))) == 0
	if value.Type == bsoncore.TypeNull || isBlank && t.name != "string" && t.name != "array" {
		return dst, bsoncore.TypeNull, nil
	}
	out, kind, err := conversions[t.name].apply(request{
		Converter:     c,
		Type:          t,
		dst:           dst,
		value:         value,
		field:         field,
		pointMayGroup: c.values.PointMayGroup,
	})
	if err != nil {
		shown := extjson.Show(value)
		if value.Type == bsoncore.TypeDecimal128 { // which the file may have as a plain number
			shown = document.AsDecimal(value).String()
		}
		return dst, 0, fmt.Errorf("%.60s is not of type %s: %w", shown, t, err)
	}
	return out, kind, nil
}

// AppendText is Append for a value that is bare text.
func (c *Converter) AppendText(dst []byte, t Type, text []byte, field string) ([]byte, bsoncore.Type, error) {
	c.text = document.AppendText(c.text[:0], text)
	return c.Append(dst, t, bsoncore.Value{Type: bsoncore.TypeString, Data: c.text}, field)
}

var errOtherKind = errors.New("mend the value or change --type")

func (r request) unchanged() ([]byte, bsoncore.Type, error) {
	return append(r.dst, r.value.Data...), r.value.Type, nil
}

// asText returns a string without the space around it, or a number or bool as JSON writes it.
func (r request) asText() string {
	switch v := r.value; {
	case v.Type == bsoncore.TypeString:
		return strings.TrimSpace(v.StringValue())
	case v.Type == bsoncore.TypeDecimal128:
		return document.AsDecimal(v).String()
	case v.IsNumber(), v.Type == bsoncore.TypeBoolean:
		return extjson.Show(v)
	}
	return ""
}

func toString(r request) ([]byte, bsoncore.Type, error) {
	text := r.asText()
	switch t, isTime := document.AsTime(r.value); {
	case r.value.Type == bsoncore.TypeString:
		return r.unchanged()
	case r.value.Type == bsoncore.TypeObjectID:
		text = hex.EncodeToString(r.value.Data)
	case isTime:
		text = t.Format(time.RFC3339Nano)
	case text == "":
		text = extjson.Show(r.value)
	}
	return bsoncore.AppendString(r.dst, text), bsoncore.TypeString, nil
}

func toBool(r request) ([]byte, bsoncore.Type, error) {
	switch strings.ToLower(r.asText()) {
	case "true", "t", "yes", "y", "1":
		return bsoncore.AppendBoolean(r.dst, true), bsoncore.TypeBoolean, nil
	case "false", "f", "no", "n", "0":
		return bsoncore.AppendBoolean(r.dst, false), bsoncore.TypeBoolean, nil
	}
	return nil, 0, errors.New("write true or false, yes or no, 1 or 0")
}

func toObjectID(r request) ([]byte, bsoncore.Type, error) {
	if r.value.Type == bsoncore.TypeObjectID {
		return r.unchanged()
	}
	digits := strings.Trim(strings.TrimSuffix(strings.TrimPrefix(r.asText(), "ObjectId("), ")"), `"'`) // as mongoexport writes CSV
	dst, err := hex.AppendDecode(r.dst, []byte(digits))
	if err != nil || len(digits) != 24 {
		return nil, 0, errors.New("write 24 hex digits")
	}
	return dst, bsoncore.TypeObjectID, nil
}

func toBinary(r request) ([]byte, bsoncore.Type, error) {
	if r.value.Type == bsoncore.TypeBinary {
		return r.unchanged()
	}
	decode := base64.StdEncoding.DecodeString
	switch r.argument {
	case "hex":
		decode = hex.DecodeString
	case "base32":
		decode = base32.StdEncoding.DecodeString
	}
	data, err := decode(r.asText())
	if err != nil || r.value.Type != bsoncore.TypeString {
		return nil, 0, errors.New("write base64, or ask for binary(hex)")
	}
	return bsoncore.AppendBinary(r.dst, 0, data), bsoncore.TypeBinary, nil
}

func fromJSON(r request) ([]byte, bsoncore.Type, error) {
	if r.value.Type != bsoncore.TypeString {
		return r.unchanged()
	}
	return r.json.AppendValue(r.dst, document.Text(r.value))
}

// toArray wraps a value, or splits text at the argument.
func toArray(r request) ([]byte, bsoncore.Type, error) {
	if r.value.Type == bsoncore.TypeArray {
		return r.unchanged()
	}
	items := []bsoncore.Value{r.value}
	if r.value.Type == bsoncore.TypeString && r.argument != "" {
		items = nil
		if text := r.asText(); text != "" {
			for item := range strings.SplitSeq(text, r.argument) {
				items = append(items, document.String(strings.TrimSpace(item)))
			}
		}
	}
	return bsoncore.BuildArray(r.dst, items...), bsoncore.TypeArray, nil
}

// toReference takes a document's path, or its ID within the collection that the argument names.
func toReference(r request) ([]byte, bsoncore.Type, error) {
	if _, ok := document.AsReference(r.value); ok {
		return r.unchanged()
	}
	path := strings.TrimPrefix(r.argument+"/"+strings.TrimPrefix(r.asText(), "/"), "/")
	if steps := strings.Split(path, "/"); len(steps)%2 != 0 || slices.Contains(steps, "") {
		return nil, 0, errors.New("write collection/document, or ask for reference(COLLECTION)")
	}
	dst, kind := r.values.AppendReference(r.dst, []byte(path))
	return dst, kind, nil
}
