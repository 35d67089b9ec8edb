package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docload/docload/internal/testdb"
)

func TestLayoutQuestionsComeBeforeAnyWrite(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("in/1.json", `{"n":1}`)
		u.write("in/2.json", `{"items":[{"n":2},{"n":3}]}`)
		asked := u.load(exitUsage, "in").Question
		if asked == nil || !strings.HasPrefix(asked.Found, "in/2.json") || asked.Choices[0].Flag != "--records items" || u.db.Count() != 0 {
			u.Fatalf("it asked %+v, and wrote %d", asked, u.db.Count())
		}
		u.load(exitOK, "in/1.json")
		u.load(exitOK, "in/1.json", "--records", ".").counts(0, 1, 0, 0)
		u.load(exitOK, "in/2.json", "--records", "items")
		u.db.Want(`{"n":1}`, `{"n":2}`, `{"n":3}`)
	})
}

func TestKeyedObjectAndItsRejects(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.json", `{"m":{"-Na":{"n":1},"-Nb":{"n":"BAD"}}}`)
		flags := []string{"--records", "m", "--type", "n=int"}
		saved := u.load(exitIncomplete, append(flags, "a.json")...).RejectFiles[0]
		u.writeBytes(saved, []byte(strings.Replace(u.read(saved), `"BAD"`, "2", 1)))
		u.load(exitOK, append(flags, saved)...)
		u.contains(u.run(exitOK, "export", "--from", u.db.URL, "-c", testdb.Collection).stdout.String(), `{"_id":"-Na","n":1}`, `{"_id":"-Nb","n":2}`)
	})
}

func TestOddRowsAndNotes(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.csv", "# Weights", "name,land,kg", ",,kg", "Ash,NA,4.5", "Elm,NO,N/A", "Oak,SE,.5", "Fir,SE,1.5", "Total,,6.5")
		p := u.load(exitIncomplete, "a.csv").counts(4, 0, 0, 2).says("--odd-rows skip")
		if notes := p.Files[0].Notes; len(notes) != 1 || !strings.Contains(notes[0], "comments") || p.Warnings[0].Count != 1 {
			u.Errorf("the summary is %s", &p.stdout)
		}
		u.load(exitOK, "a.csv", "--odd-rows", "skip").counts(0, 4, 2, 0)
		u.db.Want(`{"name":"Ash","land":"NA","kg":4.5}`, `{"name":"Elm","land":"NO"}`, `{"name":"Oak","land":"SE","kg":0.5}`, `{"name":"Fir","land":"SE","kg":1.5}`)
	})
}

func TestTheHistoryAnswersForALaterFile(t *testing.T) {
	u := onMongo(t)
	u.write("1.tsv", "k\tn", "a\t1,234,567")
	u.write("2.tsv", "k\tn", "b\t1,234")
	u.load(exitUsage, "2.tsv").says("--decimal-mark")
	u.load(exitOK, "1.tsv")
	u.load(exitOK, "2.tsv")
	u.db.Want(`{"k":"a","n":1234567}`, `{"k":"b","n":1234}`)
}

func TestPartitionedFolders(t *testing.T) {
	onBoth(t, func(u *user) {
		for _, marker := range []string{"_SUCCESS", "_started_1", ".part-0.json.crc"} {
			u.writeBytes("t/day=1/"+marker, nil)
		}
		u.write("t/day=1/_committed_1", `{"added":["part-0.json"]}`)
		u.write("t/_temporary/0/part-0.json", `{"n":0}`)
		u.write("t/day=1/part-0.json", `{"n":1}`)
		u.load(exitOK, "t", "--type", "n=int").statuses("loaded")
		u.load(exitOK, "t/day=1/_committed_1", "t/day=1/part-0.json", "--type", "n=int").statuses("skipped") // as a shell expands *

		u.write("t/day=2/part-0.json", `{"n":1}`) // the same records, but not the same data
		u.write("t/day=3/part-0.json", `{"n":"BAD"}`, `{"n":4,"day":0}`)
		saved := u.load(exitIncomplete, "t", "--type", "n=int").RejectFiles[0]
		u.writeBytes(saved, []byte(strings.Replace(u.read(saved), `"BAD"`, "3", 1)))
		u.load(exitOK, "docload-rejects", "--type", "n=int")
		u.db.Want(`{"n":1,"day":1}`, `{"n":1,"day":2}`, `{"n":3,"day":3}`, `{"n":4,"day":0}`)
	})
}

func TestADayWithOnlyItsMarkerIsNoGap(t *testing.T) {
	u := onMongo(t)
	u.write("2031-01-01/part-0.json", `{"n":1}`)
	u.writeBytes("2031-01-02/_SUCCESS", nil)
	u.load(exitOK, "{date}", "--date", "2031-01-01..2031-01-02").counts(1, 0, 0, 0)
}

