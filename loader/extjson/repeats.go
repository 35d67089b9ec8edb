package extjson

import (
	"bytes"
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// openField is a field of an object that is being decoded.
type openField struct {
	start int    // in the output
	hash  uint64 // of its name
}

// nameFilter is a Bloom filter over the field names of one object.
type nameFilter [filterBits / 64]uint64

const filterBits = 1024

// add reports whether a name with this hash may have been added before.
func (f *nameFilter) add(hash uint64) bool {
	word := &f[hash%filterBits/64]
	bit := uint64(1) << (hash % 64)
	seen := *word&bit != 0
	*word |= bit
	return seen
}

// mayHaveName reports whether a name with this hash may be among an object's fields. An object that
// fills its filter is left to dropRepeats, which keeps the cost linear.
func mayHaveName(fields []openField, hash uint64) bool {
	return len(fields) > filterBits || slices.ContainsFunc(fields, func(field openField) bool { return field.hash == hash })
}

// dropRepeats gives each repeated name of the object at start its first place and its last value.
func (d *Decoder) dropRepeats(start int) {
	object := bytes.Clone(d.out[start:])
	last := map[string]bsoncore.Value{}
	for field := range document.Fields(object) {
		if _, repeated := last[string(field.Name)]; repeated {
			d.values.Warnings.Add(string(field.Name), "the name is repeated in one object; the last value is kept", 1)
		}
		last[string(field.Name)] = field.Value
	}
	d.out, _ = document.Open(d.out[:start])
	for field := range document.Fields(object) {
		if value, ok := last[string(field.Name)]; ok {
			d.out = document.AppendField(d.out, field.Name, value)
			delete(last, string(field.Name))
		}
	}
	d.out = document.Close(d.out, start)
}
