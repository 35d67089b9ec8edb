package sweep

import "slices"

// keySet holds the hashes of a run's keys, in 8 bytes each. A collision can only spare a document.
// It has many small parts so that growing never needs a second copy of the whole.
type keySet [1 << 10][]uint64

func (s *keySet) add(hash uint64) { s[hash>>54] = append(s[hash>>54], hash) }

// sort must come between the last add and the first has.
func (s *keySet) sort() {
	for _, part := range s {
		slices.Sort(part)
	}
}

func (s *keySet) has(hash uint64) bool {
	_, found := slices.BinarySearch(s[hash>>54], hash)
	return found
}
