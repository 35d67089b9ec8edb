package targets_test

import (
	"encoding/hex"
	"os"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/internal/testdb"
	"github.com/docload/docload/internal/testenv"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/targets/firestore"
	"github.com/docload/docload/targets/memory"
	"github.com/docload/docload/targets/mongodb"
	"github.com/docload/docload/targets/targettest"
)

func TestMain(m *testing.M) { os.Exit(testenv.Main(m)) }

func TestMemory(t *testing.T) {
	targettest.Run(t, func(*testing.T) loader.Target { return memory.NewServer().Open("pets") })
}

func TestMongoDB(t *testing.T) {
	targettest.Run(t, func(t *testing.T) loader.Target { return testdb.Mongo(t).Open("pets") })
}

// With streamed monitoring, one first contact in some thousands fails on a busy machine; see mongodb.Connect.
func TestMongoDBIsMonitoredByPolling(t *testing.T) {
	db := testdb.Mongo(t)
	target := db.Open("pets")
	_, err := loader.Reach(t.Context(), target)
	testenv.Require(t, err)
	var awaiting struct{ Inprog []bson.Raw }
	err = db.Mongo.Client().Database("admin").RunCommand(t.Context(), bson.D{
		{Key: "currentOp", Value: 1},
		{Key: "appName", Value: "docload-" + target.ConnectionID()},
		{Key: "command.maxAwaitTimeMS", Value: bson.M{"$exists": true}},
	}).Decode(&awaiting)
	if err != nil || len(awaiting.Inprog) > 0 {
		t.Errorf("the server holds %d streamed checks: %v", len(awaiting.Inprog), err)
	}
}

func TestFirestore(t *testing.T) {
	targettest.Run(t, func(t *testing.T) loader.Target { return testdb.Firestore(t).Open("pets") })
}

func TestFirestoreNamedDatabaseAndPath(t *testing.T) {
	targettest.Run(t, func(t *testing.T) loader.Target {
		db := testdb.Firestore(t)
		db.URL += "/second"
		return db.Open("shelters/north/pets")
	})
}

// Stored documents have these IDs, so a change here would double them.
func TestGeneratedIDsNeverChange(t *testing.T) {
	seed := idbase.Base{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 255}.Plus(2)
	objectID, _ := mongodb.Model{}.GeneratedID(nil, seed)
	name, _ := firestore.Model{}.GeneratedID(nil, seed)
	if got := hex.EncodeToString(objectID) + " " + string(name[4:len(name)-1]); got != "0102030405060708090a0c01 rmgz6aa2gkhgxn6kmjpreq3u" {
		t.Error(got)
	}
}
