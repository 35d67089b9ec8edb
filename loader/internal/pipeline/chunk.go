package pipeline

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"unsafe"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/record"
)

// A chunk is closed at any of these sizes, which keep its memory within a core's cache.
const (
	chunkItemBytes     = 128 << 10
	chunkRecords       = 512
	chunkExpectedBytes = 512 << 10 // of the documents that it is expected to make
)

// Decoding pauses once a chunk's documents have this size, however many items are left.
const chunkDocumentBytes = 2 * chunkExpectedBytes

// Until a file has shown how much larger its documents are than its items, the budget assumes this
// percentage. Arrays of small numbers, the worst of plain JSON, come near it.
const assumedExpansion = 800

// fileOverhead is about what a file's reader and accounts hold until its last chunk is settled, with their garbage.
const fileOverhead = 16 << 10

// chunk is a run of records from one file. The reader fills it, one decoder decodes it, and then it
// is shared by the batches that hold its records, until the last of them is settled.
type chunk struct {
	file      *File
	reader    *input.Reader
	items     []byte
	documents []byte
	records   []record.Record
	warnings  document.Warnings
	fileBytes int64 // of the decompressed file
	weight    int   // as taken from the budget

	decoded int           // how many of its records
	ready   chan struct{} // closed when a decoder has done with it

	wasSplit       bool // so another chunk's records point into its items
	hasDroppedText bool // its items, for a copy of a few

	endsFile bool
	isCut    bool  // the file may go on, but the subset is full
	err      error // why, if the file ended early
}

var spareChunks = sync.Pool{New: func() any { return new(chunk) }}

func newChunk(f *File) *chunk {
	c := spareChunks.Get().(*chunk)
	c.file, c.ready = f, make(chan struct{})
	if c.items == nil {
		c.items = *spareItems.Get().(*[]byte)
	}
	return c
}

// add copies an item in. Growing may leave earlier items in an older array, where they stay valid.
func (c *chunk) add(item input.Item, isTaken bool) {
	r := recordOf(item)
	if !isTaken {
		r.Outcome, r.Data = record.PassedOver, nil
	}
	if r.Data != nil {
		start := len(c.items)
		c.items = append(c.items, r.Data...)
		r.Data = c.items[start:]
	}
	c.records = append(c.records, r)
}

// expectedBytes is about how large its documents will be.
func (c *chunk) expectedBytes() int {
	return int(int64(len(c.items)) * cmp.Or(c.file.expansion.Load(), assumedExpansion) / 100)
}

func (c *chunk) isFull() bool {
	return len(c.items) >= chunkItemBytes || len(c.records) >= chunkRecords || c.expectedBytes() >= chunkExpectedBytes
}

// weightWith is what the chunk takes from the budget if its documents have this size. Requests make several
// copies of the documents, so those count twice where they have outgrown their items.
func (c *chunk) weightWith(documentBytes int) int {
	fixed := cap(c.records)*int(unsafe.Sizeof(record.Record{})) + int(unsafe.Sizeof(*c))
	if c.endsFile {
		fixed += fileOverhead
	}
	return fixed + max(cap(c.items), documentBytes) + max(cap(c.documents), documentBytes)
}

// reserve waits for room for the chunk and for the documents that it is expected to make.
func (c *chunk) reserve(ctx context.Context, b *budget) error {
	c.weight = c.weightWith(c.expectedBytes())
	return b.acquire(ctx, c.weight)
}

// reweigh corrects the budget to what the chunk really holds.
func (c *chunk) reweigh(b *budget) {
	weight := c.weightWith(len(c.documents))
	b.adjust(weight - c.weight)
	c.weight = weight
}

func (c *chunk) admit(ctx context.Context) error {
	if err := c.file.Check(c.records); err != nil {
		return err
	}
	return c.file.Settler.Admit(ctx, c.records)
}

// splitOffDecoded moves the decoded records to a chunk of their own. Their items stay with this one,
// which is settled later.
func (c *chunk) splitOffDecoded(b *budget) *chunk {
	head := &chunk{file: c.file, records: slices.Clone(c.records[:c.decoded]), documents: c.documents, warnings: c.warnings}
	c.records = slices.Delete(c.records, 0, c.decoded)
	c.documents = nil
	c.warnings = nil
	c.decoded = 0
	c.wasSplit = true
	head.reweigh(b)
	c.reweigh(b)
	return head
}

func (c *chunk) release(b *budget) {
	b.adjust(-c.weight)
	if c.hasDroppedText {
		c.items = nil
	}
	// A chunk that is far larger than what it holds would go on taking room from the budget and the batches.
	isOversized := cap(c.items)+cap(c.documents) > 4*(len(c.items)+len(c.documents))+chunkExpectedBytes
	if c.weight <= largestReused && !isOversized {
		clear(c.records)
		*c = chunk{items: c.items[:0], documents: c.documents[:0], records: c.records[:0]}
		spareChunks.Put(c)
	}
}
