package loader

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docload/docload/internal/codec"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/feed"
	"github.com/docload/docload/loader/internal/indexes"
	"github.com/docload/docload/loader/internal/rejects"
	"github.com/docload/docload/loader/shape"
	"github.com/docload/docload/loader/source"
)

// Check returns a UsageError for settings that have no meaning or contradict each other.
func (j Job) Check() error {
	given, job := j, j.withDefaults()
	for _, rule := range slices.Concat(job.valueRules(),
		job.combinationRules(&given), job.pruneRules(&given), job.streamRules()) {
		if rule.isBroken {
			return Usagef("%s", rule.message)
		}
	}
	_, indexErr := indexes.ParseAll(job.EnsureIndex)
	_, createErr := job.creation()
	err := cmp.Or(
		job.Format.Check(), job.checkOwnFields(), job.checkChanges(), createErr, indexErr,
		job.checkShape(), job.checkDate(), job.checkFeed(),
	)
	if err != nil {
		return &UsageError{Err: err}
	}
	return nil
}

func (j *Job) checkDate() error {
	if _, err := source.ParseDays(cmp.Or(j.Date, "today"), source.Today(j.Timezone)); err != nil {
		return fmt.Errorf("--date: %w", err)
	}
	return nil
}

func (j *Job) checkFeed() error {
	if !j.isFeed() {
		return nil
	}
	return feed.CheckAddress(j.Sources[0])
}

func (j *Job) checkShape() error {
	compiled, err := shape.Compile(j.Shape, j.Format.DecimalMark, false)
	switch {
	case err != nil:
	case compiled.Uses(shape.DayVariable) &&
		!slices.ContainsFunc(j.Sources, func(s string) bool { return source.HasDate(s) || j.holdsRejects(s) }):
		err = errors.New("--compute: $day needs a source with {date} in it")
	case compiled.Uses(shape.LineVariable, shape.RecordVariable) && j.isFeed():
		err = errors.New("--compute: a feed has no $line or $record")
	case j.groupsRows():
		_, _, err = compiled.ForKey(slices.Concat(j.keyFields(), j.pathFields))
	}
	return err
}

// holdsRejects reports whether a source is a file of rejects, or is within their folder.
func (j *Job) holdsRejects(name string) bool {
	within, err := filepath.Rel(j.Rejects, name)
	return rejects.HasList(name) || err == nil && filepath.IsLocal(within)
}

func (j *Job) checkOwnFields() error {
	others := append(j.keyFields(), document.IDField, j.NewerBy)
	for _, path := range j.ownFields() {
		isPlain := !slices.ContainsFunc(strings.Split(path, "."), func(name string) bool {
			return name == "" || name[0] == '$' || strings.ContainsRune(name, 0)
		})
		if !isPlain {
			return fmt.Errorf("--keep, --created-at and --updated-at take field names, as in stats.views; %q is none", path)
		}
		overlaps := func(other string) bool { return document.Overlap(path, other) }
		if at := slices.IndexFunc(others, overlaps); at >= 0 {
			return fmt.Errorf("%q cannot be kept or stamped, as another flag or the ID uses %q; name another field",
				path, others[at])
		}
		others = append(others, path)
	}
	return nil
}

func (j *Job) checkChanges() error {
	if j.Changes == "-" {
		return errors.New("--changes needs a file, as each change must be on disk before it is made")
	}
	if err := codec.CheckWritable(j.Changes); err != nil {
		return fmt.Errorf("--changes: %w", err)
	}
	return nil
}
