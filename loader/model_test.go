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
	"time"

	"github.com/docload/docload/internal/testdb"
	"github.com/docload/docload/internal/testenv"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/history"
)

func TestMain(m *testing.M) { os.Exit(testenv.Main(m)) }

var seeds = flag.Uint64("seeds", 10, "how many seeds the property tests try")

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
	docs   map[float64]object
	counts history.Counts
}

func (m *model) apply(mode loader.Mode, newerBy bool, record object) {
	key := record["k"].(float64)
	stored, present := m.docs[key]
	if m.counts.Read++; present && mode == loader.ModeMerge && (!newerBy || record["v"].(float64) >= stored["v"].(float64)) {
		record = merged(stored, record)
	}
	switch {
	case mode == loader.ModeDelete && present:
		delete(m.docs, key)
		m.counts.Written++
	case present && mode == loader.ModeInsertNew, present && newerBy && record["v"].(float64) < stored["v"].(float64):
		m.counts.Skipped++
	case mode == loader.ModeDelete, reflect.DeepEqual(stored, record):
		m.counts.Unchanged++
	case present && mode == loader.ModeInsert:
		m.counts.Rejected++
	default:
		m.docs[key] = record
		m.counts.Written++
	}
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
	random *rand.Rand
	dir    string
	clock  time.Time
}

func eachSeed(t *testing.T, test func(*world)) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, db *testdb.DB) {
				test(&world{T: t, db: db, random: rand.New(rand.NewPCG(seed, 0)), dir: t.TempDir(), clock: time.Now()})
			})
		})
	}
}

func (w *world) records() (records []object) {
	for range w.random.IntN(60) {
		record := randomObject(w.random, 2)
		record["k"], record["v"] = float64(w.random.IntN(25)), float64(w.random.IntN(3))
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

// Whatever the batches and workers, the documents and the counts are those of one record at a time.
func TestEveryModeEqualsOneByOne(t *testing.T) {
	eachSeed(t, func(w *world) {
		m := model{docs: map[float64]object{}}
		for range 8 {
			job := w.job()
			job.Mode = []loader.Mode{loader.ModeInsert, loader.ModeInsertNew, loader.ModeUpsert, loader.ModeMerge, loader.ModeMerge, loader.ModeDelete}[w.random.IntN(6)]
			job.ID, job.NoHistory, m.counts = []string{"k"}, true, history.Counts{}
			if (job.Mode == loader.ModeUpsert || job.Mode == loader.ModeMerge) && w.random.IntN(2) == 0 {
				job.NewerBy = "v"
			}
			for index := range 3 {
				records := w.records()
				w.deliver(index, records)
				for _, record := range records {
					m.apply(job.Mode, job.NewerBy != "", record)
				}
			}
			job.Compare = loader.CompareAlways
			if w.random.IntN(2) == 0 {
				job.Compare = loader.CompareAuto
			}
			summary, err := loader.Run(w.Context(), w.db.Open(testdb.Collection), job)
			if err != nil && !errors.Is(err, loader.ErrIncomplete) {
				w.Fatal(err)
			}
			w.db.Want(texts(slices.Collect(maps.Values(m.docs)))...)
			// Unread writes count as written, and MongoDB tells documents apart by their fields' order too.
			exact := job.Compare == loader.CompareAlways && (w.db.Firestore != nil || job.Mode != loader.ModeInsert && job.Mode != loader.ModeUpsert)
			if got := summary.Counts.Counts; got.Read != m.counts.Read || got.Skipped != m.counts.Skipped || exact && got != m.counts {
				w.Fatalf("%s: the counts are %+v, want %+v", job.Mode, got, m.counts)
			}
		}
	})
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
		if job.IfChanged, job.Retry.Timeout = history.Replace, time.Second; keyed {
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
