package plan

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"unique"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/source"
)

// contentMatch says how a file's content stands to what a delivery has seen.
type contentMatch uint8

const (
	same       contentMatch = iota // or, if unfinished, the same as far as it was seen
	grown                          // the same records, then more
	lastMended                     // the same but for the last, which was rejected
	different
)

func hasUnchangedStamp(d *ledger.Delivery, file *source.File) bool {
	return d.Stamp.Trusted && d.Name == file.Identity && d.Stamp.Version == ledger.StampOf(file.Stamp).Version
}

// compare reads no more of the file than it must, and none if the stamp vouches for it.
func (p *planner) compare(d *ledger.Delivery, file *source.File) (contentMatch, error) {
	if hasUnchangedStamp(d, file) || d.IsSeenInPart() && d.IsBlank() {
		return same, nil
	}
	result, err := compareMarks(d, file, p.files.Marks)
	_, isQuestion := errors.AsType[*usage.Question](err)
	if err != nil && !isQuestion || err == nil && result != different {
		return result, err
	}
	// Marks depend on how a file is cut into records. One that was loaded before a convention was known
	// has not changed, and must stay skipped.
	if d.State == history.Loaded && !p.job.Force && !p.job.Prune && d.Settings == p.job.Settings && !d.IsCleared() {
		if verbatim, err := compareMarks(d, file, p.files.VerbatimMarks); err == nil && verbatim == same {
			return same, nil
		}
	}
	return different, err
}

func compareMarks(
	d *ledger.Delivery, file *source.File, marks func(*source.File, func(input.Mark) bool) error,
) (contentMatch, error) {
	// Of an unfinished delivery the head may be all that is known.
	seen, beforeReject := d.Watermark, d.BeforeReject
	if d.IsSeenInPart() && seen.Records == 0 {
		seen = d.Head
	}
	result := different
	if seen.Records == 0 {
		result = same
	}
	err := marks(file, func(m input.Mark) bool {
		milestone := bits.Len64(uint64(m.Records)) - 1
		switch {
		case m == seen:
			result = same
		case m.Records > seen.Records:
			mayBeCutByLimit := d.Filter != "" && d.Stamp.Delivery == ledger.StampOf(file.Stamp).Delivery
			if result == same && !d.IsSeenInPart() && !mayBeCutByLimit {
				result = grown
			}
			return false
		case beforeReject != nil && m == input.Mark{Records: seen.Records - 1, Digest: *beforeReject}:
			result = lastMended
		case ledger.IsMilestone(m) && milestone < len(d.Milestones) && m.Digest != d.Milestones[milestone]:
			return false
		}
		return true
	})
	if err != nil {
		return different, usage.About(file.Name, err)
	}
	return result, nil
}

// probe reads the start of some files, a few hundred at a time, and calls then with each part.
func (p *planner) probe(steps []*Step, then func([]*Step, []Probe) error) error {
	const atOnce = 500
	for part := range slices.Chunk(steps, atOnce) {
		probes := p.files.Probe(filesOf(part))
		for i, step := range part {
			probe := probes[i]
			step.isProbed = true
			step.NeedsIDs = probe.NeedsIDs
			step.Err = probe.Err
			step.columns = unique.Make(strings.Join(probe.Columns, "\n"))
			if probe.Err != nil && step.Found != nil && step.content != different {
				step.Head = step.Found.Head
			}
			if len(probe.Milestones) > 0 {
				step.Head = probe.Milestones[len(probe.Milestones)-1]
			}
		}
		if err := then(part, probes); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) probeLoaded() error {
	wanted := stepsWhere(p.steps, func(step *Step) bool { return step.Loads() && !step.isProbed && step.File.Identity != "" })
	return p.probe(wanted, func([]*Step, []Probe) error { return nil })
}

// filterAfter returns a filter that counts records as it applies to the file after this one.
func filterAfter(filter string, file *source.File) string {
	return fmt.Sprintf("%016x", xxh3.HashString(filter+"\n"+file.Identity+"\n"+file.Stamp.Delivery))
}

func filesOf(steps []*Step) []*source.File {
	files := make([]*source.File, len(steps))
	for i, step := range steps {
		files[i] = step.File
	}
	return files
}

func stepsWhere(steps []*Step, holds func(*Step) bool) (chosen []*Step) {
	for _, step := range steps {
		if holds(step) {
			chosen = append(chosen, step)
		}
	}
	return chosen
}
