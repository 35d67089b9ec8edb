package convert_test

import (
	"maps"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/convert"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
)

func apply(typeName, mark, json string) (bsoncore.Value, error) {
	t, err := convert.Parse(typeName)
	if err != nil {
		return bsoncore.Value{}, err
	}
	values := &document.Values{}
	data, kind, err := extjson.NewDecoder(values).AppendValue(nil, []byte(json))
	if err == nil {
		data, kind, err = convert.New(values).Append(nil, t.WithDecimalMark(mark), bsoncore.Value{Type: kind, Data: data}, "f")
	}
	return bsoncore.Value{Type: kind, Data: data}, err
}

func TestConversions(t *testing.T) {
	const noon, point = `{"$date":"2031-02-03T12:05:06Z"}`, `{"type":"Point","coordinates":[11.5,48.1]}`
	for _, c := range []struct{ typeName, mark, value, want string }{
		{"string", "", `12345678901234567890123`, `"12345678901234567890123"`},
		{"string", "", `{"a":1}`, `"{\"a\":1}"`},
		{"int", "", `" 007 "`, `7`},
		{"int", "", `12.0`, `12`},
		{"int", "", `""`, `null`},
		{"int", "", `"1.5"`, "fraction"},
		{"int", "", `"1,234"`, "--decimal-mark"},
		{"int", "", `"1.000"`, "--decimal-mark"},
		{"int", ".", `"1,234"`, `1234`},
		{"int", ",", `"1.234"`, `1234`},
		{"int(32)", "", `"3000000000"`, "32 bits"},
		{"double", "", `"1,5"`, `1.5`},
		{"double", "", `"1 234,567"`, `1234.567`},
		{"double", ",", `"1 234.567"`, "mend"},
		{"double", "", `"1.234,5"`, `1234.5`},
		{"double", "", `"1,234.5"`, `1234.5`},
		{"double", "", `9007199254740995`, "round"},
		{"double", "", `"0x10"`, "mend"},
		{"decimal", "", `"19.90"`, `{"$numberDecimal":"19.90"}`},
		{"bool", "", `"Yes"`, `true`},
		{"bool", "", `2`, "true or false"},
		{"date", "", `"2031-02-03T13:05:06+01:00"`, noon},
		{"date", "", `"2031-02-03 12:05:06"`, noon},
		{"date", "", `1927886706`, noon},
		{"date", "", `"1927886706000"`, noon},
		{"date(s)", "", `1.5`, `{"$date":"1970-01-01T00:00:01.5Z"}`},
		{"date", "", `20310203`, "date(YYYYMMDD)"},
		{"date(YYYYMMDD)", "", `20310203`, `{"$date":"2031-02-03T00:00:00Z"}`},
		{"date", "", `"03/02/2031"`, "either way round"},
		{"date(DD/MM/YYYY HH:mm:ss)", "", `"3/2/2031 12:05:06"`, noon},
		{"date:%m/%d/%Y %H:%M:%S", "", `"02/03/2031 12:05:06"`, noon},
		{"date(2006-01-02 15:04 MST)", "", `"2031-02-03 12:05 CET"`, "offset"},
		{"date(YYYY-MM-DD HH:MM)", "", `""`, "month twice"},
		{"date(YYYY-MM-DD hh:mm)", "", `""`, "HH"},
		{"date(%F %T %Z)", "", `"2031-02-03 12:05:06 GMT+3"`, "offset"},
		{"date(HH:mm)", "", `"12:05"`, "lacks a year"},
		{"objectid", "", `"ObjectId(59a47286cfa9a3a73e51e72c)"`, `{"$oid":"59a47286cfa9a3a73e51e72c"}`},
		{"binary(hex)", "", `"0102"`, `{"$binary":{"base64":"AQI=","subType":"00"}}`},
		{"json", "", `"[1,{\"a\":2}]"`, `[1,{"a":2}]`},
		{"array", "", `"a;b"`, `["a;b"]`},
		{"array(;)", "", `"a; b"`, `["a","b"]`},
		{"geopoint", "", `"48.1, 11.5"`, point},
		{"geopoint", "", `[11.5,48.1]`, point},
		{"geopoint", "", point, point},
		{"geopoint", "", `{"lng":"11.5","lat":48.1}`, point},
		{"geopoint", "", `{"lng":11.5,"lat":48.1,"height":3}`, "nothing else"},
		{"geopoint", "", `{"type":"Point","coordinates":[11.5,48.1,520]}`, point},
		{"geopoint", "", `[11.5,48.1,520.5]`, point},
		{"geopoint", "", `[11.5,48.1,"high"]`, "nothing else"},
		{"geopoint", "", `[11.5,48.1,11.6,48.2]`, "nothing else"},
		{"geopoint", "", `"48,1,11"`, "nothing else"},
		{"geopoint", "", `"148.1,11.5"`, "swapped"},
		{"reference(people)", "", `7`, `"people/7"`},
		{"reference", "", `"people"`, "collection/document"},
	} {
		value, err := apply(c.typeName, c.mark, c.value)
		if err != nil && !strings.Contains(strings.ReplaceAll(err.Error(), c.value, ""), c.want) || err == nil && extjson.Show(value) != c.want {
			t.Errorf("%s as %s gave %v, %v; want %s", c.value, c.typeName, value, err, c.want)
		}
	}
}

