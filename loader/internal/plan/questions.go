package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/ledger"
)

// Question is what the user must decide before anything is loaded. Each finding names its flags.
type Question struct{ Findings []string }

func (q *Question) Error() string { return strings.Join(q.Findings, "\n") + "\nnothing was written" }

// ask returns a Question of the findings that are not empty, or nil.
func ask(findings ...string) error {
	findings = slices.DeleteFunc(findings, func(finding string) bool { return finding == "" })
	if len(findings) == 0 {
		return nil
	}
	return &Question{Findings: findings}
}

func (p *planner) checkChanged() string {
	switch {
	case len(p.changedWithoutIDs) == 0:
		return ""
	case p.job.IfChanged == history.Append:
		return names(p.changedWithoutIDs) + " changed before its load had finished. If it has been mended, --if-changed replace " +
			"overwrites the part that is in; if it is new data, --force adds it beside that part"
	}
	return names(p.changedWithoutIDs) + " changed since it was loaded, and its records have no IDs. If it is a correction, " +
		"--if-changed replace overwrites its documents; if it is new data under an old name, --if-changed append adds them"
}

func (p *planner) checkKeyed() string {
	doubled := slices.DeleteFunc(slices.Clone(p.steps), func(s *Step) bool {
		return s.found == nil || !s.found.Keyed || s.found.State == history.Cleared
	})
	if len(doubled) == 0 || !p.job.GeneratesIDs || p.job.Force {
		return ""
	}
	return names(doubled) + " was loaded with --id or --match, and without them its documents would be doubled. " +
		"Give the flag again, or --force to add them under new IDs"
}

func (p *planner) checkFileCount(entries []*ledger.Entry) string {
	var lastSequence int64
	lastNamed := 0
	for _, e := range entries {
		if e.FilesNamed > 0 && e.State != history.Cleared && e.Sequence > lastSequence {
			lastSequence, lastNamed = e.Sequence, e.FilesNamed
		}
	}
	expected := max(lastNamed, p.job.LastPruned)
	if !p.job.Prune || p.job.Force || len(p.steps) >= expected {
		return ""
	}
	return fmt.Sprintf("--prune found %d files where an earlier run had %d; is the delivery complete? --force prunes to these files", len(p.steps), expected)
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
