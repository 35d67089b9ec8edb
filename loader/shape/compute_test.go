package shape_test

import (
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
	"github.com/docload/docload/loader/shape"
)

// shaped returns the document of some rows, or the error.
func shaped(t *testing.T, options shape.Options, rows ...string) string {
	compiled, err := shape.Compile(options, "", false)
	if err != nil {
		return err.Error()
	}
	var docs []byte
	for _, row := range rows {
		if docs, err = extjson.NewDecoder(&document.Values{}).AppendDocument(docs, []byte(row)); err != nil {
			t.Fatal(err)
		}
	}
	doc, err := compiled.NewShaper(&document.Values{}).ApplyFrom(docs, shape.Origin{File: "a.csv", Line: 7})
	if err != nil {
		return err.Error()
	}
	if doc == nil {
		return "dropped"
	}
	if err := bson.Raw(doc).Validate(); err != nil {
		t.Fatal(err)
	}
	text, _ := extjson.Encoder{KeepsWidths: true}.AppendDocument(nil, doc)
	return string(text)
}

const typedRecord = `{"big":9007199254740993,"wide":{"$numberLong":"2"},"price":{"$numberDecimal":"0.10"},"count":3,"first name":"Ann",` +
	`"at":{"$date":"2031-02-03T00:00:00Z"},"id":{"$oid":"0123456789abcdef01234567"},"l":[{"z":1,"a":{"$numberDecimal":"1.5"}},{"z":2,"a":2}]}`

func TestCompute(t *testing.T) {
	decimal := func(text string) string { return `"x":{"$numberDecimal":"` + text + `"}` }
	for expression, want := range map[string]string{
		"big + 2":                        `"x":9007199254740995`,
		"sum([big, count])":              `"x":9007199254740996`,
		"3 ** 39":                        `"x":4052555153018976267`,
		"big * big":                      "beyond 64 bits",
		"sum([big * 1000, big * 99])":    "beyond 64 bits",
		"int(1e30)":                      "beyond 64 bits",
		"-wide":                          `"x":{"$numberLong":"-2"}`,
		"count / 2":                      `"x":1.5`,
		"count % 0":                      "division by zero",
		"price * count":                  decimal("0.30"),
		"price + 0.2":                    decimal("0.30"),
		"10 / price":                     decimal("100"),
		"sum(l, .z * .a)":                decimal("5.5"),
		"max(map(l, -.a))":               decimal("-1.5"),
		"round(price * 25)":              decimal("3"),
		"price == 0.1 && price < 1":      `"x":true`,
		"absent < 1 || absent >= 1":      `"x":false`,
		`at + duration("36h")`:           `"x":{"$date":"2031-02-04T12:00:00Z"}`,
		`max(at, date("2030-01-01"))`:    `"x":{"$date":"2031-02-03T00:00:00Z"}`,
		"at - at":                        "a duration",
		"id":                             `"x":{"$oid":"0123456789abcdef01234567"}`,
		"string(id)[:4]":                 `"x":"0123"`,
		"id in [string(id)]":             `"x":true`,
		"filter(l, .z == 1)":             `"x":[{"z":1,"a":{"$numberDecimal":"1.5"}}]`,
		"keys({d: 1, b: 2, c: 3, a: 4})": `"x":["a","b","c","d"]`,
		"groupBy(l, .z % 2)[0]":          `"x":[{"z":2,"a":2}]`,
		"count(l, .z > 0) + count":       `"x":5`,
		`upper($env["first name"])`:      `"x":"ANN"`,
		"let n = 2; n * $line":           `"x":14`,
		"absent":                         `"x":null`,
		"absent * 2":                     `--compute "x=absent * 2" failed`,
		"now()":                          "not offered",
		"at.Local()":                     "not offered",
		`at.In(timezone("Local"))`:       "not offered",
		`string(price) + " " + string(21e6) + " " + string(at)`: `"x":"0.10 21000000 2031-02-03T00:00:00Z"`,
		"string(absent)":                        "no text for a missing value",
		"floor(big) + abs(-1)":                  `"x":9007199254740994`,
		"mean(map(l, .a))":                      decimal("1.75"),
		`fromJSON("[9007199254740993]")[0]`:     `"x":9007199254740993`,
		"len(groupBy([price, price * 1.0], #))": `"x":1`,
		"toJSON(l[:1])":                         `"x":"[{\"a\":1.5,\"z\":1}]"`,
		"mean([])":                              `"x":null`,
		"uuid()":                                "no function uuid",
		"$name":                                 "no variable $name",
	} {
		if got := shaped(t, shape.Options{Compute: []string{"x=" + expression}}, typedRecord); !strings.Contains(got, want) {
			t.Errorf("%s gave\n%s, want\n%s", expression, got, want)
		}
	}
}