func TestArchiveMembers(t *testing.T) {
	u := onMongo(t)
	u.writeBytes("a.zip", zipOf("stops.txt", "stop,name\nS,Elm\n", "t/trips_1.txt", "trip,stop\nT1,S\n", "t/trips_3.txt", "trip,stop,night\nT3,S,true\n"))
	u.load(exitUsage, "a.zip").says("stops.txt", "different tables", "--mixed-columns")
	u.load(exitUsage, "a.zip/none.txt").says("nothing matches")
	u.load(exitOK, "a.zip/stops.txt").statuses("loaded")
	u.load(exitIncomplete, "*.zip/t/trips_{index}.txt").statuses("loaded loaded").says("missing")
	u.load(exitOK, "a.zip/**/tr*").statuses("skipped skipped")
	u.load(exitOK, "a.zip/t").statuses("skipped skipped")
	u.load(exitOK, "a.zip", "--force", "--mixed-columns").counts(0, 3, 0, 0)

	u.write("folder.zip/b.json", `{"n":1}`)
	u.load(exitOK, "folder.zip/b.json").counts(1, 0, 0, 0)
}

func TestOtherToolsValuesAndTheirLookAlikes(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.json",
			`{"_id":"a","at":{"_seconds":1,"_nanoseconds":0},"like":{"$object":{"_nanoseconds":0,"_seconds":1}},"o":{"$object":{"$oid":"x"}}}`,
			`{ _id: 'b', at: ISODate("1970-01-01T00:00:02Z") }`)
		u.load(exitOK, "a.json")
		u.run(exitOK, "export", "--from", u.db.URL, "-c", testdb.Collection, "-o", "out.json")
		u.contains(u.read("out.json"), `"at":{"$date":"1970-01-01T00:00:01Z"},"like":{"$object":{"_nanoseconds":0,"_seconds":1}},"o":{"$object":{"$oid":"x"}}`, `00:00:02Z"}`)
		u.load(exitOK, "out.json", "--mode", "upsert").counts(0, 2, 0, 0)
	})
}

func TestVectors(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.csv", "_id,v,f", `a,"[0.5, 1]","[0.25,2]"`, "b,[x],")
		u.load(exitIncomplete, "a.csv", "--type", "v=vector", "--type", "f=vector(float32)").counts(1, 0, 0, 1).says("array of one or more numbers")
		u.run(exitOK, "export", "--from", u.db.URL, "-c", testdb.Collection, "-o", "out.json")
		if strings.HasPrefix(u.db.URL, "firestore") {
			u.contains(u.read("out.json"), `"v":{"__type__":"__vector__","value":[0.5,1.0]}`)
			u.write("nan.json", `{"_id":"n","v":[1,{"$numberDouble":"NaN"}]}`)
			u.load(exitIncomplete, "nan.json", "--type", "v=vector").says("number 2 of this one is NaN")
		} else {
			u.contains(u.read("out.json"), `"v":[0.5,1],"f":{"$binary":{"base64":"JwAAAIA+AAAAQA==","subType":"09"}}`)
		}
		u.load(exitOK, "out.json", "--mode", "upsert", "--compare", "always").counts(0, 1, 0, 0)
		u.write("b.json", `{"_id":"a","v":[3,4,5]}`)
		u.load(exitOK, "b.json", "--mode", "merge", "--type", "v=vector").counts(1, 0, 0, 0)
		u.load(exitOK, "b.json", "--mode", "merge", "--type", "v=vector", "--force").counts(0, 1, 0, 0)
	})
}

// Files that a release has cut into other records stay loaded, even if their stamps do not vouch for them.
func TestFilesThatAreNowReadOtherwiseStaySkipped(t *testing.T) {
	upgrading(t, func(u *user, upgrade func()) {
		u.write("in/a.geojson", `{"type":"FeatureCollection","features":[{"type":"Feature","id":1},{"type":"Feature","id":2}]}`)
		u.write("in/b.json", `{"items":[{"n":1},{"n":2}]}`)
		u.write("in/c.tsv", "a\tb", "x\t\"Open", "y\t12\"")
		u.write("in/d.xml", "<rss><channel><item/><item/></channel></rss>")
		u.load(exitOK, "in").counts(4, 0, 0, 0)
		upgrade()
		names, _ := filepath.Glob(u.path("in/*"))
		for _, name := range names {
			u.ok(os.Chtimes(name, time.Time{}, time.Unix(1e9, 0)))
		}
		u.load(exitOK, "in").statuses("skipped skipped skipped skipped")
		u.load(exitOK, "in/a.geojson", "--force", "--if-changed", "replace").counts(2, 0, 0, 0)
		if u.db.Count() != 5 {
			u.Errorf("there are %d documents", u.db.Count())
		}
	})
}

