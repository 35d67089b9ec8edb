package main

import (
	"bytes"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// withShop fills a database with all that a dump can hold.
func withShop(t *testing.T) *user {
	u := onMongo(t)
	u.write("pets.json", `{"_id":1,"n":{"$numberLong":"1"},"r":{"$regularExpression":{"pattern":"a","options":"i"}}}`, `{"_id":{"a":1},"n":2}`)
	u.write("log.json", records(`{"_id":%d}`, 1, 3000)...)
	u.load(0, "pets.json", "--create", `{"validator":{"n":{"$gt":0}}}`, "--ensure-index", "n unique", "--ensure-index", "a,-b")
	u.loadInto(0, "log", "log.json", "--create", `{"capped":true,"size":1000000}`, "--workers", "1")
	u.ok(u.db.Mongo.CreateView(u.Context(), "seen", "pets", bson.A{}))
	u.ok(u.db.Mongo.CreateCollection(u.Context(), "empty"))
	return u
}

func (u *user) dump(args ...string) { u.tool("mongodump", append(args, "--uri", u.db.URL)...) }

func (u *user) optionsOf(collection string) string {
	found, err := u.db.Mongo.ListCollectionSpecifications(u.Context(), bson.M{"name": collection})
	if u.ok(err); len(found) == 0 {
		return "missing"
	}
	return found[0].Options.String()
}

func TestADumpIsRestored(t *testing.T) {
	u := withShop(t)
	u.dump("-o", "plain")
	u.dump("-o", "packed", "--gzip")
	u.dump("--archive=archive")
	u.dump("--archive=packed.archive", "--gzip")
	pets := "plain/" + u.db.Mongo.Name() + "/pets.bson"
	u.writeBytes(pets+".gz", compressed(".gz", u.read(pets)))
	u.ok(os.Remove(u.path(pets)))
	u.writeBytes("plain/oplog.bson", nil)
	url, _ := u.serve("ftp")
	u.ok(os.CopyFS(u.path("served/in/dump"), os.DirFS(u.path("plain"))))
	for _, source := range []string{"plain", "packed", "archive", "packed.archive", "-", fmt.Sprintf(url, "dump")} {
		restored := u.withOtherDatabase()
		restored.stdin = strings.NewReader(u.read("packed.archive"))
		restored.loadInto(0, "{name}", source).counts(3002, 0, 0, 0).says("left out", "the view seen", "docload's history")
		restored.wantIndexes("_id_ a_1_b_-1 n_1!")
		for _, name := range []string{"pets", "log", "empty"} {
			if !reflect.DeepEqual(restored.rawDocuments(name), u.rawDocuments(name)) || restored.optionsOf(name) != u.optionsOf(name) {
				t.Errorf("from %s, %s has other documents or the options %s", source, name, restored.optionsOf(name))
			}
		}
		if !slices.IsSortedFunc(restored.db.Raw("log"), func(a, b bson.Raw) int { return int(a.Lookup("_id").Int32() - b.Lookup("_id").Int32()) }) {
			t.Errorf("from %s, the capped collection is out of order", source)
		}
		restored.stdin = strings.NewReader(u.read("archive"))
		restored.loadInto(2, "one", source).says("--collection '{name}'")
	}
}

func TestADumpThatIsNotWhole(t *testing.T) {
	u := withShop(t)
	u.dump("-o", "dump")
	u.dump("--archive=archive")
	folder, archive := "dump/"+u.db.Mongo.Name(), []byte(u.read("archive"))
	u.writeBytes("cut", archive[:len(archive)-30])
	u.writeBytes("changed", bytes.Replace(archive, []byte("r\x00a\x00i\x00"), []byte("r\x00b\x00i\x00"), 1))
	u.writeBytes("cut.bson", []byte(u.read(folder + "/log.bson"))[:1000])
	u.withOtherDatabase().loadInto(1, "{name}", "cut").says("cut")
	u.withOtherDatabase().loadInto(1, "{name}", "changed").says("checksum")
	u.withOtherDatabase().load(1, "cut.bson").says("cut")

	u.ok(os.Remove(u.path(folder + "/log.bson")))
	u.withOtherDatabase().loadInto(3, "{name}", "dump").counts(2, 0, 0, 0).says("the documents of log")
	u.writeBytes("dump/other/pets.bson", []byte(u.read(folder+"/pets.bson")))
	u.withOtherDatabase().loadInto(2, "{name}", "dump").says("--records other")
	u.withOtherDatabase().loadInto(0, "{name}", "dump", "--records", "other").counts(2, 0, 0, 0).says("no metadata")
}

func TestRejectsOfOneCollectionOfADumpLoadWithTheSameFlags(t *testing.T) {
	u := onMongo(t)
	for _, name := range []string{"pets", "owners"} {
		doc, err := bson.Marshal(bson.D{{Key: "_id", Value: name}, {Key: "day", Value: "soon"}})
		u.ok(err)
		u.writeBytes("dump/shop/"+name+".bson", doc)
		u.write("dump/shop/"+name+".metadata.json", `{"indexes":[],"collectionName":"`+name+`"}`)
	}
	flags := []string{"--records", "shop.pets", "--type", "day=date"}
	u.load(3, append(flags, "dump")...).counts(0, 0, 0, 1)
	u.editRejects(".ndjson", strings.NewReplacer("soon", "2031-02-04"))
	u.load(0, append(flags, "docload-rejects")...).counts(1, 0, 0, 0)
}

func TestBSONIsShapedAndItsRejectsLoadAgain(t *testing.T) {
	onBoth(t, func(u *user) {
		var content []byte
		for n, day := range []string{"2031-02-03", "soon", "never"} {
			doc, err := bson.Marshal(bson.D{{Key: "_id", Value: fmt.Sprint(n)}, {Key: "day", Value: day}})
			u.ok(err)
			content = append(content, doc...)
		}
		u.writeBytes("unnamed", content)
		flags := []string{"--type", "day=date", "--mode", "upsert", "--where", `_id != "2"`}
		u.load(3, append(flags, "unnamed", "--limit", "2")...).counts(1, 0, 0, 1)
		u.editRejects(".ndjson", strings.NewReplacer("soon", "2031-02-04"))
		u.load(0, append(flags, "docload-rejects")...).counts(1, 0, 0, 0)
	})
}
