package plan

import (
	"cmp"
	"fmt"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/source"
)

// judgeEach decides for each file by itself.
//
//	the delivery         its content   action
//	none                               start
//	any                  different     start, or without IDs as --if-changed says
//	withdrawn            same          skip, unless forced
//	void, or made with
//	other settings       any           start; likewise under --force and --prune
//	unfinished           same          continue
//	loaded               grown         continue
//	loaded               same          skip
func (p *planner) judgeEach() error {
	var changedWithoutIDs []*Step
	filter := p.job.Filter
	for _, step := range p.steps {
		step.Filter = filter
		if p.job.CountsRecords {
			filter = filterAfter(filter, step.File)
		}
		if step.Found == nil {
			step.Action = cmp.Or(step.Action, Start)
			continue
		}
		if !p.isChanged(step) {
			p.judgeUnchanged(step)
			continue
		}
		step.content = different
		step.start("loading again: its content has changed")
		isAnswered, err := p.replaceOrAppend(step)
		if err != nil {
			return fmt.Errorf("%s: %w", step.File.Name, err)
		}
		if !isAnswered {
			changedWithoutIDs = append(changedWithoutIDs, step)
		}
	}
	return p.askIfChanged(changedWithoutIDs)
}

// isChanged also suspects a file that has been written anew, if it has documents beyond what its digest
// can vouch for. That is so after a run with --limit.
func (p *planner) isChanged(step *Step) bool {
	d := step.Found
	return step.content == different || d.State == history.Loaded && d.Reserved > d.Watermark.Records && step.IsDeliveredAgain()
}

func (p *planner) judgeUnchanged(step *Step) {
	d := step.Found
	isWithdrawn := d.State == history.Withdrawn
	switch {
	case p.job.Verifies && isWithdrawn && !d.IsTakenBack():
		step.Reason = reasonCopy
	case d.IsTakenBack() && step.content == same && !p.job.Force:
		step.staysTakenBack = true
		step.Reason = reasonTakenBack
	case p.job.Force || p.job.Prune || d.IsTakenBack():
		step.Action = Start
	case d.IsCleared() && d.HasOnlyRejects():
		step.start("loading again: none of its records were stored")
	case !isWithdrawn && d.IsCleared():
		step.start("loading again: its documents are gone from the collection")
	case !isWithdrawn && d.Settings != p.job.Settings:
		step.start("loading again: the settings have changed")
	case d.Filter != "" && d.Filter != step.Filter:
		step.start("loading again: it was loaded with another --where, --skip or --limit")
	case step.content != same || d.IsUnfinished():
		step.Action = Continue
		if records := d.Watermark.Records; records > 0 {
			step.Reason = fmt.Sprintf("continuing after record %d", records)
		}
	case isWithdrawn:
		step.Reason = reasonCopy
	default:
		step.Reason = "already loaded (--force loads it again)"
	}
}

const (
	reasonCopy      = "its records were loaded under another name (--force loads it too)"
	reasonTakenBack = "it was undone or unloaded (--force loads it again)"
)

// replaceOrAppend is for a changed file. It reports false if the user must choose.
func (p *planner) replaceOrAppend(step *Step) (isAnswered bool, err error) {
	d, job := step.Found, p.job
	hasNoGeneratedIDs := !job.GeneratesIDs || d.Reserved == 0
	replaces := job.IfChanged == history.Replace || job.Prune || d.IsTakenBack() && job.IfChanged == ""
	if hasNoGeneratedIDs || replaces {
		return true, nil
	}
	if job.IfChanged != history.Append || d.State == history.Pending && !job.Force {
		return job.OnlyAdds, nil
	}
	content, err := p.lastMark(step.File)
	if err != nil {
		return false, err
	}
	wasAppended, err := p.past.WasAppended(d.Name, content)
	if wasAppended {
		step.Action = Skip
		step.Reason = "this content was appended before"
	} else {
		step.Found = nil
		step.Other = d
		step.Reason = "appending its new content"
	}
	return true, err
}

func (p *planner) lastMark(file *source.File) (last input.Mark, err error) {
	err = p.files.Marks(file, func(m input.Mark) bool {
		last = m
		return true
	})
	return last, err
}
