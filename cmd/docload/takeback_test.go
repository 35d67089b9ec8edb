package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/docload/docload/internal/testdb"
	"github.com/docload/docload/loader"
)

// command runs one that takes --to, and reads its summary.
func (u *user) command(code int, name string, args ...string) *process {
	u.Helper()
	p := u.run(code, append([]string{name, "--json", "--to", u.db.URL, "-c", testdb.Collection}, args...)...)
	u.ok(json.Unmarshal([]byte(p.stdout.String()), &p.Summary))
	return p
}

func (p *process) differs(want loader.Differences) {
	p.Helper()
	if p.Differences == nil || *p.Differences != want {
		p.Fatalf("want %+v: %s", want, &p.stdout)
	}
}

func TestChangesAndUndo(t *testing.T) {
	onBoth(t, func(u *user) {
		args := []string{"all.json", "--id", "sku", "--prune", "--max-prune", "50%"}
		u.write("all.json", records(catalogue, 1, 4)...)
		u.load(0, args...)
		u.write("all.json", `{"sku":"s1","price":1}`, `{"sku":"s2","price":20}`, `{"sku":"s3","price":30}`, `{"sku":"s5","price":5}`)
		u.load(0, append(args, "--changes", "tried.json", "--dry-run")...)
		u.load(0, append(args, "--changes", "changes.json")...)
		u.load(0, append(args, "--changes", "tried.json")...) // a dry run must not stop the job that shares its settings
		listed := u.read("changes.json")
		u.contains(listed, `{"op":"change","id":"s2","before":{"_id":"s2",`, `{"op":"add","id":"s5","before":null,"after":{`, `{"op":"delete","id":"s4","before":{`)
		if stat, err := os.Stat(u.path("changes.json")); err != nil || stat.Mode().Perm() != 0o600 || strings.Count(listed, "\n") != 4 {
			u.Fatalf("%v, %v:\n%s", stat.Mode(), err, listed)
		}
		u.command(2, "verify", append(args, "--changes", "changes.json")...)
		u.load(2, append(args, "--changes", "all.json")...)
		u.run(2, "undo", "changes.json", "--to", u.db.URL, "-c", "other")
		u.write("job.yaml", "changes: changes.json")
		u.command(0, "verify", append(args, "--config", "job.yaml")...)

		u.db.Set("s3", map[string]any{"sku": "s3", "price": 31})
		u.unchangedBy(func() { u.command(3, "undo", "changes.json", "--dry-run").counts(3, 0, 1, 0) })
		u.command(3, "undo", "changes.json").counts(3, 0, 1, 0).says(`"s3" is left alone`).statuses("withdrawn")
		u.db.Want(`{"sku":"s1","price":1}`, `{"sku":"s2","price":2}`, `{"sku":"s3","price":31}`, `{"sku":"s4","price":4}`)
		u.unchangedBy(func() {
			u.command(3, "undo", "changes.json").counts(0, 3, 1, 0)
			u.load(0, args...).statuses("skipped").says("undone")
		})
		u.load(0, append(args, "--force")...).counts(3, 1, 0, 0)
	})
}

func TestUndoAndTheHistory(t *testing.T) {
	u := onMongo(t)
	args := []string{"in/{date}/*", "--id", "sku", "--prune", "--max-prune", "100%"}
	deliver := func(day, first int) {
		u.write("in/"+daysAgo(day)+"/a.json", records(catalogue, first, 9)...)
		u.write("in/"+daysAgo(day)+"/b.json", records(catalogue, 10, 11)...)
	}
	for day := 3; day > 0; day-- {
		deliver(day, 4-day)
		u.load(0, append(args, "--changes", fmt.Sprint(day, ".json"))...)
	}
	other := newUser(t, testdb.Mongo(t))
	other.command(2, "undo", u.path("1.json")).says("does not know the load")
	u.command(0, "undo", "1.json")
	u.load(2, append(args, "--date", daysAgo(3))...).says("would take the collection back")

	u.load(0, append(args, "--force")...)
	deliver(1, 7)
	u.load(0, append(args, "--changes", "again.json")...)
	u.command(0, "undo", "again.json").statuses("withdrawn")
	deliver(1, 4)
	u.load(0, args...)
	u.db.Want(records(catalogue, 4, 11)...)
}

func TestUndoOfAFileThatHasChangedAgain(t *testing.T) {
	u := onMongo(t)
	u.write("a.json", records(catalogue, 1, 2)...)
	u.load(0, "a.json", "--id", "sku", "--changes", "changes.json")
	u.write("a.json", records(catalogue, 2, 3)...)
	u.load(0, "a.json", "--id", "sku")
	u.command(0, "undo", "changes.json").says("the next run loads it again")
	u.load(0, "a.json", "--id", "sku")
	u.db.Want(records(catalogue, 2, 3)...)
}

func TestUndoRestoresEveryType(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.json", `{"_id":"a","n":{"$numberLong":"1"},"x":1.0,"at":{"$date":"2031-01-02T03:04:05.678Z"},"b":{"$binary":{"base64":"AQI=","subType":"00"}},`+
			`"like":{"$object":{"_seconds":1,"_nanoseconds":0}},"l":[null,{"a":{}}]}`)
		u.load(0, "a.json")
		export := func() string {
			return u.run(0, "export", "--canonical", "--from", u.db.URL, "-c", testdb.Collection).stdout.String()
		}
		before := export()
		u.load(0, "a.json", "--mode", "delete", "--changes", "changes.json.gz")
		u.command(0, "undo", "changes.json.gz")
		if after := export(); after != before {
			u.Fatalf("it was\n%s and is\n%s", before, after)
		}
	})
}

