package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/docload/docload/internal/testdb"
)

func TestModes(t *testing.T) {
	const (
		same, old, other = `{"k":1,"v":1}`, `{"k":2,"o":{"a":1,"b":[1,2]},"s":1}`, `{"k":3}`
		update, added    = `{"k":2,"o":{"b":[3],"c":{}}}`, `{"k":4}`
	)
	for mode, c := range map[string]struct {
		exit   int
		counts []int64
		want   []string
	}{
		"insert":     {exitIncomplete, []int64{1, 1, 0, 1}, []string{same, old, other, added}},
		"insert-new": {exitOK, []int64{1, 0, 2, 0}, []string{same, old, other, added}},
		"upsert":     {exitOK, []int64{2, 1, 0, 0}, []string{same, update, other, added}},
		"merge":      {exitOK, []int64{2, 1, 0, 0}, []string{same, `{"k":2,"o":{"a":1,"b":[3],"c":{}},"s":1}`, other, added}},
		"delete":     {exitOK, []int64{2, 1, 0, 0}, []string{other}},
	} {
		test := func(u *user, key string) {
			u.write("stored.json", same, old, other)
			u.write("a.json", same, update, added)
			u.load(exitOK, "stored.json", key, "k")
			u.load(c.exit, "a.json", key, "k", "--mode", mode, "--dry-run").counts(c.counts...)
			u.load(c.exit, "a.json", key, "k", "--mode", mode).counts(c.counts...)
			u.db.Want(c.want...)
		}
		t.Run(mode, func(t *testing.T) { onBoth(t, func(u *user) { test(u, "--id") }) })
		t.Run(mode+" by match", func(t *testing.T) { test(onMongo(t).index("k"), "--match") })
	}
}

func (u *user) index(fields ...string) *user {
	var keys bson.D
	for _, field := range fields {
		keys = append(keys, bson.E{Key: field, Value: 1})
	}
	u.ok(errorOf(u.db.Mongo.Collection(testdb.Collection).Indexes().CreateOne(u.Context(), mongo.IndexModel{Keys: keys})))
	return u
}

func TestOnlyChangesAreWritten(t *testing.T) {
	onBoth(t, func(u *user) {
		const count = 3000
		lines := records(`{"k":"%d","v":1}`, 1, count)
		u.write("a.json", lines...)
		first := u.load(exitOK, "a.json", "--id", "k")
		for i := 0; i < count; i += 100 {
			lines[i] = fmt.Sprintf(`{"k":"%d","v":2}`, i+1)
		}
		u.write("a.json", lines...)
		u.db.Set("2", map[string]any{"k": "2", "v": "edited outside"})
		daily := u.load(exitOK, "a.json", "--id", "k").counts(31, count-31, 0, 0)
		u.db.Want(lines...)
		u.load(exitOK, "a.json", "--id", "k", "--force", "--compare", "never").counts(count, 0, 0, 0)
		if u.db.Mongo != nil {
			return
		}
		allChanged := u.load(exitOK, "a.json", "--id", "k", "--set", "v=3").counts(count, 0, 0, 0)
		always := u.load(exitOK, "a.json", "--id", "k", "--set", "v=4", "--compare", "always")
		if first.Billing.Reads > count/50 || allChanged.Billing.Reads > count/25 || always.Billing.Reads < count || daily.Billing.Writes > 60 || daily.Billing.WritesSaved != count-31 {
			u.Errorf("billed %+v, %+v, %+v and %+v", first.Billing, daily.Billing, allChanged.Billing, always.Billing)
		}
		u.write("b.json", append(records(`{"k":"%d","v":5}`, 1, 1000), records(`{"k":"%d","v":4}`, 1001, count)...)...)
		u.load(exitOK, "b.json", "--id", "k").counts(1000, 2000, 0, 0)
	})
}

func TestEqualMeansEqualAsStored(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.json", `{"k":1,"a":1,"b":{"x":1,"y":{"$numberDouble":"NaN"}},"t":{"$date":"2031-02-03T04:05:06.0000011Z"}}`)
		u.write("b.json", `{"t":{"$date":"2031-02-03T04:05:06.0000019Z"},"b":{"y":{"$numberDouble":"NaN"},"x":1},"a":{"$numberLong":"1"},"k":1}`)
		u.load(exitOK, "a.json", "--id", "k").says("time cut to")
		u.load(exitOK, "a.json", "--id", "k", "--force").counts(0, 1, 0, 0)
		if p := u.load(exitOK, "b.json", "--id", "k"); (p.Unchanged == 1) != (u.db.Firestore != nil) {
			u.Errorf("%+v", p.Counts)
		}
	})
}

