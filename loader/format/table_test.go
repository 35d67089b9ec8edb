package format_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/docload/docload/loader/format"
)

const asText = "note: quotes are read as text"

func TestQuoting(t *testing.T) {
	backslash := format.Options{Quoting: format.QuotingBackslash}
	check(t, "x.tsv", []readCase{
		{text: "a\tb\nx\t\"Open\ny\t12\"\nz\t\"Whole\"\n", want: are(`{"a":"x","b":"\"Open"}`, `{"a":"y","b":"12\""}`, `{"a":"z","b":"\"Whole\""}`, asText)},
		{text: "a\tb\nx\t\"Big\" one\n", want: are(`{"a":"x","b":"\"Big\" one"}`, asText)},
		{text: "a\tb\n\"x\ty\"\n", want: are(`{"a":"\"x","b":"y\""}`, asText)},
		{text: "a\tb\nx\t\"p\tq\nr\"\ny\t\"\"\"s\"\"\"\nz\t\"t\"\n", want: are(`{"a":"x","b":"p\tq\nr"}`, `{"a":"y","b":"\"s\""}`, `{"a":"z","b":"t"}`)},
		{text: "a\tb\nx\t\"p\ny\tq\"\n", want: are(`{"a":"x","b":"p\ny\tq"}`), options: format.Options{Quoting: format.QuotingRFC}},
		{text: "a\tb\nw\t\"\"\"\"\nx\t\"Open\ny\t12\"\n", want: are(`{"a":"w","b":"\""}`, "line 3: text follows a cell's closing quote, or it has none", `{"a":"y","b":"12\""}`)},
		{text: "a\tb\tc\nx\t\"Open\tp\ny\nz\t12\"\tq\n", want: are("line 2: a quoted cell runs over lines")},
		{text: "a\tb\n1\t\"p\nName:\tq\"\n", want: are("line 2: a quoted cell runs over lines")},
		{text: "a\tb\nx\t\\N\ny\tp\\nq\n", want: are(`{"a":"x"}`, "line 3: the row has a backslash", "warning: b: a marker")},
		{text: "a\tb\nx\tC:\\new\n", want: are(`{"a":"x","b":"C:\\new"}`)},
		{text: "a\tb\n\\\\N\t\\N\n\"y\"\tp\\nq\\\t\\\nr\n", want: are(`{"a":"\\N"}`, `{"a":"\"y\"","b":"p\nq\t\nr"}`, "warning: b: a marker"), options: backslash},
	})
	check(t, "x.csv", []readCase{
		{text: "a,b\n\"p\\\", q\\\\\",x\\,\"y\n", want: are(`{"a":"p\", q\\","b":"x,\"y"}`), options: backslash},
		{text: "a,b\n\"x,y\"\n", want: are(`{"a":"\"x","b":"y\""}`), options: format.Options{Quoting: format.QuotingNone}},
	})
}

func TestStrayQuotesPastTheSampleMergeNothing(t *testing.T) {
	for _, first := range []string{"x\ty\n", "x\t\"y\"\n", "x\t\"\"\"\"\n"} {
		text := "a\tb\n" + strings.Repeat(first, 10_001) + "p\t\"Open\nq\tPlain\nr\t12\"\n"
		got := read(t, strings.NewReader(text), "x.tsv", format.Options{}, format.Hints{})[10_001:]
		if len(got) != 3 || got[1] != `{"a":"q","b":"Plain"}` {
			t.Errorf("after %q: %q", first, got)
		}
	}
}

// Whatever a writer that quotes puts in a TSV reads back the same, or is a reject where it could be two rows.
func TestRandomQuotedTSVSurvives(t *testing.T) {
	random, pieces := rand.New(rand.NewPCG(5, 6)), []string{"x", "\"", "\n", " ", ",", "#"}
	var want []map[string]string
	var table bytes.Buffer
	rows := csv.NewWriter(&table)
	rows.Comma = '\t'
	_ = rows.Write([]string{"a", "b", "c"})
	for range 12_000 {
		cells := []string{"x", "x", "x"}
		for range random.IntN(10) {
			cells[random.IntN(3)] += pieces[random.IntN(len(pieces))]
		}
		if !strings.Contains(strings.Join(cells, ""), "\n") {
			cells[random.IntN(3)] += "\t"
		}
		want = append(want, map[string]string{"a": cells[0], "b": cells[1], "c": cells[2]})
		_ = rows.Write(cells)
	}
	rows.Flush()
	got := read(t, &table, "x.tsv", format.Options{}, format.Hints{})
	for i := range want {
		if expected, _ := json.Marshal(want[i]); i >= len(got) || got[i] != string(expected) {
			t.Fatalf("record %d is %q, want %s", i+1, got[min(i, len(got)-1)], expected)
		}
	}
}

