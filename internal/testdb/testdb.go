// Package testdb gives a test an empty database of each kind, and reads it back through the vendors'
// own clients, so that no test trusts the code that it checks.
package testdb

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	sdk "cloud.google.com/go/firestore"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/docload/docload/internal/testenv"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/targets/firestore"
	"github.com/docload/docload/targets/memory"
	"github.com/docload/docload/targets/mongodb"
)

// Collection is the one that tests load into.
const Collection = "pets"

// DB is a database of one test's own. One of Mongo, Firestore and Memory is set.
type DB struct {
	URL       string
	Address   string
	Mongo     *mongo.Database
	Firestore *sdk.Client
	Memory    *memory.Server
	t         testing.TB
}

func newName() string { return "t" + strings.ToLower(rand.Text()[:10]) }

// Mongo returns a database on the shared standalone server.
func Mongo(t testing.TB) *DB {
	server, err := testenv.Mongod()
	testenv.Require(t, err)
	return MongoAt(t, server.Address, "")
}

// MongoAt returns a database on other servers. The query follows the database in its URL.
func MongoAt(t testing.TB, hosts, query string) *DB {
	name := newName()
	db := &DB{URL: "mongodb://" + hosts + "/" + name + query, Address: hosts, t: t}
	client, err := mongo.Connect(options.Client().ApplyURI(db.URL))
	testenv.Require(t, err)
	db.Mongo = client.Database(name)
	t.Cleanup(func() { _ = client.Disconnect(t.Context()) }) // its context has ended, so it does not wait
	return db
}

// Firestore returns a project in the shared emulator.
func Firestore(t testing.TB) *DB {
	server, err := testenv.Emulator()
	testenv.Require(t, err)
	name := newName()
	client, err := sdk.NewClient(t.Context(), name)
	testenv.Require(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return &DB{URL: "firestore://" + name, Address: server.Address, Firestore: client, t: t}
}

// Memory returns a database in this process.
func Memory(t testing.TB) *DB { return &DB{Memory: memory.NewServer(), t: t} }

// Each runs a test on both kinds of real database, in parallel with other tests.
func Each(t *testing.T, test func(*testing.T, *DB)) {
	each(t, map[string]func(testing.TB) *DB{"mongodb": Mongo, "firestore": Firestore}, test)
}

// EachAndMemory is Each for a test of the library, which also runs in memory. With -short it runs only there.
func EachAndMemory(t *testing.T, test func(*testing.T, *DB)) {
	kinds := map[string]func(testing.TB) *DB{"memory": Memory}
	if !testing.Short() {
		kinds["mongodb"], kinds["firestore"] = Mongo, Firestore
	}
	each(t, kinds, test)
}

func each(t *testing.T, kinds map[string]func(testing.TB) *DB, test func(*testing.T, *DB)) {
	t.Parallel()
	for name, open := range kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

// Open returns the loader's target for a collection.
func (db *DB) Open(collection string) (target loader.Target) {
	if db.Memory != nil {
		return db.Memory.Open(collection)
	}
	var err error
	if db.Mongo != nil {
		target, err = mongodb.Open(db.URL, collection)
	} else {
		target, err = firestore.Open(db.t.Context(), db.URL, collection)
	}
	testenv.Require(db.t, err)
	db.t.Cleanup(func() { _ = target.Close(context.Background()) })
	return target
}

// Normal returns a JSON text with its names sorted and no spaces.
func Normal(text string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		panic(fmt.Sprintf("%s: %v", text, err))
	}
	normal, _ := json.Marshal(value)
	return string(normal)
}

// Dump returns each document's other fields as Normal JSON, by its ID as text.
func (db *DB) Dump(collection string) map[string]string {
	db.t.Helper()
	docs := map[string]string{}
	if db.Firestore != nil {
		snapshots, err := db.Firestore.Collection(collection).Documents(db.t.Context()).GetAll()
		testenv.Require(db.t, err)
		for _, snapshot := range snapshots {
			text, err := json.Marshal(snapshot.Data())
			testenv.Require(db.t, err)
			docs[snapshot.Ref.ID] = Normal(string(text))
		}
		return docs
	}
	for _, raw := range db.Raw(collection) {
		var doc bson.D
		testenv.Require(db.t, bson.Unmarshal(raw, &doc))
		var id string
		if at := slices.IndexFunc(doc, func(e bson.E) bool { return e.Key == "_id" }); at >= 0 { // a time series has it anywhere
			id = fmt.Sprint(doc[at].Value)
			doc = slices.Delete(doc, at, at+1)
		}
		text, err := bson.MarshalExtJSON(doc, false, false)
		testenv.Require(db.t, err)
		for docs[id] != "" {
			id += " again"
		}
		docs[id] = Normal(string(text))
	}
	return docs
}

// Raw returns the documents as they are stored, in the order of their IDs. It is not for Firestore.
func (db *DB) Raw(collection string) (docs []bson.Raw) {
	db.t.Helper()
	if db.Memory != nil {
		for _, doc := range db.Memory.Documents(collection) {
			docs = append(docs, bson.Raw(doc))
		}
		return docs
	}
	// An old router that merges sorted results drops their top-level fields that start with $.
	wrapped := options.Find().SetSort(bson.M{"_id": 1}).SetProjection(bson.M{"whole": "$$ROOT"})
	cursor, err := db.Mongo.Collection(collection).Find(db.t.Context(), bson.D{}, wrapped)
	testenv.Require(db.t, err)
	testenv.Require(db.t, cursor.All(db.t.Context(), &docs))
	for i, doc := range docs {
		docs[i] = doc.Lookup("whole").Document()
	}
	return docs
}

// Want fails the test unless the collection holds exactly these documents, whatever their IDs.
func (db *DB) Want(docs ...string) {
	db.t.Helper()
	db.WantIn(Collection, docs...)
}

// WantIn is Want for any collection.
func (db *DB) WantIn(collection string, docs ...string) {
	db.t.Helper()
	want := make([]string, len(docs))
	for i, doc := range docs {
		want[i] = Normal(doc)
	}
	slices.Sort(want)
	got := slices.Sorted(maps.Values(db.Dump(collection)))
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			db.t.Fatalf("%d documents are stored and %d wanted; from the first difference:\n got %.300q\nwant %.300q",
				len(got), len(want), got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
		}
	}
}

