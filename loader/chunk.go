package loader

import (
	"sync"
	"unsafe"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/format"
)

type outcome uint8

const (
	undecided outcome = iota
	added
	changed // or deleted, or written unread
	unchanged
	skipped
	rejected
)

// record is one record on its way through the pipeline. Its slices point into its chunk.
type record struct {
	text   []byte
	line   int64
	number int64
	sum    uint64 // of the text, for the watermark

	doc       bsoncore.Document // as the target prepared it
	lookup    bsoncore.Value    // what it is fetched by
	key       []byte
	hash      uint64 // of the key
	size      int
	madeUpID  bool
	generated bool // that ID is also its key

	next    *record // the next of its batch with the same key
	outcome outcome
	problem error // why it is rejected
}

func (r *record) reject(problem error) { r.outcome, r.problem = rejected, problem }

// A chunk is closed at either size. Both are small enough for its memory to stay in a core's cache.
const (
	chunkBytes   = 128 << 10
	chunkRecords = 512
)

// chunk is a run of records from one file. The reader fills it, one decoder decodes it, and then it
// is shared by the batches that hold its records, until the settler gives it back.
type chunk struct {
	file     *file
	reader   format.Reader
	text     []byte
	decoded  []byte
	records  []record
	warnings document.Warnings
	end      int64 // how far the decompressed file had been read
	weight   int   // as taken from the budget
	ready    chan struct{}

	last bool  // the file ends with it
	err  error // why, if it ended early
}

var chunks = sync.Pool{New: func() any { return new(chunk) }}

func newChunk(f *file) *chunk {
	c := chunks.Get().(*chunk)
	c.file, c.ready = f, make(chan struct{})
	return c
}

// add copies a record in. Growing may leave earlier records in an older array, where they stay valid.
func (c *chunk) add(cut format.Record, number int64) {
	r := record{line: cut.Line, number: number}
	if cut.Text != nil {
		start := len(c.text)
		c.text = append(c.text, cut.Text...)
		r.text = c.text[start:]
	}
	if cut.Err != nil {
		r.reject(cut.Err)
	}
	c.records = append(c.records, r)
}

func (c *chunk) isFull() bool { return len(c.text) >= chunkBytes || len(c.records) >= chunkRecords }

// memory is exact once the chunk is decoded, and an estimate before.
func (c *chunk) memory() int {
	return cap(c.text) + max(cap(c.decoded), len(c.text)) + cap(c.records)*int(unsafe.Sizeof(record{})) + int(unsafe.Sizeof(*c))
}

func (c *chunk) recycle() {
	if c.memory() <= largestReused {
		clear(c.records)
		*c = chunk{text: c.text[:0], decoded: c.decoded[:0], records: c.records[:0]}
		chunks.Put(c)
	}
}
