package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/docload/docload/internal/testdb"
	"github.com/docload/docload/internal/testenv"
)

func TestBrokenRecordCostsOnlyItself(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.json", `{"a":1}`, `{"a":`, `{"a":3}`, "{\"name\":\"caf\xe9\"}", `{"n":`+strings.Repeat("9", 40)+`}`)
		u.load(exitIncomplete, "a.json").counts(2, 0, 0, 3).says("a.json line 2")
		u.db.Want(`{"a":1}`, `{"a":3}`)
		u.contains(u.read("docload-rejects/*.reasons"), `"file":"a.json","line":2`, `"line":4,"field":"name"`, "--encoding", `"line":5,"field":"n"`)
		saved, _ := filepath.Glob(u.path("docload-rejects/*.json"))
		if stat, _ := os.Stat(u.path("docload-rejects")); len(saved) != 1 || stat.Mode().Perm() != 0o700 || !strings.HasPrefix(u.read("docload-rejects/*.json"), "{\"a\":\n{\"name") {
			u.Fatalf("the rejects are %v, mode %v", saved, stat.Mode())
		}
		u.load(exitIncomplete, "a.json").statuses("skipped").says("earlier runs")

		u.ok(os.WriteFile(saved[0], []byte(`{"a":2}`), 0o600))
		u.load(exitOK, "docload-rejects").counts(1, 0, 0, 0)
		u.db.Want(`{"a":1}`, `{"a":2}`, `{"a":3}`)
	})
}

func TestRejectBudget(t *testing.T) {
	u := onMongo(t)
	u.write("a.json", slices.Concat(records(`{"a":%d}`, 1, 10), records(`bad %d`, 1, 50_000))...)
	if p := u.load(exitFailed, "a.json").statuses("failed").says("--max-rejects 1000"); p.Rejected > 40_000 {
		t.Errorf("it went on for %d rejects", p.Rejected)
	}
	u.load(exitFailed, "a.json").counts(0, 0, 0, 0)
	u.load(exitIncomplete, "a.json", "--max-rejects", "100%").statuses("loaded")
	if saved := strings.Count(u.read("docload-rejects/*.json"), "\n"); saved != 50_000 {
		t.Errorf("%d rejects were saved", saved)
	}
	u.write("b.json", `{"a":1}`, `bad`)
	u.load(exitFailed, "b.json", "--max-rejects", "10%").says("1 of 2")
}

func TestRejectsMendedInTwoRoundsLoadOnce(t *testing.T) {
	u := onMongo(t)
	u.write("a.json", `{"a":1}`, `{"a":2,}`, `{"a":3,}`)
	saved := u.load(exitIncomplete, "a.json").RejectFiles[0]
	u.write(saved, `{"a":2}`, `{"a":3,}`)
	u.load(exitIncomplete, "docload-rejects").counts(1, 0, 0, 1)
	u.write(saved, `{"a":2}`, `{"a":3}`)
	u.load(exitOK, "docload-rejects").counts(1, 1, 0, 0)
	u.load(exitOK, "a.json").statuses("skipped")
	u.db.Want(`{"a":1}`, `{"a":2}`, `{"a":3}`)
}

func TestNothingIsOverwrittenUntilAsked(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.json", `{"_id":1,"v":1}`, `{"_id":1,"v":2}`, `{"_id":1.0,"v":1}`)
		u.load(exitIncomplete, "a.json").counts(1, 1, 0, 1).says("--mode upsert")
		u.db.Want(`{"v":1}`)
		u.write("b.json", `{"_id":1,"v":1}`, `{"_id":1.0,"v":2}`)
		u.load(exitOK, "b.json", "--id", "_id").counts(1, 1, 0, 0)
		u.db.Want(`{"v":2}`)
	})
}

func TestValuesStayExact(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.json", `{"n":9007199254740995,"a":1,"a":2}`, `{"huge":12345678901234567890123}`)
		if u.db.Mongo != nil {
			u.load(exitOK, "a.json").says(`field "a": the name is repeated`)
			u.db.Want(`{"n":9007199254740995,"a":2}`, `{"huge":{"$numberDecimal":"12345678901234567890123"}}`)
			return
		}
		u.load(exitIncomplete, "a.json").says(`field "huge"`)
		u.db.Want(`{"n":9007199254740995,"a":2}`)
	})
}

