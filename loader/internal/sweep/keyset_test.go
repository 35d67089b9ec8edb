package sweep

import (
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/docload/docload/internal/testenv"
)

// There are enough keys to send each shelf to its file several times.
const manyKeys = 2_000_000

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAKeySetAnswersEveryQueryInFlatMemory(t *testing.T) {
	var set keySet
	defer set.close()
	before := heapInUse()
	random := rand.New(rand.NewPCG(1, 2))
	for n := range manyKeys {
		hash := random.Uint64()
		if n%100 > 0 {
			set.add(hash)
		}
		testenv.Require(t, set.ask(hash, strconv.AppendInt(nil, int64(n), 10)))
	}
	if grown := heapInUse() - before; grown > 12<<20 {
		t.Errorf("it holds %d bytes", grown)
	}
	isAnswered := make([]bool, manyKeys)
	answers := 0
	testenv.Require(t, set.answer(t.Context(), func(_ uint64, subject []byte, isMember bool) error {
		n, err := strconv.Atoi(string(subject))
		if isAnswered[n] || isMember != (n%100 > 0) {
			t.Fatalf("key %d: answered before: %v; a member: %v", n, isAnswered[n], isMember)
		}
		isAnswered[n] = true
		answers++
		return err
	}))
	if answers != manyKeys {
		t.Errorf("there were %d answers", answers)
	}
}

// A lost key would have its document pruned.
func TestAKeySetThatLostAKeyGivesNoAnswer(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	var set keySet
	defer set.close()
	for hash := range uint64(manyKeys) {
		set.add(hash)
	}
	testenv.Require(t, set.ask(manyKeys-1, nil))
	err := set.answer(t.Context(), func(uint64, []byte, bool) error {
		t.Error("it answered")
		return nil
	})
	if err == nil {
		t.Error("it reported no error")
	}
}