func TestCells(t *testing.T) {
	const counted = "warning: n: a marker"
	known := func(name string) format.Hints {
		return format.Hints{Agree: func(map[string]string) (map[string]string, error) { return map[string]string{"n": name}, nil }}
	}
	check(t, "x.csv", []readCase{
		{text: "n,s\nN/A,NA\n1.5,NULL\n#DIV/0!,\\N\nnan,x\n", want: are(`{"s":"NA"}`, `{"n":1.5,"s":"NULL"}`, `{}`, `{"s":"x"}`, counted, "warning: s: a marker")},
		{text: "n\n-Inf\n1\n2\n", want: are(`{"n":{"$numberDouble":"-Infinity"}}`, `{"n":1.0}`, `{"n":2.0}`)},
		{text: "n\nTRUE\nNA\n", want: are(`{"n":true}`, `{"n":null}`, counted), options: format.Options{Empty: "null"}},
		{text: "n\n#N/A\n", want: are(`{}`, counted), hints: known("int")},
		{text: "n,s\nNA,NA\n", want: are(`{"s":"NA"}`, counted), hints: format.Hints{Typed: []string{"n", "s"}, NonText: []string{"n"}}},
		{text: "n.int32()\nNULL\n", want: are(`{}`, counted)},
		{text: "n,m\n-,NA\n1,1\n", want: are(`{"m":"NA"}`, `{"n":1,"m":"1"}`, counted), options: format.Options{Null: []string{"-"}}},
		{text: "n\n\\N\n", want: are(`{"n":"\\N"}`), options: format.Options{Null: []string{}}},
		{text: "n,s\n-.5, x\n  12 ,y\n ,z\n", want: are(`{"n":-0.5,"s":" x"}`, `{"n":12.0,"s":"y"}`, `{"s":"z"}`)},
		{text: "n\tm\n1,234\t1'000.5\n12,34,567\t1 000\n", want: are(`{"n":1234,"m":1000.5}`, `{"n":1234567,"m":1000.0}`)},
		{text: "n\tm\n1,234\t0.5\n", want: are(`{"n":1234,"m":0.5}`)},
		{text: "n,phone\n1 234,912 345 678\n5,91234567\n", want: are(`{"n":1234,"phone":"912 345 678"}`, `{"n":5,"phone":"91234567"}`)},
		{text: "id\tm\n12.345.678\t1,650\n", want: are(`{"id":12345678,"m":1.65}`)},
		{text: "n,s\nNULL,x\n", want: are(`{"s":"x"}`, counted)},
		{text: "n,s\nNULL,x\n", want: are(`{"n":"NULL","s":"x"}`), hints: known("string")},
		{text: "name,vegan\nTom,vegan\nKit,\n", want: are(`{"name":"Tom","vegan":"vegan"}`, `{"name":"Kit"}`)},
		{text: "n;ip;phone\n1.234.567;192.168.100.200;123 456 789\n", want: are(`{"n":1234567,"ip":"192.168.100.200","phone":"123 456 789"}`)},
		{text: "n\ts\n1,234\tx\n", want: are(`{"n":1234,"s":"x"}`), hints: known("int.")},
		{text: "n\ts\n4.5\tx\n", want: are(`{"n":4.5,"s":"x"}`), hints: known("int")},
		{text: "n\ts\n1,234\tx\n", want: are(`{"n":"1,234","s":"x"}`, "warning: n: the cell does not fit"), hints: known("int")},
		{text: "n\n0.10000000000000001\n1.000000000000000000e+00\n", want: are(`{"n":0.1}`, `{"n":1.0}`)},
		{text: "_id,o,s\nObjectId(64b000000000000000000001),ObjectId(64b000000000000000000002),ObjectId(64b000000000000000000003)\nx,,x\n",
			want: are(`{"_id":{"$oid":"64b000000000000000000001"},"o":{"$oid":"64b000000000000000000002"},"s":"ObjectId(`, `{"_id":"x","s":"x"}`)},
		{text: " n  s \n 1  \"x y\" \n", want: are(`{"n":1,"s":"x y"}`), options: format.Options{Delimiter: "spaces"}},
		{text: "a,b,c\nx,y\nx,y", want: are(`{"a":"x"`, `{"a":"x"`, "warning: : the row has fewer")},
	})
}

