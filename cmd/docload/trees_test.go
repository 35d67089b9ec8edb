package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "cloud.google.com/go/firestore"
	"google.golang.org/genproto/googleapis/type/latlng"

	"github.com/docload/docload/internal/testdb"
)

// tree returns every document but the history's by its path, as the vendor's client finds them by listing.
func (u *user) tree() map[string]map[string]any {
	docs := map[string]map[string]any{}
	var visit func(*sdk.CollectionIterator)
	visit = func(listing *sdk.CollectionIterator) {
		collections, err := listing.GetAll()
		u.ok(err)
		for _, collection := range slices.DeleteFunc(collections, func(c *sdk.CollectionRef) bool { return c.ID == "_docload" }) {
			refs, err := collection.DocumentRefs(u.Context()).GetAll()
			u.ok(err)
			snapshots, err := u.db.Firestore.GetAll(u.Context(), refs)
			u.ok(err)
			for _, snapshot := range snapshots {
				if snapshot.Exists() {
					docs[shortPath(snapshot.Ref)] = withShortReferences(snapshot.Data())
				}
				visit(snapshot.Ref.Collections(u.Context()))
			}
		}
	}
	visit(u.db.Firestore.Collections(u.Context()))
	return docs
}

func shortPath(ref *sdk.DocumentRef) string {
	_, path, _ := strings.Cut(ref.Path, "/documents/")
	return path
}

func withShortReferences(fields map[string]any) map[string]any {
	for name, value := range fields {
		if ref, isRef := value.(*sdk.DocumentRef); isRef {
			fields[name] = [...]string{"reference", shortPath(ref)}
		}
	}
	return fields
}

// wantTree takes each document as its path and the value of its field v.
func (u *user) wantTree(want ...string) {
	u.Helper()
	var got []string
	for path, fields := range u.tree() {
		got = append(got, fmt.Sprint(path, "=", fields["v"]))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		u.Fatalf("the documents are\n%q, want\n%q", got, want)
	}
}

func (u *user) setAt(path string, fields map[string]any) {
	u.ok(errorOf(u.db.Firestore.Doc(path).Set(u.Context(), fields)))
}

const orders = "customers/{customer}/orders"

func TestFieldsChooseTheSubcollection(t *testing.T) {
	u := onFirestore(t)
	others := []string{"customers/007=0", "customers/007/notes/1=0", "customers/007/orders/1/orders/1=0", "customers2/007/orders/1=0", "orders/1=0"}
	for _, other := range others {
		u.setAt(strings.TrimSuffix(other, "=0"), map[string]any{"v": 0})
	}
	want := func(own ...string) {
		u.Helper()
		u.wantTree(slices.Sorted(slices.Values(append(own, others...)))...)
	}
	load := func(code int, name string, flags []string, rows ...string) *process {
		u.Helper()
		u.write(name, append([]string{"customer,no,v"}, rows...)...)
		return u.loadInto(code, orders, append([]string{name, "--id", "no"}, flags...)...)
	}
	load(3, "a.csv", nil, "007,1,1", "1.50,1,2", "007,1,3", ",2,4", "a/b/c,2,5", "..,2,6", "007,x/y/z,7").counts(3, 0, 0, 4).says(`field "customer"`, "has a slash")
	want("customers/007/orders/1=3", "customers/1.50/orders/1=2")
	load(0, "b.csv", []string{"--mode", "merge"}, "007,1,3", "1.50,1,8").counts(1, 1, 0, 0)
	load(0, "c.csv", []string{"--mode", "insert-new"}, "007,1,9", "8,1,9").counts(1, 0, 1, 0)
	load(3, "d.csv", []string{"--mode", "insert"}, "007,1,9").counts(0, 0, 0, 1)
	load(0, "e.csv", []string{"--mode", "delete"}, "8,1,0").counts(1, 0, 0, 0)
	want("customers/007/orders/1=3", "customers/1.50/orders/1=8")

	for day, compare := range []string{"auto", "digest", "digest"} {
		u.setAt("customers/9/orders/9", map[string]any{"v": 9})
		load(0, "f.csv", []string{"--prune", "--max-prune", "100%", "--compare", compare, "--changes", fmt.Sprint(day, ".changes")}, "007,1,3")
		want("customers/007/orders/1=3")
	}
	u.run(0, "undo", "0.changes", "--to", u.db.URL, "-c", "customers/{other}/orders")
	want("customers/007/orders/1=3", "customers/1.50/orders/1=8", "customers/9/orders/9=9")

	exported := u.run(0, "export", "--from", u.db.URL, "-c", orders).stdout.String()
	copied := u.withOtherDatabase()
	copied.stdin = strings.NewReader(exported + `{"__path__":"customers/1/notes/1"}`)
	copied.loadInto(3, orders, "-").counts(3, 0, 0, 1)
	copied.wantTree("customers/007/orders/1=3", "customers/1.50/orders/1=8", "customers/9/orders/9=9")
	u.loadInto(2, "customers/c_{customer}/orders", "a.csv").says("--compute")
}

