package main

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docload/docload/internal/testdb"
)

const catalogue = `{"sku":"s%d","price":%d}`

// unchangedBy fails the test if what it runs changes the collection.
func (u *user) unchangedBy(run func()) {
	u.Helper()
	before := u.db.Dump(testdb.Collection)
	run()
	if !maps.Equal(before, u.db.Dump(testdb.Collection)) {
		u.Fatal("the collection has changed")
	}
}

func daysAgo(days int) string { return time.Now().UTC().AddDate(0, 0, -days).Format(time.DateOnly) }

func TestBadDeliveryWritesNothing(t *testing.T) {
	onBoth(t, func(u *user) {
		args := []string{"shop", "--id", "sku", "--prune", "--batch-docs", "50", "--no-ramp"}
		u.write("shop/all.json.gz", records(catalogue, 1, 600)...)
		u.load(0, args...)
		dearer := strings.Join(records(`{"sku":"s%d","price":%d1}`, 1, 600), "\n")
		cut := compressed("x.gz", dearer)
		for _, bad := range []struct {
			content []byte
			says    string
		}{
			{cut[:len(cut)-100], "cut short"},
			{[]byte(dearer[:len(dearer)-200] + `{"`), "ends in a broken record"},
			{[]byte(strings.ReplaceAll(dearer, `:"s`, `:"t`)), "more than --max-prune"},
		} {
			u.writeBytes("shop/all.json.gz", compressedUnlessItIs(bad.content))
			u.unchangedBy(func() { u.load(1, args...).says(bad.says) })
		}
		u.write("shop/all.json.gz", slices.Concat(records(catalogue, 3, 600), []string{`{"sku":"s3","price":0}`, `{"sku":"new","price":0}`})...)
		if p := u.load(0, args...); p.Added != 1 || p.Changed != 1 || p.Repeated != 1 || p.Pruned != 2 {
			u.Fatalf("%s", &p.stdout)
		} else if p.Billing != nil && p.Billing.Reads > 700 {
			u.Fatalf("600 documents took %d reads", p.Billing.Reads)
		}
	})
}

func compressedUnlessItIs(content []byte) []byte {
	if content[0] == '{' {
		return compressed("x.gz", string(content))
	}
	return content
}

func TestKilledPruneIsMended(t *testing.T) {
	onBoth(t, func(u *user) {
		args := []string{"all.json", "--id", "sku", "--prune", "--batch-docs", "10", "--timeout", "2s", "--changes", "changes.json.zst"}
		u.write("all.json", records(catalogue, 1, 100)...)
		u.load(0, args[:3]...)
		next := records(`{"sku":"s%d","price":%d1}`, 6, 200)
		u.write("all.json", next...)
		p := u.startLoad(append(args, "--max-rate", "40")...)
		u.awaitCount(101)
		p.signal(os.Kill).wait()
		u.load(0, args...)
		u.db.Want(next...)
		u.command(0, "undo", "changes.json.zst")
		u.db.Want(records(catalogue, 1, 100)...)
	})
}

func TestPruneTakesTheNewestDay(t *testing.T) {
	onBoth(t, func(u *user) {
		args := []string{"in/{date}/*", "--id", "sku", "--prune", "--max-prune", "50%"}
		u.write("in/"+daysAgo(40)+"/a.json", records(catalogue, 1, 4)...)
		u.write("in/"+daysAgo(30)+"/a.json", records(catalogue, 2, 5)...)
		u.load(0, args...).says("looking at " + daysAgo(30))
		u.db.Want(records(catalogue, 2, 5)...)
		u.unchangedBy(func() {
			u.load(2, append(args, "--date", daysAgo(40))...).says("would take the collection back", "--force")
			u.load(3, append(args, "--date", "today")...).says("missing: ")
			u.load(0, append(args, "--date", "today", "--allow-gaps")...)
			u.load(2, "typo/{date}/*", "--date", "today", "--allow-gaps")
		})
		u.load(0, append(args, "--date", daysAgo(40), "--force")...)
		u.db.Want(records(catalogue, 1, 4)...)
	})
}

func TestMarker(t *testing.T) {
	u := onMongo(t)
	args := []string{"in/{date}/*/*.json", "--id", "sku", "--marker", "DONE", "--date", daysAgo(2)}
	u.write("in/DONE") // it says nothing of a day
	u.write("in/"+daysAgo(2)+"/eu/a.json", records(catalogue, 1, 2)...)
	u.load(3, args...).says("missing: in/"+daysAgo(2)+"/eu/DONE").counts(0, 0, 0, 0)
	u.write("in/" + daysAgo(2) + "/DONE")
	u.write("in/"+daysAgo(1)+"/eu/a.json", records(catalogue, 3, 4)...)
	u.load(0, append(args[:5:5], "--prune")...).counts(2, 0, 0, 0)

	u.write("drop/a/x.json", records(catalogue, 5, 5)...)
	u.write("drop/a/READY", "2 files")
	u.write("drop/b/x.json", records(catalogue, 6, 6)...)
	u.load(3, "drop", "--id", "sku", "--marker", "READY").says("missing: drop/b/READY").counts(1, 0, 0, 0)
	u.unchangedBy(func() { u.load(3, "drop", "--id", "sku", "--marker", "READY", "--prune", "--max-prune", "100%") })
}