func TestMarkersAloneFixNoType(t *testing.T) {
	var stored []string
	hints := format.Hints{Agree: func(inferred map[string]string) (map[string]string, error) {
		for name := range inferred {
			stored = append(stored, name)
		}
		return inferred, nil
	}}
	got := read(t, strings.NewReader("n,s\nNA,x\n"), "x.csv", format.Options{}, hints)
	if !slices.Equal(got, are(`{"n":"NA","s":"x"}`)) || !slices.Equal(stored, are("s")) {
		t.Errorf("it gave %q, and stored the types of %q", got, stored)
	}
}

func TestComments(t *testing.T) {
	const row, passed = `{"a":1,"b":"x"}`, "note: the lines before line"
	check(t, "x.csv", []readCase{
		{text: strings.Repeat("# It's 5\", or so\n", 50_000) + "a,b\n1,x\n# a \"note, too\n#end\n", want: are(row, passed)},
		{text: strings.Repeat("#note\n", 100) + "\n#a,b\n1,x\n", want: are(row, passed)},
		{text: "\"# By me, today\",\n#,\na,b\n1,x\n", want: are(row, passed)},
		{text: "# Units: none\n# a,b\n1,x\n1,x\n", want: are(row, row, passed)},
		{text: "#Made by,me\na,b\n1,x\n", want: are(row, passed)},
		{text: "a,b\n1,x\n# The end\n", want: are(row)},
		{text: "# Zones\n#a,b,c,d\nx,y\np,q\n", want: are(`{"a":"x","b":"y"}`, `{"a":"p"`, passed, "warning: ")},
		{text: "#,b\n1,x\n", want: are(`{"#":1,"b":"x"}`)},
		{text: "#,b\n#1,x\n#2,y\n", want: are(`{"#":"#1","b":"x"}`, `{"#":"#2","b":"y"}`)},
		{text: "# Colours\na,b\n#FF0000,red\n", want: are(`{"a":"#FF0000","b":"red"}`, passed)},
		{text: "# Sizes\na,b\n####,x\n", want: are(`{"a":"####","b":"x"}`, passed)},
		{text: strings.Repeat("#key=value\n", 50_000) + "a,b\n1,x\n# a note, too\n", want: are(row, passed)},
		{text: "a,b\n1,x\n# 102,\n", want: are(row, "line 3: the row may be a comment")},
		{text: "# Export\na,b\n1,x\n# 5 Oak St,x\n# The end,\n", want: are(row, "line 4: the row may be a comment", passed)},
		{text: "# 1,Tom\n# 2,Kit\n", want: are("failed: the lines that begin with #"), options: format.Options{Fields: []string{"a", "b"}}},
		{text: "a,b\n# of cats,x\n", want: are(`{"a":"# of cats","b":"x"}`)},
		{text: "# Colours\n#FF0000,red\n#00FF00,lime\n", want: are(`{"a":"#FF0000"`, `{"a":"#00FF00"`, passed), options: format.Options{Fields: []string{"a", "b"}}},
		{text: "%x\na,b\n%2,y\n1,x\n", want: are(row, passed), options: format.Options{Comment: "%"}},
		{text: "a,b\n# x\n", want: are(`{"a":"# x"}`, "warning: "), options: format.Options{Comment: "none"}},
	})
}

