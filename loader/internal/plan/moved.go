package plan

import (
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/docload/docload/internal/codec"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/source"
)

func (p *planner) matchContents(steps []*Step, probes []Probe, owners owners) error {
	beginnings := make([]ledger.Beginning, len(steps))
	for i, step := range steps {
		beginnings[i] = ledger.Beginning{Milestones: probes[i].Milestones, Modified: step.File.Stamp.Modified}
	}
	candidates, err := p.past.ByBeginning(beginnings)
	if err != nil {
		return err
	}
	for i, step := range steps {
		if err := p.matchContent(step, candidates[i], owners); err != nil {
			return err
		}
	}
	return nil
}

// matchContent judges a file whose records may be known under another name.
//
//	evidence                                                   it is
//	another day or index of a series, or another partition     a new delivery
//	the old name has lost it; the same inode or time,
//	or the old name with a suffix                              the same delivery, moved
//	anything else, without IDs                                 a copy: see --if-seen
//	with keys: a twin of the same base name has vanished,
//	and other files were loaded since                          a copy
//	anything else                                              a new delivery
func (p *planner) matchContent(step *Step, candidates []*ledger.Delivery, owners owners) error {
	file := step.File
	position := ledger.PositionOf(step.File)
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(d *ledger.Delivery) bool {
		isElsewhereInSeries := position != "" && d.Position != "" && position != d.Position
		isInOtherPartition := source.AreInOtherPartitions(d.Name, file.Identity)
		return isElsewhereInSeries || isInOtherPartition || d.Name == file.Identity || !d.HasSelection(p.job.Selection)
	})
	for _, d := range candidates {
		if !mayBeMoved(d, file) || owners[d.Number] != nil {
			continue
		}
		content, isVacated, err := p.compareWithOrigin(d, file)
		if err != nil {
			return err
		}
		if isVacated {
			step.adopt(d, content, owners)
			return nil
		}
	}
	if p.job.IfSeen == history.Load || p.job.Prune {
		return nil
	}
	for _, d := range candidates {
		if isCopy, err := p.matchCopy(step, d, owners); isCopy || err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) matchCopy(step *Step, d *ledger.Delivery, owners owners) (isCopy bool, err error) {
	wouldDouble := step.NeedsIDs && (d.Reserved > 0 || owners[d.Number] != nil)
	mayUndo := !step.NeedsIDs && !d.IsCleared() && owners[d.Number] == nil && baseName(d.Name) == baseName(step.File.Identity)
	if !wouldDouble && !mayUndo {
		return false, nil
	}
	content, isVacated, err := p.compareWithOrigin(d, step.File)
	isVacated = isVacated && owners[d.Number] == nil
	if err != nil || content != same && !isVacated {
		return false, err
	}
	if mayUndo {
		wroteSince, err := p.lastWriteOutside(numbers.Between(d.Number, d.Number), d.Sequence)
		if err != nil || content != same || !isVacated || !wroteSince(d) {
			return false, err
		}
	}
	switch {
	case p.job.IfSeen != history.Skip:
		step.isCopy = true
		step.Other = d
		step.hasMore = content != same
	case isVacated || d.IsUnfinished() && owners[d.Number] == nil:
		step.adopt(d, content, owners)
	default:
		step.isCopy = true
		step.Other = d
		step.Found = nil
		step.Action = Withdraw
		step.Reason = reasonCopy
	}
	return true, nil
}

// promoteCopy gives a copy that was left out its original's delivery, if that has lost both its
// documents and its file.
func (p *planner) promoteCopy(step *Step, owners owners) error {
	copied := step.Found
	isSkippedCopy := copied != nil && copied.CopyOf != 0 && copied.State == history.Withdrawn && step.content == same
	if !isSkippedCopy || !copied.IsCleared() || owners[copied.CopyOf] != nil {
		return nil
	}
	d, err := p.past.ByNumber(copied.CopyOf)
	if err != nil || d == nil || !d.IsCleared() {
		return err
	}
	origin, err := p.files.Look(d.Name)
	if origin != nil || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	if err != nil {
		return err
	}
	content, err := p.compare(d, step.File)
	step.adopt(d, content, owners)
	return err
}

// adopt gives a file a delivery that had another name.
func (s *Step) adopt(d *ledger.Delivery, content contentMatch, owners owners) {
	if s.Found != nil && s.Found.IsBlank() {
		s.Other = s.Found
	}
	s.Found, s.content = d, content
	owners.take(d, s)
}

// compareWithOrigin also reports whether the file has the delivery, and the delivery's name no longer has.
func (p *planner) compareWithOrigin(d *ledger.Delivery, file *source.File) (_ contentMatch, isVacated bool, err error) {
	content, err := p.compare(d, file)
	if err != nil || content == different {
		return different, false, err
	}
	origin, err := p.files.Look(d.Name)
	if errors.Is(err, errors.ErrUnsupported) {
		return content, false, nil
	}
	if err != nil || origin == nil {
		return content, err == nil, err
	}
	atOrigin, err := p.compare(d, origin)
	return content, err == nil && atOrigin == different, err
}

// HasMovedTo reports whether one of some files has a delivery now. A file that cannot be read has not.
func HasMovedTo(d *ledger.Delivery, candidates []*source.File, files Files) bool {
	p := planner{files: files}
	return !d.IsBlank() && slices.ContainsFunc(candidates, func(file *source.File) bool {
		if !mayBeMoved(d, file) {
			return false
		}
		content, err := p.compare(d, file)
		return err == nil && content != different
	})
}

func mayBeMoved(d *ledger.Delivery, file *source.File) bool {
	return isSameFile(d.Stamp, file.Stamp) || strings.HasPrefix(file.Identity, d.Name)
}

// isSameFile reports whether a file has a delivery's inode or its modification time. Some programs keep
// only the seconds of that.
func isSameFile(stored ledger.Stamp, now source.Stamp) bool {
	if now.Inode != 0 && stored.Inode == int64(now.Inode) && (stored.Born == now.Born || stored.Born == 0) {
		return true
	}
	const second = int64(time.Second)
	return now.Modified != 0 && (now.Modified == stored.Modified || now.Modified == stored.Modified/second*second)
}

func baseName(identity string) string {
	return codec.TrimExtension(path.Base(filepath.ToSlash(identity)))
}
