package spool

import (
	"cmp"
	"iter"
	"slices"
)

// Index finds a Spool's entries by a hash, in 16 bytes each. It has many small parts, so that growing
// never needs a second copy of the whole.
type Index [1 << 10][]Place

// Place is where an entry with some hash is.
type Place struct {
	Hash   uint64
	Offset int64
}

// Add notes an entry.
func (x *Index) Add(hash uint64, offset int64) {
	x[hash>>54] = append(x[hash>>54], Place{Hash: hash, Offset: offset})
}

// Sort must come between the last Add and the first Find or Groups.
func (x *Index) Sort() {
	for _, part := range x {
		slices.SortFunc(part, func(a, b Place) int {
			return cmp.Or(cmp.Compare(a.Hash, b.Hash), cmp.Compare(a.Offset, b.Offset))
		})
	}
}

// Find returns the places with a hash, in the order of their entries.
func (x *Index) Find(hash uint64) []Place {
	part := x[hash>>54]
	first, _ := slices.BinarySearchFunc(part, hash, func(p Place, hash uint64) int { return cmp.Compare(p.Hash, hash) })
	end := first
	for end < len(part) && part[end].Hash == hash {
		end++
	}
	return part[first:end]
}

// Groups yields what Find would return for each hash.
func (x *Index) Groups() iter.Seq[[]Place] {
	return func(yield func([]Place) bool) {
		for _, part := range x {
			for len(part) > 0 {
				group := x.Find(part[0].Hash)
				if !yield(group) {
					return
				}
				part = part[len(group):]
			}
		}
	}
}