func TestOddRows(t *testing.T) {
	const header, rows, row = "id,name,kg\n", "1,Ash,4.5\n1,Ash,4.5\n", `{"id":1,"name":"Ash","kg":4.5}`
	const totals, units = ": the row seems to hold totals", ": the row seems to hold units"
	const second = ": the row seems to be in a second table"
	check(t, "x.csv", []readCase{
		{text: header + rows + "Total 2031,,9\n", want: are(row, row, "line 4"+totals)},
		{text: header + rows + ",TOTAL:,\"1,009\"\nSource: ours,,\n", want: are(row, row, "line 4"+totals, "line 5"+totals)},
		{text: header + rows + "Average,,4.5\n" + rows, want: are(row, row, "line 4"+totals, row, row)},
		{text: header + "-,-,kg\n" + rows, want: are("line 2"+units, row, row)},
		{text: header + "--,----,--\n" + rows, want: are("line 2"+units, row, row)},
		{text: header + rows + header + rows, want: are(row, row, "line 4: the row repeats the header", row, row)},
		{text: header + rows + "Total,,9\n", want: are(row, row, "line 4: left out"), options: format.Options{OddRows: "skip"}},
		{text: "name,kg\nAsh,1\nTotal,1\n", want: are(`{"name":"Ash"`, `{"name":"Total"`), options: format.Options{OddRows: "load"}},
		{text: "name,kg\nAsh,1\nTotal,1\n", want: are(`{"name":"Ash"`, "line 3"+totals)},
		{text: "name,kg\nTotal,1\nTotal Recall,2\n", want: are(`{"name":"Total"`, `{"name":"Total Recall"`)},
		{text: "name,land,kg\nBP,UK,1\nTotal,FR,1\n", want: are(`{"name":"BP"`, `{"name":"Total"`)},
		{text: "s,a,b\nW,<0.1,ND\nX,1,1\nY,2,2\n", want: are(`{"s":"W"`, "{", "{")},
		{text: "zip,pop,note\n1,4,\n2,5,x\nA17,6,\n3,8,\n", want: are("{", "{", `{"zip":"A17"`, "{", "note: ")},
		{text: header + rows + "1,Ash,4.5\n,,13.5\n", want: are(row, row, row, "line 5"+totals)},
		{text: "name,kg\nA,0.1\nB,0.2\nC,\"1,000.4\"\n,\"1,000.7\"\n", want: are("{", "{", "{", "line 5"+totals)},
		{text: header + rows + "1,Ash,4.5\n,,13\n", want: are(row, row, row, `{"kg":13`)},
		{text: header + rows + "1,Ash,4.5\n,Elm,13.5\n", want: are(row, row, row, `{"name":"Elm"`)},
		{text: header + rows + "\nOwners\nname,town,age\nAnn,Oslo,41\n", want: are(row, row, "line 5"+second, "line 6"+second, "line 7"+second)},
		{text: header + rows + ",,\nyear,births\n2030,4\n", want: are(row, row, "line 5"+second, "line 6"+second), options: format.Options{OddRows: "skip"}},
		{text: header + rows + "\n" + header + rows, want: are(row, row, "line 5: the row repeats the header", row, row)},
		{text: "name,kg\nAsh,1\nElm,2\n\nOak,N/A\nFir,3\n", want: are("{", "{", `{"name":"Oak"}`, "{", "warning: ")},
		{text: "name,kg\nAsh,1\nElm,2\n\ncity,pop\nOslo,3\n", want: are("{", "{", "line 5"+second, "line 6"+second)},
		{text: "name,kg\nAsh,1\nElm,2\n\nname,month,sold\nAsh,May,3\n", want: are("{", "{", "line 5"+second, "line 6"+second)},
		{text: "name,town\nAnn,Oslo\nBo,Rome\n\nname,land\nAnn,Norway\n", want: are("{", "{", "line 5"+second, "line 6"+second), options: format.Options{HeaderLine: 1}},
		{text: "name,kg\nAsh,some\nElm,2\n\nOak,sold\nFir,3\n", want: are("{", "{", `{"name":"Oak"`, `{"name":"Fir"`)},
		{text: "name,kg,note\nAsh,1,old\nElm,2,\n\nOak,unknown,\nFir,3,\n", want: are("{", "{", `{"name":"Oak"`, "{", "note: ")},
		{text: "item,size\nhat,M\nhat,L\n\nshoe,any\nshoe,42\n", want: are("{", "{", `{"item":"shoe"`, "{")},
		{text: "name,kg,note\nAsh,1,x\nElm,2,y\n\nname,kg,note\nOak,3,4\n", want: are("{", "{", "line 5: the row repeats the header", "{")},
		{text: "name,kg\n\"A\",\"1\"\n\"B\",\"2\"\n\"C\",\"4\"\n\"\",\"7\"\n", want: are("{", "{", "{", "line 5"+totals)},
		{text: "name,kg\nA,1\n,2\nC,4\nD,1\n,8\n", want: are("{", "{", "{", "{", "line 6"+totals)},
		{text: "kg,name\n1.33,A\n1.33,B\n1.33,C\n4.00,\n", want: are("{", "{", "{", "line 5"+totals)},
		{text: header + rows + "\nID,Name,KG\n" + rows, want: are(row, row, "line 5: the row repeats the header", row, row)},
		{text: "note,year,n\n,2001,1\n,2002,2\n,2003,1\n,2004,4\n", want: are("{", "{", "{", `{"year":2004`)},
		{text: header + rows + "1,Ash,4.5\n,,13.5\n" + rows, want: are(row, row, row, `{"kg":13.5`, row, row)},
		{text: "id,qty,note\n101,1,x\n102,1,y\n103,1,z\n104,3,\n", want: are("{", "{", "{", `{"id":104`)},
		{text: "day,eur,memo\n2031-01-01,1,x\n2031-01-02,2,y\n2031-01-03,2,z\n2031-01-04,5,\n", want: are("{", "{", "{", `{"day":"2031-01-04"`)},
		{text: "name,_id,kg\nA,101,1\nB,102,1\nC,103,1\n,104,3\n", want: are("{", "{", "{", `{"_id":"104"`)},
		{text: "name,a,b,c\nA,2,3,2\nB,3,4,6\nC,4,5,12\n,3,4,20\n", want: are("{", "{", "{", "line 5"+totals)},
		{text: "name,kg,eur\nA,1,10\nB,2,20\nC,4,30\n,7,60\n,2.3,20\n", want: are(`{"name":"A","kg":1,`, "{", "{", "line 5"+totals, "line 6"+totals)},
		{text: "name,kg,eur\nA,1,10\nB,2,20\nC,4,30\n,7,60\nSource: ours,2031,\n", want: are("{", "{", "{", "line 5"+totals, "{")},
		{text: "name,kg\nA,1\nB,2\nTotal,3\n,\n* By weight,\nSource: ours\n", want: are("{", "{", "line 4"+totals, "line 6"+totals, "line 7"+totals)},
		{text: "name,kg\nA,1\nSubtotal,1\nB,\nC,2\nD,\n", want: are("{", "line 3"+totals, `{"name":"B"}`, "{", `{"name":"D"}`)},
		{text: "name,kg\nA,1\nB,2\nTotal,3\n\ncity,pop\nOslo,3\n", want: are("{", "{", "line 4"+totals, "line 6"+second, "line 7"+second)},
		{text: "name,kg\nA,1\nB,2\nC,3\n,6\nTotal,6\n", want: are("{", "{", "{", "line 5"+totals, "line 6"+totals)},
		{text: "name,kg\nA,1\nB,2\n\nTotal,3\n\ncity,pop\nOslo,3\n", want: are("{", "{", "line 5"+totals, "line 7"+second, "line 8"+second)},
		{text: "name,kg\nA,1\nSubtotal,1\nB,\nC,\nD,2\n", want: are("{", "line 3"+totals, `{"name":"B"}`, `{"name":"C"}`, "{")},
		{text: "name,kg\nA,1\nSubtotal,1\n,2\nC,3\nD,4\n", want: are("{", "line 3"+totals, `{"kg":2}`, "{", "{")},
		{text: "name,kg\nA,1\nB,3\nTotal,4\nAverage,2\n1) Provisional,\n", want: are("{", "{", "line 4"+totals, "line 5"+totals, "line 6"+totals)},
		{text: "name,kg\nGood,1\nAverage,2\n", want: are("{", `{"name":"Average"`)},
		{text: "name,kg\nA,1\nB,2\nTotal,3\nSource: ours, \n", want: are("{", "{", "line 4"+totals, "line 5"+totals)},
		{text: "name,kg,n\nA,1,1\nB,2,1\nC,4,1\n,7,3\nSource: ours, , \n", want: are("{", "{", "{", "line 5"+totals, "line 6"+totals)},
		{text: "name,kg,n\nA,1,1\nB,2,1\nC,4,1\n ,7,3\n", want: are("{", "{", "{", "line 5"+totals)},
		{text: "name,kg\nA,1\nB,2\nTotal,3\nNotes,\nTotal (all) is rounded,\n", want: are("{", "{", "line 4"+totals, "line 5"+totals, "line 6"+totals)},
		{text: "name,kg\nA,1\nB,2\nTotal,3\n\"Source: ours, 2031\",\n", want: are("{", "{", "line 4"+totals, "line 5"+totals)},
		{text: "name,kg\nA,1\nB,2\nTotal,3\nMin,1\nMax,2\n", want: are("{", "{", "line 4"+totals, "line 5"+totals, "line 6"+totals)},
		{text: "site,name,kg\nx,A,1\nx,B,3\n,Total,4\n,Average,2\n", want: are("{", "{", "line 4"+totals, "line 5"+totals)},
		{text: "name,kg\nA,1\nB,2\nTotal,3\nname,kg\nC,1\n", want: are("{", "{", "line 4"+totals, "line 5: the row repeats the header", "{")},
		{
			text: "name,kg\nA,1\nSubtotal,1\nB,\nC,\nSubtotal,0\nTotal,1\n",
			want: are("{", "line 3"+totals, `{"name":"B"}`, `{"name":"C"}`, "line 6"+totals, "line 7"+totals),
		},
		{text: "name,size\nA,1\nB,2\n\nC,3\nD,4\n\nyear,births\n2031,5\n", want: are("{", "{", "{", "{", "line 8"+second, "line 9"+second)},
		{text: "name,kg\nAsh,some\nElm,1\nOak,2\nFir,3\n", want: are(`{"name":"Ash","kg":"some"}`, "{", "{", "{", `note: column "kg" stays text because of line 2`)},
	})
	for last, want := range map[string]string{
		"Total,10001,\n": totals, ",10001,-10001\n": totals, `"","10001",""` + "\n": totals, ",7,\n": `{"kg":7}`, ",10001,-1\n": totals,
	} {
		late := read(t, strings.NewReader("name,kg,n\n"+strings.Repeat("Ash,1,-1\n", 10_001)+last), "x.csv", format.Options{}, format.Hints{})[10_001:]
		if len(late) != 1 || !strings.Contains(late[0], want) {
			t.Errorf("%q", late)
		}
	}
}

