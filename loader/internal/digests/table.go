package digests

import (
	"math/bits"
	"runtime"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/spool"
)

const (
	// A table of more bytes than this is kept in a temporary file, and each search reads from that.
	mostBytesInMemory = 20 << 20
	// A bucket holds the entries whose ranks begin alike. It has about four, until there are this many buckets.
	mostBucketBits = 20
)

// table is the entries that the last run left, in the order of their ranks. Once it is whole, its methods
// may be called at once.
type table struct {
	bits   int
	ends   []int64 // of the buckets that are whole, as offsets
	length int64

	isOnDisk bool
	memory   []byte
	disk     spool.File
}

func newTable(entries, bytes int64) *table {
	t := &table{bits: min(max(bits.Len64(uint64(entries))-2, spool.ShelfBits), mostBucketBits), isOnDisk: bytes > mostBytesInMemory}
	t.ends = make([]int64, 0, 1<<t.bits)
	if !t.isOnDisk {
		t.memory = make([]byte, 0, max(bytes, 0))
	}
	return t
}

func (t *table) bucketOf(rank uint64) int { return int(rank >> (64 - t.bits)) }

// add takes the next entries, and calls visit with each.
func (t *table) add(entries []byte, visit func(entry)) error {
	offset := t.length
	for e := range entriesIn(entries) {
		t.closeBucketsBefore(t.bucketOf(e.rank()), offset)
		offset += int64(len(e))
		visit(e)
	}
	t.length += int64(len(entries))
	if t.isOnDisk {
		_, err := t.disk.Append(entries)
		return err
	}
	t.memory = append(t.memory, entries...)
	return nil
}

// finish follows the last entry.
func (t *table) finish() { t.closeBucketsBefore(1<<t.bits, t.length) }

func (t *table) closeBucketsBefore(bucket int, end int64) {
	for len(t.ends) < bucket {
		t.ends = append(t.ends, end)
	}
}

// buckets returns the entries of some, the last included. They may be in the buffer.
func (t *table) buckets(first, last int, buffer *[]byte) ([]byte, error) {
	from, to := int64(0), t.ends[last]
	if first > 0 {
		from = t.ends[first-1]
	}
	if !t.isOnDisk {
		return t.memory[from:to], nil
	}
	*buffer = slices.Grow((*buffer)[:0], int(to-from))[:to-from]
	return *buffer, t.disk.ReadAt(*buffer, from)
}

// shelf returns the entries whose ranks begin with a byte.
func (t *table) shelf(number int, buffer *[]byte) ([]byte, error) {
	each := 1 << (t.bits - spool.ShelfBits)
	return t.buckets(number*each, (number+1)*each-1, buffer)
}

// warm brings the records' buckets into the core's cache. Searches would each wait for the memory in turn,
// and these loads all wait at once.
func (t *table) warm(records []record.Record) {
	var sum byte
	for i := range records {
		end := t.ends[t.bucketOf(records[i].TextDigest.Hi)]
		const cacheLine = 64
		if end > 2*cacheLine && end <= int64(len(t.memory)) {
			sum += t.memory[end-1] + t.memory[end-1-cacheLine] + t.memory[end-1-2*cacheLine]
		}
	}
	runtime.KeepAlive(sum)
}

// find returns nil if there is no such entry, or it cannot be read.
func (t *table) find(digest xxh3.Uint128, buffer *[]byte) entry {
	bucket := t.bucketOf(digest.Hi)
	entries, err := t.buckets(bucket, bucket, buffer)
	if err != nil {
		return nil
	}
	for e := range entriesIn(entries) {
		if e.has(digest) {
			return e
		}
	}
	return nil
}
