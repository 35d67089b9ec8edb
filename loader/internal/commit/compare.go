package commit

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/target"
)

var errAmbiguous = errors.New("several stored documents have these --match values; remove the surplus, or match by more fields")

// compare fetches the groups' documents and decides each as it arrives, so that none is kept.
func (c *Committer) compare(ctx context.Context, groups []*group, doubt *client.Doubt) (found findings, err error) {
	lookup := target.Lookup{Keys: make([]bsoncore.Value, len(groups)), Match: c.keying.Match(), Watch: c.rules.newerBy, KeysOnly: c.rules.mode == ModeDelete}
	byHash := make(map[uint64]int, len(groups))
	for i, g := range groups {
		byHash[g.first.Hash], lookup.Keys[i] = i, g.first.Lookup
	}
	seenIDs := make([]uint64, len(groups)) // odd hashes; 0 for none
	var key []byte
	err = c.collection.Fetch(ctx, lookup, func(stored target.Stored) {
		key, _ = c.keying.AppendStoredKey(key[:0], stored.Doc) // with no key it is nobody's
		i, isWanted := byHash[c.keying.Hash(key)]
		if !isWanted || !bytes.Equal(key, groups[i].first.Key) {
			return
		}
		switch id := c.keying.Hash(document.ReadField(stored.Doc[4:]).Raw) | 1; {
		case seenIDs[i] == 0:
			seenIDs[i] = id
			c.decideRead(groups[i], stored, doubt, &found)
		case seenIDs[i] != id:
			groups[i].rejectAll(errAmbiguous)
		}
	})
	if err != nil {
		return found, err
	}
	for i, g := range groups {
		if seenIDs[i] == 0 {
			c.decideRead(g, target.Stored{}, doubt, &found)
		}
	}
	return found, nil
}

// decideRead decides a group by its stored document, or by the lack of one.
func (c *Committer) decideRead(g *group, stored target.Stored, doubt *client.Doubt, found *findings) {
	g.wasRead = true
	if target.KindOf(g.write.Err) == target.Conflict {
		// A target may report a Conflict for every update of a request in which one had it.
		mayHaveLanded := doubt.MayHaveLanded || !g.isCreate()
		if mayHaveLanded && hasLanded(&g.write, stored.Doc) {
			g.write = target.Write{}
			return
		}
		if g.isCreate() && stored.Doc == nil && g.conflicts >= c.mostCreateConflicts() && g.blame() {
			return
		}
	}
	after := c.rules.decide(g, stored)
	found.add(stored.Doc != nil, g.write.Op != 0)
	if g.write.Op == 0 {
		return
	}
	change := client.Change{ID: g.write.ID, Before: stored.Doc, After: after}
	if !g.first.HasGeneratedKey {
		change.Key = g.first.Key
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
func hasLanded(w *target.Write, stored bsoncore.Document) bool {
	switch {
	case w.Op == target.Delete || stored == nil:
		return w.Op == target.Delete && stored == nil
	case w.Op == target.Patch:
		fields := document.NewDraft(stored)
		return !slices.ContainsFunc(w.Changes, func(c document.Change) bool { return !fields.Get(c.Path...).Equal(c.New) })
	}
	return sameFields(w.Doc, stored)
}