func TestChangesThatBreakOff(t *testing.T) {
	for _, name := range []string{"changes.json", "changes.json.gz", "changes.json.zst"} {
		t.Run(name, func(t *testing.T) {
			u := onMongo(t)
			u.write("a.json", records(catalogue, 1, 2)...)
			u.load(0, "a.json", "--id", "sku", "--changes", name)
			whole, more := u.read(name), compressed(name, `{"op":"add","id":"s3","before":null,"after":{"_id":"s3"`)
			u.writeBytes(name, append([]byte(whole), more[:len(more)-6]...))
			u.write("b.json", records(catalogue, 3, 4)...)
			u.load(0, "b.json", "--id", "sku", "--changes", name).says("holds earlier changes")
			u.command(2, "undo", name).says("2 loads", "--loads last", "--loads all")
			u.command(0, "undo", name, "--loads", "last").counts(2, 0, 0, 0)
			u.command(0, "undo", name, "--loads", "all").counts(2, 2, 0, 0)
			u.db.Want()
		})
	}
}

func TestUnload(t *testing.T) {
	onBoth(t, func(u *user) {
		const source, event = "in/{date}/p{index}.json", `{"n":%d}`
		days := daysAgo(2) + ".." + daysAgo(0)
		u.write("in/"+daysAgo(2)+"/p1.json", records(event, 1, 2)...)
		u.write("in/"+daysAgo(1)+"/p1.json", records(event, 3, 4)...)
		u.write("in/"+daysAgo(0)+"/p1.json", records(event, 5, 6)...)
		u.write("in/"+daysAgo(0)+"/p2.json", records(event, 7, 8)...)
		u.load(0, source, "--date", days)
		u.ok(os.RemoveAll(u.path("in/" + daysAgo(1))))
		u.unchangedBy(func() {
			u.command(2, "unload", source).says("--date")
			u.command(2, "unload", source, "--date", daysAgo(9)).says("no such file")
			u.command(0, "unload", source, "--date", days, "--dry-run").says("would delete 8 documents")
		})
		u.command(0, "unload", source, "--date", daysAgo(1)).says("deleted 2 documents")
		u.command(0, "unload", source, "--date", "today", "--index", "2").statuses("withdrawn")
		u.load(0, source).counts(0, 0, 0, 0)
		u.db.Want(`{"n":1}`, `{"n":2}`, `{"n":5}`, `{"n":6}`)

		u.write("keyed.json", `{"_id":"a"}`)
		u.load(0, "keyed.json")
		u.unchangedBy(func() { u.command(2, "unload", "keyed.json").says("have keys", "--mode delete") })
	})
}

func TestVerify(t *testing.T) {
	onBoth(t, func(u *user) {
		args := []string{"all.json", "--id", "sku"}
		u.write("all.json", append(records(catalogue, 1, 3), `{"sku":"s1","price":9}`)...)
		u.command(3, "verify", args...).differs(loader.Differences{Missing: 3})
		u.load(0, args...).says("1 record repeated the key")
		u.command(0, "verify", args...).differs(loader.Differences{})

		u.write("gone.json", `{"sku":"s2"}`)
		u.load(0, "gone.json", "--id", "sku", "--mode", "delete")
		u.db.Set("s3", map[string]any{"sku": "s3"})
		u.db.Set("other", map[string]any{"sku": "other"})
		history := u.db.Dump("_docload")
		u.unchangedBy(func() {
			u.command(3, "verify", args...).differs(loader.Differences{Missing: 1, Differs: 1})
			u.command(3, "verify", append(args, "--prune", "--changes", "found.json")...).differs(loader.Differences{Missing: 1, Differs: 1, Surplus: 1})
			u.command(2, "undo", "found.json").says("never made")
		})
		if listed := u.read("found.json"); strings.Count(listed, "\n") != 3 || !maps.Equal(history, u.db.Dump("_docload")) {
			u.Fatalf("the history has changed, or the list is wrong:\n%s", listed)
		}
	})
}

func TestVerifyWithoutIDs(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.json", records(`{"n":%d}`, 1, 3)...)
		u.load(0, "a.json")
		u.command(0, "verify", "a.json").differs(loader.Differences{})
		u.command(2, "verify", "a.json", "--no-history")
		u.write("a.json", `{"n":1}`, `{"n":7}`)
		u.write("b.json", `{"n":8}`)
		u.command(3, "verify", "a.json", "b.json").differs(loader.Differences{Missing: 1, Differs: 1, Surplus: 1})
	})
}

func TestUnloadTakesNamesAsALoadDoes(t *testing.T) {
	u := onMongo(t)
	u.dir = u.path("[2031]")
	u.write("a1.json", `{"n":1}`)
	u.write("a[1].json", `{"n":2}`)
	u.write("b1.json", `{"n":3}`)
	u.load(0, "a1.json", "a[1].json", "b1.json")
	u.command(0, "unload", "a[1].json").says("deleted 1 document")
	u.db.Want(`{"n":1}`, `{"n":3}`)
	u.command(0, "unload", "b[1].json").says("deleted 1 document")
	u.db.Want(`{"n":1}`)
}