func TestDroppedAltitudesAreCounted(t *testing.T) {
	geopoint, _ := convert.Parse("geopoint")
	values := &document.Values{}
	for _, json := range []string{`{"type":"Point","coordinates":[1,2,3]}`, `[1,2,0]`, `[1,2]`, `[1,200,3]`} {
		data, kind, _ := extjson.NewDecoder(values).AppendValue(nil, []byte(json))
		_, _, _ = convert.New(values).Append(nil, geopoint, bsoncore.Value{Type: kind, Data: data}, "loc")
	}
	want := document.Warnings{{Field: "loc", Text: "the altitude is dropped, as a geopoint has none; to keep it, leave the field without --type"}: 2}
	if !maps.Equal(values.Warnings, want) {
		t.Errorf("got %v", values.Warnings)
	}
}

func FuzzConvert(f *testing.F) {
	for _, typeName := range []string{"int", "double", "decimal", "date", "date(DD.MM.YY)", "geopoint", "array(,)", "json", "objectid", "binary"} {
		f.Add(typeName, `"1,234.5"`)
	}
	f.Fuzz(func(t *testing.T, typeName, json string) {
		if value, err := apply(typeName, "", json); err == nil && value.Validate() != nil {
			t.Fatalf("%s as %s gave %x", json, typeName, value.Data)
		}
	})
}

func TestUngroupAgreesWithItsDefinition(t *testing.T) {
	const spaced = `([ '\x{a0}\x{202f}]\d{3})+`
	definitions := map[byte]*regexp.Regexp{
		'.': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}((,\d{3})+|(,\d\d)+,\d{3}|` + spaced + `)(\.\d+)?$`),
		',': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}((\.\d{3})+|` + spaced + `)(,\d+)?$`),
	}
	pieces := []string{"1", "0", "23", "456", ",456", ".456", ",78", ",", ".", " 456", "'456", "\u00a0456", "\u202f", "-", "+", "x", "\xa0"}
	random, grouped := rand.New(rand.NewPCG(7, 8)), 0
	for range 100_000 {
		var number []byte
		for range 1 + random.IntN(5) {
			number = append(number, pieces[random.IntN(len(pieces))]...)
		}
		for mark, definition := range definitions {
			_, isGrouped := convert.Ungroup(number, mark)
			if isGrouped != definition.Match(number) {
				t.Fatalf("%q with the mark %c is grouped: %v", number, mark, isGrouped)
			}
			if isGrouped {
				grouped++
			}
		}
	}
	if grouped < 1000 {
		t.Errorf("only %d were grouped", grouped)
	}
}
