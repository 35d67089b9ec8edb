package format_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/text/encoding/unicode"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
	"github.com/docload/docload/loader/format"
)

// read returns each record as JSON or as "line N: why", then any notes, warnings and failure.
func read(t *testing.T, content io.Reader, name string, options format.Options, hints format.Hints) (results []string) {
	reader, err := format.Open(content, name, options, hints)
	scratch := format.NewScratch(&document.Values{})
	for err == nil {
		var record format.Record
		if record, err = reader.Next(); err != nil {
			break
		}
		var doc []byte
		if record.Err == nil {
			scratch.Values.PointMayGroup = reader.Layout().PointMayGroup
			doc, record.Err = reader.Decode(nil, record.Text, scratch)
		}
		if record.Err != nil {
			results = append(results, fmt.Sprintf("line %d: %v", record.Line, record.Err))
			continue
		}
		text, err := extjson.Encoder{}.AppendDocument(nil, doc)
		if invalid := bson.Raw(doc).Validate(); err != nil || invalid != nil {
			t.Fatalf("%q gave %x: %v, %v", record.Text, doc, err, invalid)
		}
		results = append(results, string(text))
	}
	if err != io.EOF {
		return append(results, "failed: "+err.Error())
	}
	for _, note := range reader.Layout().Notes {
		results = append(results, "note: "+note)
	}
	var warnings []string
	for warning := range scratch.Values.Warnings {
		warnings = append(warnings, "warning: "+warning.Field+": "+warning.Text)
	}
	slices.Sort(warnings)
	return append(results, warnings...)
}

type readCase struct {
	text    string
	want    []string // a result must start with its wanted text
	options format.Options
	hints   format.Hints
}

func check(t *testing.T, name string, cases []readCase) {
	for _, c := range cases {
		for _, content := range []io.Reader{strings.NewReader(c.text), iotest.OneByteReader(strings.NewReader(c.text))} {
			if got := read(t, content, name, c.options, c.hints); !slices.EqualFunc(got, c.want, strings.HasPrefix) {
				t.Errorf("%.200q gave\n%.300q, want\n%q", c.text, got, c.want)
				break
			}
		}
	}
}

func are(results ...string) []string { return results }

func TestJSON(t *testing.T) {
	const one, two = `{"a":1}`, `{"a":2}`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`{"a":"é"}`)
	items := format.Options{Records: "data.items"}
	check(t, "x.json", []readCase{
		{text: "", want: nil},
		{text: " [ ] ", want: nil},
		{text: one + two, want: are(one, two)},
		{text: one + "\n" + one + " " + two + "\n\ufeff" + two + ",\n", want: are(one, one, two, two)},
		{text: "{}\n{\n  \"a\": {\n    \"b\": \"}\"\n  }\n}\n{\n\"a\": [\n{}\n]\n}", want: are("{}", `{"a":{"b":"}"}}`, `{"a":[{}]}`)},
		{text: "[" + one + ",3,\"x\"," + two + "]\n[" + one + "]", want: are(one, "line 1: a record must be", "line 1: a record must be", two, one)},
		{text: "[\n  {\n    \"a\": {\n  },\n  " + two + "\n]", want: are("line 2: ", two)},
		{text: "{\"a\":\n" + one + "\n{\"a\":[\n{\"a\":\"x\n" + two + "\nnonsense {\n[1]\n{\"a\"", want: are("line 1: ", one, "line 3: ", "line 4: ", two, "line 6: ", "line 7: ", "line 8: ")},
		{text: `[` + one + `,{"o":{"x":1}},"b":2},` + two + `]`, want: are(one, "failed: line 1: a bracket too many")},
		{text: `[{"l":[` + one + `]},` + two + `]},` + one + `]`, want: are(`{"l":[`+one+`]}`, "failed: line 1: a bracket too many")},
		{text: "[\n{\n\"s\": \"5\" x\",\n\"l\": [\n" + one + ",\n" + one + "\n]\n},\n" + two + "\n]", want: are("line 2: ", two)},
		{text: "{\n \"o\": {\n }},\n \"b\": 2\n}\n" + one + `,"b":2}` + "\n" + two, want: are("line 1: ", "line 6: ", two)},
		{text: "[" + one + "],\n" + two + "}\n " + one + ",\n\"x\": 1", want: are(one, "line 2: ", one, "line 4: ")},
		{text: "[\n" + one + "},\n" + two + "\n]", want: are("line 2: ", two)},
		{text: "[" + one + ",\n" + two, want: are(one, two, "failed: line 1: the array that opens here")},
		{text: `{"n":2,"x":{"items":[1]},"data":{"s":"]","items":[` + one + `],"more":[{}]}}` + "\n" + `{"data":{"items":[` + two + `]}}`, want: are(one, two), options: items},
		{text: `{"data":{"items":[` + one + `]`, want: are(one, "failed: line 1: the file ends"), options: items},
		{text: `{"data":{"rows":[]}}`, want: are(`failed: line 1: --records data.items names no array, and no object keyed by ID, in the object that ends here; its fields include ["data.rows"]`), options: items},
		{text: utf16, want: are(`{"a":"é"}`)},
		{text: "{\"a\":\"\xe9\x80\"}", want: are(`{"a":"é€"}`), options: format.Options{Encoding: "windows-1252"}},
		{text: "{\"a\":\"\xa0\"}\n" + two, want: are("line 1: field \"a\": the text is not valid", two), options: format.Options{Encoding: "shift_jis"}},
		{text: strings.Replace(utf16, "\xe9\x00", "\x3d\xd8", 1), want: are("line 1: field \"a\": the text is not valid")},
		{text: "\ufeff{\"a\":\"\ufffd\"}", want: are("{\"a\":\"\ufffd\"}"), options: format.Options{Encoding: "shift_jis"}},
	})
}

