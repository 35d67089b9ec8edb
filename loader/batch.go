package loader

import (
	"bytes"
	"context"
	"slices"
	"time"
)

// batchWeight keeps a batch to a fraction of the budget, so that several can be in flight.
const batchWeight = memoryBudget / 10

// batch is a contiguous run of records, of one file or several.
type batch struct {
	spans  []span
	groups []group // never grown beyond its capacity, as others point into it
	after  []*batch
	count  int // of records that are not skipped
	bytes  int
	weight int

	// The fields below are the committer's until done is closed.
	done chan struct{}
	delivery
	err error
}

// span is the part of a chunk that is in one batch.
type span struct {
	chunk    *chunk
	from, to int
}

// group is the records of one batch that share a key. They fold into one write.
type group struct {
	batch       *batch
	hash        uint64
	first, last *record

	write     Write // Op is 0 if there is nothing to write
	wasRead   bool
	conflicts int
}

// batcher puts decoded records, in order, into batches. A batch waits for the earlier ones that
// share a key with it, so two writes to one key are never in flight together.
type batcher struct {
	*pipeline
	maxDocs int
	open    *batch
	due     <-chan time.Time // when the open batch goes, full or not
	// latest holds the last group of each key, until its batch can no longer write.
	latest  map[uint64]*group
	retired []*batch // dispatched, oldest first, and still in latest
}

func (p *pipeline) batchDocs() int {
	return p.db.pacer.batchDocs(min(p.job.BatchDocs, p.limits.BatchDocs))
}

func (p *pipeline) batch(ctx, reading context.Context) error {
	b := batcher{pipeline: p, maxDocs: p.batchDocs(), latest: map[uint64]*group{}}
	for {
		c := b.next(ctx, reading)
		if c == nil {
			if reading.Err() == nil {
				b.dispatch(ctx)
			}
			return nil
		}
		if err := p.guard.checkKeyTypes(c); err != nil {
			b.dispatch(ctx)
			return err
		}
		// Once its last record is dispatched the chunk may be settled and reused.
		failed := c.err != nil
		if !b.addChunk(ctx, reading, c) {
			return nil
		}
		if failed {
			b.dispatch(ctx)
			return nil
		}
	}
}

// next returns the next decoded chunk, or nil at the end.
func (b *batcher) next(ctx, reading context.Context) *chunk {
	for {
		started := time.Now()
		var c *chunk
		select {
		case c = <-b.inOrder:
		default: // only a pause in the input sends a batch early
			select {
			case c = <-b.inOrder:
			case <-b.due:
				b.waits.input.addSince(started)
				b.dispatch(ctx)
				continue
			case <-reading.Done():
			}
		}
		b.waits.input.addSince(started)
		if c == nil {
			return nil
		}
		defer b.waits.decoding.addSince(time.Now())
		select {
		case <-c.ready:
			return c
		case <-reading.Done():
			return nil
		}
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
			if from = i; reading.Err() != nil || !b.dispatch(ctx) {
				return false
			}
		}
		if b.start(); r.outcome == undecided {
			b.add(r)
		} else if r.outcome == rejected {
			b.open.count++ // or the reject budget would be noticed tens of thousands late
		}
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
		b.open = &batch{groups: make([]group, 0, b.maxDocs), done: make(chan struct{})}
		b.due = time.After(2 * linger)
	}
}

func (b *batcher) fits(r *record, weight int) bool {
	if r.outcome == skipped || b.open.count == 0 {
		return b.open.weight+weight < batchWeight*3/2
	}
	if !r.generated && r.outcome == undecided {
		// Two keys with one hash go in different batches, where the hash only orders them. So do two
		// records of one key where other keys can clash with what comes between them.
		if g := b.latest[r.hash]; g != nil && g.batch == b.open && (b.serial || !bytes.Equal(g.first.key, r.key)) {
			return false
		}
	}
	return b.open.count < b.maxDocs && b.open.bytes+r.size <= int(b.db.requestBytes.Load())
}

func (b *batcher) add(r *record) {
	open := b.open
	open.count++
	open.bytes += r.size
	if !r.generated {
		earlier := b.latest[r.hash]
		if earlier != nil && earlier.batch == open {
			earlier.last.next, earlier.last = r, r
			return
		}
		if earlier != nil && !slices.Contains(open.after, earlier.batch) {
			open.after = append(open.after, earlier.batch)
		}
	}
	open.groups = append(open.groups, group{batch: open, hash: r.hash, first: r, last: r})
	if !r.generated {
		b.latest[r.hash] = &open.groups[len(open.groups)-1]
	}
}

func (b *batcher) dispatch(ctx context.Context) bool {
	if b.open == nil {
		return true
	}
	full := b.open
	b.open, b.due = nil, nil
	b.retire(full)
	defer b.waits.committing.addSince(time.Now())
	return b.flight.slots.acquire(ctx, 1) == nil && send(ctx, b.unsettled, full) && send(ctx, b.uncommitted, full)
}

// retire forgets the keys of batches that can no longer write.
func (b *batcher) retire(newest *batch) {
	now := time.Now()
	b.retired = append(slices.DeleteFunc(b.retired, func(old *batch) bool {
		select {
		case <-old.done:
		default:
			return false
		}
		if old.err != nil || old.safeAt.After(now) {
			return false
		}
		for i := range old.groups {
			if g := &old.groups[i]; len(b.latest) > 0 && b.latest[g.hash] == g {
				delete(b.latest, g.hash)
			}
		}
		return true
	}), newest)
}