func TestRecordsWithoutIDsInSubcollections(t *testing.T) {
	u := onFirestore(t)
	want := func(want string) {
		u.Helper()
		var got []string
		for path, fields := range u.tree() {
			got = append(got, fmt.Sprint(strings.Split(path, "/")[1], "=", fields["v"]))
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			u.Fatalf("the customers have %v, want %s", got, want)
		}
	}
	u.write("a.csv", "customer,shop,v", "a,x,1", "b,x,2", "c,x,3")
	u.write("b.csv", "customer,shop,v", "a,x,4")
	u.loadInto(0, orders, "a.csv", "b.csv")
	u.loadInto(0, orders, "a.csv", "b.csv", "--force").counts(0, 4, 0, 0)
	u.write("a.csv", "customer,shop,v", "a,x,1", "c,x,2")
	u.loadInto(0, orders, "a.csv", "--if-changed", "replace").counts(1, 1, 0, 0)
	want("a=1 a=4 c=2")
	u.loadInto(0, "customers/{shop}/orders", "a.csv")
	want("a=4 x=1 x=2")
	u.run(0, "unload", "a.csv", "--to", u.db.URL, "-c", orders).says("deleted 2 documents")
	want("a=4")
}

func TestAFirestoreDatabaseIsBackedUpAndRestored(t *testing.T) {
	u := onFirestore(t)
	u.setAt("customers/c1", map[string]any{
		"at": time.Unix(1, 2000), "whole": 1.0, "n": 1, "raw": []byte{1}, "where": &latlng.LatLng{Latitude: 1, Longitude: 2},
		"vector": sdk.Vector64{1, 2}, "order": u.db.Firestore.Doc("customers/c1/orders/o1"), "looks": map[string]any{"_seconds": 1, "_nanoseconds": 2},
	})
	for _, path := range []string{"customers/c1/orders/o1", "customers/c1/orders/o1/lines/1", "customers/gone/orders/o2", "customers_2/c1", "ghosts/gone/seen/1"} {
		u.setAt(path, map[string]any{"v": path})
	}
	u.setAt("customers/c2", map[string]any{})
	u.write("many.json", records(`{"_id":"%d","customer":"c%d"}`, 1, 2100)...) // more than a page
	big := u.withOtherDatabase()
	big.loadInto(0, orders, "many.json")
	big.run(0, "export", "--from", big.db.URL, "-o", "big/{name}.json").says("2,100 documents in 1 collection")

	u.run(0, "export", "--from", u.db.URL, "-c", "customers").says("2 documents", "subcollections are left out")
	u.run(0, "export", "--from", u.db.URL, "-o", "dump/{name}.ndjson.zst").says("7 documents in 3 collections")
	restored := u.withOtherDatabase()
	restored.loadInto(0, "{name}", "dump").collections("customers_2=1 customers=5 ghosts=1")
	if got, want := restored.tree(), u.tree(); !reflect.DeepEqual(got, want) {
		u.Fatalf("it came back as\n%v, want\n%v", got, want)
	}
	restored.run(0, "verify", "dump", "--to", restored.db.URL, "-c", "{name}")
	restored.setAt("customers/c1/notes/1", map[string]any{"v": 1})
	for range 2 {
		restored.loadInto(0, "customers", "dump/customers.ndjson.zst", "--prune", "--mode", "upsert", "--compare", "digest").counts(0, 5, 0, 0)
	}
	if len(restored.tree()) != len(u.tree())+1 {
		u.Fatal("the prune touched a subcollection")
	}

	u.withOtherDatabase().loadInto(3, "customers", "dump/customers.ndjson.zst", "--id", "v").says("its parent would get another ID")

	moved := u.withOtherDatabase()
	moved.stdin = strings.NewReader(u.run(0, "export", "--from", u.db.URL, "-c", "customers/c1/orders", "--recursive", "--select", "v").stdout.String())
	moved.loadInto(0, "copy", "-")
	moved.wantTree("copy/o1/lines/1=customers/c1/orders/o1/lines/1", "copy/o1=customers/c1/orders/o1")

	mongo := *u
	mongo.db = testdb.Mongo(t)
	mongo.loadInto(0, "{name}", "dump", "--changes", "{name}.changes")
	mongo.loadInto(0, "{name}", "dump", "--force").counts(0, 7, 0, 0)
	want := map[string]string{"customers/c1/orders/o1/lines/1": `{"__parent__":"customers/c1/orders/o1","v":"customers/c1/orders/o1/lines/1"}`}
	if got := mongo.db.Dump("customers.orders.lines"); !maps.Equal(got, want) {
		u.Fatalf("MongoDB has %v", got)
	}
	mongo.db.WantIn("customers.orders", `{"v":"customers/c1/orders/o1","__parent__":"c1"}`, `{"v":"customers/gone/orders/o2","__parent__":"gone"}`)
	mongo.run(0, "undo", "customers.changes", "--to", mongo.db.URL, "-c", "customers")
	mongo.db.WantIn("customers.orders")
}

