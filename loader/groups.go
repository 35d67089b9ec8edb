package loader

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/groups"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/internal/plan"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/rejects"
	"github.com/docload/docload/loader/source"
)

func (j *Job) groupsRows() bool { return len(j.Shape.Group) > 0 }

// hasVersions reports whether the user has said that a later file replaces an earlier one's documents.
func (j *Job) hasVersions() bool {
	return (!j.isModeImplied && (j.overwrites() || j.Mode == ModeDelete) || j.NewerBy != "") && !j.Prune
}

// checkGroups returns the check of a file's groups. The steps before it are those since the last that is loaded.
func (r *run) checkGroups(ctx context.Context, w *writing, step *plan.Step, skipped []*plan.Step) func([]record.Record) error {
	file := groups.File{File: step.File, Before: r.fileBefore}
	if step.Action == plan.Continue {
		file.Records = step.Found.Watermark.Records
	}
	for _, earlier := range skipped {
		if earlier.Found == nil || earlier.Found.State == history.Withdrawn {
			continue
		}
		isOfSameRun := step.Found != nil && step.Found.State == history.Pending && earlier.Found.Sequence == step.Found.Sequence
		if isOfSameRun || earlier.File.Day == step.File.Day && !r.job.hasVersions() {
			file.Earlier = append(file.Earlier, groups.Loaded{File: earlier.File, Records: earlier.SkippedRecords()})
		}
	}
	if step.File.IsRejects {
		return r.checkMendedGroups(ctx, w, step.File)
	}
	return w.groups.ForFile(ctx, file)
}

// checkMendedGroups is checkGroups for a file of rejects.
func (r *run) checkMendedGroups(ctx context.Context, w *writing, file *source.File) func([]record.Record) error {
	check := w.groups.ForFile(ctx, groups.File{File: file})
	if !r.job.Force && rejects.ReadProvenance(file.Name).HasParts {
		return inTurn(check, groups.Restrain)
	}
	return check
}

// fileBefore returns the file that a group may have begun in, even if --index or --date leaves that out; or nil.
func (r *run) fileBefore(ctx context.Context, file *source.File) (before *source.File, err error) {
	within := r.scope
	within.newestOnly = false
	if len(r.job.Index) > 0 && file.Numbered != nil && !r.job.Index.Has(new(*file.Index-1)) {
		within.index = source.Selection{{From: max(*file.Index-1, 0), To: *file.Index}}
		before, err = r.findBefore(ctx, file, within)
	} else {
		before = r.listedBefore(file)
	}
	day, dayErr := time.Parse(time.DateOnly, file.Day)
	if before != nil || err != nil || dayErr != nil || r.job.hasVersions() || r.job.Prune {
		return before, err
	}
	within.days = numbers.Between(ledger.DayNumberOf(day)-1, ledger.DayNumberOf(day))
	within.index = nil
	within.mayLackDays = true
	return r.findBefore(ctx, file, within)
}

// listedBefore returns the file before one in the run's listing, or nil.
func (r *run) listedBefore(file *source.File) *source.File {
	if r.predecessors == nil {
		r.predecessors = map[*source.File]*source.File{}
		for i := 1; i < len(r.listing.Files); i++ {
			r.predecessors[r.listing.Files[i]] = r.listing.Files[i-1]
		}
	}
	return r.predecessors[file]
}

func (r *run) findBefore(ctx context.Context, file *source.File, within scope) (*source.File, error) {
	listing, err := r.job.find(ctx, within)
	if errors.Is(err, source.ErrNoFiles) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, listing.Close)
	at := slices.IndexFunc(listing.Files, func(f *source.File) bool { return f.Identity == file.Identity })
	if at < 1 || listing.Files[at-1].Numbered != listing.Files[at].Numbered && listing.Files[at-1].Day == file.Day {
		return nil, nil
	}
	return listing.Files[at-1], nil
}