func TestComputeAmongTheOtherSteps(t *testing.T) {
	list := strings.Fields
	for want, options := range map[string]shape.Options{
		`{"a":2,"o":{"b":2},"c":4}`: {Compute: list("a=a+1 o.b=a c=a+o.b")},
		`{"a":1,"b":2}`:             {Compute: list("b=a*2"), Select: list("a"), Where: "b == 2"},
		`dropped`:                   {Compute: list("b=absent*2"), Where: "a > 1"},
		`in its way`:                {Compute: list("a.b=1")},
	} {
		if got := shaped(t, options, `{"a":1}`); !strings.Contains(got, want) {
			t.Errorf("%+v gave\n%s, want\n%s", options, got, want)
		}
	}
}

func TestGroup(t *testing.T) {
	list := strings.Fields
	rows := []string{`{"k":1,"n":1,"q":"1","o":{"s":"a","t":0},"pay":null}`, `{"k":1,"n":2,"q":"2","o":{"s":"b","t":0},"pay":5,"note":"x"}`}
	for want, options := range map[string]shape.Options{
		`{"k":1,"o":{"t":0},"note":"x","l":[{"n":1,"q":"1","o":{"s":"a"}},{"n":2,"q":"2","o":{"s":"b"}}],"p":[{"pay":5}]}`: {Group: list("l=n,q,o.s p=pay")},
		`{"k":1,"pay":5,"note":"x","l":[{"qty":1},{"qty":2}]}`:                                                             {Group: list("l=q"), Types: list("l.q=int"), Omit: list("n o"), Rename: list("q=qty")},
		`{"l":[{"q":1},{"q":2}],"sum":3}`:                                                                                  {Group: list("l=q"), Types: list("q=int"), Select: list("q"), Compute: list("sum=sum(l,.q)")},
		`field "n": row 2 of the group: it is 2 here and 1`:                                                                {Group: list("l=q,o"), Omit: list("n"), Where: "n > 0"},
		`write it as in any(l, .q > 0)`:                                                                                    {Group: list("l=q"), Where: "q > 0"},
		`which --group gives its array`:                                                                                    {Group: list("k=n,q,o")},
		`"p=o": name each column once`:                                                                                     {Group: list("l=o.s p=o")},
		`name each column once`:                                                                                            {Group: list("l=n p=n")},
	} {
		if got := shaped(t, options, rows...); !strings.Contains(got, want) {
			t.Errorf("%+v gave\n%s, want\n%s", options, got, want)
		}
	}
}

func TestFromJSONKeepsWhatTheTargetHolds(t *testing.T) {
	compiled, err := shape.Compile(shape.Options{Compute: []string{"at=fromJSON(at)"}}, "", true)
	if err != nil {
		t.Fatal(err)
	}
	record, _ := bson.Marshal(bson.M{"at": `{"$date":"2031-02-03T04:05:06.000007Z"}`})
	doc, err := compiled.NewShaper(&document.Values{Native: true}).Apply(record)
	if err != nil {
		t.Fatal(err)
	}
	value, _ := document.Get(doc, "at")
	if at, _ := document.AsTime(value); at.Nanosecond() != 7000 {
		t.Error(at)
	}
}

func TestAPathWithinAnotherIsNotReportedAsUnmatched(t *testing.T) {
	compiled, err := shape.Compile(shape.Options{Select: []string{"a", "a.b"}}, "", false)
	if err != nil {
		t.Fatal(err)
	}
	record, _ := bson.Marshal(bson.M{"a": bson.M{"b": 1}})
	if _, err := compiled.NewShaper(&document.Values{}).Apply(record); err != nil || compiled.UnmatchedPaths() != nil {
		t.Error(err, compiled.UnmatchedPaths())
	}
}
