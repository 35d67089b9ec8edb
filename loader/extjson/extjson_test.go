package extjson_test

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/docload/docload/internal/testenv"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
)

func decode(text string) ([]byte, error) {
	return extjson.NewDecoder(&document.Values{}).AppendDocument(nil, []byte(text))
}

func encode(t *testing.T, encoder extjson.Encoder, doc []byte) string {
	t.Helper()
	text, err := encoder.AppendDocument(nil, doc)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestCorpus(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testenv.OutsideData(t, "bson-corpus"), "*.json"))
	if len(paths) == 0 {
		t.Fatal("the corpus is empty")
	}
	for _, path := range paths {
		var suite struct {
			Valid []struct {
				Description string
				Lossy       bool
				BSON        string `json:"canonical_bson"`
				Canonical   string `json:"canonical_extjson"`
				Degenerate  string `json:"degenerate_extjson"`
				Relaxed     string `json:"relaxed_extjson"`
			}
			ParseErrors []struct{ Description, String string }
		}
		data, err := os.ReadFile(path)
		if err = cmp.Or(err, json.Unmarshal(data, &suite)); err != nil {
			t.Fatal(err)
		}
		for _, c := range suite.Valid {
			want, _ := hex.DecodeString(c.BSON)
			for _, text := range []string{c.Canonical, cmp.Or(c.Degenerate, c.Canonical), encode(t, extjson.Encoder{Canonical: true}, want)} {
				if got, err := decode(text); err != nil || !c.Lossy && !bytes.Equal(got, want) {
					t.Errorf("%s, %s: %s gave %x, %v; want %x", path, c.Description, text, got, err, want)
				}
			}
			if c.Relaxed != "" {
				got, err := decode(c.Relaxed)
				if err != nil || encode(t, extjson.Encoder{}, got) != encode(t, extjson.Encoder{}, want) {
					t.Errorf("%s, %s: relaxed form gave %x, %v", path, c.Description, got, err)
				}
			}
		}
		for _, c := range suite.ParseErrors {
			if strings.Contains(path, "decimal") {
				c.String = fmt.Sprintf(`{"d":{"$numberDecimal":%q}}`, c.String)
			}
			isLegacyDate := strings.Contains(c.Description, "$date (number")
			if _, err := decode(c.String); err == nil && !isLegacyDate {
				t.Errorf("%s, %s: %s was accepted", path, c.Description, c.String)
			}
		}
	}
}

func TestDecode(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{`{"n":9007199254740995,"m":-9223372036854775808}`, `{"n":9007199254740995,"m":-9223372036854775808}`},
		{`{"n":12345678901234567890123}`, `{"n":{"$numberDecimal":"12345678901234567890123"}}`},
		{`{"a":1,"b":{"c":1,"c":[2]},"a":2}`, `{"a":2,"b":{"c":[2]}}`},
		{`{"d":{"$date":1356351330501}}`, `{"d":{"$date":"2012-12-24T12:15:30.501Z"}}`},
		{`{"d":{"$date":"2012-12-24T07:15:30.501-0500"}}`, `{"d":{"$date":"2012-12-24T12:15:30.501Z"}}`},
		{`{"d":{"$date":"2012-12-24 13:15:30+01"}}`, `{"d":{"$date":"2012-12-24T12:15:30Z"}}`},
		{`{"b":{"$type":"80","$binary":"AQI="}}`, `{"b":{"$binary":{"base64":"AQI=","subType":"80"}}}`},
		{`{"q":{"$ne":null},"$oid":"top level"}`, `{"q":{"$ne":null},"$oid":"top level"}`},
		{`{"\u00e9":"\ud83d\ude00\n","":[1.0,1e2]}`, `{"é":"😀\n","":[1.0,100.0]}`},
		{`{"p":{"$geoPoint":{"latitude":1,"longitude":2.5}}}`, `{"p":{"type":"Point","coordinates":[2.5,1.0]}}`},
	} {
		doc, err := decode(c.text)
		if err != nil {
			t.Errorf("%s: %v", c.text, err)
		} else if got := encode(t, extjson.Encoder{}, doc); got != c.want {
			t.Errorf("%s gave %s, want %s", c.text, got, c.want)
		}
	}
}

func TestErrorsNameFieldAndCause(t *testing.T) {
	for _, c := range []struct{ text, field, cause string }{
		{`{"a":`, "a", "cut short"},
		{"{\"a\":{\"b\":\"caf\xe9\"}}", "a.b", "--encoding"},
		{`{"n":` + strings.Repeat("7", 40) + `}`, "n", "34 digits"},
		{`{"n":1e999}`, "n", "range"},
		{`{"n":1e-999}`, "n", "range"},
		{`{"n": NaN}`, "n", "Python"},
		{`{"n":[1, -Infinity]}`, "n", "Python"},
		{`{"_id": ObjectId("59a47286cfa9a3a73e51e72c")}`, "_id", "mongo shell"},
		{`{'a': 1}`, "", "single quotes"},
		{`{"a":1,}`, "", "comma"},
		{`{"a\u0000":1}`, "a\x00", "NUL"},
		{`{"a":"\ud800"}`, "a", "surrogate"},
		{`{"a":{"$date":"yesterday"}}`, "a", "$date"},
		{`{"a":{"$date":"2031-02-03T04:05:06"}}`, "a", "with its zone"},
		{`{"a":{"$date":"2031-02-03"}}`, "a", "with its zone"},
		{`{"a":` + strings.Repeat("[", 100000), "a", "levels deep"},
		{`[1]`, "", "object"},
		{`{} x`, "", "more text"},
	} {
		_, err := decode(c.text)
		if err == nil {
			t.Errorf("%.60s was accepted", c.text)
		} else if got := document.Problem(err); got.Field != c.field || !strings.Contains(got.Reason, c.cause) {
			t.Errorf("%.60s gave %v, want field %q and %q", c.text, err, c.field, c.cause)
		}
	}
}

func TestNativeValuesSurvive(t *testing.T) {
	const text = `{"t":{"$date":"1931-02-03T04:05:06.000007Z"},"p":{"$geoPoint":{"latitude":1.5,"longitude":2.0}},"r":{"$reference":"a/b"}}`
	doc, err := extjson.NewDecoder(&document.Values{Native: true}).AppendDocument(nil, []byte(text))
	if err != nil || encode(t, extjson.Encoder{Canonical: true}, doc) != text {
		t.Errorf("got %x, %v", doc, err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(`{"a":[1,2.5,{"$oid":"59a47286cfa9a3a73e51e72c"}],"a":{"$date":{"$numberLong":"1"}},"s":"\u00e9"}`)
	f.Add(`{"c":{"$code":"x","$scope":{"b":{"$binary":"AQ==","$type":"2"}}},"r":{"$regex":"a","$options":"xi"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := decode(text)
		if err != nil {
			return
		}
		if err := bson.Raw(doc).Validate(); err != nil || !json.Valid([]byte(text)) {
			t.Fatalf("accepted %q as %x: %v", text, doc, err)
		}
		written := encode(t, extjson.Encoder{Canonical: true}, doc)
		if again, err := decode(written); err != nil || encode(t, extjson.Encoder{Canonical: true}, again) != written {
			t.Fatalf("%q was written as %s, which reads back as %x, %v", text, written, again, err)
		}
	})
}