func TestJSONDoesNotWaitForTheNextLine(t *testing.T) {
	for _, text := range []string{"{}\n", "{},\n", "{\n}\n", "[{}]\n", "[\n {}\n]\n"} {
		content := io.MultiReader(strings.NewReader(text), stalled{t})
		reader, err := format.Open(content, "", format.Options{}, format.Hints{})
		if err == nil {
			_, err = reader.Next()
		}
		if err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
}

type stalled struct{ *testing.T }

func (s stalled) Read([]byte) (int, error) {
	s.Error("it read on")
	return 0, io.EOF
}

func TestCSV(t *testing.T) {
	const row = `{"a":1,"b":"x"}`
	check(t, "x.csv", []readCase{
		{text: "a,b\n", want: nil},
		{text: "\ufeffa,b\r\n\r\n,\r\n\"1\",\"x\"\r\n\"\",\"\"\r\n", want: are(row)},
		{text: "a\tb\r1\tx\r", want: are(row)},
		{text: "sep=|\na|b\n1|x", want: are(row)},
		{text: "a, b\n1, \"x\"\n", want: are(row)},
		{text: "Customer:,Acme\n\na,b\n1,x\n", want: are(row, "note: line 1 is taken for a title")},
		{text: "Name:,\"a\nb\"\nAnn,x\n", want: are(`{"Name:":"Ann","a\nb":"x"}`)},
		{text: "Name:,b,c\n\nAnn,x,y\n", want: are(`{"Name:":"Ann","b":"x","c":"y"}`)},
		{text: "Pets, 2031\n\na;b;\n1;x;\n", want: are(row, "note: line 1 is taken for a title")},
		{text: "Report,,\na,b,c\n1,x,\n", want: are(row, "note: line 1")},
		{text: "1,x\n", want: are(row), options: format.Options{Fields: []string{"a", "b"}}},
		{text: "1,Ann\n2,Bob\n", want: are("failed: line 1 holds numbers")},
		{text: "2031-01-01\n2031-01-02\n", want: are("failed: line 1 holds numbers")},
		{text: "a,b,,\nx,y,z,z\n", want: are(`{"a":"x","b":"y","column3":"z","column4":"z"}`)},
		{text: "x,x\n1,x\n", want: are(row), options: format.Options{Fields: []string{"a", "b"}, HeaderLine: 1}},
		{text: "name\nSmith, John\nDoe, Jane\n", want: are("line 2: the row has more", "line 3: the row has more")},
		{text: "tags\na|b\nc|d\n", want: are(`{"tags":"a|b"}`, `{"tags":"c|d"}`)},
		{text: "Report\nn;s\n1;x\n", want: are(`{"n":1,"s":"x"}`, "note: line 1")},
		{text: "Sales,,\n,,\nland,2020,2021\nNO,1,2\n", want: are(`{"land":"NO","2020":1,"2021":2}`, "note: line 1")},
		{text: ",a\n0,x\n", want: are(`{"column1":0,"a":"x"}`)},
		{text: "a\tb\n1.500\t1.234,5\n", want: are(`{"a":1500,"b":1234.5}`)},
		{text: "a;b\n1,250;x\n", want: are(`{"a":1.25,"b":"x"}`), hints: format.Hints{Agree: func(map[string]string) (map[string]string, error) {
			return map[string]string{"a": "double,"}, nil
		}}},
		{text: "a,b\n0.5,1\n2.5E+01,3E-12\n1e-02,2\n", want: are(`{"a":0.5,"b":"1"}`, `{"a":25.0,"b":"3E-12"}`, `{"a":0.01,"b":"2"}`)},
		{text: "a;b\n0,00E+00;1E-05\n2,5e-1;1\n", want: are(`{"a":0.0,"b":0.00001}`, `{"a":0.25,"b":1.0}`)},
		{text: "a.double();b\n1.234,50;x\n1.500;2.5\n", want: are(`{"a":1234.5,"b":"x"}`, `line 3: field "a": "1.500" is not of type double: its mark may part`)},
		{text: "a.double(),b\n1.234,\"38,40\"\n2.5,M\n", want: are(`{"a":1.234,"b":"38,40"}`, `{"a":2.5,"b":"M"}`)},
		{text: "a;b\n1,5;x\n", want: are(`{"a":1.5,"b":"x"}`)},
		{text: "a;b\n1,234;2.500\n", want: are(`failed: line 2: in column "a", the mark of 1,234 may part`)},
		{text: "a;b\n1,234;2,5\n", want: are(`{"a":1.234,"b":2.5}`)},
		{text: "z,p,c,n,f,t\n\"00731\",+15550100,12e3,9007199254740995,0.12345678901234567890,TRUE\n1,2,3,4,5,false\n",
			want: are(`{"z":"00731","p":"+15550100","c":"12e3","n":9007199254740995,"f":"0.12345678901234567890","t":true}`, `{"z":"1","p":"2","c":"3","n":4,"f":"5","t":false}`)},
		{text: "a,b\n1,\"x\n\"\"y\"\"\"\n2,5\" nail\n3,x,y\n4,\"x\"y\n5\n6", want: are(`{"a":1,"b":"x\n\"y\""}`, `{"a":2,"b":"5\" nail"}`,
			"line 5: the row has more cells", "line 6: text follows", `{"a":5}`, "line 8: the last row lacks", "warning: : the row has fewer")},
		{text: "a,b\n1,x\n2,\"open\n3,y\n4,\"z\"\n", want: are(row, "failed: line 3: the quote that opens here")},
		{text: "p.x,No.,p.y.z,\n1,2,3,4\n,5,,\n", want: are(`{"p":{"x":1,"y":{"z":3}},"No.":2,"column4":4}`, `{"No.":5}`)},
		{text: "a,b\n1,\n", want: are(`{"a":1,"b":null}`), options: format.Options{Empty: "null"}},
		{text: "a,b\n1,\n", want: are(`{"a":1,"b":""}`), options: format.Options{Empty: "text"}},
		{text: "a,a.b\n1,2\n", want: are(`failed: the header: column 2, "a.b", clashes`)},
		{text: "z.string(),n.int32(),d.date_go(2006-01-02)\n1,07,2031-02-03\n1,x,\n", want: are(`{"z":"1","n":7,"d":{"$date":"2031-02-03T00:00:00Z"}}`, `line 3: field "n"`)},
		{text: "a,b\n1,caf\xe9\n", want: are(`line 2: field "b": the text is not valid UTF-8`)},
	})
}

func TestXML(t *testing.T) {
	check(t, "x.xml", []readCase{
		{text: `<r/>`, want: nil},
		{text: `<?xml version="1.0"?><!-- <c> --><r><p id='1' xmlns:g="u"><g:t>a</g:t><e/></p> <p><g:t>b</g:t><g:t k="&lt;>">c</g:t></p></r>`,
			want: are(`{"@id":"1","g:t":["a"],"e":""}`, `{"g:t":["b",{"@k":"<>","#text":"c"}]}`)},
		{text: "<r><p>\n <s>\n  <![CDATA[<p>]]]]><![CDATA[>]]>\n </s><t> &#233;&#x41;\r\n</t></p></r>", want: are(`{"s":"<p>]]>","t":" éA\n"}`)},
		{text: `<r><x><n:p><p>1</p></n:p></x><p a="2"/></r>`, want: are(`{"p":"1"}`, `{"@a":"2"}`), options: format.Options{Records: "p"}},
		{text: `<r><q/></r>`, want: are("failed: --records p names no element"), options: format.Options{Records: "p"}},
		{text: "<?xml version='1.0' encoding='windows-1252'?><r><p>\x80</p></r>", want: are(`{"#text":"€"}`)},
		{text: `<!DOCTYPE r [<!-- <!ENTITY e "x"> --><!ENTITY e "y"><!ENTITY e "z">]><r><p>&e;</p></r>`, want: are(`{"#text":"y"}`)},
		{text: `<!DOCTYPE r [<!ENTITY e "x">]><r><p>&e;</p></r><?xml?><!DOCTYPE r [<!ENTITY e "y">]><r/>`, want: are(`{"#text":"x"}`, "failed: line 1: a second DOCTYPE")},
		{text: `<r><add id="1"/><delete id="1"/></r>`, want: are(`{"#name":"add","@id":"1"}`, `{"#name":"delete","@id":"1"}`, "note: the records have several names")},
		{text: "\ufeff<?xml version='1.0' encoding='windows-1252'?><r><p>€</p></r>", want: are(`{"#text":"€"}`)},
		{text: "<?xml version='1.0' encoding='shift_jis'?><r><p>\xa0</p></r>", want: are("line 1: the text is not valid")},
		{text: "<?xml version='1.0' encoding='US-ASCII'?><r><p>€</p></r>", want: are(`{"#text":"€"}`)},
		{text: `<!DOCTYPE r [<!ENTITY me "I>"><!ENTITY x SYSTEM "other.txt"><!ENTITY two "&me;&me;">]><r><p>&me;</p><p>&x;</p><p>&two;</p></r>`,
			want: are(`{"#text":"I>"}`, "line 1: the entity &x;", "line 1: the entity &two;")},
		{text: "<r>\n<p><a>1</b></p>\n<p><a>R&D</a></p>\n<p>1 < 2</p><p a=1/><p>ok</p></r>", want: are(`line 2: field "a"`, `line 3: field "a"`, "line 4: ", "line 4: ", `{"#text":"ok"}`)},
		{text: `<r><p>a <b>c</b> d</p></r>`, want: are(`{"b":"c","#text":"a c d"}`, "warning: : text is mixed")},
		{text: "<r><p>1</p>\n<p>2", want: are(`{"#text":"1"}`, "failed: line 2: the <p> that opens here")},
		{text: "<p><a>1</a></p>\n<p/>", want: are(`{"#text":"1"}`, "failed: line 2: <p> is a second root")},
		{text: "<r><p>1</p>", want: are(`{"#text":"1"}`, "failed: line 1: the file ends inside <r>")},
	})
}

func TestSurprisesAfterTheSampleLoseNothing(t *testing.T) {
	for _, c := range []struct{ name, text, last, warning string }{
		{"x.csv", "n,s\n" + strings.Repeat("1,x\n", 10_000) + "007,x\n", `{"n":"007","s":"x"}`, "warning: n: the cell does not fit"},
		{"x.xml", "<r>" + strings.Repeat("<p><o><t>a</t></o></p>", 10_000) + "<p><o><t>a</t><t>b</t></o></p></r>", `{"o":{"t":["a","b"]}}`, "warning: o.t: the element repeats"},
	} {
		got := read(t, strings.NewReader(c.text), c.name, format.Options{}, format.Hints{})[10_000:]
		if got[0] != c.last || !strings.HasPrefix(got[1], c.warning) || !strings.Contains(got[1], "--type") {
			t.Errorf("%q", got)
		}
	}
}

func TestDetection(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"stdin", "a;b\n1;2\n", `{"a":1,"b":2}`},
		{"stdin", "<r><p>1</p></r>", `{"#text":"1"}`},
		{"x.csv", `{"a":1}`, `{"a":1}`},
		{"x.csv", "[id],b\n1,2\n", `{"[id]":1,"b":2}`},
		{"README", "Some prose.\nMore, with a comma.\nThe end.\n", "failed: neither its name"},
		{"x.json", "<!DOCTYPE html><html></html>", "failed: the file is a web page"},
		{"x.csv", "PAR1\x15\x00", "failed: the file is not text but a Parquet"},
		{"x.tar", "a.json" + strings.Repeat("\x00", 251) + "ustar\x00", "failed: the file is not text but a tar"},
		{"x.json", "{\x00\"\x00a\x00", "failed: the file is not text; if it is UTF-16"},
	} {
		if got := read(t, strings.NewReader(c.text), c.name, format.Options{}, format.Hints{}); len(got) != 1 || !strings.HasPrefix(got[0], c.want) {
			t.Errorf("%s, %.40q gave %q", c.name, c.text, got)
		}
	}
}

