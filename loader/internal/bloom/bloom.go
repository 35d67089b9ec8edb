// Package bloom remembers any number of hashes in a fixed room.
package bloom

import "sync"

// With these, 8 MiB take one new entry in 100,000 for a known one after a million, and one in 25 after ten million.
const (
	bits   = 1 << 26
	probes = 4
)

// frontBits fit in a core's cache. While there are few entries, they answer for most other hashes.
const frontBits = 1 << 18

// Filter may take a new hash for a known one, but never the other way round. The zero value is empty, and
// may be used from many goroutines at once.
type Filter struct {
	mu           sync.Mutex
	words, front []uint64 // made with the first entry
}

// Add reports whether the hash may have been added before.
func (f *Filter) Add(hash uint64) (mayBeKnown bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.words == nil {
		f.words = make([]uint64, bits/64)
		f.front = make([]uint64, frontBits/64)
	}
	f.front[hash%frontBits/64] |= 1 << (hash % 64)
	mayBeKnown = true
	for probe := range uint64(probes) {
		word, mask := f.bit(hash, probe)
		mayBeKnown = mayBeKnown && *word&mask != 0
		*word |= mask
	}
	return mayBeKnown
}

// MayHave reports whether the hash may have been added.
func (f *Filter) MayHave(hash uint64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.words == nil || f.front[hash%frontBits/64]&(1<<(hash%64)) == 0 {
		return false
	}
	for probe := range uint64(probes) {
		if word, mask := f.bit(hash, probe); *word&mask == 0 {
			return false
		}
	}
	return true
}

func (f *Filter) bit(hash, probe uint64) (word *uint64, mask uint64) {
	bit := (hash + probe*(hash>>32|1)) % bits
	return &f.words[bit/64], 1 << (bit % 64)
}
