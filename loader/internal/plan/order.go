package plan

import (
	"fmt"
	"slices"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/ledger"
)

// keepOrder sees to it that no file is loaded after one that should follow it. It has the later file
// loaded again, or asks if that file may be a leftover.
func (p *planner) keepOrder() (finding string) {
	at := slices.IndexFunc(p.steps, func(step *Step) bool { return step.Load })
	if at < 0 || p.job.AnyOrder {
		return ""
	}
	first, overwrites := p.steps[at], p.job.Overwrites
	var untouched []*Step
	var superseded int64 // the last run of which a loaded file has since been changed
	for _, step := range p.steps[at:] {
		found := step.found
		if found != nil && found.State == history.Loaded && step.content == different {
			superseded = max(superseded, found.Sequence)
		}
		if step == first || found == nil {
			continue
		}
		deliveredAgain := step.File.Stamp.Delivery != found.Stamp.Delivery
		loadedOutOfTurn := !first.isFresh && found.Sequence >= first.Entry.Sequence
		followsSeries := first.File.Day != "" && step.File.Day == "" // so it is no leftover of that series
		switch {
		case overwrites && step.Unfinished != nil && !step.isFresh && found.Sequence <= superseded && !deliveredAgain && !followsSeries:
			untouched = append(untouched, step)
		case step.content == appendedBefore, step.Load && (step.Entry.Watermark.Records == 0 || !overwrites):
		case step.Load, deliveredAgain, overwrites && (loadedOutOfTurn || followsSeries):
			p.restart(step, "loading again, to follow "+first.File.Name)
		case overwrites:
			untouched = append(untouched, step)
		}
	}
	if len(untouched) == 0 {
		return ""
	}
	justThat := "naming only that file"
	if first.File.Day != "" {
		justThat = "--date " + first.File.Day + " --force"
	} else if first.File.Index != nil {
		justThat = fmt.Sprintf("--index %d", *first.File.Index)
	}
	return fmt.Sprintf("%s is new or changed, but comes before untouched files of an earlier run: %s. Are those current, or leftovers? "+
		"%s loads just it; --force loads all that are named, in order; --any-order or --newer-by FIELD says that order does not matter",
		first.File.Name, names(untouched), justThat)
}

// checkBackfill looks for later days among the entries of files that the run does not name.
func (p *planner) checkBackfill(others map[string]*ledger.Entry) (finding string) {
	if job := p.job; !job.Overwrites || job.AnyOrder || job.Force || job.Prune || job.IsSelection {
		return ""
	}
	latest := map[string]string{} // by pattern
	for _, e := range others {
		if e.Watermark.Records > 0 && e.State != history.Cleared {
			latest[e.Pattern] = max(latest[e.Pattern], e.Day)
		}
	}
	for _, step := range p.steps {
		if day := latest[step.File.Pattern]; step.isFresh && step.File.Day != "" && step.File.Day < day {
			return fmt.Sprintf("%s is older than %s, which is loaded, and could undo it. --force loads the days that are named, in order "+
				"(name all through %[2]s to keep the later values); --any-order or --newer-by FIELD says that order does not matter", step.File.Name, day)
		}
	}
	return ""
}
