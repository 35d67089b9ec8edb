package commit

import (
	"bytes"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

// noteFields tells the history of the fields of some groups' records. A document under a generated ID is
// never checked for other programs' fields, so a few of those will do.
func (c *Committer) noteFields(groups []*group, isChosen func(*group) bool) {
	const generatedEvery = 32
	for i, g := range groups {
		if c.rules.mode == ModeDelete || g.first.HasGeneratedKey && i%generatedEvery != 0 || !isChosen(g) {
			continue
		}
		for r := g.first; r != nil; r = r.Next {
			c.known.Note(r.Doc)
		}
	}
}

// mayRemoveOthers reports whether a group's write would remove a field that no file has had so far.
func (c *Committer) mayRemoveOthers(g *group, stored []byte) bool {
	return c.sparesOthers && g.write.Op == target.Replace &&
		!g.first.HasGeneratedKey && !c.known.IsOurs(c.rules.untouched.without(stored))
}

// spareNewFields keeps a Replace from removing a field that another program adds after the read. Setting a few
// fields costs the server least. A kept field may change all the time, so with one the write has no condition.
func spareNewFields(w *target.Write, stored []byte) {
	const few = 16
	switch changes := document.FieldsToSetOrNil(stored, w.Doc); {
	case len(changes) > 0 && len(changes) <= few:
		w.Op, w.Changes = target.Patch, changes
	case len(w.Keep) == 0:
		w.Before = bytes.Clone(stored)
		w.Size += len(stored)
	}
}

// checkOthers returns a question if a stored document has such a field, whatever the batch has.
func (c *Committer) checkOthers(groups []*group, suspects []bsoncore.Document) error {
	if len(suspects) == 0 {
		return nil
	}
	c.noteFields(groups, func(*group) bool { return true })
	for _, doc := range suspects {
		if err := c.known.CheckOurs(doc); err != nil {
			return err
		}
	}
	return nil
}

// overwrite has a group written unread. Where other programs' fields must stay, the write names the
// files' own. It reports false if that cannot be done.
func (c *Committer) overwrite(g *group) bool {
	c.rules.overwrite(g)
	c.summarize(g, g.write.Doc)
	if !c.sparesOthers || g.write.Op != target.Put || g.first.HasGeneratedKey {
		return true
	}
	c.known.Note(g.write.Doc)
	g.write.Mask = c.known.Mask(g.write.Doc)
	return g.write.Mask != nil
}
