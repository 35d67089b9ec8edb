package record

import (
	"cmp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
	"github.com/docload/docload/loader/target"
)

// placing says where in a tree of collections a record goes.
type placing struct {
	collection func() string // empty if a preview does not know it
	nests      bool
	steps      []string // of a pattern with placeholders, or nil
}

func newPlacing(model target.Model) placing {
	pattern := model.Limits().Path
	p := placing{collection: func() string { return string(pattern) }, nests: pattern != ""}
	if named, hasName := model.(interface{ Name() string }); hasName && !p.nests {
		p.collection = named.Name
	}
	if len(pattern.Fields()) > 0 {
		p.steps = pattern.Steps()
	}
	return p
}

// HasPattern reports whether fields choose each record's collection.
func (k *Keying) HasPattern() bool { return k.placing.steps != nil }

// IsScanned reports whether a scan of the target meets the document with an ID. It leaves out the
// subcollections of a plain collection.
func (k *Keying) IsScanned(id bsoncore.Value) bool {
	_, isPath := document.AsPath(id)
	return !isPath || k.HasPattern()
}

// TakePath returns a record without the fields that name its place, and the ID that those give it. That
// has no type unless the place is in a subcollection.
func (k *Keying) TakePath(record []byte) (_ []byte, id bsoncore.Value, err error) {
	if !document.MayHavePath(record) {
		return record, id, nil
	}
	given, _ := document.Get(record, document.PathField)
	if stored, isLiteral := document.SoleField(given, document.LiteralField); isLiteral {
		return document.AppendWith(nil, record, document.PathField, stored), id, nil
	}
	path, _ := given.StringValueOK()
	steps := strings.Split(path, "/")
	isPath := len(steps)%2 == 0 && !slices.Contains(steps, "")
	switch {
	case given.Type == 0, !k.placing.nests && (!isPath || len(steps) == 2): // there it is a field like any other
		return record, id, nil
	case !isPath:
		return nil, id, document.Errorf(document.PathField,
			"it must be the path of a document, such as customers/c1/orders/o7; mend it, or --omit it")
	case len(k.match) > 0:
		return nil, id, document.Errorf(document.PathField,
			"a document of a subcollection is found by its path; leave --match out")
	}
	local := document.String(steps[len(steps)-1])
	if own, hasOwn := document.OwnID(record); hasOwn && !own.Equal(local) && extjson.Show(own) != local.StringValue() {
		return nil, id, document.Errorf(document.PathField, "it ends in %.80q, but _id is %.80s; make them agree, or --omit one",
			local.StringValue(), extjson.Show(own))
	}
	root, _ := document.Get(record, document.RootField)
	record = document.Without(record, [][]string{{document.PathField}, {document.RootField}})
	if !k.HasPattern() {
		collection, below := k.placing.moved(path, root)
		if !strings.Contains(below, "/") {
			return document.AppendWith(nil, record, document.IDField, local), id, nil
		}
		if slices.ContainsFunc(k.id, func(field string) bool { return field != document.IDField }) {
			return nil, id, document.Errorf(document.PathField, "its parent would get another ID, and so lose it; leave --id out")
		}
		path = collection + "/" + below
	}
	return record, pathID(path), nil
}

// moved parts a path into the collection that is being loaded and what is below that. A tree that was
// exported from another collection moves to this one.
func (p placing) moved(path string, root bsoncore.Value) (collection, below string) {
	exported, _ := root.StringValueOK()
	first, _, _ := strings.Cut(path, "/")
	for _, from := range []string{exported, p.collection(), first} {
		if below, isBelow := strings.CutPrefix(path, from+"/"); isBelow {
			return cmp.Or(p.collection(), from), below
		}
	}
	return "", "" // every path begins with its first step
}

func pathID(path string) bsoncore.Value {
	return document.Object(document.AppendPathID(nil, []byte(path)))
}

// Place returns the ID of a record that has a local ID, in the collection which the pattern gives it.
func (k *Keying) Place(record []byte, local bsoncore.Value) (_ bsoncore.Value, err error) {
	path := make([]byte, 0, 128)
	for place, step := range k.placing.steps {
		field, isField := target.FieldOf(step, place)
		if !isField {
			path = append(append(path, step...), '/')
			continue
		}
		value, _ := document.Lookup(record, field)
		if value.Type == 0 || value.Type == bsoncore.TypeNull {
			return local, document.Errorf(field,
				"the record lacks it or it is null, but the collection's path needs it; check the name and its case")
		}
		if path, err = k.appendStep(path, value); err != nil {
			return local, document.Under(field, err)
		}
		path = append(path, '/')
	}
	if path, err = k.appendStep(path, local); err != nil {
		return local, document.Under(cmp.Or(strings.Join(k.id, ","), document.IDField), err)
	}
	return pathID(string(path)), nil
}

// appendStep appends a value as the name of one document.
func (k *Keying) appendStep(path []byte, value bsoncore.Value) ([]byte, error) {
	if document.IsContainer(value) {
		return nil, document.Errorf("", "a document's name cannot be made of this %s; name a field that holds text or a number",
			document.Kind(value))
	}
	return k.model.AppendKey(path, value)
}
