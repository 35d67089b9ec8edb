package extjson

import (
	"bytes"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// nameFilter is a Bloom filter over the field names of one object.
type nameFilter [4]uint64

// add reports whether the name may have been added before.
func (f *nameFilter) add(name []byte) bool {
	hash := byte(len(name))
	if len(name) > 0 {
		hash += name[0]*7 + name[len(name)/2]*29 + name[len(name)-1]*101
	}
	word, bit := &f[hash>>6], uint64(1)<<(hash&63)
	seen := *word&bit != 0
	*word |= bit
	return seen
}

// mayHaveField reports whether the name at the end of the output may repeat one of the open object.
// A wide object is left to dropRepeats, which keeps the cost linear.
func (d *Decoder) mayHaveField(first, header int) bool {
	const mostToSearch = 64
	earlier := d.starts[first:]
	if len(earlier) > mostToSearch {
		return true
	}
	terminatedName := d.out[header+1:]
	for _, start := range earlier {
		if bytes.HasPrefix(d.out[start+1:], terminatedName) {
			return true
		}
	}
	return false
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
