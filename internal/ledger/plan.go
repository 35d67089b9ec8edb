package ledger

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/source"
)

// Rules are the settings that decide which files a run loads.
type Rules struct {
	Job          string
	Settings     string // a fingerprint of all that changes what a file writes
	IfChanged    string
	Force        bool
	Prune        bool
	AnyOrder     bool
	Overwrites   bool // an older record could undo a newer one
	GeneratesIDs bool
	Selection    bool // only some of the sources' files are named
	Keyed        bool // by other fields than the records' own IDs
	Among        int  // how many files the sources have, for all shards
	LastPruned   int  // how many the last prune had
	Subset       bool // only some of each file's records are asked for
	Window       int64
}

// ErrAmbiguous says that the user must choose what is loaded.
var ErrAmbiguous = errors.New("nothing was written")

// Step is what a run does with one file.
type Step struct {
	File source.File
	// Entry is where loading starts. It is not stored if the file is a stream, or there is no history.
	Entry  *Entry
	Load   bool
	Reason string // why the file is skipped, resumed or loaded again; empty for a new one
	// Owed is set on a skipped file of a run that was cut short and is now continued.
	Owed bool
	// Contested is the entry as it was found, if it was another run's unfinished work.
	Contested *Entry
	// Dirty is set if the entry must be saved before anything is written.
	Dirty bool

	found   *Entry // nil for a file that is new
	content likeness
	fresh   bool // it is loaded for a reason of its own, and not to finish an earlier run
}

// Plan decides, without writing, what to do with each file. The entries are all of the collection's.
func (l *Ledger) Plan(files []source.File, entries []*Entry, rules Rules, marks Marks) ([]*Step, error) {
	p := planner{ledger: l, Rules: rules, base: idbase.New(), sequence: 1, continued: map[int64]bool{}}
	byFile := map[string]*Entry{}
	for _, e := range entries {
		byFile[e.File], p.sequence = e, max(p.sequence, e.Sequence+1)
	}
	for i, file := range files {
		step, err := p.judge(file, byFile[file.Identity], p.base.ForFile(i), marks)
		if err != nil {
			return nil, err
		}
		p.steps = append(p.steps, step)
		delete(byFile, file.Identity)
	}
	if err := errors.Join(p.checkFileCount(entries), p.checkChanged(), p.checkKeyed(), p.keepOrder(), p.checkBackfill(byFile)); err != nil {
		return nil, fmt.Errorf("%w\n%w", err, ErrAmbiguous)
	}
	for _, step := range p.steps {
		if step.Contested != nil {
			p.continued[step.Contested.Sequence] = true
		}
	}
	for _, step := range p.steps {
		p.finish(step)
	}
	return p.steps, nil
}

type planner struct {
	Rules
	ledger    *Ledger
	base      idbase.Base
	sequence  int64
	steps     []*Step
	unasked   []*Step        // changed files of records without IDs
	continued map[int64]bool // the sequence numbers of runs that were cut short
}

