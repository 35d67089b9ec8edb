package shape_test

import (
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
	"github.com/docload/docload/loader/shape"
)

const record = `{"_id":1,"count":"3","o":{"x":1,"y":2},"l":[{"x":"1","y":2},5,{"y":"[1]"}],"a.b":"7"}`

func apply(t *testing.T, options shape.Options) string { return applyTo(t, record, options) }

// applyTo returns the shaped record, "dropped" or the error.
func applyTo(t *testing.T, record string, options shape.Options) string {
	compiled, err := shape.Compile(options, "", false)
	if err != nil {
		return err.Error()
	}
	doc, _ := extjson.NewDecoder(&document.Values{}).AppendDocument(nil, []byte(record))
	if doc, err = compiled.NewShaper(&document.Values{}).Apply(doc); err != nil {
		return err.Error()
	}
	if doc == nil {
		return "dropped"
	}
	if err := bson.Raw(doc).Validate(); err != nil {
		t.Fatal(err)
	}
	text, _ := extjson.Encoder{}.AppendDocument(nil, doc)
	return string(text)
}

func TestShaping(t *testing.T) {
	list := strings.Fields
	for _, c := range []struct {
		options shape.Options
		want    string
	}{
		{shape.Options{}, record},
		{shape.Options{Types: list("l.x=int a.b=int absent=date")}, `"l":[{"x":1,"y":2},5,{"y":"[1]"}],"a.b":7}`},
		{shape.Options{Types: list("l.y=json l.y=string")}, `"l":[{"x":"1","y":"2"},5,{"y":["1"]}]`},
		{shape.Options{Types: list("o.x=date")}, `field "o.x": 1 is not of type date`},
		{shape.Options{Select: list("o.y l.y")}, `{"_id":1,"o":{"y":2},"l":[{"y":2},{"y":"[1]"}]}`},
		{shape.Options{Omit: list("_id count l.y a.b")}, `{"o":{"x":1,"y":2},"l":[{"x":"1"},5,{}]}`},
		{shape.Options{Rename: list("count=n l.x=l.z o.x=p.q absent=r")}, `{"_id":1,"n":"3","o":{"y":2},"l":[{"z":"1","y":2},5,{"y":"[1]"}],"a.b":"7","p":{"q":1}}`},
		{shape.Options{Rename: list("o.x=o.y")}, "is taken"},
		{shape.Options{Rename: list("o.x=count.x")}, "is taken"},
		{shape.Options{Rename: list("l.x=x")}, "across an array"},
		{shape.Options{Set: list("l.x=1")}, "in its way"},
		{shape.Options{Set: list("count.x=1")}, "in its way"},
		{shape.Options{Rename: list("o=a.c a.c.x=n")}, `"a":{"c":{"y":2}},"n":1}`},
		{shape.Options{Rename: list("o=a a.x=a.b a.b=c.d")}, "two values"},
		{shape.Options{Where: `!absent && !(absent && o.x > 0) && (absent.x || true) && (absent ? false : true)`}, record},
		{shape.Options{Select: list("o"), Set: list("o.x=007 s=1.5 t=[true]")}, `{"_id":1,"o":{"x":"007","y":2},"s":1.5,"t":[true]}`},
		{shape.Options{Where: `count == "3" && o.x < o.y && $env["a.b"] == "7" && len(l) == 3`}, record},
		{shape.Options{Where: `count > 2`, Types: list("count=int")}, `"count":3`},
		{shape.Options{Where: `count > 2`}, "--type"},
		{shape.Options{Where: `absent > 2 || absent.inner.most == 1`}, "dropped"},
		{shape.Options{Where: `absent > 2 || not (absent <= 1)`}, record},
	} {
		if got := apply(t, c.options); !strings.Contains(got, c.want) {
			t.Errorf("%+v gave\n%s, want\n%s", c.options, got, c.want)
		}
	}
}

func TestOriginalUndoesRenames(t *testing.T) {
	compiled, _ := shape.Compile(shape.Options{Rename: []string{"addr=place", "place=address", "a=add"}}, "", false)
	if got := compiled.Original("address.zip"); got != "addr.zip" {
		t.Errorf("got %q", got)
	}
}

