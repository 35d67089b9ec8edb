package extjson_test

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
)

// reference builds the value of a valid text from jsontext's tokens, with strconv for its numbers.
type reference struct {
	tokens  *jsontext.Decoder
	isPlain bool // it holds nothing that the decoder may convert or refuse, though it is JSON
}

var zero = regexp.MustCompile(`^[-0.]+([eE]|$)`)

func (r *reference) value() any {
	token, _ := r.tokens.ReadToken()
	r.isPlain = r.isPlain && r.tokens.StackDepth() <= document.MaxDepth
	switch token.Kind() {
	case '{':
		return r.object()
	case '[':
		items := bson.A{}
		for r.tokens.PeekKind() != ']' {
			items = append(items, r.value())
		}
		_, _ = r.tokens.ReadToken()
		return items
	case '"':
		return token.String()
	case '0':
		return r.number(token.String())
	case 'n':
		return nil
	}
	return token.Bool()
}

func (r *reference) object() bson.D {
	fields, places := bson.D{}, map[string]int{}
	for r.tokens.PeekKind() != '}' {
		token, _ := r.tokens.ReadToken()
		name := token.String()
		r.isPlain = r.isPlain && !extjson.IsKeyword(name) && !strings.Contains(name, "\x00")
		if _, isRepeated := places[name]; !isRepeated {
			places[name], fields = len(fields), append(fields, bson.E{Key: name})
		}
		fields[places[name]].Value = r.value()
	}
	_, _ = r.tokens.ReadToken()
	return fields
}

func (r *reference) number(text string) any {
	n, isInteger := new(big.Int).SetString(text, 10)
	switch {
	case !isInteger:
		f, err := strconv.ParseFloat(text, 64)
		r.isPlain = r.isPlain && err == nil && (f != 0 || zero.MatchString(text))
		return f
	case !n.IsInt64():
		decimal, err := bson.ParseDecimal128(text)
		r.isPlain = r.isPlain && err == nil
		return decimal
	case n.Int64() == int64(int32(n.Int64())):
		return int32(n.Int64())
	}
	return n.Int64()
}

// checkAgreement requires that the decoder accepts what jsontext does and nothing else, with the same values.
func checkAgreement(t *testing.T, decoder *extjson.Decoder, text string) {
	t.Helper()
	got, kind, err := decoder.AppendValue(nil, []byte(text))
	allowRepeats := jsontext.AllowDuplicateNames(true)
	if !jsontext.Value(text).IsValid(allowRepeats) {
		if err == nil {
			t.Fatalf("%q is not JSON, but gave %x", text, got)
		}
		return
	}
	r := reference{tokens: jsontext.NewDecoder(strings.NewReader(text), allowRepeats), isPlain: true}
	value := r.value()
	if !r.isPlain {
		if err != nil && strings.HasPrefix(document.Problem(err).Reason, "invalid JSON") {
			t.Fatalf("%q is JSON, but gave %v", text, err)
		}
		return
	}
	want, wantErr := bson.Marshal(bson.D{{Key: "v", Value: value}})
	if err := cmp.Or(err, wantErr); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	if field := document.ReadField(want[4:]).Value; kind != field.Type || !bytes.Equal(got, field.Data) {
		t.Fatalf("%q gave %v %x, want %v %x", text, kind, got, field.Type, field.Data)
	}
}

var samples = []string{
	`{"a":[1,-2.5,true,false,null,{},[]],"b":{"a":"","a":"x"}}`,
	" {\t\"a\" : [ 1 ,\r\n2 ] , \"\\u0061\" : 0 } ",
	`"plain text that fills some words"`,
	`["é中😀 and then plain text","\"\\\/\b\f\n\r\t","a long way to an \u00e9scape\\","\ud83d\ude00"]`,
	`[0,-0,0.0,-0.0,10,0.1,1e2,1E-2,-1.5e+3,1e308,5e-324]`,
	`[2147483647,-2147483648,999999999999999999,9223372036854775807,-9223372036854775808]`,
	`[99999999999999.9,0.00000000000001,9007199254740.993,0.9007199254740993,1844674407370955161.6]`,
}

// Each byte in turn is put in, and in place of, each byte of a sample, which is also cut short there.
func TestAgreesWithJSONText(t *testing.T) {
	decoder := extjson.NewDecoder(&document.Values{})
	for _, text := range samples {
		for at := range len(text) {
			checkAgreement(t, decoder, text[:at])
			checkAgreement(t, decoder, text[:at]+text[at+1:])
			for b := range 256 {
				start := text[:at] + string([]byte{byte(b)})
				checkAgreement(t, decoder, start+text[at:])
				checkAgreement(t, decoder, start+text[at+1:])
			}
		}
	}
}

func TestRepeatsInObjectsOfAnyWidth(t *testing.T) {
	decoder := extjson.NewDecoder(&document.Values{})
	for _, width := range []int{1, 10, 100, 1000, 5000} {
		var fields strings.Builder
		for i := range width {
			fields.WriteString(`"field_` + strconv.Itoa(i) + `":{"field_0":1},`)
		}
		for _, last := range []int{0, width - 1, width} {
			checkAgreement(t, decoder, "{"+fields.String()+`"field_`+strconv.Itoa(last)+`":2}`)
		}
	}
}

func FuzzAgreesWithJSONText(f *testing.F) {
	for _, text := range samples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkAgreement(t, extjson.NewDecoder(&document.Values{}), text)
	})
}
