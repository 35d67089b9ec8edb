package loader_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/docload/docload/internal/testdb"
	"github.com/docload/docload/internal/testenv"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/history"
)

func TestMain(m *testing.M) { os.Exit(testenv.Main(m)) }

var seeds = flag.Uint64("seeds", 8, "how many seeds the property tests try")

// faulty is a real target whose calls sometimes fail, before or after they have had their effect.
type faulty struct {
	loader.Target
	mu     sync.Mutex
	random *rand.Rand
	// callsLeft, on reaching zero, has every call fail for good, as if the process had died.
	callsLeft int
}

var (
	errBlip  = &loader.Fault{Kind: loader.Transient, Err: errors.New("blip")}
	errCrash = errors.New("crash")
)

func (f *faulty) interfere(call func() error) error {
	f.mu.Lock()
	f.callsLeft--
	roll, dead := f.random.IntN(30), f.callsLeft < 0
	f.mu.Unlock()
	switch {
	case dead:
		return errCrash
	case roll == 0:
		return errBlip
	case roll == 1:
		return errors.Join(call(), errBlip)
	case roll < 8:
		time.Sleep(time.Duration(roll) * time.Millisecond)
	}
	return call()
}

func (f *faulty) Write(ctx context.Context, writes []*loader.Write) error {
	return f.interfere(func() error { return f.Target.Write(ctx, writes) })
}

func (f *faulty) Fetch(ctx context.Context, lookup loader.Lookup, visit func(loader.Stored)) error {
	return f.interfere(func() error { return f.Target.Fetch(ctx, lookup, visit) })
}

type faultyStore struct {
	history.Store
	*faulty
}

func (f *faulty) History() history.Store { return faultyStore{Store: f.Target.History(), faulty: f} }

func (s faultyStore) Put(ctx context.Context, items []history.Item) error {
	stored := slices.Clone(items) // a lost reply takes the new revisions with it
	err := s.interfere(func() error { return s.Store.Put(ctx, stored) })
	if err == nil {
		copy(items, stored)
	}
	return err
}

type object = map[string]any

func randomObject(random *rand.Rand, depth int) object {
	o := object{}
	for _, name := range []string{"a", "b"} {
		switch roll := random.IntN(4); {
		case roll == 0 && depth > 0:
			o[name] = randomObject(random, depth-1)
		case roll == 1:
			o[name] = []any{float64(random.IntN(2))}
		case roll == 2:
			o[name] = float64(random.IntN(2))
		}
	}
	return o
}

func merged(base, patch object) object {
	result := maps.Clone(base)
	for name, value := range patch {
		inner, isObject := value.(object)
		if old, wasObject := base[name].(object); isObject && wasObject {
			value = merged(old, inner)
		}
		result[name] = value
	}
	return result
}

// model applies records one by one.
type model struct {
	rules  testdb.Rules
	docs   map[float64]object
	counts history.Counts
}

func (m *model) apply(mode loader.Mode, newerBy bool, record object) {
	m.counts.Read++
	key := record["k"].(float64)
	stored, present := m.docs[key]
	isOlder := present && newerBy && record["v"].(float64) < stored["v"].(float64)
	if present && mode == loader.ModeMerge {
		record = merged(stored, record)
	}
	switch {
	case mode == loader.ModeDelete && present:
		delete(m.docs, key)
		m.counts.Written++
	case present && mode == loader.ModeInsertNew, isOlder:
		m.counts.Skipped++
	case mode == loader.ModeDelete, reflect.DeepEqual(stored, record):
		m.counts.Unchanged++
	case present && mode == loader.ModeInsert, m.refuses(key, record):
		m.counts.Rejected++
	default:
		m.docs[key] = record
		m.counts.Written++
	}
}

func (m *model) refuses(key float64, doc object) bool {
	for otherKey, other := range m.docs {
		if value := doc[m.rules.Unique]; value != nil && otherKey != key && other[m.rules.Unique] == value {
			return true
		}
	}
	n, _ := doc[m.rules.NotNegative].(float64)
	return n < 0
}

