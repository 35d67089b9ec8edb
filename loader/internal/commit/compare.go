package commit

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/target"
)

var errAmbiguous = errors.New("several stored documents have these --match values; remove the surplus, or match by more fields")

// comparison is the reading of some groups' documents.
type comparison struct {
	groups   []*group
	doubt    *client.Doubt
	byHash   map[uint64]sought
	seenIDs  []uint64 // of each group's document, as odd hashes; 0 for none
	found    findings
	suspects []bsoncore.Document // that may have other programs' fields, and would be replaced
}

// sought is a key, and the index of its group.
type sought struct {
	key   []byte
	group int
}

// compare fetches the groups' documents and decides each as it arrives, so that none is kept.
func (c *Committer) compare(ctx context.Context, groups []*group, doubt *client.Doubt) (findings, error) {
	reading := &comparison{
		groups:  groups,
		doubt:   doubt,
		byHash:  make(map[uint64]sought, len(groups)),
		seenIDs: make([]uint64, len(groups)),
	}
	keys := make([]bsoncore.Value, len(groups))
	for i, g := range groups {
		storedAs := g.first.StoredAs()
		reading.byHash[storedAs.Hash] = sought{key: storedAs.Key, group: i}
		keys[i] = storedAs.Lookup
	}
	for len(keys) > 0 {
		strangers, err := c.fetch(ctx, reading, keys)
		if err == nil {
			keys, err = c.adoptAliases(ctx, reading, strangers)
		}
		if err != nil {
			return reading.found, err
		}
	}
	for i, g := range groups {
		if reading.seenIDs[i] == 0 {
			c.decideRead(g, target.Stored{}, reading)
		}
	}
	return reading.found, c.checkOthers(groups, reading.suspects)
}

// fetch decides the groups whose documents come. Under a collation it returns the keys of the other documents that came.
func (c *Committer) fetch(
	ctx context.Context, reading *comparison, keys []bsoncore.Value,
) (strangers []*record.Alias, err error) {
	lookup := target.Lookup{
		Keys:     keys,
		Match:    c.keying.Match(),
		Watch:    c.rules.newerBy,
		KeysOnly: c.rules.mode == ModeDelete && !c.stagesWhole,
	}
	var key []byte
	err = c.collection.Fetch(ctx, lookup, func(stored target.Stored) {
		key, _ = c.keying.AppendStoredKey(key[:0], stored.Doc) // with no key it is nobody's
		wanted, isWanted := reading.byHash[c.keying.Hash(key)]
		if !isWanted && c.collation != nil && len(key) > 0 {
			value, _ := c.keying.StoredLookup(stored.Doc) // it has a key
			strangers = append(strangers, &record.Alias{
				Lookup: document.Clone(value),
				Key:    bytes.Clone(key),
				Hash:   c.keying.Hash(key),
			})
		}
		if !isWanted || !bytes.Equal(key, wanted.key) {
			return
		}
		g := reading.groups[wanted.group]
		seenID := &reading.seenIDs[wanted.group]
		switch id := c.keying.Hash(document.ReadField(stored.Doc[4:]).Raw) | 1; {
		case *seenID == 0:
			*seenID = id
			c.decideRead(g, stored, reading)
		case *seenID != id:
			g.rejectAll(errAmbiguous)
		}
	})
	return strangers, err
}

// decideRead decides a group by its stored document, or by the lack of one.
func (c *Committer) decideRead(g *group, stored target.Stored, reading *comparison) {
	g.wasRead = true
	if target.KindOf(g.write.Err) == target.Conflict {
		// A target may report a Conflict for every update of a request in which one had it.
		mayHaveLanded := reading.doubt.MayHaveLanded || !g.isCreate()
		if mayHaveLanded && c.rules.hasLanded(&g.write, stored.Doc) {
			g.write = target.Write{}
			return
		}
		if g.isCreate() && stored.Doc == nil && g.conflicts >= c.mostCreateConflicts() && g.blame() {
			return
		}
	}
	after := c.rules.decide(g, stored)
	c.summarize(g, after)
	reading.found.add(stored.Doc != nil, g.write.Op != 0)
	if c.mayRemoveOthers(g, stored.Doc) {
		reading.suspects = append(reading.suspects, bytes.Clone(c.rules.untouched.without(stored.Doc)))
	}
	if g.write.Op == 0 || c.deferred != nil {
		return
	}
	if c.sparesOthers && g.write.Op == target.Replace && !g.first.HasGeneratedKey {
		spareNewFields(&g.write, stored.Doc)
	}
	change := client.Change{ID: g.write.ID, Before: stored.Doc, After: after}
	if !g.first.HasGeneratedKey {
		change.Key = g.first.StoredAs().Key
	}
	c.collection.Stage(change)
}

// mostCreateConflicts is how often a Create may conflict with a document that is then not found, before
// it is taken to clash in a unique index. In order there is no second try, as later records have
// been written since and may have freed the value.
func (c *Committer) mostCreateConflicts() int {
	if c.inOrder {
		return 1
	}
	return quickRetries
}

// hasLanded reports whether a stored document, or its absence, is what a write would have left.
func (ru rules) hasLanded(w *target.Write, stored bsoncore.Document) bool {
	switch {
	case w.Op == target.Delete || stored == nil:
		return w.Op == target.Delete && stored == nil
	case w.Op == target.Patch:
		fields := document.NewDraft(stored)
		return !slices.ContainsFunc(w.Changes, func(c document.Change) bool { return !fields.Get(c.Path...).Equal(c.New) })
	}
	return sameFields(ru.untouched.without(w.Doc), ru.untouched.without(stored))
}
