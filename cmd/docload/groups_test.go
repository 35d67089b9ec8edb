package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var grouped = []string{"--id", "order", "--group", "lines=sku,qty"}

func (u *user) writeOrders(name string, rows ...string) {
	u.write(name, append([]string{"order,who,sku,qty"}, rows...)...)
}

func (u *user) loadGroups(code int, args ...string) *process {
	u.Helper()
	return u.load(code, slices.Concat(args, grouped)...)
}

// editRejects changes the one file of rejects with an extension.
func (u *user) editRejects(extension string, edit *strings.Replacer) {
	names, _ := filepath.Glob(u.path("docload-rejects/*" + extension))
	for _, name := range names {
		content, err := os.ReadFile(name)
		u.ok(err)
		u.ok(os.WriteFile(name, []byte(edit.Replace(string(content))), 0o600))
	}
}

func TestRowsBecomeDocuments(t *testing.T) {
	onBoth(t, func(u *user) {
		u.writeOrders("a.csv", "1,Ann,a,1", "1,,b,2", "2,Bo,a,3", "2,Cy,b,4", "3,Di,a,x", "3,Di,b,5", "4,Ed,,")
		flags := []string{"--type", "qty=int", "--compute", "items=sum(lines, .qty)"}
		u.loadGroups(3, append(flags, "a.csv")...).counts(2, 0, 0, 2).says(`line 4: field "who": row 2 of the group: it is "Cy" here and "Bo"`)
		if saved := u.read("docload-rejects/*.csv"); saved != "order,who,sku,qty\n2,Bo,a,3\n2,Cy,b,4\n3,Di,a,x\n3,Di,b,5\n" {
			u.Fatalf("the rejects are\n%s", saved)
		}
		u.editRejects(".csv", strings.NewReplacer("Cy", "Bo", "x", "0"))
		u.loadGroups(0, append(flags, "docload-rejects")...).counts(2, 0, 0, 0)
		u.loadGroups(0, append(flags, "a.csv")...).statuses("skipped")
		u.db.Want(
			`{"order":"1","who":"Ann","lines":[{"sku":"a","qty":1},{"sku":"b","qty":2}],"items":3}`,
			`{"order":"2","who":"Bo","lines":[{"sku":"a","qty":3},{"sku":"b","qty":4}],"items":7}`,
			`{"order":"3","who":"Di","lines":[{"sku":"a","qty":0},{"sku":"b","qty":5}],"items":5}`,
			`{"order":"4","who":"Ed","lines":[],"items":0}`)
	})
}

const (
	firstPart  = `{"order":"1","who":"Ann","lines":[{"sku":"a","qty":1}]}`
	otherOrder = `{"order":"2","who":"Bo","lines":[{"sku":"a","qty":1}]}`
	secondPart = `{"order":"1","who":"Ann","lines":[{"sku":"b","qty":2}]}`
)

func TestAKeyThatComesBackReplacesNothing(t *testing.T) {
	u := onMongo(t)
	u.writeOrders("a.csv", "1,Ann,a,1", "2,Bo,a,1", "1,Ann,b,2")
	u.run(3, append([]string{"preview", "a.csv"}, grouped...)...).says("earlier rows have this key too")
	u.loadGroups(3, "a.csv", "--mode", "upsert").counts(2, 0, 0, 1).says("earlier rows have this key too")
	u.loadGroups(3, "docload-rejects", "--mode", "upsert").counts(0, 0, 0, 1).says("--force")
	u.db.Want(firstPart, otherOrder)
	u.editRejects(".csv", strings.NewReplacer("1,Ann,b,2", "1,Ann,a,1\n1,Ann,b,2"))
	u.loadGroups(0, "docload-rejects", "--mode", "upsert", "--force")
	u.db.Want(`{"order":"1","who":"Ann","lines":[{"sku":"a","qty":1},{"sku":"b","qty":2}]}`, otherOrder)
}

func TestAKeyInAnotherFile(t *testing.T) {
	u := onMongo(t)
	u.writeOrders("p_1.csv", "1,Ann,a,1", "2,Bo,a,1")
	u.writeOrders("p_2.csv", "1,Ann,b,2")
	u.loadGroups(0, "p_{index}.csv", "--index", "1")
	u.loadGroups(3, "p_{index}.csv").counts(0, 0, 0, 1)
	u.loadGroups(3, "p_{index}.csv", "--force").counts(0, 2, 0, 1)
	u.loadGroups(3, "p_{index}.csv", "--force", "--mode", "insert-new")
	u.db.Want(firstPart, otherOrder)
	u.loadGroups(0, "p_{index}.csv", "--mode", "upsert", "--force")
	u.db.Want(secondPart, otherOrder)

	u = u.withOtherDatabase()
	u.writeOrders("d_"+daysAgo(2)+".csv", "2,Bo,a,1", "1,Ann,a,1")
	u.writeOrders("d_"+daysAgo(1)+".csv", "2,Bo,a,1", "1,Ann,b,2")
	u.loadGroups(0, "d_{date}.csv", "--date", daysAgo(2)+".."+daysAgo(1))
	u.db.Want(secondPart, otherOrder)
}

