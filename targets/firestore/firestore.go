// Package firestore is the loader's target for Google Cloud Firestore.
package firestore

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync/atomic"

	apiv1 "cloud.google.com/go/firestore/apiv1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/target"
)

// Database is a connection to a Firestore database.
type Database struct {
	base         Model // of no collection
	connection   *connection
	emulator     string
	connectionID string

	reads, writes, deletes atomic.Int64
}

// Target is a Firestore collection.
type Target struct {
	Model
	*Database
}

var address = regexp.MustCompile(`^firestore://([A-Za-z0-9][\w.:-]*)(?:/([\w-]+|\(default\)))?/?$`)

func parseAddress(url string) (Model, error) {
	parts := address.FindStringSubmatch(url)
	if parts == nil {
		return Model{}, usage.Errorf("a Firestore address is firestore://PROJECT or firestore://PROJECT/DATABASE")
	}
	return Model{database: fmt.Sprintf("projects/%s/databases/%s", parts[1], cmp.Or(parts[2], "(default)"))}, nil
}

// NewModel returns the model of a collection, given firestore://PROJECT[/DATABASE] and the
// collection's path, such as shelters/north/pets or shelters/{shelter}/pets.
func NewModel(url, collection string) (Model, error) {
	base, err := parseAddress(url)
	if err != nil {
		return Model{}, err
	}
	return base.at(collection)
}

// Open returns one collection on a connection of its own; see NewModel and Connect.
func Open(ctx context.Context, url, collection string) (*Target, error) {
	model, err := NewModel(url, collection)
	if err != nil {
		return nil, err
	}
	d, err := Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	return &Target{Model: model, Database: d}, nil
}

// Collection implements target.Database.
func (d *Database) Collection(path string) (target.Target, error) {
	model, err := d.base.at(path)
	if err != nil {
		return nil, err
	}
	return &Target{Model: model, Database: d}, nil
}

// Connect prepares a client. With FIRESTORE_EMULATOR_HOST set it talks to that address and looks for
// no credentials. Otherwise it uses the application default credentials.
func Connect(ctx context.Context, url string) (*Database, error) {
	return connect(ctx, url, os.Getenv("FIRESTORE_EMULATOR_HOST"))
}

func connect(ctx context.Context, url, emulator string, forEmulator ...grpc.DialOption) (*Database, error) {
	base, err := parseAddress(url)
	if err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx) // it dials again after a time-out
	conn, err := newConnection(func() (*apiv1.Client, error) { return dial(ctx, emulator, forEmulator...) })
	if err != nil {
		return nil, err
	}
	return &Database{base: base, connection: conn, emulator: emulator, connectionID: history.NewRunID()}, nil
}

// call makes one call, with the headers that route it to its database. It returns the call's error as it is.
func (d *Database) call(ctx context.Context, call func(context.Context, *apiv1.Client) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // ends a stream that was not read to its end
	ctx = metadata.AppendToOutgoingContext(ctx, "google-cloud-resource-prefix", d.base.database)
	if d.emulator != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer owner")
	}
	return d.connection.use(func(client *apiv1.Client) error { return call(ctx, client) })
}

// Limits implements target.Model.
func (t *Target) Limits() target.Limits {
	limits := t.Model.Limits()
	if t.emulator != "" {
		limits.RampStart = 0
		limits.BatchBytes = 4<<20 - 64<<10
	}
	return limits
}

func (t *Target) String() string {
	parts := strings.Split(t.database, "/")
	where := fmt.Sprintf("firestore://%s/%s, collection %s", parts[1], parts[3], t.path)
	if t.emulator != "" {
		where += " (emulator at " + t.emulator + ")"
	}
	return where
}

// ConnectionID implements target.Database.
func (d *Database) ConnectionID() string { return d.connectionID }

// Billed implements target.Database.
func (d *Database) Billed() *target.Usage {
	return &target.Usage{Reads: d.reads.Load(), Writes: d.writes.Load(), Deletes: d.deletes.Load()}
}

// Sync implements target.Database: Firestore acknowledges only what is durable.
func (d *Database) Sync(context.Context) error { return nil }

// CheckMatch implements target.Target.
func (t *Target) CheckMatch(context.Context, []string) error {
	return unsupported("--match is for MongoDB; on Firestore name the documents with --id")
}

// Close implements target.Database.
func (d *Database) Close(context.Context) error { return d.connection.close() }
