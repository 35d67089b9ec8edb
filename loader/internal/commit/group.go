package commit

import (
	"iter"

	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/target"
)

// group is the records of one batch that share a key. Those from first up to rest make its present write.
type group struct {
	first, rest *record.Record
	write       target.Write // Op is 0 if there is nothing to write

	wasRead   bool
	conflicts int  // of its Creates
	oneByOne  bool // the server has refused what its records add up to
}

func newGroups(firsts []*record.Record) []*group {
	values := make([]group, len(firsts))
	groups := make([]*group, len(firsts))
	for i, first := range firsts {
		values[i].first, groups[i] = first, &values[i]
	}
	return groups
}

// nextRound returns the groups that have records left, moved on to those.
func nextRound(groups []*group) (unfinished []*group) {
	for _, g := range groups {
		if g.rest != nil {
			*g = group{first: g.rest, oneByOne: g.oneByOne}
			unfinished = append(unfinished, g)
		}
	}
	return unfinished
}

func (g *group) records() iter.Seq[*record.Record] {
	return func(yield func(*record.Record) bool) {
		for r := g.first; r != g.rest && yield(r); {
			r = r.Next
		}
	}
}

func (g *group) isCreate() bool { return g.write.Op == target.Create }

// takeOutcome looks at the reply to its write. It reports false if the group must be decided again.
func (g *group) takeOutcome() (isFinal bool) {
	switch kind := target.KindOf(g.write.Err); {
	case kind == target.Conflict && g.isCreate():
		g.conflicts++
		return false
	case kind == target.Conflict:
		return false
	case kind == target.Refused && g.isCreate() && !g.wasRead: // there may be a document, and then no need to create one
		return false
	case kind == target.Refused:
		return g.blame()
	}
	return true
}

// blame rejects the record whose write was refused. If several were folded into that write it reports
// false, and has them written one by one.
func (g *group) blame() (isFinal bool) {
	if g.first.Next != g.rest && !g.oneByOne {
		g.oneByOne = true
		return false
	}
	for r := range g.records() {
		if r.IsWritten() {
			r.Reject(g.write.Err)
		}
	}
	g.write = target.Write{}
	return true
}

func (g *group) rejectAll(reason error) {
	g.write, g.rest = target.Write{}, nil
	for r := range g.records() {
		r.Reject(reason)
	}
}
