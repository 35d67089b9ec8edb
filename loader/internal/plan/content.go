package plan

import (
	"math/bits"
	"slices"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/source"
)

// Marks reads a file and calls visit with the mark after each record, until visit returns false.
type Marks func(file source.File, visit func(input.Mark) bool) error

// likeness says how a file's content stands to what its entry has settled.
type likeness int

const (
	same       likeness = iota // or, if unfinished, the same as far as it was loaded
	grown                      // the same records, then more
	lastMended                 // the same but for the last, which was rejected
	different
	appendedBefore // equal to an earlier content whose documents were kept
)

// compare reads no more of the file than it must, and none if the stamp vouches for it.
func compare(e *ledger.Entry, file source.File, marks Marks) (likeness, error) {
	if e.Stamp.Trusted && e.Stamp.Version == file.Stamp.Version {
		return same, nil
	}
	if e.State == history.Partial && e.LastGenerated > e.Watermark.Records {
		return different, nil // it has documents beyond what its digest can vouch for
	}
	var last input.Mark
	result := different
	if e.Watermark.Records == 0 {
		result = same
	}
	err := marks(file, func(m input.Mark) bool {
		last = m
		milestone := bits.Len64(uint64(m.Records)) - 1
		switch {
		case m == e.Watermark:
			result = same
		case m.Records > e.Watermark.Records:
			if result == same && e.State == history.Loaded {
				result = grown
			}
			return len(e.Appended) > 0 && result == different
		case e.BeforeReject != nil && m == input.Mark{Records: e.Watermark.Records - 1, Digest: *e.BeforeReject}:
			result = lastMended
		case ledger.IsMilestone(m) && milestone < len(e.Milestones) && m.Digest != e.Milestones[milestone]:
			return len(e.Appended) > 0
		}
		return true
	})
	if result == different && slices.Contains(e.Appended, last) {
		result = appendedBefore
	}
	return result, err
}