func TestNewerBy(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("1.json", `{"k":1,"version":1}`, `{"k":2,"version":1}`, `{"k":3}`, `{"k":1,"version":"9"}`, `{"k":4,"version":"01/02/2031"}`)
		u.write("2.json", `{"k":1,"version":2.5}`, `{"k":1,"version":2}`)
		u.load(exitOK, "2.json", "--id", "k", "--newer-by", "version").counts(1, 0, 1, 0)
		u.load(exitIncomplete, "{index}.json", "--id", "k", "--newer-by", "version").counts(1, 0, 1, 3)
		u.db.Want(`{"k":1,"version":2.5}`, `{"k":2,"version":1}`)
	})
}

func TestMatchKeepsStoredIDs(t *testing.T) {
	u := onMongo(t)
	u.db.Set("kept", map[string]any{"sku": "a", "shop": 1})
	u.write("a.json", `{"_id":"other","sku":"a","shop":1.0,"v":1}`, `{"sku":{"$ne":null},"shop":1,"v":2}`)
	u.load(exitUsage, "a.json", "--match", "sku").says("--ensure-index 'sku unique'")
	u.index("sku", "shop").load(exitOK, "a.json", "--match", "sku").counts(2, 0, 0, 0)
	u.load(exitOK, "a.json", "--match", "shop,sku").counts(0, 2, 0, 0)
	if docs := u.db.Dump(testdb.Collection); len(docs) != 2 || docs["kept"] != `{"shop":1.0,"sku":"a","v":1}` {
		t.Errorf("%v", docs)
	}
	u.db.Set("twin", map[string]any{"sku": "a"})
	u.load(exitIncomplete, "a.json", "--match", "sku").says("several stored documents")

	onFirestore := newUser(t, testdb.Firestore(t))
	onFirestore.load(exitUsage, u.path("a.json"), "--match", "sku").says("--id")
}

func TestKeysThatWouldDoubleAreRefused(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.json", `{"k":7,"v":1}`)
		u.write("fix.csv", "k,v", "7,2")
		u.load(exitOK, "a.json")
		u.load(exitUsage, "a.json", "--id", "k").says("would double", "--match")
		u.db.Empty()
		u.load(exitOK, "a.json", "--id", "k")
		if u.db.Mongo != nil {
			u.load(exitUsage, "fix.csv", "--id", "k").says("--type k=int")
			u.load(exitUsage, "fix.csv", "--id", "k", "--mode", "delete").says("--type k=int")
		}
		u.load(exitOK, "fix.csv", "--id", "k", "--type", "k=int")
		u.db.Want(`{"k":7,"v":2}`)
	})
}

func TestPrune(t *testing.T) {
	for name, key := range map[string][]string{"with IDs": {"--id", "k"}, "without IDs": nil} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(u *user) {
				monday, tuesday := records(`{"k":%d}`, 1, 40), records(`{"k":%d}`, 3, 41)
				u.write("monday/1.json", monday[:20]...)
				u.write("monday/2.json", monday[20:]...)
				u.write("tuesday/1.json", tuesday[:20]...)
				u.write("tuesday/2.json", tuesday[20:]...)
				prune := func(code int, args ...string) *process {
					return u.load(code, slices.Concat(args, key, []string{"--prune"})...)
				}
				prune(exitOK, "monday")
				prune(exitOK, "tuesday", "--max-prune", "100%")
				u.db.Want(tuesday...)
				prune(exitOK, "monday", "--max-prune", "100%")
				u.db.Want(monday...)

				prune(exitUsage, "monday/1.json").says("found 1 files where an earlier run had 2")
				prune(exitFailed, "monday/1.json", "--force").says("nothing was pruned", "--max-prune 10%")
				u.write("monday/2.json", "broken")
				prune(exitIncomplete, "monday", "--max-prune", "100%").says("nothing was pruned")
				u.writeBytes("empty.json", nil)
				prune(exitFailed, "empty.json", "--max-prune", "100%", "--force").says("no record")
				u.db.Want(monday...)

				u.write("monday/2.json", monday[20:38]...)
				if p := prune(exitOK, "monday").counts(0, 38, 0, 0); p.Pruned != 2 {
					u.Errorf("pruned %d", p.Pruned)
				}
				u.load(exitOK, append(key, "tuesday")...).statuses("loaded loaded")
			})
		})
	}
}

