package pipeline

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/record"
)

// batcher puts decoded records, in order, into batches. A batch waits for the earlier ones that
// share a key with it, so two writes to one key are never in flight together.
type batcher struct {
	chunks   <-chan *chunk
	batches  fork[*batch]
	maxDocs  int
	maxBytes func() int
	repeats  Repeats
	decoder  *Decoder
	budget   *budget
	slots    *budget
	waits    *waits

	open  *batch
	room  int              // in the open batch, by the records' Size
	due   <-chan time.Time // when the open batch goes, full or not
	lasts []*record.Record // of each key in the open batch, as its firsts are
	// latest says where each key's hash last occurred, until that batch can no longer write.
	latest     map[uint64]placed
	dispatched []*batch // those that are still in latest, oldest first, and always the last
}

// placed is a key's place among a batch's firsts.
type placed struct {
	batch *batch
	index int
}

func (p *Pipeline) newBatcher(chunks <-chan *chunk, batches fork[*batch]) *batcher {
	return &batcher{
		chunks:   chunks,
		batches:  batches,
		maxDocs:  p.settings.BatchDocs,
		maxBytes: p.committer.BatchBytes,
		repeats:  p.settings.Repeats,
		decoder:  p.newDecoder(),
		budget:   p.budget,
		slots:    p.flight.slots,
		waits:    &p.waits,
		latest:   map[uint64]placed{},
	}
}

// run returns nil when the chunks end, reading is stopped or a file fails. A file's error is reported
// when its turn comes to be settled.
func (b *batcher) run(ctx, reading context.Context) error {
	for c := b.next(ctx, reading); c != nil; c = b.next(ctx, reading) {
		// Once its last record is dispatched the chunk may be settled and reused.
		fileFailed := c.err != nil
		for isLastPart := false; !isLastPart; {
			part := b.decodedPart(ctx, reading, c)
			if part == nil {
				return nil
			}
			isLastPart = part == c
			if err := part.admit(ctx); err != nil {
				b.dispatch(ctx)
				return err
			}
			if !b.addChunk(ctx, reading, part) {
				return nil
			}
		}
		if fileFailed {
			break
		}
	}
	if reading.Err() == nil {
		b.dispatch(ctx)
	}
	return nil
}

// next returns the next chunk once its decoder has done with it, or nil at the end.
func (b *batcher) next(ctx, reading context.Context) *chunk {
	c := b.receive(ctx, reading)
	if c == nil {
		return nil
	}
	defer b.waits.decoding.AddSince(time.Now())
	select {
	case <-c.ready:
		return c
	case <-reading.Done():
		return nil
	}
}

// receive sends the open batch early only if the input pauses.
func (b *batcher) receive(ctx, reading context.Context) *chunk {
	for {
		select {
		case c := <-b.chunks:
			return c
		default:
		}
		started := time.Now()
		select {
		case c := <-b.chunks:
			b.waits.input.AddSince(started)
			return c
		case <-b.due:
			b.waits.input.AddSince(started)
			b.dispatch(ctx)
		case <-reading.Done():
			return nil
		}
	}
}

// decodedPart returns the chunk if all of it is decoded, and else a part split off its start. It
// returns nil if reading is stopped meanwhile.
func (b *batcher) decodedPart(ctx, reading context.Context, c *chunk) *chunk {
	if c.decoded == 0 && len(c.records) > 0 {
		if b.budget.isOverdrawn() && !b.drain(ctx, reading) {
			return nil
		}
		started := time.Now()
		c.decodeSome(b.decoder, b.budget)
		b.waits.decoding.AddSince(started)
	}
	if b.decoder.recognizer != nil && c.file.decoded == nil {
		b.confirm(c)
	}
	if c.decoded < len(c.records) {
		return c.splitOffDecoded(b.budget)
	}
	c.reader = nil // no budget counts its buffers, and a batch may span hundreds of files
	return c
}

