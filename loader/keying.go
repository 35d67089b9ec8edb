package loader

import (
	"hash/maphash"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// keying says what identifies a document, alike for records and stored documents.
type keying struct {
	model     Model
	id, match []string
	seed      maphash.Seed
}

func (k *keying) hash(key []byte) uint64 { return maphash.Bytes(k.seed, key) }

// valueOf returns the value of the key fields. Several are joined in the scratch.
func (k *keying) valueOf(doc []byte, scratch *[]byte) (bsoncore.Value, error) {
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
			return value, document.Errorf(field, "the record lacks it or it is null, but %s needs it; check the name and its case", flag)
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

// appendStoredKey appends the key of a stored document.
func (k *keying) appendStoredKey(dst, doc []byte) ([]byte, error) {
	if len(k.match) == 0 {
		return k.model.AppendKey(dst, document.ID(doc))
	}
	value, err := k.valueOf(doc, new([]byte))
	if err != nil {
		return dst, err
	}
	return k.model.AppendKey(dst, value)
}
