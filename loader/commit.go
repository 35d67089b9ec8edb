package loader

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/backoff"
)

// commit takes a batch to the database, and leaves an outcome in each of its records.
func (p *pipeline) commit(ctx context.Context, b *batch) {
	defer close(b.done)
	for _, earlier := range b.after {
		select {
		case <-earlier.done:
		case <-ctx.Done():
			b.err = context.Cause(ctx)
			return
		}
		if b.err = earlier.err; b.err == nil {
			b.err = backoff.Sleep(ctx, time.Until(earlier.safeAt))
		}
		if b.err != nil {
			return
		}
	}
	b.after = nil // or a chain of batches would never be freed
	defer func(started time.Time) { p.flight.observe(time.Since(started), b.bytes) }(time.Now())
	groups := make([]*group, len(b.groups))
	for i := range groups {
		groups[i] = &b.groups[i]
	}
	if b.err = p.plan(ctx, groups); b.err == nil && p.rehearsal == nil {
		b.err = p.apply(ctx, groups, &b.delivery)
	}
}

// plan gives each group its write, reading as much as pays.
func (p *pipeline) plan(ctx context.Context, groups []*group) error {
	approach := p.strategy.current(len(groups))
	if approach == sampling {
		var sample, rest []*group
		for stretch := range slices.Chunk(groups, sampleEvery) {
			i := rand.IntN(len(stretch)) // a fixed place would fall in step with a pattern in the changes
			sample, rest = append(sample, stretch[i]), append(append(rest, stretch[:i]...), stretch[i+1:]...)
		}
		found, err := p.readStored(ctx, sample)
		if err != nil {
			return err
		}
		groups, approach = rest, p.strategy.afterSample(found)
	}
	if approach == reading {
		found, err := p.readStored(ctx, groups)
		p.strategy.afterReading(found)
		return err
	}
	for _, g := range groups {
		if approach == overwriting && p.rules.mayOverwriteUnread(g) {
			p.rules.overwrite(g)
		} else {
			p.rules.decide(g, Stored{})
		}
	}
	return nil
}

// readStored fetches the groups' documents and decides each as it arrives, so that none is kept.
func (p *pipeline) readStored(ctx context.Context, groups []*group) (found findings, err error) {
	if len(groups) == 0 {
		return found, nil
	}
	var earlier []Write // the writes that met a conflict
	if groups[0].conflicts > 0 {
		earlier = make([]Write, len(groups))
	}
	waiting := make(map[uint64]int, len(groups))
	seen := make([]bool, len(groups))
	decide := func(i int, stored Stored) {
		g := groups[i]
		seen[i], g.wasRead = true, true
		if len(earlier) > 0 && g.mayHaveLanded() && landed(&earlier[i], stored.Doc) {
			g.write = Write{}
			return
		}
		final := p.rules.decide(g, stored)
		found.add(stored.Doc != nil, g.write.Op != 0)
		if p.rehearsal != nil {
			p.rehearsal.note(g, stored.Doc, final)
		}
	}
	lookup := Lookup{Keys: make([]bsoncore.Value, 0, len(groups)), Match: p.job.Match, Watch: p.job.NewerBy, KeysOnly: p.job.Mode == ModeDelete}
	for i, g := range groups {
		if len(earlier) > 0 {
			earlier[i] = g.write
		}
		if doc, known := p.rehearsal.recall(g.hash); known {
			decide(i, Stored{Doc: doc})
		} else {
			waiting[g.hash], lookup.Keys = i, append(lookup.Keys, g.first.lookup)
		}
	}
	var key []byte
	err = p.db.do(ctx, func(ctx context.Context) error {
		for _, i := range waiting {
			seen[i] = false
		}
		if len(lookup.Keys) == 0 {
			return nil
		}
		return p.db.target.Fetch(ctx, lookup, func(stored Stored) {
			key, _ = p.keying.appendStoredKey(key[:0], stored.Doc) // with no key it is nobody's
			switch i, wanted := waiting[p.keying.hash(key)]; {
			case !wanted || !bytes.Equal(key, groups[i].first.key):
			case seen[i] && len(p.job.Match) > 0:
				groups[i].rejectAll(errors.New("several stored documents have these --match values; remove the surplus, or match by more fields"))
			default:
				decide(i, stored)
			}
		})
	})
	for i := range groups {
		if !seen[i] && err == nil {
			decide(i, Stored{})
		}
	}
	return found, err
}

// mayHaveLanded reports whether the group's write may have been applied although it met a Conflict.
func (g *group) mayHaveLanded() bool { return g.write.Op != Create || g.batch.unsure }

func (g *group) rejectAll(problem error) {
	g.write = Write{}
	for r := g.first; r != nil; r = r.next {
		r.reject(problem)
	}
}

// A Create that conflicts this often with a document that cannot be found is up against something
// else, such as a unique index.
const mostCreateConflicts = 2

// apply sends the groups' writes, and reads and decides again for those that met a surprise.
func (p *pipeline) apply(ctx context.Context, groups []*group, state *delivery) error {
	retries := p.db.retry.backoff()
	for round := 0; ; round++ {
		groups = slices.DeleteFunc(groups, func(g *group) bool { return g.write.Op == 0 })
		if err := p.send(ctx, groups, state); err != nil {
			return err
		}
		var surprised []*group
		for _, g := range groups {
			kind := KindOf(g.write.Err)
			if g.write.Op == Create && kind == Conflict && g.wasRead && g.conflicts >= mostCreateConflicts {
				kind = Refused
			}
			switch {
			case kind == Conflict, kind == Refused && g.write.Op == Create && !g.wasRead:
				g.conflicts++
				surprised = append(surprised, g)
			case kind == Refused && g.first == g.last:
				g.rejectAll(g.write.Err)
			case kind == Refused:
				if err := p.unfold(ctx, g, state); err != nil {
					return err
				}
			}
		}
		if round == 0 {
			p.strategy.afterWriting(len(groups), len(surprised))
		}
		if groups = surprised; len(groups) == 0 {
			return nil
		}
		if round > mostCreateConflicts {
			failure := fmt.Errorf("something else keeps changing the documents: %w", groups[0].write.Err)
			if err := retries.Wait(ctx, failure, 0); err != nil {
				return err
			}
		}
		if _, err := p.readStored(ctx, groups); err != nil {
			return err
		}
	}
}

// send writes the groups. Where other keys can clash, a target must not reorder the kinds of write.
func (p *pipeline) send(ctx context.Context, groups []*group, state *delivery) error {
	writes := make([]*Write, 0, len(groups))
	for i, g := range groups {
		writes = append(writes, &g.write)
		if i == len(groups)-1 || p.serial && (g.write.Op == Create) != (groups[i+1].write.Op == Create) {
			if err := p.db.write(ctx, writes, state); err != nil {
				return err
			}
			writes = writes[len(writes):]
		}
	}
	return nil
}

// unfold applies a group's records one by one, as the server refused what they add up to.
func (p *pipeline) unfold(ctx context.Context, g *group, state *delivery) error {
	for r := g.first; r != nil; {
		next := r.next
		r.next = nil
		single := []*group{{batch: g.batch, hash: g.hash, first: r, last: r}}
		if _, err := p.readStored(ctx, single); err != nil {
			return err
		}
		if err := backoff.Sleep(ctx, time.Until(state.safeAt)); err != nil {
			return err
		}
		if err := p.apply(ctx, single, state); err != nil {
			return err
		}
		r = next
	}
	return nil
}