func TestFewerFiles(t *testing.T) {
	u := onMongo(t)
	args := []string{"in", "--id", "sku", "--prune"}
	deliver := func(files, last int) {
		u.ok(os.RemoveAll(u.path("in")))
		for i, part := range slices.Collect(slices.Chunk(records(catalogue, 1, last), last/files)) {
			u.write("in/"+string(rune('a'+i))+".json", part...)
		}
	}
	deliver(3, 60)
	u.load(0, args...)
	deliver(2, 60)
	u.load(0, args...)
	deliver(1, 58)
	u.unchangedBy(func() { u.load(2, args...).says("--force") })
	u.write("in/_SUCCESS")
	u.load(0, append(args, "--marker", "_SUCCESS")...)
	u.db.Want(records(catalogue, 1, 58)...)
}

func TestPruneAndTheServersRules(t *testing.T) {
	u := onMongo(t)
	u.db.Create(testdb.Collection, testdb.Rules{Unique: "ean", NotNegative: "price"})
	args := []string{"all.json", "--id", "sku", "--prune", "--max-prune", "2"}
	u.write("all.json", `{"sku":"old","ean":1}`, `{"sku":"b","price":1}`, `{"sku":"gone"}`)
	u.load(0, args...)
	u.write("all.json", `{"sku":"new","ean":1}`, `{"sku":"b","price":-1}`)
	u.load(3, args...).counts(1, 0, 0, 1)
	u.db.Want(`{"sku":"new","ean":1}`, `{"sku":"b","price":1}`)
}

func TestLostFieldIsAQuestion(t *testing.T) {
	for _, mode := range []string{"upsert", "merge"} {
		t.Run(mode, func(t *testing.T) {
			onBoth(t, func(u *user) {
				args := []string{"all.json", "--id", "sku", "--mode", mode}
				u.write("all.json", append(records(catalogue, 1, 30), `{"sku":"x","price":1,"sale":true}`)...)
				u.load(0, args...)
				u.write("all.json", records(catalogue, 1, 31)...)
				u.load(0, args...)
				u.unchangedBy(func() {
					u.write("all.json", records(`{"sku":"s%d","price":"%d"}`, 1, 30)...)
					u.load(2, args...).says(`"price" is of type`, "--accept-fields")
					u.write("all.json", records(`{"sku":"s%d","unit_price":%d}`, 1, 30)...)
					u.load(2, args...).says(`no record has "price"`, "--accept-fields")
				})
				u.load(0, append(args, "--rename", "unit_price=price")...)
				u.load(2, args...).says(`no record has "price"`)
				u.load(0, append(args, "--accept-fields")...).counts(30, 0, 0, 0)
				u.write("all.json", records(`{"sku":"s%d","unit_price":%d1}`, 1, 30)...)
				u.load(0, args...).counts(30, 0, 0, 0)
			})
		})
	}
}

func TestOthersFieldsSurvive(t *testing.T) {
	onBoth(t, func(u *user) {
		args := []string{"all.json", "--id", "sku"}
		u.write("all.json", `{"sku":"a","price":1,"sale":true}`, `{"sku":"b","price":1}`)
		u.load(0, args...)
		u.write("all.json", `{"sku":"a","price":2}`, `{"sku":"b","price":1}`)
		u.load(0, args...).counts(1, 1, 0, 0)

		u.db.Set("b", map[string]any{"sku": "b", "price": 1, "sale": true, "stats": map[string]any{"views": 7}})
		u.write("all.json", `{"sku":"a","price":2}`, `{"sku":"b","price":3}`)
		u.unchangedBy(func() { u.load(2, args...).says(`its field "stats"`, "--keep stats", "--mode merge", "--mode upsert") })
		u.load(0, append(args, "--keep", "stats.views")...).counts(1, 1, 0, 0)
		u.db.Want(`{"sku":"a","price":2}`, `{"sku":"b","price":3,"stats":{"views":7}}`)
		u.load(0, append(args, "--keep", "stats", "--force")...).counts(0, 2, 0, 0)
		u.load(2, append(args, "--keep", "sku")...)
		u.load(0, append(args, "--mode", "upsert", "--force")...)
		u.db.Want(`{"sku":"a","price":2}`, `{"sku":"b","price":3}`)
	})
}

func TestOthersFieldsAreAskedAboutEachTime(t *testing.T) {
	onBoth(t, func(u *user) {
		u.db.Set("a", map[string]any{"sku": "a", "views": 7})
		u.write("all.json", `{"sku":"a","price":1}`)
		for range 2 {
			u.unchangedBy(func() { u.load(2, "all.json", "--id", "sku").says("--keep views") })
		}
	})
}