// judge looks at one file by itself.
func (p *planner) judge(file source.File, found *Entry, base idbase.Base, marks Marks) (_ *Step, err error) {
	step := &Step{File: file, Load: true, found: found}
	if found == nil {
		step.Entry = &Entry{Header: p.ledger.newHeader(entryPrefix + shortHash(file.Identity)), File: file.Identity, IDBase: base}
		p.restart(step, "")
		return step, nil
	}
	step.Entry = new(*found)
	if found.State == history.Pending {
		step.Contested = found
	}
	hasOwnIDs := p.GeneratesIDs && found.Generated > 0
	startsOver := p.Force || p.Prune || p.Subset || found.Settings != p.Settings || found.State == history.Cleared || found.State == history.Partial
	if !startsOver || hasOwnIDs {
		if step.content, err = found.compare(file, marks); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	switch {
	case step.content == appendedAgain && p.IfChanged == history.Append && !p.Prune:
		step.Load, step.Reason = false, "this content was appended before"
	case step.content == different || step.content == appendedAgain:
		p.changed(step, hasOwnIDs, base)
	case startsOver:
		p.restart(step, p.whyAgain(found))
	case step.content == same && found.State == history.Loaded:
		step.Load, step.Reason = false, "already loaded (--force loads it again)"
	default:
		if step.content == lastMended {
			step.Entry.Milestones = slices.Clone(found.Milestones)
			step.Entry.takeBackReject()
		}
		if step.fresh = found.State == history.Loaded; step.fresh {
			step.Entry.Sequence = p.sequence
		}
		if records := step.Entry.Watermark.Records; records > 0 {
			step.Reason = fmt.Sprintf("continuing after record %d", records)
		}
	}
	return step, nil
}

func (p *planner) whyAgain(found *Entry) string {
	switch {
	case found.State == history.Cleared:
		return "loading again: its documents are gone from the collection"
	case found.State != history.Partial && found.Settings != p.Settings && !p.Subset:
		return "loading again: the settings have changed"
	}
	return ""
}

// restart has a file loaded from its first record.
func (p *planner) restart(step *Step, reason string) {
	step.Load, step.fresh, step.Reason = true, true, reason
	step.Entry.Progress, step.Entry.Sequence = Progress{Started: time.Now()}, p.sequence
}

func (p *planner) changed(step *Step, hasOwnIDs bool, base idbase.Base) {
	e := step.Entry
	switch {
	case !hasOwnIDs:
	case p.IfChanged == history.Replace || p.Prune:
		e.Replacing = true
	case p.IfChanged == history.Append && (e.State != history.Pending || p.Force):
		if e.Finished != nil {
			e.Appended = append(slices.Clip(e.Appended), e.Watermark)
		}
		e.IDBase, e.Generated, e.Slack, e.Window, e.Replacing = base, 0, 0, 0, false
	default:
		p.unasked = append(p.unasked, step)
	}
	p.restart(step, "loading again: its content has changed")
}

func (p *planner) checkChanged() error {
	if len(p.unasked) == 0 {
		return nil
	}
	if p.IfChanged == history.Append {
		return fmt.Errorf("%s changed before its load had finished. If it has been mended, --if-changed replace overwrites the part "+
			"that is in; if it is new data, --force adds it beside that part", names(p.unasked))
	}
	return fmt.Errorf("%s changed since it was loaded, and its records have no IDs. If it is a correction, --if-changed replace "+
		"overwrites its documents; if it is new data under an old name, --if-changed append adds them", names(p.unasked))
}

func (p *planner) checkKeyed() error {
	doubled := slices.DeleteFunc(slices.Clone(p.steps), func(s *Step) bool { return s.found == nil || !s.found.Keyed || s.found.State == history.Cleared })
	if len(doubled) == 0 || !p.GeneratesIDs || p.Force {
		return nil
	}
	return fmt.Errorf("%s was loaded with --id or --match, and without them its documents would be doubled. Give the flag again, "+
		"or --force to add them under new IDs", names(doubled))
}

// keepOrder sees to it that no file is loaded after one that should follow it.
func (p *planner) keepOrder() error {
	first := slices.IndexFunc(p.steps, func(step *Step) bool { return step.Load })
	if first < 0 || p.AnyOrder {
		return nil
	}
	earlier := p.steps[first]
	var untouched []*Step
	var superseded int64 // the last run of which a loaded file has since been changed
	for i, step := range p.steps[first:] {
		found := step.found
		if found != nil && found.State == history.Loaded && step.content == different {
			superseded = max(superseded, found.Sequence)
		}
		switch {
		case i == 0:
		case step.Contested != nil && !step.fresh && p.Overwrites && found.Sequence <= superseded && step.File.Stamp.Delivery == found.Stamp.Delivery:
			untouched = append(untouched, step)
		case found == nil || step.content == appendedAgain || step.Load && step.Entry.Watermark.Records == 0:
		case step.Load && !p.Overwrites:
		case step.Load,
			step.File.Stamp.Delivery != found.Stamp.Delivery,
			!earlier.fresh && found.Sequence >= earlier.Entry.Sequence && p.Overwrites: // loaded since the earlier one was due
			p.restart(step, "loading again, to follow "+earlier.File.Name)
		case p.Overwrites:
			untouched = append(untouched, step)
		}
	}
	if len(untouched) == 0 {
		return nil
	}
	justThat := "naming only that file"
	if index := earlier.File.Index; earlier.File.Day != "" {
		justThat = "--date " + earlier.File.Day + " --force"
	} else if index != nil {
		justThat = fmt.Sprintf("--index %d", *index)
	}
	return fmt.Errorf("%s is new or changed, but comes before untouched files of an earlier run: %s. Are those current, or leftovers? "+
		"%s loads just it; --force loads all that are named, in order; --any-order or --newer-by FIELD says that order does not matter",
		earlier.File.Name, names(untouched), justThat)
}

// checkBackfill looks for later days among the entries of files that the run does not name.
func (p *planner) checkBackfill(others map[string]*Entry) error {
	if !p.Overwrites || p.AnyOrder || p.Force || p.Prune || p.Selection {
		return nil
	}
	latest := map[string]string{}
	for _, e := range others {
		if e.Watermark.Records > 0 && e.State != history.Cleared {
			latest[e.Pattern] = max(latest[e.Pattern], e.Day)
		}
	}
	for _, step := range p.steps {
		if day := latest[step.File.Pattern]; step.Load && step.fresh && step.File.Day != "" && step.File.Day < day {
			return fmt.Errorf("%s is older than %s, which is loaded, and could undo it. --force loads the days that are named, in order "+
				"(name all through %[2]s to keep the later values); --any-order or --newer-by FIELD says that order does not matter", step.File.Name, day)
		}
	}
	return nil
}

func (p *planner) checkFileCount(entries []*Entry) error {
	var last Entry
	for _, e := range entries {
		if e.Among > 0 && e.State != history.Cleared && e.Sequence > last.Sequence {
			last = *e
		}
	}
	if last.Among = max(last.Among, p.LastPruned); !p.Prune || p.Force || len(p.steps) >= last.Among {
		return nil
	}
	return fmt.Errorf("--prune found %d files where an earlier run had %d; is the delivery complete? --force prunes to these files", len(p.steps), last.Among)
}

// finish brings a step's entry up to date.
func (p *planner) finish(step *Step) {
	e, file, found := step.Entry, step.File, step.found
	if !step.Load {
		step.Owed = p.continued[e.Sequence]
		if step.Dirty = step.content == same && e.Stamp != file.Stamp; step.Dirty {
			e.Stamp = file.Stamp
		}
		return
	}
	// A subset leaves alone what a whole load has recorded of the same content.
	keepsEntry := p.Subset && found != nil && step.content != different && (found.State == history.Loaded || found.State == history.Pending)
	if step.Dirty = file.Identity != "" && !keepsEntry; !step.Dirty {
		return
	}
	// Past its watermark an unfinished file may have stored records that it no longer has.
	if found != nil && found.State == history.Pending && !p.Subset && p.GeneratesIDs && e.IDBase == found.IDBase && found.Stamp.Version != file.Stamp.Version {
		e.Slack, e.Replacing = max(e.Slack, e.Window), e.Replacing || e.Generated > 0
	}
	e.State, e.Finished, e.Updated = history.Pending, nil, time.Now()
	if p.Subset {
		e.State = history.Partial
	}
	if e.Job = p.Job; step.fresh && !p.Selection {
		e.Among = p.Among
	}
	e.Keyed, e.HadRecords = p.Keyed, found != nil && found.State != history.Cleared && !p.Force && (found.HadRecords || found.Watermark.Records > 0)
	e.Index, e.Pattern, e.Day, e.Stamp = file.Index, file.Pattern, file.Day, file.Stamp
	e.Settings, e.Window = p.Settings, max(e.Window, p.Window)
}

func names(steps []*Step) string {
	const mostShown = 5
	var shown []string
	for _, step := range steps[:min(len(steps), mostShown)] {
		shown = append(shown, step.File.Name)
	}
	if len(steps) > mostShown {
		shown = append(shown, fmt.Sprintf("and %d more", len(steps)-mostShown))
	}
	return strings.Join(shown, ", ")
}
