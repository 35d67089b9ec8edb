package digests

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/spool"
)

func entryFor(text string) entry {
	return appendEntry(nil, &record.Record{TextDigest: xxh3.HashString128(text), Lookup: document.String(text)})
}

// Entries pass through the shelves, their file and a table, in memory or on disk, and are all found again.
func TestEveryEntryIsFound(t *testing.T) {
	for _, claimedBytes := range []int64{0, mostBytesInMemory + 1} {
		random, added := rand.New(rand.NewPCG(1, 2)), &spool.Shelves{}
		defer added.Close()
		var texts []string
		for n := range 30_000 {
			texts = append(texts, fmt.Sprint(n, strings.Repeat("x", random.IntN(600))))
			if e := entryFor(texts[n]); added.Add(e.rank(), e) != nil {
				t.Fatal("it was not added")
			}
		}
		table := newTable(int64(len(texts)), claimedBytes)
		defer table.disk.Close()
		var buffer []byte
		for number := range spool.ShelfCount {
			entries, err := added.Take(number, &buffer)
			sorted := slices.SortedFunc(entriesIn(entries), func(a, b entry) int { return cmp.Compare(a.rank(), b.rank()) })
			if err = cmp.Or(err, table.add(slices.Concat(sorted...), func(entry) {})); err != nil {
				t.Fatal(err)
			}
		}
		table.finish()
		for _, text := range texts {
			found := table.find(xxh3.HashString128(text), &buffer)
			if found == nil || found.lookup().StringValue() != text || table.find(xxh3.HashString128(text+"!"), &buffer) != nil {
				t.Fatalf("%q gave %q", text, found)
			}
		}
	}
}

// Damage is found by a checksum only after the entries have been read.
func FuzzTable(f *testing.F) {
	f.Add([]byte(slices.Concat(entryFor("a"), entryFor("b"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		table, read := newTable(1, int64(len(data))), 0
		_ = table.add(data, func(e entry) { read += typeAt + 1 + len(e.lookup().Data) })
		table.finish()
		table.find(xxh3.Hash128(data), new([]byte))
		if read > len(data) {
			t.Fatalf("it read %d of %d bytes", read, len(data))
		}
	})
}
