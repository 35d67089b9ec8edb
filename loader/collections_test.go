package loader_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/docload/docload/internal/testdb"
	"github.com/docload/docload/internal/testenv"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/targets/memory"
)

func TestManyCollectionsAreEachLoadedOnceThroughFaults(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		db, dir := testdb.Memory(t), t.TempDir()
		docs := []string{`{"n":1}`, `{"n":2}`}
		const collections = 40
		for c := range collections {
			testenv.Require(t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("c%d.json", c)), []byte(docs[0]+"\n"+docs[1]), 0o600))
		}
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(seed, 0))
		db.Memory.Inject(func(context.Context, memory.Call) memory.Fault {
			mu.Lock()
			defer mu.Unlock()
			if random.IntN(100) > 0 {
				return memory.Fault{}
			}
			return memory.Fault{Err: &loader.Fault{Kind: loader.Transient, Err: errors.New("cut")}, Effect: memory.Effect(random.IntN(2))}
		})
		job := loader.Job{Sources: []string{dir}, Collection: "{name}", Rejects: t.TempDir(), Retry: loader.Retry{Timeout: 2 * time.Second}}
		var rivals sync.WaitGroup
		for range 2 {
			rivals.Go(func() {
				if _, err := loader.RunIn(t.Context(), db.Open("any"), job); err != nil && !errors.Is(err, loader.ErrHeld) {
					t.Errorf("seed %d: %v", seed, err)
				}
			})
		}
		rivals.Wait()
		db.Memory.Inject(nil)
		summary, err := loader.RunIn(t.Context(), db.Open("any"), job)
		if err != nil || len(summary.Collections) != collections {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for c := range collections {
			db.WantIn(fmt.Sprint("c", c), docs...)
		}
	}
}