func texts(objects []object) (lines []string) {
	for _, o := range objects {
		line, _ := json.Marshal(o)
		lines = append(lines, string(line))
	}
	return lines
}

type world struct {
	*testing.T
	db     *testdb.DB
	seed   uint64
	random *rand.Rand
	dir    string
	clock  time.Time
}

func newWorld(t *testing.T, db *testdb.DB, seed uint64) *world {
	return &world{T: t, db: db, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), dir: t.TempDir(), clock: time.Now()}
}

// eachSeed runs a test in memory, where it costs little, with ten times as many seeds as on the real servers.
func eachSeed(t *testing.T, test func(*world)) {
	t.Parallel()
	for seed := range 10 * *seeds {
		t.Run(fmt.Sprint("seed ", seed, " in memory"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(newWorld(t, testdb.Memory(t), seed)) })
		})
		if seed < *seeds && !testing.Short() {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				testdb.Each(t, func(t *testing.T, db *testdb.DB) { test(newWorld(t, db, seed)) })
			})
		}
	}
}

func (w *world) records() (records []object) {
	for range w.random.IntN(60) {
		record := randomObject(w.random, 2)
		record["k"], record["v"] = float64(w.random.IntN(25)), float64(w.random.IntN(3))
		if w.random.IntN(2) == 0 {
			record["mail"], record["n"] = float64(w.random.IntN(12)), float64(w.random.IntN(5)-1)
		}
		records = append(records, record)
	}
	return records
}

func (w *world) deliver(index int, records []object) {
	path := filepath.Join(w.dir, fmt.Sprintf("p_%d.json", index))
	w.clock = w.clock.Add(time.Second)
	testenv.Require(w, errors.Join(os.WriteFile(path, []byte(strings.Join(texts(records), "\n")), 0o600), os.Chtimes(path, w.clock, w.clock)))
}

func (w *world) job() loader.Job {
	return loader.Job{
		Sources: []string{filepath.Join(w.dir, "p_{index}.json")}, Rejects: filepath.Join(w.dir, "rejects"),
		BatchDocs: 1 + w.random.IntN(30), BatchBytes: 300 + w.random.IntN(9000), Workers: w.random.IntN(6), ParallelFiles: w.random.IntN(4),
	}
}

// The same input goes into several collections, at several batch sizes. The documents and the counts are
// those of one record at a time, also where a unique index or a validator refuses some.
func TestEveryModeEqualsOneByOne(t *testing.T) {
	eachSeed(t, func(w *world) {
		m := model{docs: map[float64]object{}}
		if w.db.Firestore == nil {
			m.rules = []testdb.Rules{{}, {Unique: "mail"}, {NotNegative: "n"}, {Unique: "mail", NotNegative: "n"}}[w.seed%4]
		}
		batchSizes := []int{1, 2 + w.random.IntN(30), loader.DefaultBatchDocs}
		for _, size := range batchSizes {
			w.db.Create(fmt.Sprint("by", size), m.rules)
		}
		for range 6 {
			job := w.jobInAnyMode(m.rules)
			m.counts = history.Counts{}
			for index := range 3 {
				records := w.records()
				w.deliver(index, records)
				for _, record := range records {
					m.apply(job.Mode, job.NewerBy != "", record)
				}
			}
			var first history.Counts
			for _, size := range batchSizes {
				job.BatchDocs = size
				got := w.loadAndCompare(fmt.Sprint("by", size), job, &m)
				if size == 1 {
					first = got
				}
				// Firestore's unread writes count as written. Elsewhere even the order of the fields is the same.
				if w.db.Firestore == nil && (got != first || !reflect.DeepEqual(w.db.Raw("by1"), w.db.Raw(fmt.Sprint("by", size)))) {
					w.Fatalf("%s: batches of %d give %+v, and of 1 %+v; or else the documents differ", job.Mode, size, got, first)
				}
			}
		}
	})
}