// drain waits until all that has been batched is settled, and has given its memory back.
func (b *batcher) drain(ctx, reading context.Context) bool {
	if reading.Err() != nil || !b.dispatch(ctx) {
		return false
	}
	if len(b.dispatched) == 0 {
		return true
	}
	defer b.waits.committing.AddSince(time.Now())
	select {
	case <-b.dispatched[len(b.dispatched)-1].settled:
		return true
	case <-reading.Done():
		return false
	}
}

func (b *batcher) addChunk(ctx, reading context.Context, c *chunk) bool {
	from, share := 0, c.weight/max(len(c.records), 1)
	for i := range c.records {
		r := &c.records[i]
		if b.open != nil && !b.fits(r, share) {
			if i > from {
				b.open.spans = append(b.open.spans, span{chunk: c, from: from, to: i})
			}
			from = i
			if reading.Err() != nil || !b.dispatch(ctx) {
				return false
			}
		}
		b.start()
		b.add(r)
		b.open.weight += share
	}
	b.start()
	b.open.spans = append(b.open.spans, span{chunk: c, from: from, to: len(c.records)})
	if b.open.count >= b.maxDocs || b.open.weight >= batchWeight {
		return reading.Err() == nil && b.dispatch(ctx)
	}
	return true
}

func (b *batcher) start() {
	if b.open == nil {
		b.open = &batch{
			firsts:    make([]*record.Record, 0, min(b.maxDocs, chunkRecords)),
			committed: make(chan struct{}),
			settled:   make(chan struct{}),
		}
		b.room = b.maxBytes()
		b.due = time.After(2 * input.Linger)
	}
}

func (b *batcher) fits(r *record.Record, weight int) bool {
	if r.Outcome == record.Skipped || r.Outcome == record.PassedOver || r.IsRecognized || b.open.count == 0 {
		return b.open.weight+weight < batchWeight*3/2
	}
	if r.Outcome == record.Undecided && !r.HasGeneratedKey {
		// Two keys with one hash go in different batches, where the hash only orders them.
		last := b.latest[r.Hash]
		if last.batch == b.open && (b.repeats == RepeatsApart || !bytes.Equal(b.lasts[last.index].Key, r.Key)) {
			return false
		}
	}
	return b.open.count < b.maxDocs && r.Size <= b.room
}

func (b *batcher) add(r *record.Record) {
	open := b.open
	if r.Outcome == record.Rejected {
		open.count++ // or the reject budget would be noticed tens of thousands late
	}
	if r.Outcome != record.Undecided {
		return
	}
	open.bytes += r.Size
	b.room -= r.Size
	if !r.HasGeneratedKey {
		last := b.latest[r.Hash]
		if last.batch == open {
			b.addRepeat(r, last.index)
			return
		}
		if last.batch != nil && !slices.Contains(open.earlier, last.batch) {
			open.earlier = append(open.earlier, last.batch)
		}
		b.latest[r.Hash] = placed{batch: open, index: len(open.firsts)}
		open.hashes = append(open.hashes, r.Hash)
	}
	open.count++
	open.firsts = append(open.firsts, r)
	b.lasts = append(b.lasts, r)
}

func (b *batcher) addRepeat(r *record.Record, index int) {
	b.lasts[index].Next = r
	b.lasts[index] = r
	if b.repeats != RepeatsFold {
		b.open.count++
	}
}

func (b *batcher) dispatch(ctx context.Context) bool {
	if b.open == nil {
		return true
	}
	full := b.open
	clear(b.lasts)
	b.open = nil
	b.due = nil
	b.lasts = b.lasts[:0]
	b.forgetFinished()
	b.dispatched = append(b.dispatched, full)
	defer b.waits.committing.AddSince(time.Now())
	return b.slots.acquire(ctx, 1) == nil && b.batches.send(ctx, full)
}

// forgetFinished forgets the keys of the batches that can no longer write.
func (b *batcher) forgetFinished() {
	now := time.Now()
	b.dispatched = slices.DeleteFunc(b.dispatched, func(old *batch) bool {
		if old.canStillWrite(now) {
			return false
		}
		for _, hash := range old.hashes {
			if b.latest[hash].batch == old {
				delete(b.latest, hash)
			}
		}
		return true
	})
}