func TestUnmatchedQuoteNamesItsLine(t *testing.T) {
	rows := strings.Repeat("2,"+strings.Repeat("x", 60)+"\n", 1_000_000)
	if got := read(t, strings.NewReader("a,b\n1,\"x\n"+rows), "x.csv", format.Options{}, format.Hints{}); len(got) != 1 || !strings.HasPrefix(got[0], "failed: line 2: the quote") {
		t.Errorf("%.200q", got)
	}
}

// Whatever the standard library writes, in any of the formats, reads back the same.
func TestRandomTextSurvives(t *testing.T) {
	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{"x", ",", ";", "\"", "\n", "{", "}{", "]", "\\", "<", "&", "é", " ", "]]>"}
	type record struct {
		A string `json:"a" xml:"a"`
		B string `json:"b" xml:"b"`
	}
	text := func() string {
		s := "x"
		for range random.IntN(8) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	var records []record
	var table, lines bytes.Buffer
	rows := csv.NewWriter(&table)
	_ = rows.Write([]string{"a", "b"})
	for range 12_000 {
		records = append(records, record{text(), text()})
		_ = rows.Write([]string{records[len(records)-1].A, records[len(records)-1].B})
		_ = json.NewEncoder(&lines).Encode(records[len(records)-1])
	}
	rows.Flush()
	array, _ := json.Marshal(records)
	pretty, _ := json.MarshalIndent(records, "", " ")
	elements, _ := xml.MarshalIndent(records, "", " ")
	for name, content := range map[string]string{"a.csv": table.String(), "lines": lines.String(), "array": string(array), "pretty": string(pretty), "a.xml": "<r>" + string(elements) + "</r>"} {
		got := read(t, strings.NewReader(content), name, format.Options{}, format.Hints{})
		if !slices.EqualFunc(got, records, func(text string, want record) bool {
			var r record
			return json.Unmarshal([]byte(text), &r) == nil && r == want
		}) {
			t.Errorf("%s gave %d results, starting %q", name, len(got), got[:min(len(got), 3)])
		}
	}
}

// fuzz checks that every document is valid, and that the result does not depend on how reads fall.
func fuzz(f *testing.F, options format.Options, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		whole := read(t, strings.NewReader(text), "", options, format.Hints{})
		dripped := read(t, iotest.OneByteReader(strings.NewReader(text)), "", options, format.Hints{})
		sniffed := len(whole) == 1 && strings.HasPrefix(whole[0], "failed: the file is")
		if !slices.Equal(whole, dripped) && !sniffed {
			t.Fatalf("%q whole, %q byte by byte", whole, dripped)
		}
	})
}