func (w *world) jobInAnyMode(rules testdb.Rules) loader.Job {
	job := w.job()
	job.Mode = []loader.Mode{loader.ModeInsert, loader.ModeInsertNew, loader.ModeUpsert, loader.ModeMerge, loader.ModeMerge, loader.ModeDelete}[w.random.IntN(6)]
	job.ID, job.NoHistory = []string{"k"}, true
	job.Compare = []loader.Compare{loader.CompareAuto, loader.CompareAlways}[w.random.IntN(2)]
	if (job.Mode == loader.ModeUpsert || job.Mode == loader.ModeMerge) && w.random.IntN(2) == 0 {
		job.NewerBy = "v"
	}
	if rules.Unique != "" {
		job.Workers = 0 // to ask for more is to give the order up
	}
	return job
}

func (w *world) loadAndCompare(collection string, job loader.Job, m *model) history.Counts {
	summary, err := loader.Run(w.Context(), w.db.Open(collection), job)
	if err != nil && !errors.Is(err, loader.ErrIncomplete) {
		w.Fatal(err)
	}
	w.db.WantIn(collection, texts(slices.Collect(maps.Values(m.docs)))...)
	got, want := summary.Counts.Counts, m.counts
	// Unlike the model, MongoDB tells documents apart by their fields' order too.
	goesByOrder := w.db.Firestore == nil && (job.Mode == loader.ModeInsert || job.Mode == loader.ModeUpsert)
	writesUnread := w.db.Firestore != nil && job.Compare == loader.CompareAuto
	if got.Read != want.Read || got.Skipped != want.Skipped || job.Mode != loader.ModeInsert && got.Rejected != want.Rejected ||
		!goesByOrder && !writesUnread && got != want {
		w.Fatalf("%s in batches of %d: the counts are %+v, want %+v", job.Mode, job.BatchDocs, got, want)
	}
	return got
}

// Each day some files are added, corrected or delivered again, and the job is run until it succeeds.
func TestDaysOfDeliveriesWithFaults(t *testing.T) {
	eachSeed(t, func(w *world) {
		keyed := w.random.IntN(3) > 0
		var files [][]object
		m := model{docs: map[float64]object{}}
		for day := range 4 {
			// Everything from the first file that is touched is delivered, as a job's source would.
			first := w.random.IntN(len(files) + 1)
			files = append(files, make([][]object, w.random.IntN(2)+max(1-day, 0))...)
			loading := false
			for index := first; index < len(files); index++ {
				if files[index] == nil || w.random.IntN(2) == 0 {
					files[index], loading = append([]object{{"k": float64(100 + day), "v": float64(index)}}, w.records()...), true
				}
				w.deliver(index, files[index])
				for _, record := range files[index] {
					if loading {
						m.apply(loader.ModeUpsert, false, record)
					}
				}
			}
			w.runUntilDone(keyed)
			if keyed {
				w.db.Want(texts(slices.Collect(maps.Values(m.docs)))...)
			} else {
				w.db.Want(texts(slices.Concat(files...))...)
			}
		}
	})
}

func (w *world) runUntilDone(keyed bool) {
	for try := 0; ; try++ {
		job := w.job()
		job.IfChanged, job.Retry.Timeout = history.Replace, time.Second
		if keyed {
			job.ID, job.BatchDocs = []string{"k"}, job.BatchDocs+10
		}
		target := &faulty{Target: w.db.Open(testdb.Collection), random: rand.New(rand.NewPCG(w.random.Uint64(), 0)), callsLeft: 1 << 30}
		if try == 0 && w.random.IntN(2) == 0 {
			target.callsLeft = w.random.IntN(25)
		}
		_, err := loader.Run(w.Context(), target, job)
		if err == nil {
			return
		}
		if !errors.Is(err, errCrash) {
			w.Fatal(err)
		}
	}
}
