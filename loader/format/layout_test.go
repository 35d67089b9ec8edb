package format_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/format"
)

// many joins copies of a text.
func many(text string, count int, separator string) string {
	return strings.Join(slices.Repeat([]string{text}, count), separator)
}

func TestQuestions(t *testing.T) {
	const item, row = `{"a":1}`, `<row a="1"/>`
	for _, c := range []struct{ name, text, flags string }{
		{"x.json", `{"Records":[` + many(item, 2, ",") + `]}`, "--records Records; --records ."},
		{"x.json", `{"meta":{"page":1},"count":2,"data":{"items":[` + many(item, 2, ",") + `]}}`, "--records data.items; --records ."},
		{"x.json", `{"title":"t","l":[` + many(item, 10, ",") + `],"by":"me"}`, "--records l; --records ."},
		{"x.json", `{"title":"t","l":[` + many(item, 3_000_000, ",") + `]}`, "--records l; --records ."},
		{"x.json", `{"nodes":[` + many(item, 2, ",") + `],"my links":[` + many(item, 3, ",") + `]}`, "--records 'my links'; --records nodes; --records ."},
		{"x.json", `{"m":{"-a":` + item + `,"-b":` + item + `}}`, "--records m; --records ."},
		{"x.json", `{"ann":` + item + `,"bo":` + item + `,"cy":` + item + `}`, "--records '*'; --records ."},
		{"x.json", `{"a":{"0":"x","1":"y"},"b":{"0":1,"1":null}}`, "--records '*'; --records ."},
		{"x.json", `{"columns":["a"],"data":[` + many("[1]", 10, ",") + `]}`, "--records ."},
		{"x.json", `{"__collections__":{"pets":{"p":{}}}}`, "--collection '{name}'; --records __collections__.pets --omit __collections__; --records ."},
		{"x.json", `{"count":1,"next":null,"results":[` + item + `]}`, "--records results; --records ."},
		{"x.json", `{"count":0,"results":[]}`, "--records results; --records ."},
		{"x.json", `{"object":"list","url":"/v1","has_more":false,"data":[` + many(item, 2, ",") + `]}`, "--records data; --records ."},
		{"x.json", `{"a":{"5":"x","7":"y"},"b":{"5":1,"7":2}}`, "--records '*'; --records ."},
		{"x.json", "{\n// export\n\"rows\":[" + many(item, 300_000, ",") + `]}`, "--records rows; --records ."},
		{"x.json", `{"l":[` + many(`{"n":NumberLong(1)}`, 2, ",") + `]}`, "--records l; --records ."},
		{"x.xml", `<rss><channel><link/><link/>` + many(row, 2, "") + `</channel></rss>`, "--records row; --records ."},
		{"x.xml", `<r><rows count="2">` + many(row, 2, "") + `</rows></r>`, "--records row; --records '*'; --records ."},
		{"x.xml", `<r><by>me</by><rows>` + many(row, 3_000_000, "") + `</rows></r>`, "--records row; --records '*'; --records ."},
		{"x.xml", `<r>` + many(row, 2, "") + `<by>me</by></r>`, "--records row; --records '*'; --records ."},
		{"x.csv", "1,Ann\n2,Bob\n", "--fields NAMES; --header-line 1"},
		{"x.tsv", "1\t\\N\n2\tx\n", "--fields NAMES --quoting backslash; --header-line 1"},
		{"x.csv", "Pets\nname;kind\nTom;cat\n", "--header-line 2; --header-line 1"},
		{"x.csv", "Pets\n2031\na,b,c\nx,y,z\n", "--header-line 3; --header-line 1"},
		{"x.csv", "Who,,Size\nid,name,kg\n1,Ash,4\n2,Elm,5\n", "--header-line 2; --header-line 2 --fields NAMES"},
		{"x.dat", "a b\n1  2\n3  4 \n", "--delimiter spaces; --header-line 1"},
		{"x.csv", "1.5e+02\n7.5e+01\n", "--fields NAMES; --header-line 1"},
		{"x.csv", "Tom,cat\nRex,dog\nKit,cat\n", "--fields NAMES; --header-line 1"},
		{"x.csv", "Tom,2031-01-02\nRex,2031-05-06\n", "--fields NAMES; --header-line 1"},
		{"x.csv", "# By me, today\nname,kind\nTom,cat\n", "--comment '#'; --header-line 1"},
		{"x.csv", "a,a.b\nx,y\n", "--flat-names"},
		{"x.csv", "a[0],a.b\nx,y\n", "--flat-names"},
		{"x.csv", "n,s\n\"1,234\",x\n56,y\n", "--decimal-mark .; --decimal-mark ,; --type n=string"},
		{"x.csv", "id,m\n12.345.678,1.650\n", "--decimal-mark .; --decimal-mark ,; --type m=string"},
		{"x.csv", "n,m\n1,2\nNA,NULL\n-,3\n", "--null=-,NA,NULL; --type n=string"},
		{"x.csv", "n,s\n1.5,x\n..,y\n", "--null=..; --type n=string"},
	} {
		_, err := format.Open(strings.NewReader(c.text), c.name, format.Options{}, format.Hints{})
		var flags []string
		if question, isQuestion := errors.AsType[*usage.Question](err); isQuestion {
			for _, choice := range question.Choices {
				flags = append(flags, choice.Flag)
			}
		}
		if got := strings.Join(flags, "; "); got != c.flags {
			t.Errorf("%.100q offered %q, want %q: %v", c.text, got, c.flags, err)
		}
	}
}