func TestTypedNumbersKeepTheirDigits(t *testing.T) {
	compiled, _ := shape.Compile(shape.Options{Types: strings.Fields("v=string l.v=string p=decimal j=json")}, "", false)
	values := &document.Values{Exact: compiled.Exact, Literal: compiled.Literal}
	doc, _ := extjson.NewDecoder(values).AppendDocument(nil, []byte(`{"v":1.10,"l":[{"v":0.0000001}],"p":10.50,"j":"{\"v\":1.5}"}`))
	doc, err := compiled.NewShaper(values).Apply(doc)
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"v":"1.10","l":[{"v":"0.0000001"}],"p":{"$numberDecimal":"10.50"},"j":{"v":1.5}}`
	if got, _ := (extjson.Encoder{}).AppendDocument(nil, doc); string(got) != want {
		t.Errorf("got %s", got)
	}
}

func FuzzPaths(f *testing.F) {
	f.Add("l.x", "o.y")
	f.Fuzz(func(t *testing.T, from, to string) {
		pair := []string{from + "=" + to}
		if apply(t, shape.Options{Rename: pair, Set: pair, Omit: []string{to}, Select: []string{from, "o", "l"}}) == "dropped" {
			t.Fatal("only a filter drops a record")
		}
	})
}

func TestIdlePathsNameTheirCause(t *testing.T) {
	list := strings.Fields
	for _, c := range []struct {
		options shape.Options
		want    string
	}{
		{shape.Options{Types: list("loc=string"), Rename: list("o=loc")}, `--type loc: no record has a value there; --type takes the name that the file has, before --rename: "o"`},
		{shape.Options{Omit: list("loc.x"), Rename: list("o=p p=loc")}, `--omit takes the name that the file has, before --rename: "o.x"`},
		{shape.Options{Select: list("loc"), Rename: list("o.x=loc.lat o.y=loc.lng")}, `--select takes the name that the file has, before --rename: "o.x", "o.y"`},
		{shape.Options{Select: list("loc"), Rename: list("o=loc")}, "--rename o: no record has a value there; check the name and its case, and that --select and --omit leave it in"},
		{shape.Options{Types: list("lo=string"), Rename: list("o=loc")}, "--type lo: no record has a value there; check the name and its case"},
		{shape.Options{Rename: list("O=loc loc=p")}, "--rename loc: no record has a value there; check the name and its case"},
	} {
		compiled, _ := shape.Compile(c.options, "", false)
		doc, _ := extjson.NewDecoder(&document.Values{}).AppendDocument(nil, []byte(record))
		if _, err := compiled.NewShaper(&document.Values{}).Apply(doc); err != nil {
			t.Fatal(err)
		}
		got := strings.Join(compiled.UnmatchedPaths(), "\n") + "\n"
		if !strings.Contains(got, c.want+"\n") {
			t.Errorf("%+v gave\n%swant\n%s", c.options, got, c.want)
		}
	}
}

func TestSetRefusesPlaceholders(t *testing.T) {
	for _, c := range []struct{ set, want string }{
		{`snap={date}`, `--set snap: {date} and {index} are not replaced in a value`},
		{`snap=day_{date}`, `--set 'snap="day_{date}"'`},
		{`snap={date:YYYY/MM}`, `--set 'snap="{date:YYYY/MM}"'`},
		{`snap=[{index}]`, "not replaced"},
		{`snap={"day":{date}}`, "not replaced"},
		{`snap={file}`, `--set 'snap="{file}"'`},
		{`snap=it's {date}`, `--set 'snap="it'\''s {date}"'`},
		{`snap="day_{date}"`, `"snap":"day_{date}"}`},
		{`snap={"form":"{date}"}`, `"snap":{"form":"{date}"}}`},
		{`snap=/pets/{id}`, `"snap":"/pets/{id}"}`},
	} {
		if got := apply(t, shape.Options{Set: []string{c.set}}); !strings.Contains(got, c.want) {
			t.Errorf("%s gave %s, want %s", c.set, got, c.want)
		}
	}
}
