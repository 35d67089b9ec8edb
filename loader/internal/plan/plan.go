// Package plan decides what a run does with each file. It writes nothing, has no clock, and learns of
// contents only through the function that it is given.
package plan

import (
	"fmt"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/source"
)

// Job is all that the plan depends on, beside the files and their entries.
type Job struct {
	Run    ledger.Run  // its Sequence is the planner's to give
	IDBase idbase.Base // from which new contents take theirs

	IfChanged    string
	Force        bool
	Prune        bool
	AnyOrder     bool
	Overwrites   bool // an older record could undo a newer one
	GeneratesIDs bool
	IsSelection  bool // only some of the sources' files are named
	LastPruned   int  // how many files the last prune had
}

// Step is what a run does with one file.
type Step struct {
	File source.File
	// Entry is where loading starts. It is the step's own copy.
	Entry  *ledger.Entry
	Load   bool
	Reason string // why the file is skipped, resumed or loaded again; empty for a new one
	// Save says that the entry is stored before anything is written, and then as loading goes on.
	Save bool
	// RejectsCount is set on a skipped file of a run that was cut short and is now continued.
	RejectsCount bool
	// Unfinished is the entry as it was found, if it was another run's unfinished work.
	Unfinished *ledger.Entry

	found   *ledger.Entry // nil for a file that is new
	content likeness
	isFresh bool // it is loaded for a reason of its own, and not to finish an earlier run
}

// Plan returns a step for each file, or a *Question. The entries are all of the collection's.
func Plan(files []source.File, entries []*ledger.Entry, job Job, marks Marks) ([]*Step, error) {
	job.Run.Sequence = 1
	others := make(map[string]*ledger.Entry, len(entries))
	for _, e := range entries {
		others[e.File] = e
		job.Run.Sequence = max(job.Run.Sequence, e.Sequence+1)
	}
	p := planner{job: job, marks: marks}
	for i, file := range files {
		step, err := p.judge(file, others[file.Identity], job.IDBase.ForFile(i))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
		p.steps = append(p.steps, step)
		delete(others, file.Identity)
	}
	if err := ask(p.checkFileCount(entries), p.checkChanged(), p.checkKeyed(), p.keepOrder(), p.checkBackfill(others)); err != nil {
		return nil, err
	}
	cutShort := map[int64]bool{} // by sequence number
	for _, step := range p.steps {
		if step.Unfinished != nil {
			cutShort[step.Unfinished.Sequence] = true
		}
	}
	for _, step := range p.steps {
		if step.Load {
			p.claim(step)
		} else {
			skip(step, cutShort)
		}
	}
	return p.steps, nil
}

type planner struct {
	job   Job
	marks Marks
	steps []*Step
	// changedWithoutIDs are the files for which the user must say whether they replace or add.
	changedWithoutIDs []*Step
}

// judge looks at one file by itself.
func (p *planner) judge(file source.File, found *ledger.Entry, base idbase.Base) (_ *Step, err error) {
	step := &Step{File: file, Load: true, found: found}
	if found == nil {
		step.Entry = ledger.NewEntry(file.Identity, base)
		p.restart(step, "")
		return step, nil
	}
	step.Entry = new(*found)
	if found.State == history.Pending {
		step.Unfinished = found
	}
	job := p.job
	hasGeneratedIDs := job.GeneratesIDs && found.LastGenerated > 0
	startsOver := job.Force || job.Prune || job.Run.IsSubset || found.Settings != job.Run.Settings ||
		found.State == history.Cleared || found.State == history.Partial
	if !startsOver || hasGeneratedIDs {
		if step.content, err = compare(found, file, p.marks); err != nil {
			return nil, err
		}
	}
	switch {
	case step.content == appendedBefore && job.IfChanged == history.Append && !job.Prune:
		step.Load, step.Reason = false, "this content was appended before"
	case step.content == different || step.content == appendedBefore:
		if hasGeneratedIDs {
			p.replaceOrAppend(step, base)
		}
		p.restart(step, "loading again: its content has changed")
	case startsOver:
		p.restart(step, p.whyAgain(found))
	case step.content == same && found.State == history.Loaded:
		step.Load, step.Reason = false, "already loaded (--force loads it again)"
	default:
		p.resume(step)
	}
	return step, nil
}

func (p *planner) whyAgain(found *ledger.Entry) string {
	switch {
	case found.State == history.Cleared:
		return "loading again: its documents are gone from the collection"
	case found.State != history.Partial && found.Settings != p.job.Run.Settings && !p.job.Run.IsSubset:
		return "loading again: the settings have changed"
	}
	return ""
}

func (p *planner) restart(step *Step, reason string) {
	step.Load, step.isFresh, step.Reason = true, true, reason
	step.Entry.Restart(p.job.Run)
}

func (p *planner) resume(step *Step) {
	if step.content == lastMended {
		step.Entry.TakeBackReject()
	}
	if step.found.State == history.Loaded {
		step.isFresh = true
		step.Entry.Reopen(p.job.Run)
	}
	if records := step.Entry.Watermark.Records; records > 0 {
		step.Reason = fmt.Sprintf("continuing after record %d", records)
	}
}

func (p *planner) replaceOrAppend(step *Step, base idbase.Base) {
	switch job := p.job; {
	case job.IfChanged == history.Replace || job.Prune:
		step.Entry.Replace()
	case job.IfChanged == history.Append && (step.Unfinished == nil || job.Force):
		step.Entry.Append(base)
	default:
		p.changedWithoutIDs = append(p.changedWithoutIDs, step)
	}
}

func skip(step *Step, cutShort map[int64]bool) {
	step.RejectsCount = cutShort[step.Entry.Sequence]
	step.Save = step.content == same && step.Entry.Stamp != step.File.Stamp
	if step.Save {
		step.Entry.Restamp(step.File.Stamp)
	}
}

func (p *planner) claim(step *Step) {
	e, found, run := step.Entry, step.found, p.job.Run
	// A subset leaves alone what a whole load has recorded of the same content.
	keepsEntry := run.IsSubset && found != nil && step.content != different && (found.State == history.Loaded || found.State == history.Pending)
	step.Save = step.File.Identity != "" && !keepsEntry
	if !step.Save {
		return
	}
	mayHaveChanged := step.Unfinished != nil && found.Stamp.Version != step.File.Stamp.Version
	if mayHaveChanged && !run.IsSubset && p.job.GeneratesIDs && e.IDBase == found.IDBase {
		e.SuspectStrays()
	}
	e.Claim(step.File, run, p.job.Force)
}