func TestKeptPathIntoAnArray(t *testing.T) {
	onBoth(t, func(u *user) {
		for _, doc := range []string{`{"_id":1,"o":[{"k":1}]}`, `{"_id":1,"v":2}`} {
			u.write("a.json", doc)
			u.load(0, "a.json", "--mode", "upsert", "--keep", "o.k")
		}
		u.db.Want(`{"v":2}`)
	})
}

func TestOthersNestedFieldIsNotMasked(t *testing.T) {
	t.Parallel()
	u := newUser(t, testdb.Firestore(t))
	args := []string{"all.json", "--id", "sku", "--compare", "never"}
	u.write("all.json", `{"sku":"a","stats":{"n":1}}`)
	u.load(0, args...)
	u.db.Set("a", map[string]any{"sku": "a", "stats": map[string]any{"n": 1, "likes": 3}})
	u.write("all.json", `{"sku":"a"}`)
	u.unchangedBy(func() { u.load(2, args...).says("--keep stats.likes") })
}

func TestEachFileIsVettedAgainstItsLikes(t *testing.T) {
	u := onMongo(t)
	u.write("w_1.json", records(catalogue, 1, 30)...)
	u.load(0, "w_{index}.json", "--id", "sku", "--set", "day=1")
	u.write("w_2.json", records(catalogue, 1, 31)...)
	u.write("w_3.json", records(`{"sku":"s%d","unit_price":1}`, 1, 30)...)
	u.load(2, "w_{index}.json", "--id", "sku", "--set", "day=2", "--mode", "merge").says(`w_3.json: no record has "price"`)

	u.write("m/prices.json", records(catalogue, 1, 1000)...)
	for _, stock := range []string{"1", "2"} {
		u.write("m/stock.json", records(`{"sku":"s%d","stock":`+stock+`}`, 1, 20)...)
		u.load(0, "m", "--id", "sku", "--mode", "merge")
	}
}

// When nearly all changes, Firestore's documents are written unread.
func TestOthersFieldsSurviveUnreadWrites(t *testing.T) {
	t.Parallel()
	u := newUser(t, testdb.Firestore(t))
	for _, flags := range [][]string{{}, {"--keep", "views"}} {
		args := append([]string{"all.json", "--id", "sku", "--compare", "never"}, flags...)
		u.write("all.json", `{"sku":"a","price":1,"sale":true}`)
		u.load(0, args...)
		u.db.Set("a", map[string]any{"sku": "a", "price": 1, "sale": true, "views": 7})
		u.write("all.json", `{"sku":"a","price":2}`)
		u.load(0, args...)
		u.db.Want(`{"sku":"a","price":2,"views":7}`)
	}
}

func TestStamps(t *testing.T) {
	onBoth(t, func(u *user) {
		for _, mode := range []string{"upsert", "merge"} {
			u.db.Empty()
			args := []string{"all.json", "--id", "sku", "--mode", mode, "--created-at", "born", "--updated-at", "seen"}
			u.write("all.json", records(catalogue, 1, 2)...)
			u.load(0, args...)
			first := u.stamps()
			u.write("all.json", `{"sku":"s1","price":1}`, `{"sku":"s2","price":3}`)
			u.load(0, args...).counts(1, 1, 0, 0)
			now := u.stamps()
			if first["s1"].Born == nil || !now["s1"].equals(first["s1"]) || string(now["s2"].Born) != string(first["s2"].Born) || now["s2"].equals(first["s2"]) {
				u.Fatalf("%s: the stamps were %s, and are %s", mode, first, now)
			}
			u.command(0, "verify", args...)
		}
	})
}

type stamps struct{ Born, Seen json.RawMessage }

func (s stamps) equals(other stamps) bool {
	return string(s.Born) == string(other.Born) && string(s.Seen) == string(other.Seen)
}

func (u *user) stamps() map[string]stamps {
	byID := map[string]stamps{}
	for id, doc := range u.db.Dump(testdb.Collection) {
		var s stamps
		u.ok(json.Unmarshal([]byte(doc), &s))
		byID[id] = s
	}
	return byID
}

func TestAFileThatAPruneRefusesIsNotLoaded(t *testing.T) {
	u := onMongo(t)
	u.write("1.json", records(`{"k":%d}`, 1, 20)...)
	u.write("2.json", records(`{"k":%d}`, 1, 5)...)
	u.load(exitOK, "1.json", "--id", "k", "--prune")
	u.load(exitFailed, "2.json", "--id", "k", "--prune").says("--max-prune")
	if files := u.status().Files; files[1].State != "pending" {
		u.Errorf("%+v", files[1])
	}
	u.write("3.json", records(`{"k":%d,"v":1}`, 1, 5)...)
	u.load(exitOK, "3.json", "--id", "k")
	u.load(exitOK, "2.json", "--id", "k").counts(5, 0, 0, 0)
}

func TestANewJobAsksForItsFirstDay(t *testing.T) {
	u := onMongo(t)
	u.write("in/"+daysAgo(2)+".json", `{"k":1}`)
	u.load(exitUsage, "in/{date}.json").says("--date")
}
