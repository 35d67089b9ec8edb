// Package firestore is the loader's target for Google Cloud Firestore.
package firestore

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"regexp"
	"strings"
	"sync/atomic"

	apiv1 "cloud.google.com/go/firestore/apiv1"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/history"
)

// Target is a Firestore collection.
type Target struct {
	Model
	client   *apiv1.Client
	emulator string
	run      string

	reads, writes, deletes atomic.Int64
}

var _ loader.Target = (*Target)(nil)

var address = regexp.MustCompile(`^firestore://([A-Za-z0-9][\w.:-]*)(?:/([\w-]+|\(default\)))?/?$`)

// NewModel returns the model of a collection, given firestore://PROJECT[/DATABASE] and the
// collection's path, such as shelters/north/pets.
func NewModel(url, collection string) (Model, error) {
	parts := address.FindStringSubmatch(url)
	if parts == nil {
		return Model{}, loader.Usagef("a Firestore address is firestore://PROJECT or firestore://PROJECT/DATABASE")
	}
	steps := strings.Split(collection, "/")
	for _, step := range steps {
		if err := checkID([]byte(step)); err != nil {
			return Model{}, loader.Usagef("--collection %q: %w", collection, err)
		}
	}
	if len(steps)%2 == 0 || collection == history.Collection {
		return Model{}, loader.Usagef("--collection %q is reserved or names a document; write pets, or shelters/north/pets", collection)
	}
	return Model{database: fmt.Sprintf("projects/%s/databases/%s", parts[1], cmp.Or(parts[2], "(default)")), collection: collection}, nil
}

// Open prepares a client; see NewModel. With FIRESTORE_EMULATOR_HOST set it talks to that address and
// looks for no credentials. Otherwise it uses the application default credentials.
func Open(ctx context.Context, url, collection string) (*Target, error) {
	model, err := NewModel(url, collection)
	if err != nil {
		return nil, err
	}
	t := &Target{Model: model, run: history.NewRunID(), emulator: os.Getenv("FIRESTORE_EMULATOR_HOST")}
	anySize := grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32))
	const connections = 4 // each carries up to 100 calls, but one TCP window
	settings := []option.ClientOption{option.WithGRPCDialOption(anySize), option.WithGRPCConnectionPool(connections), option.WithTelemetryDisabled()}
	if t.emulator != "" { // which apiv1 does not honour by itself
		conn, err := grpc.NewClient("passthrough:///"+strings.TrimPrefix(t.emulator, "http://"),
			grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), anySize)
		if err != nil {
			return nil, loader.Usagef("FIRESTORE_EMULATOR_HOST: %w", err)
		}
		settings = []option.ClientOption{option.WithGRPCConn(conn)}
	}
	if t.client, err = apiv1.NewClient(ctx, settings...); err != nil {
		return nil, fmt.Errorf("no credentials for Firestore; set GOOGLE_APPLICATION_CREDENTIALS or run gcloud auth application-default login: %w", err)
	}
	*t.client.CallOptions = apiv1.CallOptions{} // its own retries would report a spent quota as a time-out
	return t, nil
}

// call adds the headers that route a request to its database.
func (t *Target) call(ctx context.Context) context.Context {
	ctx = metadata.AppendToOutgoingContext(ctx, "google-cloud-resource-prefix", t.database)
	if t.emulator != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer owner")
	}
	return ctx
}

// Limits implements loader.Model.
func (t *Target) Limits() loader.Limits {
	limits := t.Model.Limits()
	if t.emulator != "" {
		limits.RampStart, limits.BatchBytes = 0, 4<<20-64<<10
	}
	return limits
}

func (t *Target) String() string {
	parts := strings.Split(t.database, "/")
	where := fmt.Sprintf("firestore://%s/%s, collection %s", parts[1], parts[3], t.collection)
	if t.emulator != "" {
		where += " (emulator at " + t.emulator + ")"
	}
	return where
}

// Name implements loader.Target.
func (t *Target) Name() string { return t.collection }

// RunID implements loader.Target.
func (t *Target) RunID() string { return t.run }

// Billed implements loader.Target.
func (t *Target) Billed() *loader.Usage {
	return &loader.Usage{Reads: t.reads.Load(), Writes: t.writes.Load(), Deletes: t.deletes.Load()}
}

// Sync implements loader.Target: Firestore acknowledges only what is durable.
func (t *Target) Sync(context.Context) error { return nil }

// CheckMatch implements loader.Target.
func (t *Target) CheckMatch(context.Context, []string) error {
	return unsupported("--match is for MongoDB; on Firestore name the documents with --id")
}

// Close implements loader.Target.
func (t *Target) Close(context.Context) error { return t.client.Close() }