func TestOversizedRecords(t *testing.T) {
	onBoth(t, func(u *user) {
		big := func(megabytes int) string { return `{"s":"` + strings.Repeat("x", megabytes<<20) + `"}` }
		u.write("a.json.zst", `{"a":1}`, big(17), `{"a":2}`, big(40), `{"a":3}`, `{"a":`+strings.Repeat(`{"a":`, 185)+"1"+strings.Repeat("}", 186))
		u.load(exitIncomplete, "a.json.zst").counts(3, 0, 0, 3).says("line 2", "line 4: the record is longer", "levels")
		u.db.Want(`{"a":1}`, `{"a":2}`, `{"a":3}`)
	})
}

func TestLargeDocumentsAreBatchedByBytes(t *testing.T) {
	onBoth(t, func(u *user) {
		lines := records(`{"n":%d,"s":"`+strings.Repeat("x", 900_000)+`"}`, 1, 20)
		if u.db.Mongo != nil {
			lines = append(lines, `{"n":0,"s":"`+strings.Repeat("x", 16<<20-100)+`"}`)
		}
		u.write("a.json", lines...)
		u.load(exitOK, "a.json", "--id", "n").counts(int64(len(lines)), 0, 0, 0)
		u.load(exitOK, "a.json", "--id", "n", "--set", "t=1").counts(int64(len(lines)), 0, 0, 0)
	})
}

func TestKeysAreData(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.json", `{"id":"a","v":1}`, `{"id":{"$ne":null},"v":2}`, `{"id":[1],"v":3}`, `{"id":null}`, `{"ID":1}`)
		u.load(exitIncomplete, "a.json", "--id", "id").counts(1, 0, 0, 4)
		u.load(exitIncomplete, "a.json", "--id", "id", "--mode", "delete", "--skip", "1").counts(0, 0, 0, 4)
		u.db.Want(`{"id":"a","v":1}`)
	})
}

func TestJoinedIDsDoNotCollide(t *testing.T) {
	onBoth(t, func(u *user) {
		lines := []string{`{"a":"x|y","b":{"c":"z"}}`, `{"a":"x","b":{"c":"y|z"}}`, `{"a":"x/","b":{"c":1}}`}
		u.write("a.json", lines...)
		u.load(exitOK, "a.json", "--id", "a,b.c").counts(3, 0, 0, 0)
		u.load(exitOK, "a.json", "--id", "a,b.c", "--force").counts(0, 3, 0, 0)
		u.load(exitOK, "a.json", "--id", "a,b.c", "--set", "v=1").counts(3, 0, 0, 0)
	})
}

func TestOddNamesAreStoredLiterallyEveryTime(t *testing.T) {
	for _, mode := range []string{"upsert", "merge"} {
		t.Run(mode, func(t *testing.T) {
			onBoth(t, func(u *user) {
				for v := range 3 {
					doc := fmt.Sprintf(`{"k":1,"a.b":%d,"$price":%[1]d,"o":{"$x":%[1]d,"y.z":"$k"}}`, v)
					u.write("a.json", doc)
					u.load(exitOK, "a.json", "--id", "k", "--mode", mode).counts(1, 0, 0, 0)
					u.db.Want(doc)
				}
			})
		})
	}
}

func TestFirestoreLimits(t *testing.T) {
	t.Parallel()
	u := newUser(t, testdb.Firestore(t))
	deep := func(levels int) string { return strings.Repeat(`{"d":`, levels) + "1" + strings.Repeat("}", levels) }
	u.write("a.json", `{"k":1,"v":1}`, `{"k":"1","v":2}`, `{"k":"deep","d":`+deep(20)+`}`,
		`{"k":"a/b/c"}`, `{"k":".."}`, `{"k":"__x__"}`, `{"k":""}`, `{"k":2,"p":[[1,2]]}`, `{"k":3,"o":{"__y__":1}}`, `{"k":4,"":1}`,
		`{"k":5,"d":`+deep(21)+`}`, `{"k":6,"s":"`+strings.Repeat("x", 1<<20)+`"}`, `{"k":7,"t":{"$date":{"$numberLong":"-99999999999999"}}}`)
	u.load(exitIncomplete, "a.json", "--id", "k", "--dry-run").counts(3, 0, 0, 10)
	u.load(exitIncomplete, "a.json", "--id", "k").counts(3, 0, 0, 10)
	u.db.Want(`{"k":"1","v":2}`, `{"k":"deep","d":`+deep(20)+`}`)
	u.contains(u.read("docload-rejects/*.reasons"), `"field":"p"`, "--nested-arrays", `"field":"o.__y__"`, "subcollection", `"field":"s"`, `"field":"t"`)

	u.write("b.json", `{"k":"1","p":[[1,[2]],3]}`)
	u.load(exitOK, "b.json", "--id", "k", "--nested-arrays")
	u.contains(u.db.Dump(testdb.Collection)["1"], `"p":[{"values":[1,{"values":[2]}]},3]`)
}

