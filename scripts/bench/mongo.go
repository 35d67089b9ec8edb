package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"golang.org/x/sync/errgroup"

	"github.com/docload/docload/internal/testenv"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/targets/mongodb"
)

const collection = "c"

var ctx = context.Background()

type bench struct {
	runs         int
	dir, docload string
	bestWorkers  map[string]string // mongoimport's -j, by input type
}

// database is a MongoDB deployment under test.
type database struct {
	url     string // through any proxy
	servers []*testenv.Server
	db      *mongo.Database
	stop    func()

	timeSeries *options.TimeSeriesOptionsBuilder // nil for a plain collection
}

// deployment says what a case runs against. Each case has servers of its own, so that none inherits
// another's cache.
type deployment struct {
	members int // of a replica set; 0 for a standalone server
	delay   time.Duration
}

func (d deployment) start() *database {
	cluster := &testenv.Cluster{}
	if d.members > 0 {
		cluster = must(testenv.StartReplicaSet("bench", d.members))
	} else {
		server := must(testenv.StartMongod())
		cluster.Servers = []*testenv.Server{server}
		cluster.Hosts = server.Address
	}
	client := must(mongo.Connect(options.Client().SetHosts(strings.Split(cluster.Hosts, ","))))
	proxy := must(testenv.StartProxy(cluster.Servers[0].Address))
	proxy.Delay.Store(int64(d.delay / 2))
	if d.delay > 0 {
		cluster.Hosts = proxy.Address
	}
	return &database{
		url:     "mongodb://" + cluster.Hosts + "/bench",
		servers: cluster.Servers,
		db:      client.Database("bench"),
		stop: func() {
			check(client.Disconnect(ctx))
			proxy.Close()
			cluster.Stop()
		},
	}
}

func (d *database) reset(indexes []string) {
	check(d.db.Drop(ctx))
	if d.timeSeries != nil {
		check(d.db.CreateCollection(ctx, collection, options.CreateCollection().SetTimeSeriesOptions(d.timeSeries)))
	}
	for _, field := range indexes {
		must(d.db.Collection(collection).Indexes().CreateOne(ctx, mongo.IndexModel{Keys: bson.D{{Key: field, Value: 1}}}))
	}
}

// checksum depends on neither the documents' order nor their fields', and leaves generated IDs out.
func (d *database) checksum() uint64 { return d.checksumOf(collection) }

func (d *database) checksumOf(collection string) (sum uint64) {
	cursor := must(d.db.Collection(collection).Find(ctx, bson.D{}))
	for cursor.Next(ctx) {
		var fields uint64
		for field := range document.Fields(cursor.Current) {
			if string(field.Name) != document.IDField || field.Value.Type != bsoncore.TypeObjectID {
				fields += xxh3.Hash(field.Raw)
			}
		}
		sum += fields*(fields|1) + 1
	}
	check(cursor.Err())
	return sum
}

func (d *database) time(run func() timing) timing {
	must(d.db.Client().Database("admin").RunCommand(ctx, bson.D{{Key: "fsync", Value: 1}}).Raw()) // the set-up's work is not the contender's
	before := cpuOf(d.servers...)
	t := run()
	t.serverCPU = cpuOf(d.servers...) - before
	return t
}

// load runs docload and returns its summary.
func (b *bench) load(url string, args ...string) (timing, loader.Summary) {
	return b.loadInto(url, collection, args...)
}

func (b *bench) loadInto(url, collection string, args ...string) (timing, loader.Summary) {
	p := start(b.dir,
		slices.Concat([]string{b.docload, "load", "--json", "--quiet", "--to", url, "--collection", collection}, args)...)
	t := p.wait(0)
	var summary loader.Summary
	check(json.Unmarshal(p.stdout.Bytes(), &summary))
	return t, summary
}

func loadByLibrary(file, url string) error {
	target, err := mongodb.Open(url, collection)
	if err != nil {
		return err
	}
	_, err = loader.Run(ctx, target, loader.Job{Sources: []string{file}})
	return cmp.Or(err, target.Close(ctx))
}

// contest is a load into MongoDB by docload and by mongoimport.
type contest struct {
	deployment
	input   input
	stored  *input // loaded before each run, with the flags in storeAs, or else with no history
	storeAs []string
	indexes []string
	// timeSeries has the collection made as one, for both.
	timeSeries *options.TimeSeriesOptionsBuilder
	flags      []string
	library    bool

	peerFlags []string
	peerPipe  string // a command that feeds mongoimport the input
	peerInput *input // where it needs another than docload's
	// peerDiffers says that mongoimport cannot store the same, so that only the time is compared.
	peerDiffers bool
	written     int64 // how many docload must write, if not all
	once        bool  // the peer is timed only once
}