func TestNestedBackups(t *testing.T) {
	for tool, text := range map[string]string{
		"node-firestore-import-export": `{"__collections__": {"shops": {"s1": {"v": 4, "__collections__": {}}},
			"users": {"u1": {"__collections__": {"orders": {"o1": {"v": 2, "__collections__": {"lines": {"1": {"v": 3}}}}, "o2": {"v": [[]]}}}, "v": 1}}}}`,
		"firestore-backup-restore": `{"shops": {"s1": {"v": 4}},
			"users": {"u1": {"v": 1, "subCollection": {"users/u1/orders": {"o1": {"v": 2, "subCollection": {"users/u1/orders/o1/lines": {"1": {"v": 3}}}}, "o2": {"v": [[]]}}}}}}`,
	} {
		t.Run(tool, func(t *testing.T) {
			u := onFirestore(t)
			u.write("backup.json.gz", text)
			u.loadInto(2, "users", "backup.json.gz").says("--collection '{name}'")
			u.contains(u.run(0, "preview", "backup.json.gz", "-c", "{name}").stdout.String(), `"__path__":"users/u1/orders/o1/lines/1"`)
			u.write("cut.json", text[:len(text)-3])
			u.loadInto(1, "{name}", "cut.json").says("cut.json: line", "cut short")
			u.wantTree()

			u.loadInto(3, "{name}", "backup.json.gz").collections("shops=1 users=3").says("backup.json.gz line 2")
			rejects, _ := filepath.Glob(u.path("docload-rejects/*.json"))
			u.ok(os.WriteFile(rejects[0], bytes.Replace([]byte(u.read("docload-rejects/*.json")), []byte("[[]]"), []byte("5"), 1), 0o600))
			u.loadInto(0, "{name}", "docload-rejects").collections("users=1")
			u.loadInto(0, "{name}", "backup.json.gz").statuses("skipped skipped")
			u.wantTree("shops/s1=4", "users/u1/orders/o1/lines/1=3", "users/u1/orders/o1=2", "users/u1/orders/o2=5", "users/u1=1")
		})
	}
}

func TestAFirestoreFieldCalledIDIsNeverLost(t *testing.T) {
	u := onFirestore(t)
	u.db.Set("a", map[string]any{"_id": "a", "n": 1})
	u.db.Set("b", map[string]any{"_id": 7, "n": 1})
	stored := []string{`{"_id":"a","n":1}`, `{"_id":7,"n":1}`}

	u.run(0, "export", "--from", u.db.URL, "-o", "dump/{name}.ndjson")
	restored := u.withOtherDatabase()
	restored.loadInto(0, "{name}", "dump")
	restored.db.Want(stored...)

	u.write("new.json", `{"_id":"a","n":2}`, `{"_id":"b","n":2}`)
	u.load(2, "new.json", "--id", "_id").says("--keep __id__")
	u.load(0, "new.json", "--mode", "upsert", "--changes", "changes.json").counts(2, 0, 0, 0)
	u.run(0, "undo", "changes.json", "--to", u.db.URL, "-c", testdb.Collection)
	u.db.Want(stored...)

	u.write("merged.json", `{"_id":"b","__id__":8}`)
	u.load(0, "merged.json", "--mode", "merge").counts(1, 0, 0, 0)
	u.load(0, "new.json", "--id", "_id", "--keep", "__id__", "--force").counts(2, 0, 0, 0)
	u.db.Want(`{"_id":"a","n":2}`, `{"_id":8,"n":2}`)
}