func TestTheEndOfALongTable(t *testing.T) {
	const records = 30_000
	var table strings.Builder
	table.WriteString("name,seq,kg\n")
	for n := 1; n <= records; n++ {
		fmt.Fprintf(&table, "Ash,%d,2\n", n)
	}
	const totals = "the row seems to hold totals"
	for end, want := range map[string][]string{
		",,60000\n\"Source: ours, 2031\",,\n": {totals, totals},
		",,60000\nA note,,\nPages,12,\n":      {totals, totals},
		",30001,2\n":                          {`{"seq":30001`},
		",,60000\n,,2\nOne note\nTwo notes\n": {totals, totals, totals, totals},
		"Subtotal,,6\nElm\nFir\nOak,1,2\n":    {totals, `"Elm"`, `"Fir"`, `"Oak"`},
	} {
		got := read(t, strings.NewReader(table.String()+end), "x.csv", format.Options{}, format.Hints{})[records:]
		if len(got) < len(want) || !slices.EqualFunc(got[:len(want)], want, strings.Contains) {
			t.Errorf("%q gave %q", end, got)
		}
	}
}

func TestArrayColumns(t *testing.T) {
	check(t, "x.csv", []readCase{
		{text: "t[1],t[0],p[0].k,p[1].k,m[0][0]\ny,1,cat,,z\n,,,dog,\nq,,,,\n", want: are(`{"t":["1","y"],"p":[{"k":"cat"}],"m":[["z"]]}`, `{"p":[null,{"k":"dog"}]}`, `{"t":[null,"q"]}`)},
		{text: "Area[3],w[kg],t[0],t[2]\nx,x,x,x\n", want: are(`{"Area[3]":"x","w[kg]":"x","t":["x"],"t[2]":"x"}`)},
		{text: "a,a.b,t[0]\nx,x,x\n", want: are(`{"a":"x","a.b":"x","t[0]":"x"}`), options: format.Options{FlatNames: true}},
	})
}