func (c contest) measure(b *bench) (r result) {
	d := c.start()
	defer d.stop()
	defer b.clean()
	d.timeSeries = c.timeSeries
	path := b.make(c.input)
	peerPath := b.make(*cmp.Or(c.peerInput, &c.input))
	runPeer := func(workers string) timing {
		c.prepare(b, d)
		line := slices.Concat([]string{must(testenv.Tool("mongoimport")),
			"--quiet", "--uri", d.url, "-c", collection, "-j", workers}, c.peerFlags)
		if c.peerPipe != "" {
			line = append([]string{"sh", "-c", c.peerPipe + ` | "$@"`, peerPath}, line...)
		} else {
			line = append(line, peerPath)
		}
		return d.time(func() timing { return start(b.dir, line...).wait(0) })
	}
	workers, peers := c.tunePeer(b, runPeer)
	var ours []timing
	for i := range b.runs {
		if i >= len(peers) && (i == 0 || !c.once) {
			peers = append(peers, runPeer(workers))
		}
		var peerSum uint64
		if i == 0 {
			peerSum = d.checksum()
		}
		c.prepare(b, d)
		ours = append(ours, d.time(func() timing { return c.runOurs(b, d, path) }))
		if i == 0 && !c.peerDiffers && d.checksum() != peerSum {
			check(fmt.Errorf("%s: docload and mongoimport stored different documents", c.input.name))
		}
	}
	r = result{ours: median(ours), peer: median(peers), peerName: "mongoimport -j " + workers}
	if slices.Contains(c.peerFlags, "--mode") {
		r.peerName = "mongoimport --mode " + c.peerFlags[1]
	}
	if c.peerDiffers {
		r.note = "the peer does no shaping"
	}
	if c.stored == nil && c.timeSeries == nil { // a time series returns its documents in another order, which is other work
		inFlight := 2
		if c.deployment != (deployment{}) {
			inFlight = 12 // to hide the round trips
		}
		r.floor = d.floor(c.indexes, inFlight, b.runs)
	}
	return r
}

func (c contest) prepare(b *bench, d *database) {
	flags := c.storeAs
	if flags == nil {
		flags = []string{"--no-history"}
	}
	d.reset(c.indexes)
	if c.stored != nil {
		b.load(d.url, append([]string{b.make(*c.stored)}, flags...)...)
	}
}

// tunePeer finds mongoimport's best -j once for each kind of input and deployment. Its other modes use one worker.
func (c contest) tunePeer(b *bench, run func(workers string) timing) (string, []timing) {
	if slices.Contains(c.peerFlags, "--mode") {
		return "1", nil
	}
	kind := fmt.Sprint(c.peerFlags, c.deployment, c.timeSeries != nil)
	if b.runs == 1 || b.bestWorkers[kind] != "" {
		return cmp.Or(b.bestWorkers[kind], "4"), nil
	}
	best := timing{wall: math.Inf(1)}
	for _, workers := range []string{"2", "4", "8"} {
		if t := run(workers); t.wall < best.wall {
			best, b.bestWorkers[kind] = t, workers
		}
	}
	return b.bestWorkers[kind], []timing{best}
}

func (c contest) runOurs(b *bench, d *database, path string) timing {
	if c.library {
		return start(b.dir, must(os.Executable()), "-library", path, d.url).wait(0)
	}
	t, summary := b.load(d.url, append([]string{path}, c.flags...)...)
	if slices.Contains(c.flags, "digest") {
		mustUseDigests(summary)
	}
	if c.written > 0 && summary.Written != c.written {
		check(fmt.Errorf("%s: docload wrote %d documents, not %d", c.input.name, summary.Written, c.written))
	}
	return t
}

// floor times inserting the collection's own documents again, as ready BSON.
func (d *database) floor(indexes []string, inFlight, runs int) timing {
	var batches [][]*loader.Write
	size := math.MaxInt32
	cursor := must(d.db.Collection(collection).Find(ctx, bson.D{}))
	for cursor.Next(ctx) {
		size += len(cursor.Current)
		if size > 2<<20 || len(batches[len(batches)-1]) == loader.DefaultBatchDocs {
			batches = append(batches, nil)
			size = len(cursor.Current)
		}
		write := &loader.Write{Op: loader.Create, Doc: slices.Clone([]byte(cursor.Current)), Size: len(cursor.Current) + 8}
		batches[len(batches)-1] = append(batches[len(batches)-1], write)
	}
	target := must(mongodb.Open(d.url, collection))
	defer target.Close(ctx) //nolint:errcheck // every write has had its reply
	var timings []timing
	for range runs {
		d.reset(indexes)
		var sending errgroup.Group
		sending.SetLimit(inFlight)
		timings = append(timings, d.time(func() timing {
			return timed(func() {
				for _, batch := range batches {
					sending.Go(func() error { return target.Write(ctx, batch) })
				}
				check(sending.Wait())
			})
		}))
	}
	return median(timings)
}

// make writes an input unless it is there, and returns its path.
func (b *bench) make(in input) string {
	path := filepath.Join(b.dir, "inputs", in.name)
	if _, err := os.Stat(path); err != nil {
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(in.write(path))
	}
	return path
}

func (b *bench) clean() { check(os.RemoveAll(filepath.Join(b.dir, "inputs"))) }
