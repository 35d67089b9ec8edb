package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/ledger"
)

func (p *planner) askIfSeen(copies []*Step) error {
	if len(copies) == 0 {
		return nil
	}
	relation := "has the same records as"
	if copies[0].hasMore {
		relation = "begins with the records of"
	}
	found := fmt.Sprintf("%s %s %s, which was loaded before", copies[0].File.Name, relation, copies[0].Other.Name)
	if len(copies) > 1 {
		found += fmt.Sprintf("; so do %d more files, as others had", len(copies)-1)
	}
	return usage.Ask(found,
		usage.Choice{Flag: "--if-seen skip", Effect: "it is the same data, so load no record twice"},
		usage.Choice{Flag: "--if-seen load", Effect: "it is new data that happens to be equal, so load all of it"})
}

func (p *planner) askIfChanged(changed []*Step) error {
	replace := usage.Choice{Flag: "--if-changed replace", Effect: "it is a correction, so overwrite its documents"}
	switch {
	case len(changed) == 0:
		return nil
	case p.job.IfChanged == history.Append:
		return usage.Ask(fileNames(changed)+" changed before its load had finished, and its records have no IDs", replace,
			usage.Choice{Flag: "--force", Effect: "it is new data, so add it beside the part that is in"})
	}
	add := usage.Choice{Flag: "--if-changed append", Effect: "it is new data under an old name, so add it"}
	if len(stepsWhere(changed, func(step *Step) bool { return step.Found.State == history.Pending })) > 0 {
		add.Flag += " --force"
	}
	return usage.Ask(fileNames(changed)+" changed since it was loaded, and its records have no IDs", replace, add)
}

func (p *planner) checkIDs() error {
	withoutIDs := stepsWhere(p.steps, func(step *Step) bool { return step.Loads() && step.NeedsIDs })
	if len(withoutIDs) == 0 || !p.state.IsKeyed || p.job.MixedIDs {
		return nil
	}
	return AskAboutKey(fileNames(withoutIDs))
}

// AskAboutKey is the question for records without IDs that come to a collection which was loaded by a key.
func AskAboutKey(files string) error {
	return usage.Ask("the collection was loaded with --id or --match, and without them the documents of "+files+
		" would be doubled",
		usage.Choice{Flag: "--mixed-ids", Effect: "they are other documents, so add them under new IDs"},
		usage.Choice{Flag: "--id FIELD", Effect: "the key was left out by mistake"})
}

// checkShrinking stops a file that has lost its records from taking its documents with it.
func (p *planner) checkShrinking() error {
	for _, step := range p.steps {
		d := step.Found
		hasDocuments := d != nil && !d.IsCleared() && !d.IsTakenBack() && !d.IsBlank()
		isReplaced := step.Action == Start && step.content == different && step.Err == nil
		if p.job.Force || !hasDocuments || !isReplaced {
			continue
		}
		isEmpty := step.Head.Records == 0
		if p.job.Prune && isEmpty {
			return fmt.Errorf("nothing was written or pruned: %s has had records, and now has none; "+
				"fetch it again, or give --force", step.File.Name)
		}
		if p.job.Prune || p.job.OnlyAdds || !p.job.GeneratesIDs || d.Reserved == 0 {
			continue
		}
		if err := p.checkReplacement(step); err != nil {
			return err
		}
		if isEmpty {
			return fmt.Errorf("%s has had records and now has none, so its documents were kept; "+
				"fetch it again, or delete them with --force", step.File.Name)
		}
	}
	return nil
}

func (p *planner) checkReplacement(step *Step) error {
	const fewestSuspect = 101
	had := min(step.Found.Watermark.Records, step.Found.Reserved)
	isSuspect := func(has int64) bool { return had-has >= fewestSuspect && p.job.IsTooMany(had-has, had) }
	if !isSuspect(0) {
		return nil
	}
	var has int64
	err := p.files.Marks(step.File, func(m input.Mark) bool {
		has = m.Records
		return isSuspect(has)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", step.File.Name, err)
	}
	if !isSuspect(has) {
		return nil
	}
	flag := "--max-prune 100%"
	if has == 0 {
		flag = "--force"
	}
	return usage.Ask(fmt.Sprintf("%s had %d records and now has %d, so replacing it would delete %d documents; "+
		"is the file complete?", step.File.Name, had, has, had-has),
		usage.Choice{Flag: flag, Effect: "it is, so delete them"})
}

var anyOrder = usage.Choice{Flag: "--any-order", Effect: "no key is in two files, so the order does not matter"}

func askAboutLeftovers(changed *Step, untouched []*Step) error {
	choices := []usage.Choice{{Flag: "--force", Effect: "they are current, so load all files again, in order"}}
	if index := changed.File.Index; index != nil {
		choices = append(choices, usage.Choice{
			Flag:   fmt.Sprint("--index ", *index),
			Effect: "load only this file; its records then win over those of later files",
		})
	}
	return usage.Ask(fmt.Sprintf("%s is new or changed, but comes before untouched files of an earlier run: %s",
		changed.File.Name, fileNames(untouched)),
		append(choices, anyOrder)...)
}

func askAboutFilter(first *Step, later []*Step) error {
	return usage.Ask(fmt.Sprintf("%s could undo %s, which was loaded whole and cannot be loaded again under --where, "+
		"--skip or --limit", first.File.Name, fileNames(later)),
		usage.Choice{Flag: "--force", Effect: "load the subset all the same"}, anyOrder)
}

func askAboutLater(cause *Step, undone []ledger.Placed, lastDay int64) error {
	gone := make([]string, len(undone))
	for i, d := range undone {
		gone[i] = d.Name
	}
	force := "--force"
	if cause.File.Dated != nil {
		force = fmt.Sprintf("--date %s..%s --force", cause.File.Day, ledger.DayAt(lastDay).Format(time.DateOnly))
	}
	return usage.Ask(fmt.Sprintf("%s could undo later files that were loaded, and are no longer there to be loaded after it: %s",
		cause.File.Name, shortList(gone)),
		usage.Choice{Flag: force, Effect: "load the files that are there, in order, whatever they overwrite"}, anyOrder)
}

func fileNames(steps []*Step) string {
	all := make([]string, len(steps))
	for i, step := range steps {
		all[i] = step.File.Name
	}
	return shortList(all)
}

func shortList(names []string) string {
	const mostShown = 3
	if len(names) > mostShown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostShown], ", "), len(names)-mostShown)
	}
	return strings.Join(names, ", ")
}