func TestPruneGuardsSurviveARetry(t *testing.T) {
	onBoth(t, func(u *user) {
		right := records(`{"k":%d}`, 1, 20)
		u.write("in/1.json", right[:19]...)
		u.write("in/2.json", right[19])
		u.load(exitOK, "in", "--id", "k", "--prune")
		u.write("in/2.json")
		for range 2 {
			u.load(exitFailed, "in", "--id", "k", "--prune").says("2.json has had records")
		}
		u.write("in/1.json", records(`{"k":%d}`, 101, 900)...)
		u.write("in/2.json", right[19])
		for range 2 {
			u.load(exitFailed, "in", "--id", "k", "--prune").says("19 of the 20")
		}
	})
}

func TestARefusedPruneCountsNothingAsWritten(t *testing.T) {
	u := onMongo(t)
	u.write("in/1.json", `{"k":1,"v":1}`, `{"k":1,"v":2}`)
	u.write("in/2.json", `{"k":2}`, `{"k":3}`)
	u.load(exitOK, "in", "--id", "k", "--prune")
	u.ok(os.Remove(u.path("in/2.json")))
	u.load(exitUsage, "in", "--id", "k", "--prune", "--max-prune", "100%").counts(0, 0, 0, 0).says("--force")
}

func TestRefusedPruneLeavesAShrunkFileUnfinished(t *testing.T) {
	u := onMongo(t)
	u.write("a.json", records(`{"n":%d}`, 1, 30)...)
	u.load(exitOK, "a.json", "--prune")
	u.write("a.json", `{"n":0}`)
	u.load(exitFailed, "a.json", "--prune").statuses("failed")
	u.load(exitOK, "a.json")
	u.db.Want(`{"n":0}`)
}

func TestEveryKindOfKeyIsGuarded(t *testing.T) {
	for name, key := range map[string][]string{"own": {"--mode", "upsert"}, "joined": {"--id", "a,b"}} {
		t.Run(name, func(t *testing.T) {
			u := onMongo(t)
			u.write("1.json", `{"_id":7,"a":1,"b":"x"}`)
			u.write("2.csv", "_id,a,b", "7,1,x")
			u.load(exitOK, append(key, "1.json")...)
			u.load(exitUsage, append(key, "2.csv")...).says("=int")
			u.load(exitUsage, append(key, "2.csv", "--mode", "delete")...).says("=int")
		})
	}
	u := onMongo(t)
	u.write("1.json", `{"k":1}`)
	u.write("2.csv", "k,v", "1,2")
	u.load(exitFailed, ".", "--id", "k").statuses("loaded failed").says("--type k=int")
	u.load(exitUsage, "1.json").says("would be doubled")
}

func TestDryRunWritesNothing(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.json", `{"k":1,"o":{"v":1},"gone":true}`, `{"k":2}`, `{"k":3}`)
		u.load(exitOK, "a.json", "--id", "k", "--dry-run").counts(3, 0, 0, 0)
		if u.db.Mongo != nil {
			if names, err := u.db.Mongo.ListCollectionNames(u.Context(), bson.D{}); err != nil || len(names) > 0 {
				u.Fatalf("it made %v, %v", names, err)
			}
		}
		u.load(exitOK, "a.json", "--id", "k")
		docs, history := u.db.Dump(testdb.Collection), u.db.Dump("_docload")
		u.write("a.json", `{"k":1,"o":{"v":2}}`, `{"k":2}`, `{"k":4}`, `{"k":4}`)
		p := u.load(exitOK, "a.json", "--id", "k", "--dry-run", "--prune", "--max-prune", "50%", "--batch-docs", "1").
			counts(2, 2, 0, 0).says("would add 1, change or delete 1, leave 2, reject 0 and prune 1", "o.v: 1 → 2", "gone: true → (absent)")
		if u.db.Firestore != nil && (p.Billing.Writes != 2 || p.Billing.Deletes != 1) {
			u.Errorf("%+v", p.Billing)
		}
		u.write("b.json", "{")
		u.load(exitIncomplete, "b.json", "--id", "k", "--dry-run").says("b.json line 1")
		if _, err := os.Stat(u.path("docload-rejects")); err == nil || !maps.Equal(docs, u.db.Dump(testdb.Collection)) || !maps.Equal(history, u.db.Dump("_docload")) {
			u.Error("something was written")
		}
	})
}
