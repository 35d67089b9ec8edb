package plan

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/source"
)

// keepPlaces orders the files that have been moved by the names that they came under. It does so within
// each stretch that was in the order of its names, as any other order is the user's own.
func keepPlaces(steps []*Step) {
	findPlaces(steps)
	age := func(step *Step) int64 {
		if step.Found == nil {
			return math.MaxInt64
		}
		return step.Found.Number
	}
	isMoved := func(step *Step) bool { return step.Place != step.File.Identity && ledger.PositionOf(step.File) == "" }
	for start, end := 0, 1; start < len(steps); start, end = end, end+1 {
		for end < len(steps) && followsByName(steps[end-1].File, steps[end].File) {
			end++
		}
		if slices.ContainsFunc(steps[start:end], isMoved) {
			slices.SortStableFunc(steps[start:end], func(a, b *Step) int {
				return cmp.Or(source.CompareNaturally(a.Place, b.Place), cmp.Compare(age(a), age(b)))
			})
		}
	}
}

func followsByName(first, second *source.File) bool {
	return first.Day == second.Day && source.CompareNaturally(first.Name, second.Name) < 0
}

// findPlaces gives each step its Place. A file that leaves a folder keeps its place there. If the listing
// has nothing in that folder any more, the folder itself has moved, and its places go with it.
func findPlaces(steps []*Step) {
	moved := stepsWhere(steps, func(step *Step) bool { return step.Found != nil && step.Found.Name != step.File.Identity })
	destinations := map[string]string{} // of each folder; the shortest, as some files may also have moved within it
	for _, step := range moved {
		from, to := step.move()
		if other, isKnown := destinations[from]; !isKnown || len(to) < len(other) {
			destinations[from] = to
		}
	}
	for _, step := range steps {
		step.Place = step.File.Identity
		if step.Found != nil {
			step.Place = step.Found.Place()
		}
	}
	if len(moved) == 0 {
		return
	}
	listed := foldersOf(steps)
	for _, step := range moved {
		from, _ := step.move()
		if rest, isWithin := strings.CutPrefix(step.Place, from); isWithin && !listed[from] {
			step.Place = destinations[from] + rest
		}
	}
}

// move returns the folder that a file has left and the one that it has come to, less the subfolders that both have.
func (s *Step) move() (from, to string) {
	from = folderOf(s.Found.Name)
	to = folderOf(s.File.Identity)
	for from != "" && to != "" && from[len(folderOf(from)):] == to[len(folderOf(to)):] {
		from = folderOf(from)
		to = folderOf(to)
	}
	return from, to
}

func foldersOf(steps []*Step) map[string]bool {
	folders := map[string]bool{"": true}
	for _, step := range steps {
		for folder := folderOf(step.File.Identity); !folders[folder]; folder = folderOf(folder) {
			folders[folder] = true
		}
	}
	return folders
}

// folderOf returns the folder that holds a file or a folder, with its last separator; or "".
func folderOf(name string) string {
	return name[:strings.LastIndexAny(name[:max(len(name)-1, 0)], "/"+string(filepath.Separator))+1]
}