func TestServerRefusalsAreRejects(t *testing.T) {
	u := onMongo(t)
	u.ok(u.db.Mongo.CreateCollection(t.Context(), testdb.Collection, options.CreateCollection().SetValidator(bson.M{"v": bson.M{"$gte": 0}})))
	u.ok(errorOf(u.db.Mongo.Collection(testdb.Collection).Indexes().CreateOne(t.Context(),
		mongo.IndexModel{Keys: bson.M{"mail": 1}, Options: options.Index().SetUnique(true)})))
	u.write("a.json", `{"k":1,"v":1,"mail":"a"}`, `{"k":1,"v":-1,"mail":"a"}`, `{"k":2,"v":-1,"mail":"b"}`, `{"k":3,"v":1,"mail":"a"}`, `{"k":4,"v":1,"mail":"c"}`)
	u.load(exitIncomplete, "a.json", "--id", "k", "--batch-docs", "2").counts(2, 0, 0, 3).says("code 121", "code 11000", "one batch at a time")
	u.db.Want(`{"k":1,"v":1,"mail":"a"}`, `{"k":4,"v":1,"mail":"c"}`)

	u.write("swap.json", `{"k":1,"v":1,"mail":"spare"}`, `{"k":4,"v":1,"mail":"a"}`, `{"k":1,"v":1,"mail":"c"}`)
	u.load(exitOK, "swap.json", "--id", "k").counts(3, 0, 0, 0)
}

func TestViewsAreExportedButNotLoaded(t *testing.T) {
	u := onMongo(t)
	u.db.Set("a", map[string]any{"v": 1})
	u.ok(u.db.Mongo.CreateView(t.Context(), "view", testdb.Collection, bson.A{bson.M{"$project": bson.M{"_id": 0}}}))
	u.writeBytes("a.json", []byte(u.run(exitOK, "export", "--from", u.db.URL, "-c", "view").stdout.String()))
	u.contains(u.read("a.json"), `{"v":1}`)
	u.run(exitUsage, "load", "a.json", "--to", u.db.URL, "-c", "view").says("time series")
	u.run(exitUsage, "export", "--from", u.db.URL, "-c", "mistyped", "-o", "a.json").says("check the name")
}

func TestSameDocumentsAsMongoimport(t *testing.T) {
	u := onMongo(t)
	mongoimport, err := testenv.Tool("mongoimport")
	u.ok(err)
	for _, name := range []string{"theaters", "accounts"} {
		path := filepath.Join(testenv.OutsideData(t, "atlas"), name+".json")
		u.run(exitOK, "load", path, "--to", u.db.URL, "-c", name)
		peer := exec.CommandContext(t.Context(), mongoimport, "--uri", u.db.URL, "-c", "peer"+name)
		peer.Stdin, err = os.Open(path)
		u.ok(err)
		u.ok(peer.Run())
		if ours := u.rawDocuments(name); len(ours) < 1000 || !maps.Equal(ours, u.rawDocuments("peer"+name)) {
			t.Errorf("%s differs from mongoimport's", name)
		}
	}
}

func (u *user) rawDocuments(collection string) map[string]bool {
	cursor, err := u.db.Mongo.Collection(collection).Find(u.Context(), bson.D{})
	u.ok(err)
	docs := map[string]bool{}
	for cursor.Next(u.Context()) {
		docs[string(cursor.Current)] = true
	}
	return docs
}
