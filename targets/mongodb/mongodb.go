// Package mongodb is the loader's target for MongoDB.
package mongodb

import (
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
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"

	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/history"
)

// Target is a MongoDB collection.
type Target struct {
	Model
	client     *mongo.Client
	db         *mongo.Database
	collection *mongo.Collection
	address    string
	run        string
	userTag    string // starts the run's name, and is equal for the runs of one user
	concern    bson.D
	// weak says that a write is acknowledged before it is sure to survive a crash or a failover.
	weak bool

	incarnation atomic.Pointer[string]   // of the primary when it was first asked, if weak
	noIDs       atomic.Bool              // see loader.Collection
	shardKey    atomic.Pointer[[]string] // its fields, other than _id
}

var _ loader.Target = (*Target)(nil)

// Open prepares a client for a connection string that names a database. It does not connect yet.
// The write concern is majority unless the string says otherwise.
func Open(uri, collection string) (*Target, error) {
	parsed, err := connstring.ParseAndValidate(uri)
	if err != nil {
		return nil, loader.Usagef("the MongoDB connection string is not usable: %s", withoutSecrets(err, uri))
	}
	switch {
	case parsed.Database == "":
		return nil, loader.Usagef("the connection string names no database; write mongodb://HOST/DATABASE")
	case collection == "" || collection == history.Collection || strings.ContainsAny(collection, "$\x00") || strings.HasPrefix(collection, "system."):
		return nil, loader.Usagef("--collection %q is reserved or not a valid name in MongoDB", collection)
	case parsed.WNumberSet && parsed.WNumber == 0:
		return nil, loader.Usagef("with w=0 the server reports no outcome, so nothing could be accounted for; use w=1 or leave it out")
	}
	t := &Target{userTag: fmt.Sprintf("%.3x", sha256.Sum256([]byte(parsed.AuthSource+"."+parsed.Username)))}
	t.run = t.userTag + history.NewRunID()
	// A stale read would pass a changed document as unchanged, so reads go to the primary.
	settings := options.Client().ApplyURI(uri).SetReadPreference(readpref.Primary()).SetReadConcern(readconcern.Local()).
		SetAppName(strings.TrimSpace(fmt.Sprintf("%.90s %s", parsed.AppName, appNameOf(t.run))))
	concern := &writeconcern.WriteConcern{W: writeconcern.WCMajority}
	if given := settings.WriteConcern; given != nil {
		if concern.Journal = given.Journal; given.W != nil {
			concern.W = given.W
		}
	}
	t.concern = bson.D{{Key: "w", Value: concern.W}}
	if concern.Journal != nil {
		t.concern = append(t.concern, bson.E{Key: "j", Value: *concern.Journal})
	}
	t.weak = concern.W != writeconcern.WCMajority || concern.Journal != nil && !*concern.Journal
	if t.client, err = mongo.Connect(settings.SetWriteConcern(concern)); err != nil {
		return nil, loader.Usagef("the MongoDB connection string is not usable: %s", withoutSecrets(err, uri))
	}
	t.db = t.client.Database(parsed.Database)
	t.collection = t.db.Collection(collection)
	t.address = fmt.Sprintf("%s://%s/%s", parsed.Scheme, strings.Join(parsed.RawHosts, ","), parsed.Database)
	return t, nil
}

func appNameOf(run string) string { return "docload-" + run }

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

// Name implements loader.Target.
func (t *Target) Name() string { return t.collection.Name() }

// RunID implements loader.Target.
func (t *Target) RunID() string { return t.run }

// Billed implements loader.Target.
func (t *Target) Billed() *loader.Usage { return nil }

// Close implements loader.Target.
func (t *Target) Close(ctx context.Context) error { return t.client.Disconnect(ctx) }

type hello struct {
	Msg             string
	ElectionID      bson.ObjectID `bson:"electionId"`
	TopologyVersion struct {
		ProcessID bson.ObjectID `bson:"processId"`
	} `bson:"topologyVersion"`
}

func (h hello) isRouter() bool { return h.Msg == "isdbgrid" }

func (t *Target) hello(ctx context.Context) (reply hello, err error) {
	err = t.db.RunCommand(ctx, bson.D{{Key: "hello", Value: 1}}).Decode(&reply)
	return reply, classify(err)
}

// Sync implements loader.Target. Under a weak write concern it waits for a majority to journal all
// that the primary has, and then checks that this is still the primary that acknowledged the writes.
func (t *Target) Sync(ctx context.Context) error {
	if !t.weak {
		return nil
	}
	if t.incarnation.Load() != nil {
		if _, err := t.historyCollection().DeleteOne(ctx, bson.D{{Key: "_id", Value: "barrier"}}); err != nil {
			return t.historyError(err)
		}
	}
	server, err := t.hello(ctx)
	if err != nil {
		return err
	}
	if server.isRouter() {
		return &loader.Fault{Kind: loader.Unsupported, Err: errors.New(
			"on a sharded cluster only w=majority keeps it from running ahead of the data; use that, or --no-history")}
	}
	now := server.TopologyVersion.ProcessID.Hex() + server.ElectionID.Hex()
	if t.incarnation.CompareAndSwap(nil, &now); *t.incarnation.Load() != now {
		return errors.New("the primary restarted or changed, and under this write concern it may have lost writes that it had acknowledged; " +
			"the same command continues from the last safe point")
	}
	return nil
}
