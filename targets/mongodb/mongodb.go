// Package mongodb is the loader's target for MongoDB.
package mongodb

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/target"
)

// Database is a connection to a MongoDB database.
type Database struct {
	client       *mongo.Client
	db           *mongo.Database
	address      string
	connectionID string
	userTag      string // starts the connection's ID, and is equal for the connections of one user
	concern      bson.D
	// hasWeakConcern says that a write is acknowledged before it is sure to survive a crash or a failover.
	hasWeakConcern bool
	primaryID      atomic.Pointer[string] // of the primary when it was first asked, if weak
	lastHello      atomic.Pointer[hello]
}

// Target is a MongoDB collection.
type Target struct {
	Model
	*Database
	collection *mongo.Collection
	creation   bsoncore.Document // the options with which it is made if it is missing, or nil
	inspected  atomic.Pointer[layout]
}

// Open returns one collection on a connection of its own; see Connect.
func Open(uri, collection string) (*Target, error) {
	d, err := Connect(uri)
	if err != nil {
		return nil, err
	}
	t, err := d.open(collection)
	if err != nil {
		_ = d.Close(context.Background()) // it has sent nothing
	}
	return t, err
}

// Connect prepares a client for a connection string that names a database. It does not wait for the
// server. The write concern is majority unless the string says otherwise.
func Connect(uri string) (*Database, error) {
	parsed, err := connstring.ParseAndValidate(uri)
	if err != nil {
		return nil, usage.Errorf("the MongoDB connection string is not usable: %s", withoutSecrets(err, uri))
	}
	switch {
	case parsed.Database == "":
		return nil, usage.Errorf("the connection string names no database; write mongodb://HOST/DATABASE")
	case parsed.WNumberSet && parsed.WNumber == 0:
		return nil, usage.Errorf("with w=0 the server reports no outcome, so nothing could be accounted for; use w=1 or leave it out")
	}
	d := &Database{userTag: fmt.Sprintf("%.3x", sha256.Sum256([]byte(parsed.AuthSource+"."+parsed.Username)))}
	d.connectionID = d.userTag + history.NewRunID()
	// A stale read would pass a changed document as unchanged, so reads go to the primary.
	settings := options.Client().ApplyURI(uri).SetReadPreference(readpref.Primary()).
		SetAppName(strings.TrimSpace(fmt.Sprintf("%.90s %s", parsed.AppName, appNameOf(d.connectionID))))
	// A request that waits for a server can miss the driver's news of it. A polling driver then asks again within half
	// a second. A streaming one is silent for ten, which is longer than the first contact may take.
	settings.SetServerMonitoringMode(options.ServerMonitoringModePoll)
	concern := &writeconcern.WriteConcern{W: writeconcern.WCMajority}
	if given := settings.WriteConcern; given != nil {
		concern.Journal = given.Journal
		concern.W = cmp.Or(given.W, concern.W)
	}
	d.concern = bson.D{{Key: "w", Value: concern.W}}
	if concern.Journal != nil {
		d.concern = append(d.concern, bson.E{Key: "j", Value: *concern.Journal})
	}
	d.hasWeakConcern = concern.W != writeconcern.WCMajority || concern.Journal != nil && !*concern.Journal
	// Otherwise the string's read concern stands, or none is sent: not every service has the level local.
	// But the higher levels do not see weak writes, and available sees documents that have left their shard.
	if d.hasWeakConcern || parsed.ReadConcernLevel == readconcern.Available().Level {
		settings.SetReadConcern(readconcern.Local())
	}
	if d.client, err = mongo.Connect(settings.SetWriteConcern(concern)); err != nil {
		return nil, usage.Errorf("the MongoDB connection string is not usable: %s", withoutSecrets(err, uri))
	}
	d.db = d.client.Database(parsed.Database)
	d.address = fmt.Sprintf("%s://%s/%s", parsed.Scheme, strings.Join(parsed.RawHosts, ","), parsed.Database)
	return d, nil
}

// Collection implements target.Database.
func (d *Database) Collection(name string) (target.Target, error) {
	t, err := d.open(name)
	if err != nil {
		return nil, err
	}
	return t, nil
}

func (d *Database) open(name string) (*Target, error) {
	if name == "" || name == history.Collection || strings.ContainsAny(name, "$\x00") || strings.HasPrefix(name, "system.") {
		return nil, usage.Errorf("--collection %q is reserved or not a valid name in MongoDB", name)
	}
	return &Target{Database: d, collection: d.db.Collection(name)}, nil
}

func appNameOf(connectionID string) string { return "docload-" + connectionID }

var quoted = regexp.MustCompile(`"[^"]*"`)

// withoutSecrets describes a parser's error, which may quote any part of a malformed string.
func withoutSecrets(err error, uri string) string {
	at := strings.LastIndexByte(uri, '@')
	if strings.HasSuffix(err.Error(), "invalid option") {
		return "write its options as name=value&name=value, and percent-encode any & or % in a value"
	}
	if at < 0 {
		return err.Error()
	}
	if _, err := connstring.ParseAndValidate(uri[:strings.Index(uri, "//")+2] + "user:password" + uri[at:]); err != nil {
		return quoted.ReplaceAllString(err.Error(), `"…"`)
	}
	return "percent-encode any : / ? # [ ] @ or % in its user name and password"
}

func (t *Target) String() string { return t.address + ", collection " + t.Name() }

// Name implements target.Target.
func (t *Target) Name() string { return t.collection.Name() }

// ConnectionID implements target.Database.
func (d *Database) ConnectionID() string { return d.connectionID }

// Billed implements target.Database.
func (d *Database) Billed() *target.Usage { return nil }

// Close implements target.Database.
func (d *Database) Close(ctx context.Context) error { return d.client.Disconnect(ctx) }

// Sync implements target.Database. Under a weak write concern it waits for a majority to journal all
// that the primary has, and then checks that this is still the primary that acknowledged the writes.
func (d *Database) Sync(ctx context.Context) error {
	if !d.hasWeakConcern {
		return nil
	}
	if d.primaryID.Load() != nil {
		// No such item exists. But the delete's majority write concern waits until all earlier writes are durable.
		if _, err := d.historyCollection().DeleteOne(ctx, bson.D{{Key: "_id", Value: "barrier"}}); err != nil {
			return d.historyError(err)
		}
	}
	server, err := d.hello(ctx)
	if err != nil {
		return err
	}
	if server.isRouter() {
		return target.Faultf(target.Unsupported,
			"on a sharded cluster only w=majority keeps it from running ahead of the data; use that, or --no-history")
	}
	now := server.TopologyVersion.ProcessID.Hex() + server.ElectionID.Hex()
	d.primaryID.CompareAndSwap(nil, &now)
	if *d.primaryID.Load() != now {
		return errors.New("the primary restarted or changed, " +
			"and under this write concern it may have lost writes that it had acknowledged; " +
			"the same command continues from the last safe point")
	}
	return nil
}
