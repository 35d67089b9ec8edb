// Package commit takes a batch to the database: it compares the records with what is stored, applies
// the mode, and writes what changed. The result is that of applying the records one by one.
package commit

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/docload/docload/internal/backoff"
	"github.com/docload/docload/loader/internal/bloom"
	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/internal/fields"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/target"
)

// Settings say what records do, and how that is found out.
type Settings struct {
	Mode    Mode
	NewerBy string
	Compare Compare
	// ReadsAll has every document read first, and whole, whatever Compare says.
	ReadsAll bool
	// Keep has the paths that a record does not change in a stored document. The other two are stamped.
	Keep                 []string
	CreatedAt, UpdatedAt string
	// SparesOthers says that no field may be removed which no file has had.
	SparesOthers bool
	// Summarizes has each record given its Summary.
	Summarizes bool
	// InOrder says that records with different keys can clash. The caller must then commit one batch at
	// a time, with no key in it twice.
	InOrder bool
}

// Committer commits batches. It may be used from many goroutines at once.
type Committer struct {
	collection   client.Collection
	caller       *client.Caller
	keying       *record.Keying
	rules        rules
	strategy     *strategy
	inOrder      bool
	collation    target.Collate // nil for none
	known        *fields.Known
	sparesOthers bool
	stagesWhole  bool
	summarizes   bool
	deferred     *bloom.Filter // nil unless it is a Surveyor
}

// New returns a Committer for a collection that was found as it is now. If that has a collation, no key
// may be in a batch twice, and the order holds between two spellings of a key only one batch at a time.
func New(
	collection client.Collection,
	caller *client.Caller,
	keying *record.Keying,
	known *fields.Known,
	limits target.Limits,
	found target.Collection,
	settings Settings,
) *Committer {
	apart := newUntouched(settings)
	return &Committer{
		collection: collection, caller: caller, keying: keying, inOrder: settings.InOrder, collation: found.Collate,
		known: known, sparesOthers: settings.SparesOthers, stagesWhole: settings.ReadsAll, summarizes: settings.Summarizes,
		rules: rules{
			mode:          settings.Mode,
			newerBy:       settings.NewerBy,
			rewrite:       settings.Compare == CompareNever && apart.updatedAt == nil,
			untouched:     apart,
			mayRefuse:     found.MayRefuse,
			documentBytes: limits.DocumentBytes,
		},
		strategy: newStrategy(settings, keying, limits, found, apart),
	}
}

// ClashingIndex returns the fields of a unique index in which records with different keys can clash, or nil.
func ClashingIndex(found target.Collection, keyFields []string, mode Mode) []string {
	for _, unique := range found.Unique {
		coversKey := len(keyFields) > 0 &&
			!slices.ContainsFunc(keyFields, func(field string) bool { return !slices.Contains(unique, field) })
		if !coversKey && mode != ModeDelete {
			return unique
		}
	}
	return nil
}

// BatchBytes implements pipeline.Committer.
func (c *Committer) BatchBytes() int { return c.collection.RequestBytes() }

// Commit implements pipeline.Committer.
func (c *Committer) Commit(ctx context.Context, firsts []*record.Record) (safeAt time.Time, err error) {
	if c.collation != nil && slices.ContainsFunc(firsts, func(r *record.Record) bool { return mayHoldText(r.Lookup) }) {
		return c.commitCollated(ctx, firsts)
	}
	return c.commit(ctx, firsts)
}

// commit goes in rounds. Each makes one write for each key, into which as many of its records are folded
// as safely can be. That is nearly always all of them.
func (c *Committer) commit(ctx context.Context, firsts []*record.Record) (safeAt time.Time, err error) {
	var doubt client.Doubt
	groups := newGroups(firsts)
	if c.known.IsNew {
		c.noteFields(groups, func(*group) bool { return true })
	}
	if c.deferred != nil {
		return safeAt, c.survey(ctx, groups)
	}
	err = c.decide(ctx, groups, &doubt)
	for err == nil {
		if err = c.apply(ctx, groups, &doubt); err != nil {
			break
		}
		groups = nextRound(groups)
		if len(groups) == 0 {
			break
		}
		if err = backoff.Sleep(ctx, time.Until(doubt.SafeAt)); err == nil {
			_, err = c.compare(ctx, groups, &doubt)
		}
	}
	return doubt.SafeAt, err
}

// decide gives each group its first write, reading as much as pays.
func (c *Committer) decide(ctx context.Context, groups []*group, doubt *client.Doubt) error {
	approach := c.strategy.current(len(groups))
	if approach == sampling {
		var sample []*group
		sample, groups = takeSample(groups)
		found, err := c.compare(ctx, sample, doubt)
		if err != nil {
			return err
		}
		approach = c.strategy.afterSample(found)
	}
	if approach == reading {
		found, err := c.compare(ctx, groups, doubt)
		c.strategy.afterReading(found)
		return err
	}
	var toRead []*group
	for _, g := range groups {
		switch {
		case approach != overwriting || !c.rules.mayOverwriteUnread(g):
			c.summarize(g, c.rules.decide(g, target.Stored{}))
		case !c.overwrite(g):
			toRead = append(toRead, g)
		}
	}
	_, err := c.compare(ctx, toRead, doubt)
	return err
}

func takeSample(groups []*group) (sample, rest []*group) {
	for stretch := range slices.Chunk(groups, sampleEvery) {
		i := rand.IntN(len(stretch)) // a fixed place would fall in step with a pattern in the changes
		sample = append(sample, stretch[i])
		rest = append(append(rest, stretch[:i]...), stretch[i+1:]...)
	}
	return sample, rest
}

// quickRetries is how often documents are read and written again before there is a pause between.
const quickRetries = 3

// apply sends the groups' writes, and reads and decides again for those that met a surprise.
func (c *Committer) apply(ctx context.Context, groups []*group, doubt *client.Doubt) error {
	retries := c.caller.NewRetries()
	groups = slices.Clone(groups)
	for try := 1; ; try++ {
		groups = slices.DeleteFunc(groups, func(g *group) bool { return g.write.Op == 0 })
		if !c.known.IsNew { // or all have been noted
			c.noteFields(groups, func(g *group) bool { return g.write.Op != target.Delete })
		}
		if err := c.known.Save(ctx); err != nil {
			return err
		}
		if err := c.send(ctx, groups, doubt); err != nil {
			return err
		}
		sent := len(groups)
		groups = slices.DeleteFunc(groups, (*group).takeOutcome)
		if try == 1 {
			c.strategy.afterWriting(sent, len(groups))
		}
		if len(groups) == 0 {
			return nil
		}
		if try > quickRetries {
			if err := retries.Wait(ctx, fmt.Errorf("something else keeps changing the documents: %w",
				groups[0].write.Err)); err != nil {
				return err
			}
		}
		if _, err := c.compare(ctx, groups, doubt); err != nil {
			return err
		}
	}
}

// send writes the groups. A target keeps the order only among Creates, or among other writes.
func (c *Committer) send(ctx context.Context, groups []*group, doubt *client.Doubt) error {
	writes := make([]*target.Write, 0, len(groups))
	for i, g := range groups {
		writes = append(writes, &g.write)
		if i == len(groups)-1 || c.inOrder && g.isCreate() != groups[i+1].isCreate() {
			if err := c.collection.Write(ctx, writes, doubt); err != nil {
				return err
			}
			writes = writes[len(writes):]
		}
	}
	return nil
}
