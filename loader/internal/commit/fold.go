package commit

import (
	"bytes"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/target"
)

// decide applies a group's records, one by one, to a stored document or to none. It sets their outcomes
// and the one write that has their effect, and returns the document that this leaves.
//
// It stops after a record whose document the server might refuse. Folding the next into that would hide
// the refusal.
func (ru rules) decide(g *group, stored target.Stored) (after []byte) {
	merges := ru.modeOf(g.first) == ModeMerge
	isRisky := g.oneByOne || merges && g.first.Next != nil && stored.Doc != nil && ru.serverMayRefuse(stored.Doc)
	own := ru.untouched.without(stored.Doc)
	doc := current{doc: own}
	var lastWritten *record.Record
	size, longest := 0, len(stored.Doc)
	g.write, g.rest = target.Write{}, nil
	for r := range g.records() {
		r.Outcome, r.Err = ru.apply(r, &doc)
		if !r.IsWritten() {
			continue
		}
		lastWritten = r
		if merges {
			size += r.Size
			longest += len(r.Doc)
		} else {
			size = r.Size
		}
		mayBeTooLarge := merges && ru.documentBytes > 0 && longest > ru.documentBytes
		if r.Next != nil && (isRisky || mayBeTooLarge || ru.serverMayRefuse(r.Doc)) {
			g.rest = r.Next
		}
	}
	if lastWritten == nil {
		return stored.Doc
	}
	after = doc.bytes()
	after = ru.complete(stored.Doc, after, doc.added, merges)
	if isUndone := own != nil && after != nil && !ru.rewrite && sameFields(own, ru.untouched.without(after)); isUndone { // by a later record
		return stored.Doc
	}
	g.write = ru.writeFor(stored, after, lastWritten)
	g.write.Size = size + max(len(stored.Doc)-len(own), 0)
	return after
}

// complete adds the untouched fields to what the records have made of a document's own.
func (ru rules) complete(stored, after, added []byte, merges bool) []byte {
	switch u := ru.untouched; {
	case u.isEmpty() || after == nil:
		return after
	case stored == nil && bytes.Equal(u.without(added), after):
		return u.added(added)
	case stored == nil:
		return u.added(u.replacing(added, after))
	case merges: // so that every field keeps its place
		return stamped(document.AppendMerged(nil, stored, after), u.updatedAt)
	default:
		return u.replacing(stored, after)
	}
}

func (ru rules) serverMayRefuse(doc bsoncore.Document) bool {
	return ru.mayRefuse != nil && ru.mayRefuse(doc)
}

// writeFor returns the write that turns one document into another. It does not point into the stored one.
func (ru rules) writeFor(stored target.Stored, after []byte, last *record.Record) target.Write {
	var w target.Write
	switch {
	case stored.Doc == nil:
		return target.Write{Op: target.Create, ID: document.ID(after), Doc: after}
	case after == nil:
		w.Op = target.Delete
	case ru.modeOf(last) == ModeMerge:
		// Only these fields are set, so that what others write beside them survives.
		w.Op = target.Patch
		w.Changes = document.FieldsToSet(stored.Doc, after)
		if len(w.Changes) == 0 {
			w.Changes = fieldsAgain(last.Doc, after)
		}
		if len(w.Changes) == 0 {
			return target.Write{}
		}
	default:
		w.Op = target.Replace
		w.Doc = after
		w.Keep = ru.untouched.kept
	}
	w.ID = document.Clone(document.ID(stored.Doc))
	w.Guard = bytes.Clone(stored.Guard)
	return w
}

// fieldsAgain sets a record's top-level fields to the values that they have.
func fieldsAgain(recordDoc, merged []byte) (changes []document.Change) {
	values := document.NewDraft(merged)
	for field := range document.Fields(recordDoc) {
		if name := string(field.Name); name != document.IDField {
			value := document.Clone(values.Get(name))
			changes = append(changes, document.Change{Path: []string{name}, Old: bsoncore.Value{Type: value.Type}, New: value})
		}
	}
	return changes
}

func (ru rules) mayOverwriteUnread(g *group) bool {
	if ru.mode == ModeDelete || g.first.HasGeneratedKey {
		return true
	}
	couldHideRefusal := g.first.Next != nil && ru.mayRefuse != nil
	return ru.mode == ModeUpsert && ru.newerBy == "" && !couldHideRefusal
}

// overwrite has a group written whatever is stored.
func (ru rules) overwrite(g *group) {
	last := g.first
	for r := range g.records() {
		r.Outcome, last = record.Changed, r
	}
	g.write = target.Write{
		Op:   target.Put,
		ID:   document.ID(g.first.Doc),
		Doc:  document.WithIDOf(last.Doc, g.first.Doc),
		Size: last.Size,
	}
	if ru.mode == ModeDelete {
		g.write.Op, g.write.Doc = target.Delete, nil
	}
}
