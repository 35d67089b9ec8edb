package commit

import (
	"sync/atomic"

	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/target"
)

// Compare says when stored documents are read so that only changes are written.
type Compare string

// The choices of Compare.
const (
	CompareAuto   Compare = "auto"
	CompareAlways Compare = "always"
	CompareNever  Compare = "never"
	CompareDigest Compare = "digest" // as CompareAuto, for the records that are not recognized
)

// approach is how a batch finds out what to write.
type approach int32

const (
	// reading fetches every stored document.
	reading approach = iota
	// creating takes each document to be new. A conflict corrects that, so it needs no sample.
	creating
	// overwriting writes unread, where the mode allows.
	overwriting
	// sampling reads a few, and they choose the approach for the rest.
	sampling
)

const (
	sampleEvery = 64
	// Below this many documents, at the start of a run, reading them all costs next to nothing.
	smallBatch = 256
	// A failed insert costs MongoDB 17 reads (31 µs against 1.8), so creating pays only while fewer
	// than one in that many fail.
	failedCreateCost = 17
)

// findings count what reading found.
type findings struct{ absent, equal, different int }

func (f *findings) add(present, differs bool) {
	switch {
	case !present:
		f.absent++
	case differs:
		f.different++
	default:
		f.equal++
	}
}

// strategy leaves reading out while it does not pay, and brings it back when it does.
type strategy struct {
	fixed    bool
	readCost float64 // 0 where documents may not be written unread
	approach atomic.Int32
	tried    atomic.Bool
}

func newStrategy(
	settings Settings, keying *record.Keying, limits target.Limits, found target.Collection, apart *untouched,
) *strategy {
	s := &strategy{}
	start := reading
	deletes := settings.Mode == ModeDelete
	generatesIDs := len(keying.Fields()) == 0 && !deletes
	mayOverwrite := settings.Mode == ModeUpsert && settings.NewerBy == "" && (!settings.SparesOthers || limits.MasksWrites) ||
		generatesIDs
	mayOverwrite = mayOverwrite && apart.isEmpty()
	switch {
	case settings.ReadsAll, settings.Compare == CompareAlways, settings.InOrder, len(keying.Match()) > 0, found.LooseIDs:
		s.fixed = true
	case settings.Compare == CompareNever && (deletes || mayOverwrite && !found.Empty):
		s.fixed, start = true, overwriting
	case deletes:
		s.fixed = true
	case found.Empty:
		start = creating
	case limits.ReadCost > 0:
		start = sampling
	}
	if mayOverwrite {
		s.readCost = limits.ReadCost
	}
	s.approach.Store(int32(start))
	return s
}

func (s *strategy) current(documents int) approach {
	now := approach(s.approach.Load())
	if now == sampling && documents < smallBatch && !s.tried.Load() {
		return reading
	}
	return now
}

// choose returns the cheapest approach for documents like those found.
func (s *strategy) choose(found findings) approach {
	present := found.equal + found.different
	switch {
	case present == 0:
		return creating
	case float64(found.equal) < s.readCost*float64(present+found.absent):
		return overwriting
	}
	return reading
}

func (s *strategy) afterSample(found findings) approach {
	s.afterReading(found)
	return s.choose(found)
}

func (s *strategy) afterReading(found findings) {
	if s.fixed || found == (findings{}) {
		return
	}
	next := s.choose(found)
	if next == overwriting {
		next = sampling // overwriting shows nothing, so each batch must earn it anew
	}
	s.approach.Store(int32(next))
	s.tried.Store(true)
}

func (s *strategy) afterWriting(writes, conflicts int) {
	if !s.fixed && conflicts*failedCreateCost > writes {
		s.approach.CompareAndSwap(int32(creating), int32(reading))
	}
}