func TestWhereJSONRecordsAre(t *testing.T) {
	const one, two = `{"a":1}`, `{"a":2}`
	const wrapper, feature = `{"l":[` + one + "," + two + `]}`, `{"type":"Feature","id":1}`
	const features = `{"type":"FeatureCollection","features":[` + feature + `]}`
	itself := func(text string) readCase { return readCase{text: text, want: are(text)} }
	keyed := format.Options{Records: "m"}
	check(t, "x.json", []readCase{
		{text: features, want: are(feature, "note: each feature")},
		{text: `{"features":[` + feature + `],"type":"FeatureCollection"}`, want: are(feature, "note: ")},
		{text: `{"type":"FeatureCollection","features":[]}`, want: are("note: ")},
		{text: features, want: are(features), options: format.Options{Records: "."}},
		{text: features, want: are(features), hints: format.Hints{IsRejects: true}},
		{text: wrapper + "\n" + wrapper, want: are(wrapper, wrapper)},
		{text: wrapper + " " + one, want: are(wrapper, one)},
		{text: `{"l":[` + one + "," + two + `],"k":{"n":1}}`, want: are(`{"l":`), hints: format.Hints{Key: []string{"k.n"}}},
		itself(`{"l":[` + many(one, 50, ",") + `],"_id":1}`),
		itself(`{"customer":"x","l":[` + many(one, 9, ",") + `]}`),
		itself(`{"customer":"x","items":[` + one + `]}`),
		{text: "{\"type\":\"FeatureCollection\", // c\n\"features\":[" + feature + `]}`, want: are(feature, "note: ")},
		{text: `[{_id: 2, name: 'Kit'}]`, want: are(`{"_id":2,"name":"Kit"}`)},
		itself(`{"billing":` + one + `,"shipping":` + two + `}`),
		itself(`{"l":[` + many(`{"$minKey":1}`, 20, ",") + `]}`),
		itself(`{"type":"LineString","coordinates":[` + many("[1,2]", 20, ",") + `]}`),
		{text: `{"a.b":{"c":[` + one + `]}}`, want: are(one), options: format.Options{Records: "a.b.c"}},

		{text: `{"m":{"x":` + one + `, "\u00e9" : {},"z":null},"n":1}`, want: are(`{"_id":"x","a":1}`, `{"_id":"é"}`, "line 1: a record must be"), options: keyed},
		{text: `{"x":` + one + `}`, want: are(`{"_id":"x","a":1}`), options: format.Options{Records: "*"}},
		{text: `{"m":{"x":` + one + `,"y":{"_key":0}}}`, want: are(`{"_key":"x","a":1}`, `{"_key_":"y","_key":0}`), options: keyed, hints: format.Hints{Key: []string{"a"}}},
		{text: `{"m":{"7":{"_id":7},"y":{"_id":8}}}`, want: are(`{"_id":7}`, `{"_id":"y","_id_field":8}`, "warning: _id: "), options: keyed},
		{text: `{"m":{"x":` + one + `,"y":{"a"`, want: are(`{"_id":"x","a":1}`, "failed: line 1: the object that opens here"), options: keyed},
		{text: `{"m":{"l":[` + one + `],"n":1}}`, want: are(`failed: line 1: --records m names no array, and no object keyed by ID, in the object that ends here; its fields include ["m.l" "m.n"]`), options: keyed},

		{text: `{"index":{"_id":"1"}}` + "\n" + one + "\n" + `{"delete":{"_id":"1"}}` + "\n" + `{ "create" : { } }` + "\n" + two + "\n" + `{"index":{"_index":"other"}}` + "\n" + one,
			want: are(`{"_id":"1","a":1}`, "line 3: the delete action", two, "line 6: the action names another index", "note: ")},
		{text: `{"index":{"_id":"a\"","routing":1e+2}}` + "\r\n" + one + "\n" + `{"index":{"_id":x}}` + "\n" + two,
			want: are(`{"_id":"a\"","a":1}`, "line 3: no action", "line 4: no action", "note: ")},
		{text: `{"index":{"_id":"é"}}` + "\n{}\n" + `{"index":{"_id":"` + "\xfd" + `"}}` + "\n{}", want: are("{", "line 3: ", "note: ")},
		{text: `{"index":{"name":"x"}}` + "\n" + one, want: are(`{"index":`, one)},
	})
	check(t, "x.jsonl", []readCase{itself(wrapper), itself(features)})
}

