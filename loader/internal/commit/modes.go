package commit

import (
	"bytes"
	"errors"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
	"github.com/docload/docload/loader/internal/record"
)

// Mode says what a record does to a stored document with its key.
type Mode string

// The modes.
const (
	ModeInsert    Mode = "insert"
	ModeInsertNew Mode = "insert-new"
	ModeUpsert    Mode = "upsert"
	ModeMerge     Mode = "merge"
	ModeDelete    Mode = "delete"
)

// rules say what records do to a stored document.
type rules struct {
	mode    Mode
	newerBy string
	rewrite bool // documents are written even where they are equal

	untouched *untouched

	mayRefuse     func(bsoncore.Document) bool // see target.Collection
	documentBytes int                          // see target.Limits
}

func (ru rules) modeOf(r *record.Record) Mode {
	if r.HasGeneratedKey {
		return ModeUpsert // the ID is the loader's own
	}
	return ru.mode
}

// current is a document as the records so far have left it.
type current struct {
	doc    []byte          // nil for none
	added  []byte          // the record that made it, with the fields that later ones do not touch
	merged *document.Draft // once a record has been merged into doc
}

func (c *current) lookup(path string) bsoncore.Value {
	if c.merged != nil {
		return c.merged.Lookup(path)
	}
	value, _ := document.Lookup(c.doc, path)
	return value
}

func (c *current) bytes() []byte {
	if c.merged != nil {
		return c.merged.Append(make([]byte, 0, len(c.doc)))
	}
	return c.doc
}

var errDiffers = errors.New("a different document with this ID is stored; " +
	"to replace it give --mode upsert, and to leave it --mode insert-new")

func wouldChange(r *record.Record, to *current, mode Mode) bool {
	if mode == ModeMerge {
		return document.NewDraft(to.bytes()).Merge(document.WithIDOf(r.Doc, to.doc))
	}
	return !sameFields(to.doc, r.Doc)
}

// apply applies one record to a document, and returns the record's outcome. The error is why it is rejected.
func (ru rules) apply(r *record.Record, to *current) (record.Outcome, error) {
	mode := ru.modeOf(r)
	if to.doc != nil && !ru.untouched.isEmpty() {
		own := *r
		own.Doc = ru.untouched.without(r.Doc)
		r = &own
	}
	switch {
	case to.doc == nil && mode == ModeDelete:
		return record.Unchanged, nil
	case to.doc == nil:
		to.doc = ru.untouched.without(r.Doc)
		to.added = r.Doc
		return record.Added, nil
	case r.Restraint != nil && (mode == ModeDelete || wouldChange(r, to, mode)):
		return record.Rejected, r.Restraint
	case mode == ModeDelete:
		to.doc = nil
		return record.Changed, nil
	case mode == ModeInsertNew:
		return record.Skipped, nil
	case to.merged == nil && (mode == ModeInsert || !ru.rewrite) && sameFields(to.doc, r.Doc):
		return record.Unchanged, nil
	case mode == ModeInsert:
		return record.Rejected, errDiffers
	}
	switch isOlder, err := ru.isOlder(r, to); {
	case err != nil:
		return record.Rejected, err
	case isOlder:
		return record.Skipped, nil
	case mode == ModeUpsert:
		to.doc = document.WithIDOf(r.Doc, to.doc)
		return record.Changed, nil
	}
	if to.merged == nil {
		to.merged = document.NewDraft(to.doc)
	}
	if to.merged.Merge(document.WithIDOf(r.Doc, to.doc)) || ru.rewrite {
		return record.Changed, nil
	}
	return record.Unchanged, nil
}

func (ru rules) isOlder(r *record.Record, than *current) (bool, error) {
	if ru.newerBy == "" || r.HasGeneratedKey {
		return false, nil
	}
	stored := than.lookup(ru.newerBy)
	if stored.Type == 0 || stored.Type == bsoncore.TypeNull {
		return false, nil
	}
	offered, _ := document.Lookup(r.Doc, ru.newerBy)
	order, isComparable := document.Order(offered, stored)
	if !isComparable {
		return false, document.Errorf(ru.newerBy,
			"%.40s cannot be compared with the stored %.40s; give both one type with --type",
			extjson.Show(offered), extjson.Show(stored))
	}
	return order < 0, nil
}

func sameFields(a, b []byte) bool { return bytes.Equal(document.Body(a), document.Body(b)) }
