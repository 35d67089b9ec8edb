package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/docload/docload/internal/usage"
)

// checkLayouts reads the start of each file that is to be loaded, and asks what those leave open.
func (p *planner) checkLayouts() error {
	if err := p.probeLoaded(); err != nil {
		return err
	}
	type origin struct {
		source int32
		day    string
	}
	firstTables := map[origin]*Step{}
	for _, step := range p.steps {
		if !step.Loads() || !step.isProbed {
			continue
		}
		if _, isQuestion := errors.AsType[*usage.Question](step.Err); isQuestion {
			return usage.About(step.File.Name, step.Err)
		}
		if step.columns.Value() == "" || p.job.MixedColumns {
			continue
		}
		from := origin{step.File.Source, step.File.Day}
		first := cmp.Or(firstTables[from], step)
		firstTables[from] = first
		if first.columns != step.columns && !areAlike(columnsOf(first), columnsOf(step)) {
			return askAboutTables(first, step)
		}
	}
	return nil
}

func columnsOf(step *Step) []string { return strings.Split(step.columns.Value(), "\n") }

// areAlike reports whether two tables share more than half the columns of the narrower.
func areAlike(a, b []string) bool {
	slices.Sort(b)
	shared := 0
	for _, column := range a {
		if _, found := slices.BinarySearch(b, column); found {
			shared++
		}
	}
	return 2*shared > min(len(a), len(b))
}

func askAboutTables(first, other *Step) error {
	return usage.Ask(fmt.Sprintf("%s and %s are different tables: one has the columns %.200s, and the other %.200s. "+
		"To give each its own collection, write --collection '{name}'",
		first.File.Name, other.File.Name, shortList(columnsOf(first)), shortList(columnsOf(other))),
		usage.Choice{Flag: "--mixed-columns", Effect: "they belong in one collection"})
}
