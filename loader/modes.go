package loader

import (
	"bytes"
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
)

// rules say what records do to a stored document.
type rules struct {
	mode    Mode
	newerBy string
	// rewrite has documents written even where they are equal.
	rewrite bool
}

var errDiffers = errors.New("a different document with this ID is stored; to replace it give --mode upsert, and to leave it --mode insert-new")

func (ru rules) modeOf(r *record) Mode {
	if r.generated {
		return ModeUpsert // the ID is the loader's own
	}
	return ru.mode
}

func sameFields(a, b []byte) bool { return bytes.Equal(document.Body(a), document.Body(b)) }

// withID returns a document's fields under another's ID, which may be spelled differently.
func withID(doc, other []byte) []byte {
	if document.ID(doc).Equal(document.ID(other)) {
		return doc
	}
	return bsoncore.BuildDocument(nil, document.ReadField(other[4:]).Raw, document.Body(doc))
}

// decide applies a group's records, one by one, to a stored document or to none. It sets each
// record's outcome and the one write that has their effect, and returns the document that results.
func (ru rules) decide(g *group, stored Stored) (final []byte) {
	final = stored.Doc
	size, wrote := 0, false
	for r := g.first; r != nil; r = r.next {
		r.problem = nil
		if final = ru.applyRecord(r, final); r.outcome == added || r.outcome == changed {
			size, wrote = size+r.size, true
			if ru.modeOf(r) != ModeMerge {
				size = r.size
			}
		}
	}
	g.write = Write{Size: size, Doc: final}
	switch {
	case !wrote:
		g.write = Write{}
		return final
	case stored.Doc == nil:
		g.write.Op, g.write.ID = Create, document.ID(final)
		return final
	case final == nil:
		g.write.Op = Delete
	case ru.modeOf(g.first) == ModeMerge:
		g.write.Op, g.write.Doc, g.write.Changes = Patch, nil, ru.patch(stored.Doc, final, g)
		if len(g.write.Changes) == 0 {
			g.write.Op = 0
		}
	case ru.rewrite || g.first == g.last || !sameFields(stored.Doc, final):
		g.write.Op = Replace
	}
	id := document.ID(stored.Doc)
	g.write.ID, g.write.Guard = bsoncore.Value{Type: id.Type, Data: bytes.Clone(id.Data)}, bytes.Clone(stored.Guard)
	return final
}

func (ru rules) applyRecord(r *record, current []byte) []byte {
	mode := ru.modeOf(r)
	switch {
	case current == nil && mode == ModeDelete:
		r.outcome = unchanged
	case current == nil:
		r.outcome = added
		return r.doc
	case mode == ModeDelete:
		r.outcome = changed
		return nil
	case mode == ModeInsertNew:
		r.outcome = skipped
	case mode == ModeInsert && !sameFields(current, r.doc):
		r.reject(errDiffers)
	case mode == ModeInsert || !ru.rewrite && sameFields(current, r.doc):
		r.outcome = unchanged
	case !ru.isAsNew(r, current):
	case mode == ModeMerge:
		merged := document.AppendMerged(make([]byte, 0, len(current)+len(r.doc)/4), current, withID(r.doc, current))
		if r.outcome = changed; !ru.rewrite && bytes.Equal(merged, current) {
			r.outcome = unchanged
		}
		return merged
	default:
		r.outcome = changed
		return r.doc
	}
	return current
}

// isAsNew reports whether a record may replace a document, and gives it its outcome if not.
func (ru rules) isAsNew(r *record, current []byte) bool {
	if ru.newerBy == "" || r.generated {
		return true
	}
	stored, found := document.Lookup(current, ru.newerBy)
	if !found || stored.Type == bsoncore.TypeNull {
		return true
	}
	offered, _ := document.Lookup(r.doc, ru.newerBy)
	order, comparable := document.Order(offered, stored)
	if !comparable {
		r.reject(document.Errorf(ru.newerBy, "%.40s cannot be compared with the stored %.40s; give both one type with --type",
			extjson.Show(offered), extjson.Show(stored)))
	} else if order < 0 {
		r.outcome = skipped
	}
	return comparable && order >= 0
}

// patch returns the fields to set, and only those, so that what others write beside them survives.
// The changes point into neither document.
func (ru rules) patch(stored, final []byte, g *group) []document.Change {
	changes := document.Diff(stored, final)
	if ru.rewrite && len(changes) == 0 {
		for field := range document.Fields(g.last.doc) {
			if name := string(field.Name); name != document.IDField {
				value, _ := document.Get(final, name)
				changes = append(changes, document.Change{Path: []string{name}, New: value})
			}
		}
	}
	// A field can vanish only where one record replaced its object and a later one made it anew.
	for {
		i := slices.IndexFunc(changes, func(c document.Change) bool { return c.New.Type == 0 })
		if i < 0 {
			break
		}
		parent := changes[i].Path[:len(changes[i].Path)-1]
		changes[i] = document.Change{Path: parent, New: bsoncore.Document(final).Lookup(parent...)}
		changes = slices.DeleteFunc(changes, func(c document.Change) bool {
			return len(c.Path) > len(parent) && slices.Equal(c.Path[:len(parent)], parent)
		})
	}
	for i := range changes {
		changes[i].Old, changes[i].New.Data = bsoncore.Value{}, bytes.Clone(changes[i].New.Data)
	}
	return changes
}

func (ru rules) mayOverwriteUnread(g *group) bool {
	mode := ru.modeOf(g.first)
	return mode == ModeUpsert && (ru.newerBy == "" || g.first.generated) || mode == ModeDelete
}

// overwrite has a group written whatever is stored.
func (ru rules) overwrite(g *group) {
	for r := g.first; r != nil; r = r.next {
		r.outcome = changed
	}
	g.write = Write{Op: Put, ID: document.ID(g.last.doc), Doc: g.last.doc, Size: g.last.size}
	if ru.mode == ModeDelete {
		g.write.Op, g.write.Doc = Delete, nil
	}
}

// landed reports whether a stored document, or its absence, is what a write would have left.
func landed(w *Write, stored bsoncore.Document) bool {
	switch {
	case w.Op == Delete || stored == nil:
		return w.Op == Delete && stored == nil
	case w.Op == Patch:
		return !slices.ContainsFunc(w.Changes, func(c document.Change) bool { return !stored.Lookup(c.Path...).Equal(c.New) })
	}
	return sameFields(w.Doc, stored)
}
