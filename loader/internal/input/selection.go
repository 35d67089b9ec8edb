package input

import (
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/loader/source"
)

// Subset picks items by their place among those of all of a run's files, for --skip and --limit.
// Unless it is whole, only one goroutine may use it.
type Subset struct{ skip, limit, seen int64 }

// NewSubset passes over some items, and then takes up to a limit. A limit of 0 takes all the rest.
func NewSubset(skip, limit int64) *Subset { return &Subset{skip: skip, limit: limit} }

// IsWhole reports whether it takes every item.
func (s *Subset) IsWhole() bool { return s.skip == 0 && s.limit == 0 }

// IsFull reports whether it takes no more.
func (s *Subset) IsFull() bool { return s.limit > 0 && s.seen >= s.skip+s.limit }

// PassOver counts items that an earlier run has dealt with.
func (s *Subset) PassOver(items int64) {
	if !s.IsWhole() {
		s.seen += items
	}
}

// Takes counts the next item, and reports whether it is taken.
func (s *Subset) Takes() bool {
	if s.IsWhole() {
		return true
	}
	s.seen++
	return s.seen > s.skip
}

// ShardOf returns which of several workers loads a file. It deals a numbered series out in turn, and
// other files by a hash, so adding a file moves no other.
func ShardOf(f *source.File, workers int) int {
	series, turn := f.Identity, uint64(0)
	if f.Index != nil {
		digits := strconv.FormatInt(*f.Index, 10)
		if before, after, found := strings.CutLast(series, digits); found {
			series = strings.TrimRight(before, "0") + after
			turn = uint64(*f.Index)
		}
	}
	return int((xxh3.HashString(series)>>1 + turn) % uint64(max(workers, 1)))
}
