package testlife

import (
	"fmt"
	"maps"
	"slices"
)

// record has a value that no other record has.
type record struct {
	key, value int
	isBroken   bool
	appliedAt  int // by the oracle's clock
}

func (r record) line() string {
	if r.isBroken {
		return fmt.Sprintf("broken-%d.", r.value)
	}
	return fmt.Sprintf(`{"k":%d,"v":%d}`, r.key, r.value)
}

// part is one delivery, as the operator thinks of it.
type part struct {
	position int // its day, its index, or its turn among plain files
	path     string
	records  []record
	copies   []string
	isGone   bool // cleaned away

	applied   int   // how many of its records are in, from the first
	appliedAt int   // by the oracle's clock; 0 for never
	values    []int // of its documents, if they have no keys
	mayBeIn   bool  // some run has set out to load it
	isChanged bool  // since then
	isRewrite bool  // and not only by growing
}

func (p *part) isDue() bool { return !p.isGone && p.applied < len(p.records) }

// oracle is the collection as it should be.
type oracle struct {
	isKeyed   bool
	tag       int            // a setting that every document shows
	docs      map[int]string // by key, or by value
	writtenAt map[int]int
	clock     int
	// outsideAt is when something that the job does not name last wrote.
	outsideAt int
}

func newOracle(isKeyed bool) *oracle {
	return &oracle{isKeyed: isKeyed, docs: map[int]string{}, writtenAt: map[int]int{}}
}

func (o *oracle) put(p *part, r record) {
	id := r.key
	if !o.isKeyed {
		id, p.values = r.value, append(p.values, r.value)
	}
	o.docs[id], o.writtenAt[id] = fmt.Sprintf(`{"k":%d,"v":%d,"tag":%d}`, r.key, r.value, o.tag), r.appliedAt
}

// apply loads what is due of a part.
func (o *oracle) apply(p *part) {
	if p.isRewrite {
		for _, value := range p.values {
			delete(o.docs, value)
		}
	}
	for i := p.applied; i < len(p.records); i++ {
		o.clock++
		p.records[i].appliedAt = o.clock
		if !p.records[i].isBroken {
			o.put(p, p.records[i])
		}
	}
	p.applied, p.appliedAt, p.mayBeIn, p.isChanged, p.isRewrite = len(p.records), o.clock, true, false, false
}

// applyInOrder loads what is due. Where the order matters, all that follows is loaded again.
func (o *oracle) applyInOrder(parts []*part, orderMatters bool) {
	isAfterOne := false
	for _, p := range parts {
		if isAfterOne && orderMatters {
			p.applied = 0
		}
		if p.isDue() {
			o.apply(p)
			isAfterOne = true
		}
	}
}

// mend loads a broken record as it should have been, unless a later one has its key.
func (o *oracle) mend(p *part, r record) {
	if !o.isKeyed || o.writtenAt[r.key] <= r.appliedAt {
		o.put(p, r)
	}
}

// noteOutsideWrite is for another job, and for an undo. After either, a file that is delivered again is loaded again.
func (o *oracle) noteOutsideWrite() {
	o.clock++
	o.outsideAt = o.clock
}

func (o *oracle) empty() {
	clear(o.docs)
	clear(o.writtenAt)
}

func (o *oracle) documents() []string { return slices.Collect(maps.Values(o.docs)) }