func TestShellOutputIsCut(t *testing.T) {
	check(t, "", []readCase{
		{text: "/* 1 */\n{\n  \"a\" : 1\n}\n\n// {2}\n{\n  \"a\" : 2\n} /* end */", want: are(`{"a":1}`, `{"a":2}`)},
		{text: "/* 1 */ [\n  { n: Long('1'), s: '\"}', r: /[}\"]/ },\n  { // it's \"{\n    n: /* ] */ Long(2) }\n]",
			want: are(`{"n":1,"s":"\"}","r":{"$regularExpression":`, `{"n":2}`)},
		{text: "{\"a\":1}\n/* open\n{\"a\":2}", want: are(`{"a":1}`, "failed: line 2: the comment")},
		{text: "{\"a\": /* open\n{\"a\":2}", want: are("line 1: ", `{"a":2}`)},
	})
}

func TestWhereXMLRecordsAre(t *testing.T) {
	check(t, "x.xml", []readCase{
		{text: `<rss><channel><title>T</title><item><t>a</t></item></channel></rss>`, want: are(`{"t":"a"}`, "note: each <item>")},
		{text: `<rss><channel><title>T</title></channel></rss>`, want: are("note: each <item>")},
		{text: `<rdf:RDF><channel/><item><t>a</t></item></rdf:RDF>`, want: are(`{"t":"a"}`, "note: each <item>")},
		{text: `<a:feed xmlns:a="http://www.w3.org/2005/Atom"><a:link/><a:link/><a:entry><t>a</t></a:entry></a:feed>`, want: are(`{"t":"a"}`, "note: each <entry>")},
		{text: `<feed><p a="1"/></feed>`, want: are(`{"@a":"1"}`)},
		{text: `<feed xmlns:atom="http://www.w3.org/2005/Atom"><p a="1"/></feed>`, want: are(`{"@a":"1"}`)},
		{text: `<pet><name>a</name><tag>x</tag><tag>y</tag></pet>`, want: are(`{"name":"a","tag":["x","y"]}`, "note: <pet> has fields")},
		{text: `<r><o><by>me</by><l a="1"/><l a="2"/></o></r>`, want: are(`{"by":"me","l":[`)},
		{text: `<r><o id="1">` + many(`<l a="1"/>`, 20, "") + `</o></r>`, want: are(`{"@id":"1","l":[`), hints: format.Hints{Key: []string{"@id"}}},
		{text: `<pet><name>Tom</name><age>3</age></pet>`, want: are(`{"name":"Tom","age":"3"}`, "note: <pet> has fields")},
		{text: `<r><p>1</p><p>2</p></r>`, want: are(`{"p":["1","2"]}`), options: format.Options{Records: "."}},
		{text: `<r><t>T</t><x><a n="1"/></x><b n="2"/></r>`, want: are(`{"#name":"a","@n":"1"}`, `{"#name":"b","@n":"2"}`, "note: "), options: format.Options{Records: "a,b"}},
		{text: "<r><p><t>a <i>b<u>&amp;</u></i> <i><![CDATA[<c>]]></i><!-- x -->.</t></p></r>",
			want: are(`{"t":{"i":[{"u":"&","#text":"b&"},"<c>"],"#text":"a b& <c>."}}`, "warning: t.i: ", "warning: t: ")},
	})
	late := read(t, strings.NewReader("<r>"+many(`<node n="1"/>`, 10_000, "")+`<way n="2"/></r>`), "x.xml", format.Options{}, format.Hints{})[9_999:]
	if !slices.EqualFunc(late, are(`{"@n":"1"}`, `{"#name":"way","@n":"2"}`, "warning: #name"), strings.HasPrefix) {
		t.Errorf("%q", late)
	}
}

func TestFoldersGiveFields(t *testing.T) {
	const name = "in/month=01/zip=007/at=a%3Ab/none=__HIVE_DEFAULT_PARTITION__/k=1"
	check(t, name, []readCase{
		{text: "a,b\nx,\n", want: are(`{"a":"x","month":1,"zip":"007","at":"a:b","none":null}`)},
		{text: `{"zip":5}`, want: are(`{"zip":5,"month":"01","at":"a:b","none":null}`), hints: format.Hints{Typed: []string{"month"}}},
	})
}