// Count returns how many documents the collection has.
func (db *DB) Count() int {
	if db.Memory != nil {
		return len(db.Raw(Collection))
	}
	if db.Mongo != nil {
		n, _ := db.Mongo.Collection(Collection).CountDocuments(db.t.Context(), bson.D{})
		return int(n)
	}
	names, _ := db.Firestore.Collection(Collection).Select().Documents(db.t.Context()).GetAll()
	return len(names)
}

// Set stores a document as another program would.
func (db *DB) Set(id string, fields map[string]any) {
	db.t.Helper()
	var err error
	doc := bson.D{{Key: "_id", Value: id}}
	for _, name := range slices.Sorted(maps.Keys(fields)) { // a map's own order differs from run to run
		doc = append(doc, bson.E{Key: name, Value: fields[name]})
	}
	switch {
	case db.Memory != nil:
		var raw []byte
		raw, err = bson.Marshal(doc)
		db.Memory.Put(Collection, raw)
	case db.Mongo != nil:
		_, err = db.Mongo.Collection(Collection).ReplaceOne(db.t.Context(),
			bson.M{"_id": id}, doc, options.Replace().SetUpsert(true))
	default:
		_, err = db.Firestore.Collection(Collection).Doc(id).Set(db.t.Context(), fields)
	}
	testenv.Require(db.t, err)
}

// Empty deletes the collection's documents, and leaves the history.
func (db *DB) Empty() {
	db.t.Helper()
	if db.Memory != nil {
		db.Memory.Empty(Collection)
		return
	}
	if db.Mongo != nil {
		_, err := db.Mongo.Collection(Collection).DeleteMany(db.t.Context(), bson.D{})
		testenv.Require(db.t, err)
		return
	}
	for id := range db.Dump(Collection) {
		_, err := db.Firestore.Collection(Collection).Doc(id).Delete(db.t.Context())
		testenv.Require(db.t, err)
	}
}
