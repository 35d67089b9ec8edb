package pipeline

import (
	"slices"

	"github.com/docload/docload/loader/internal/record"
)

// decodeAhead is one core's share of the decoding. It never waits for the budget, as the chunks that
// hold the budget may be waiting behind this one. What it leaves, the batcher decodes in its turn.
func (p *Pipeline) decodeAhead(chunks <-chan *chunk) {
	decoder := p.newDecoder()
	for c := range chunks {
		if c.file.decoded == nil && !p.budget.isOverdrawn() {
			c.decodeSome(decoder, p.budget)
		}
		close(c.ready)
	}
}

// decodeSome decodes the first records, until they are all done or their documents are large, and
// counts the documents against the budget.
func (c *chunk) decodeSome(decoder *Decoder, b *budget) {
	expected := len(c.items)
	if c.file.expansion.Load() > 0 {
		expected = min(c.expectedBytes(), chunkDocumentBytes)
	}
	c.documents = slices.Grow(c.documents, expected+expected/4)
	if decoder.recognizer != nil && c.reader != nil {
		decoder.recognizer.Digest(c.records[c.decoded:], c.reader.Fingerprint())
	}
	capacity, itemBytes := cap(c.documents), 0
	for ; c.decoded < len(c.records) && len(c.documents) < chunkDocumentBytes; c.decoded++ {
		r := &c.records[c.decoded]
		if r.Outcome != record.Undecided {
			continue
		}
		c.documents = decoder.recognizeOrDecode(c.documents, c.reader, c.file.Seed(r.Number), r)
		itemBytes += len(r.Data)
	}
	if cap(c.documents) != capacity {
		c.repoint()
	}
	if itemBytes > 0 {
		c.file.expansion.Store(1 + 100*int64(len(c.documents))/int64(itemBytes))
	}
	c.warnings = decoder.TakeWarnings()
	c.reweigh(b)
}

// repoint has the records let go of the arrays that the documents have outgrown, which no budget counts.
func (c *chunk) repoint() {
	rest := c.documents
	for i := range c.records[:c.decoded] {
		if r := &c.records[i]; r.Key != nil {
			r.Key, rest = rest[:len(r.Key)], rest[len(r.Key):]
			r.Lookup.Data, rest = rest[:len(r.Lookup.Data)], rest[len(r.Lookup.Data):]
			r.Doc, rest = rest[:len(r.Doc)], rest[len(r.Doc):]
		}
	}
}
