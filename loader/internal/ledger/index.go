package ledger

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/itemstore"
	"github.com/docload/docload/loader/internal/numbers"
)

// The index leads from 64-bit keys to the numbers of deliveries. It is packed into 1,024 items by the
// keys' first bits, so that a run of many files needs few writes, and a run of few files few reads. An
// entry may be outdated, so what it leads to must be checked.
const bucketBits = 10

// bucket is the index's entries for some keys, in the order of the keys, and for one key oldest first.
type bucket struct {
	itemstore.Header `bson:",inline"`
	Entries          []byte `bson:"entries"`
}

// entry is 8 bytes of key, and 4 each for the first and the last of a run of numbers.
type entry struct {
	key      uint64
	from, to uint32
}

const entryBytes = 16

func (b *bucket) at(i int) entry {
	raw := b.Entries[i*entryBytes:]
	return entry{binary.BigEndian.Uint64(raw), binary.BigEndian.Uint32(raw[8:]), binary.BigEndian.Uint32(raw[12:])}
}

// find returns a key's numbers, and which entries hold them.
func (b *bucket) find(key uint64) (found numbers.List, start, end int) {
	count := len(b.Entries) / entryBytes
	start = sort.Search(count, func(i int) bool { return b.at(i).key >= key })
	for end = start; end < count && b.at(end).key == key; end++ {
		found = append(found, numbers.Span{From: int64(b.at(end).from), To: int64(b.at(end).to)})
	}
	return found, start, end
}

// add reports whether it changed the bucket.
func (b *bucket) add(a addition) bool {
	list, start, end := b.find(a.key)
	if slices.ContainsFunc(list, func(s numbers.Span) bool { return s.From <= int64(a.number) && int64(a.number) <= s.To }) {
		return false
	}
	if a.keep == keepOne {
		list = nil
	}
	list = numbers.Append(list, int64(a.number))
	if a.keep == keepLatest {
		list = list[max(len(list)-mostCandidates, 0):]
	}
	var packed []byte
	for _, span := range list {
		packed = binary.BigEndian.AppendUint64(packed, a.key)
		packed = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(packed, uint32(span.From)), uint32(span.To))
	}
	b.Entries = slices.Replace(b.Entries, start*entryBytes, end*entryBytes, packed...)
	return true
}

// How many of a key's numbers are kept.
const (
	keepOne = iota
	keepLatest
	keepAll
)

// mostCandidates bounds the deliveries that are looked at because they begin like a file.
const mostCandidates = 32

type addition struct {
	key      uint64
	number   uint32
	replaces uint32 // under keepOne, the number that the key had when it was read
	keep     uint8
}

type index struct {
	items     *itemstore.Store
	buckets   map[uint64]*bucket // those that have been read
	additions []addition
}

func newIndex(items *itemstore.Store) *index {
	return &index{items: items, buckets: map[uint64]*bucket{}}
}

func bucketOf(key uint64) uint64 { return key >> (64 - bucketBits) }

// load reads the buckets of these keys, unless it has them.
func (x *index) load(ctx context.Context, keys []uint64) error {
	wanted := map[uint64]bool{}
	for _, key := range keys {
		if x.buckets[bucketOf(key)] == nil {
			wanted[bucketOf(key)] = true
		}
	}
	ids := slices.Sorted(maps.Keys(wanted))
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = fmt.Sprintf("index.%03x", id)
	}
	buckets, err := itemstore.GetAll[bucket](ctx, x.items, names)
	for i, b := range buckets {
		x.buckets[ids[i]] = b
	}
	return err
}

// find needs the key to have been loaded.
func (x *index) find(key uint64) numbers.List {
	found, _, _ := x.buckets[bucketOf(key)].find(key)
	return found
}

func (x *index) add(key uint64, number int64, keep uint8) {
	a := addition{key: key, number: uint32(number), keep: keep}
	if x.buckets[bucketOf(key)] != nil {
		a.replaces = uint32(x.find(key).Last())
	}
	x.additions = append(x.additions, a)
}

// save stores the additions, beside those of other runs. It returns history.ErrConflict if another run
// has given one of the same names to another delivery.
func (x *index) save(ctx context.Context) error {
	defer func() { x.additions, x.buckets = nil, map[uint64]*bucket{} }()
	for {
		changed, err := x.applied(ctx)
		if err != nil {
			return err
		}
		if err := itemstore.Save(ctx, x.items, changed...); !errors.Is(err, history.ErrConflict) {
			return err
		}
		clear(x.buckets)
	}
}

// applied makes the additions, and returns the buckets that they changed.
func (x *index) applied(ctx context.Context) (changed []*bucket, err error) {
	slices.SortStableFunc(x.additions, func(a, b addition) int { return cmp.Compare(a.key, b.key) })
	keys := make([]uint64, len(x.additions))
	for i, a := range x.additions {
		keys[i] = a.key
	}
	if err := x.load(ctx, keys); err != nil {
		return nil, err
	}
	for _, a := range x.additions {
		if now := uint32(x.find(a.key).Last()); a.keep == keepOne && now != a.replaces && now != a.number {
			return nil, history.ErrConflict
		}
		if b := x.buckets[bucketOf(a.key)]; b.add(a) && (len(changed) == 0 || changed[len(changed)-1] != b) {
			changed = append(changed, b)
		}
	}
	return changed, nil
}
