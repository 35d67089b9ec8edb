package record

import (
	"hash/maphash"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

// Keying says what identifies a document, alike for records and stored documents. Its methods may be
// called at once.
type Keying struct {
	model     target.Model
	id, match []string
	placing   placing
	seed      maphash.Seed
}

// NewKeying takes the fields of --id and of --match, of which at most one is given.
func NewKeying(model target.Model, id, match []string) *Keying {
	return &Keying{model: model, id: id, match: match, placing: newPlacing(model), seed: maphash.MakeSeed()}
}

// ID returns the fields that make a document's ID.
func (k *Keying) ID() []string { return k.id }

// Match returns the fields that find a document whatever its ID.
func (k *Keying) Match() []string { return k.match }

// Fields returns whichever of the two was given.
func (k *Keying) Fields() []string { return slices.Concat(k.id, k.match) }

// Hash hashes a key. It is the same only within one run.
func (k *Keying) Hash(key []byte) uint64 { return maphash.Bytes(k.seed, key) }

// ValueOf returns the value of the key fields. Several are joined in the scratch.
func (k *Keying) ValueOf(doc []byte, scratch *[]byte) (bsoncore.Value, error) {
	fields, flag := k.id, "--id"
	if len(k.match) > 0 {
		fields, flag = k.match, "--match"
	}
	var values []bsoncore.Value
	for _, field := range fields {
		value, found := document.Lookup(doc, field)
		if len(k.match) > 0 && strings.Contains(field, ".") { // a query cannot name a field with a dot in it
			value = bsoncore.Document(doc).Lookup(strings.Split(field, ".")...)
		}
		if !found || value.Type == 0 || value.Type == bsoncore.TypeNull {
			return value, document.Errorf(field,
				"the record lacks it or it is null, but %s needs it; check the name and its case", flag)
		}
		if len(fields) == 1 {
			return value, nil
		}
		values = append(values, value)
	}
	joined, kind, err := k.model.JoinID((*scratch)[:0], fields, values)
	*scratch = joined
	return bsoncore.Value{Type: kind, Data: joined}, err
}

// AppendKey appends the key of a value that documents are fetched by.
func (k *Keying) AppendKey(dst []byte, value bsoncore.Value) ([]byte, error) {
	return k.model.AppendKey(dst, value)
}

// StoredLookup returns the value that a stored document is fetched by.
func (k *Keying) StoredLookup(doc []byte) (bsoncore.Value, error) {
	if len(k.match) == 0 {
		return document.ID(doc), nil
	}
	return k.ValueOf(doc, new([]byte))
}

// AppendStoredKey appends the key of a stored document.
func (k *Keying) AppendStoredKey(dst, doc []byte) ([]byte, error) {
	value, err := k.StoredLookup(doc)
	if err != nil {
		return dst, err
	}
	return k.AppendKey(dst, value)
}