func TestMendedRowsOfATSVKeepTheQuotingOfTheirOriginal(t *testing.T) {
	u := onMongo(t)
	u.write("plain.tsv", "_id\ttitle", "a\t12\" nail", "b\t\"Heroes\"\tsurplus")
	u.write("quoted.tsv", "_id\ttitle\tsize", "c\t\"\"\"Low\"\"\"\t1", "d\t\"Lodger\"\t7\"\tsurplus")
	u.load(3, "plain.tsv").counts(1, 0, 0, 1)
	u.load(3, "quoted.tsv", "--omit", "size").counts(1, 0, 0, 1)
	u.editRejects(".tsv", strings.NewReplacer("\tsurplus", ""))
	u.load(0, "docload-rejects", "--omit", "size").counts(2, 0, 0, 0)
	u.db.Want(`{"title":"12\" nail"}`, `{"title":"\"Heroes\""}`, `{"title":"\"Low\""}`, `{"title":"Lodger"}`)
}

func TestAnOddRowStaysARejectWhileItIsMarked(t *testing.T) {
	u := onMongo(t)
	u.write("a.csv", "name,kg", "Ash,1", "Elm,2,surplus", "Oak,3", "Fir,4", ",10.00")
	u.load(exitIncomplete, "a.csv").counts(3, 0, 0, 2)
	u.editRejects(".csv", strings.NewReplacer(",surplus", "", "10.00", "10", "<no-record>", `"<no-record>",`)) // as a spreadsheet may
	u.load(exitIncomplete, "docload-rejects").counts(1, 0, 0, 1).says("--odd-rows")
	u.editRejects(".csv", strings.NewReplacer(`,10,"<no-record>",`, "Yew,10"))
	u.load(exitOK, "docload-rejects").counts(1, 1, 0, 0)
}

func TestALabelledTotalIsLoadedOnceItsMarkIsGone(t *testing.T) {
	u := onMongo(t)
	u.write("a.csv", "name,kg", "Ash,1", "Total,6")
	u.load(exitIncomplete, "a.csv").counts(1, 0, 0, 1)
	u.editRejects(".csv", strings.NewReplacer(",<no-record>", ""))
	u.load(exitOK, "docload-rejects").counts(1, 0, 0, 0)
}

func TestAMarkInARecordsOwnTextIsText(t *testing.T) {
	u := onMongo(t)
	u.write("a.csv", "name,note,kg", `Ash,<no-record>,x`, "Elm,,2")
	u.write("b.json", `{"kg":"x","note":"<second-table>"}`, `{"kg":3}`)
	u.load(exitIncomplete, "a.csv", "b.json", "--type", "kg=int").counts(2, 0, 0, 2)
	u.editRejects(".csv", strings.NewReplacer(",x", ",1"))
	u.editRejects(".json", strings.NewReplacer(`"x"`, "4"))
	u.load(exitOK, "docload-rejects", "--type", "kg=int")
	u.db.Want(`{"name":"Ash","note":"<no-record>","kg":1}`, `{"name":"Elm","kg":2}`, `{"kg":3}`, `{"kg":4,"note":"<second-table>"}`)
}

func TestASecondTableIsLoadedFromItsRejectsOnlyOnRequest(t *testing.T) {
	t.Run("rows", func(t *testing.T) { loadSecondTable(onMongo(t)) })
	t.Run("groups", func(t *testing.T) { loadSecondTable(onMongo(t), "--group", "loads=kg") })
}

func loadSecondTable(u *user, grouping ...string) {
	load := func(exit, stored int, args ...string) {
		u.Helper()
		u.load(exit, slices.Concat(args, grouping, []string{"--id", "name"})...)
		if got := u.db.Count(); got != stored {
			u.Fatalf("%q left %d documents, want %d", args, got, stored)
		}
	}
	u.write("a.csv", "name,kg", "Ash,1", "Elm,2", "", "tree,sold", "Oak,3", "Oak,4")
	load(exitIncomplete, 2, "a.csv")
	load(exitIncomplete, 2, "docload-rejects")
	load(exitIncomplete, 2, "docload-rejects", "--odd-rows", "skip", "--force")
	u.editRejects(".csv", strings.NewReplacer("tree,sold,<second-table>", "Fir,5", "Oak,4", "Yew,4"))
	load(exitOK, 5, "docload-rejects", "--odd-rows", "load")
}

func TestRejectsHaveNoTitle(t *testing.T) {
	u := onMongo(t)
	u.write("a.csv", "name,kg", "Ash,1", "name,month,sold", "Ash,May,7", "Ash,June,8", "Elm,2", "Oak,3", "Fir,4", "Yew,5")
	u.load(exitIncomplete, "a.csv").counts(5, 0, 0, 3)
	u.load(exitIncomplete, "docload-rejects").counts(0, 0, 0, 3)
}