func FuzzJSON(f *testing.F) {
	fuzz(f, format.Options{Format: "json"}, "{\"a\":\n{\"a\":\"\\\"\"}\n{} {}", "[{\"a\":[1]},\n {}]",
		`{"type":"FeatureCollection","features":[{"a":1}]}`, `{"l":[{"a":1},{"a":2}]}`, "/* 1 */ {a: '}', b: ObjectId('x'), // \"\n c: /[{]/i}", `{"index":{"_id":1}}`+"\n{}")
}

func FuzzBulkRequest(f *testing.F) {
	const request = `{"index":{"_index":"p","_id":"\u00e9"}}` + "\n{}\n"
	fuzz(f, format.Options{Format: "json"}, request+`{"delete":{"_id":1,"routing":null}}`, request+`{ "create" : { } }`+"\r\n{\"a\":1}")
}

func FuzzJSONWrapper(f *testing.F) {
	fuzz(f, format.Options{Format: "json", Records: "a.b"}, `{"x":[1],"a":{"b":[{"c":1}],"d":"e"}}`, `{"a":{"b":{"k":{"_id":1},"l":{}}}}`)
}

func FuzzCSV(f *testing.F) {
	fuzz(f, format.Options{Format: "csv"}, "T\n\na.b;c.int32()\r\n1,5;\"2\"\"\n\"\n", "sep=|\na| b\n1| \"x\"",
		"# c\n#a\tb[0]\n-\tkg\n1\t\"x\n2\t1,234.5\"\n3\tNA\nTotal\t\\N\n")
}

func FuzzEscapedCSV(f *testing.F) {
	fuzz(f, format.Options{Format: "csv", Quoting: format.QuotingBackslash}, "a,b\n\"x\\\"\",\\N\ny\\\n\\,,\\\\\n", "a\tb\n\"x\t\\n\n")
}

func FuzzXML(f *testing.F) {
	fuzz(f, format.Options{Format: "xml"}, `<?xml version="1.0" encoding="latin1"?><!DOCTYPE r [<!ENTITY e "x">]><r><p a="&e;"><t><![CDATA[1]]></t><t/>&#65;<!-- --></p></r>`,
		`<r><l n="2"><p a="1"/><p a="2">x <b>y</b></p></l><t>1</t></r>`, `<rss><channel><item><t>1</t></item></channel></rss>`)
}
