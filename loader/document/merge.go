package document

import (
	"bytes"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// Draft is a document that others are merged into, each in time that goes by its own size. It points
// into them all.
type Draft struct {
	fields []draftField
	// Documents of one collection mostly share their order, so a name is first sought after the last found.
	next     int
	searches int
	byName   map[string]int
}

type draftField struct {
	name   []byte
	value  bsoncore.Value
	object *Draft // takes the place of the value once that has been opened
}

// NewDraft starts from a document.
func NewDraft(doc []byte) *Draft {
	const usualFields = 16
	d := &Draft{fields: make([]draftField, 0, usualFields)}
	for field := range Fields(doc) {
		d.fields = append(d.fields, draftField{name: field.Name, value: field.Value})
	}
	return d
}

func (d *Draft) find(name []byte) *draftField {
	at := d.next
	if at >= len(d.fields) || !bytes.Equal(d.fields[at].name, name) {
		at = d.search(name)
	}
	if at < 0 {
		return nil
	}
	d.next = at + 1
	return &d.fields[at]
}

// search goes through the fields until it has done so often enough for a map to pay.
func (d *Draft) search(name []byte) int {
	const mostSearches = 16
	d.searches++
	if d.searches <= mostSearches {
		for i := range d.fields {
			if bytes.Equal(d.fields[i].name, name) {
				return i
			}
		}
		return -1
	}
	if d.byName == nil {
		d.byName = make(map[string]int, len(d.fields))
		for i, field := range d.fields {
			d.byName[string(field.name)] = i
		}
	}
	if at, found := d.byName[string(name)]; found {
		return at
	}
	return -1
}

func (d *Draft) add(field Field) {
	if d.byName != nil {
		d.byName[string(field.Name)] = len(d.fields)
	}
	d.fields = append(d.fields, draftField{name: field.Name, value: field.Value})
}

func (f *draftField) open() *Draft {
	if f.object == nil {
		f.object = NewDraft(f.value.Data)
	}
	return f.object
}

func (f *draftField) current() bsoncore.Value {
	if f.object == nil {
		return f.value
	}
	return Object(f.object.Append(nil))
}

func bothObjects(a, b bsoncore.Value) bool {
	return a.Type == bsoncore.TypeEmbeddedDocument && b.Type == bsoncore.TypeEmbeddedDocument
}

// Merge lays a document over the draft, and reports whether that changed it. Objects merge deeply, all
// else is replaced, and new fields go last, in the order of their names. That is how MongoDB adds them.
func (d *Draft) Merge(doc []byte) (changed bool) { return d.merge(doc, true) }

func (d *Draft) merge(doc []byte, sortsNewFields bool) (changed bool) {
	var added []Field
	d.next = 0
	for field := range Fields(doc) {
		switch own := d.find(field.Name); {
		case own == nil:
			added = append(added, field)
		case own.object == nil && own.value.Equal(field.Value):
		case bothObjects(own.value, field.Value):
			changed = own.open().merge(field.Value.Data, sortsNewFields) || changed
		default:
			own.value, own.object = field.Value, nil
			changed = true
		}
	}
	if sortsNewFields {
		slices.SortFunc(added, func(a, b Field) int { return bytes.Compare(a.Name, b.Name) })
	}
	for _, field := range added {
		d.add(field)
	}
	return changed || len(added) > 0
}

// Get returns the value that these names lead to, or the zero value.
func (d *Draft) Get(names ...string) bsoncore.Value {
	switch field := d.find([]byte(names[0])); {
	case field != nil && len(names) == 1:
		return field.current()
	case field != nil && field.value.Type == bsoncore.TypeEmbeddedDocument:
		return field.open().Get(names[1:]...)
	}
	return bsoncore.Value{}
}

// Lookup returns the value at a user's dotted path, by the rule of the function Lookup, or the zero value.
func (d *Draft) Lookup(path string) bsoncore.Value {
	value := d.Get(path)
	first, rest, dotted := strings.Cut(path, ".")
	if value.Type != 0 || !dotted {
		return value
	}
	if parent := d.find([]byte(first)); parent != nil && parent.value.Type == bsoncore.TypeEmbeddedDocument {
		return parent.open().Lookup(rest)
	}
	return value
}

// Append appends the document as it now is.
func (d *Draft) Append(dst []byte) []byte {
	dst, start := Open(dst)
	for _, field := range d.fields {
		dst = AppendHeader(dst, field.value.Type, field.name)
		if field.object != nil {
			dst = field.object.Append(dst)
		} else {
			dst = append(dst, field.value.Data...)
		}
	}
	return Close(dst, start)
}

// AppendMerged appends base with patch laid over it, as Draft.Merge does, but with new fields in their own order.
func AppendMerged(dst, base, patch []byte) []byte {
	draft := NewDraft(base)
	draft.merge(patch, false)
	return draft.Append(dst)
}