func TestAGroupCutByAFilesEnd(t *testing.T) {
	u := onMongo(t)
	u.writeOrders("p_1.csv", "2,Bo,a,1", "1,Ann,a,1")
	u.loadGroups(0, "p_{index}.csv", "--mode", "upsert")
	u.writeOrders("p_2.csv", "1,Ann,b,2")
	for _, flags := range [][]string{nil, {"--force"}, {"--force", "--index", "2"}} {
		u.loadGroups(3, append(flags, "p_{index}.csv", "--mode", "upsert")...).says("the file before this one ends with rows of this key")
		u.db.Want(firstPart, otherOrder)
	}

	u = u.withOtherDatabase()
	u.writeOrders("d_2031-02-03_1.csv", "2,Bo,a,1", "1,Ann,a,1")
	u.writeOrders("d_2031-02-03_2.csv")
	u.writeOrders("d_2031-02-04_1.csv", "1,Ann,b,2")
	u.loadGroups(0, "d_{date}_{index}.csv", "--date", "2031-02-03")
	u.loadGroups(3, "d_{date}_{index}.csv", "--date", "2031-02-04").says("the file before this one ends with rows of this key")
	u.db.Want(firstPart, otherOrder)

	u = u.withOtherDatabase()
	whole := compressed("x.gz", "order,who,sku,qty\n"+strings.Repeat("1,Ann,a,1\n", 20_000))
	u.writeBytes("cut.csv.gz", whole[:len(whole)-20])
	u.loadGroups(1, "cut.csv.gz")
	u.db.Want()
}

func TestAResumedLoadRemembersItsKeys(t *testing.T) {
	u := onMongo(t)
	u.writeOrders("p_1.csv", "1,Ann,a,1", "x,Bo,a,1")
	u.writeOrders("p_2.csv", append(records("%d,Bo,a,1", 2, 600), "1,Ann,b,2", "2,Bo,b,2")...)
	killed := u.startLoad(append([]string{"p_{index}.csv", "--max-rate", "100", "--timeout", "2s"}, grouped...)...)
	u.awaitWatermark()
	killed.signal(os.Kill).wait()
	if p := u.loadGroups(3, "p_{index}.csv", "--timeout", "2s").statuses("skipped loaded"); p.Rejected != 2 {
		u.Fatalf("%d were rejected", p.Rejected)
	}
	if stored := u.db.Dump("pets"); strings.Contains(stored["1"]+stored["2"], `"b"`) {
		u.Fatalf("a later part is stored: %s %s", stored["1"], stored["2"])
	}
}

func TestComputeKnowsWhereARecordCameFrom(t *testing.T) {
	u := onMongo(t)
	u.write("in/2031-02-03/a.csv", "n,d", "6,2", "6,0", "6,3")
	flags := []string{"--compute", "q=n / d", "--compute", "day=$day", "--compute", `key=$file + ":" + string($line) + ":" + string($record)`, "--id", "key", "--select", "q"}
	u.load(3, append(flags, "in/{date}/*.csv", "--date", "2031-02-03")...).counts(2, 0, 0, 1).says(`--compute "q=n / d" failed: division by zero`)
	u.editRejects(".csv", strings.NewReplacer("6,0", "7,7\n6,1"))
	u.load(2, append(flags, "docload-rejects")...).says("put the lines back")
	u.editRejects(".csv", strings.NewReplacer("7,7\n", ""))
	u.load(0, append(flags, "docload-rejects")...)
	const day = `"day":{"$date":"2031-02-03T00:00:00Z"}`
	u.db.Want(`{"q":3.0,"key":"a.csv:2:1",`+day+`}`, `{"q":6.0,"key":"a.csv:3:2",`+day+`}`, `{"q":2.0,"key":"a.csv:4:3",`+day+`}`)
	u.load(2, append(flags, "in/2031-02-03/a.csv")...).says("$day needs a source with {date}")
}

func TestRowsAreGroupedByAComputedKey(t *testing.T) {
	u := onMongo(t)
	u.write("a.json", `{"shop":"x","no":1,"sku":"a"}`, `{"shop":"x","no":1,"sku":"b"}`, `{"shop":"y","no":1,"sku":"c"}`)
	flags := []string{"a.json", "--group", "lines=sku", "--id", "key", "--select", "sku"}
	u.load(0, append(flags, "--compute", `key=shop + string(no)`)...)
	u.db.Want(`{"key":"x1","lines":[{"sku":"a"},{"sku":"b"}]}`, `{"key":"y1","lines":[{"sku":"c"}]}`)
	u.load(2, append(flags, "--compute", `key=len(lines)`)...).says("cannot be made of lines")
	u.load(2, "a.json", "--group", "lines=sku").says("--group needs --id")
}
