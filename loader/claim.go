package loader

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/internal/claim"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/plan"
	"github.com/docload/docload/loader/internal/tally"
	"github.com/docload/docload/loader/source"
)

func (j *Job) forClaim() claim.Job {
	return claim.Job{
		Plan: plan.Job{
			Selection:     j.selectionHash(),
			Settings:      j.fingerprint(),
			Filter:        j.filterHash(),
			CountsRecords: j.Skip > 0 || j.Limit > 0,
			IfChanged:     j.IfChanged,
			IfSeen:        j.IfSeen,
			Force:         j.Force,
			Prune:         j.Prune,
			Verifies:      j.task == verifying,
			MayBeUndone:   j.Changes != "",
			MixedIDs:      j.MixedIDs,
			IDsMove:       len(j.pathFields) > 0,
			GeneratesIDs:  j.generatesIDs(),
			MixedColumns:  j.MixedColumns || j.Mode == ModeMerge || j.Mode == ModeDelete,
			KeepsOrder:    j.mayUndo() && !j.AnyOrder,
			IsOwn: func(f *source.File) bool {
				return !j.isSharded() || input.ShardOf(f, j.Shard.Count) == j.Shard.Index
			},
			IsTooMany: func(deleted, of int64) bool { return tally.Exceeds(deleted, of, *j.MaxPrune) },
		},
		Sources: j.Sources, Index: j.Index, AllowGaps: j.AllowGaps, IsPart: j.part != nil,
		IsCatchingUp: j.catchesUp(), Shard: j.Shard.Index, Shards: j.Shard.Count, IsShared: j.sharesLease(), IsFeed: j.isFeed(),
		IsKeyed: slices.ContainsFunc(j.keyFields(), func(field string) bool { return field != document.IDField }),
	}
}

// catchUp discovers the files of the days that are due.
func (r *run) catchUp(ctx, stopping context.Context, claimer *claim.Claimer) error {
	days, err := claimer.DaysDue(stopping, source.Today(r.job.Timezone), max(r.job.Lookback, 0))
	if err != nil {
		return err
	}
	err = r.discover(ctx, stopping, scope{days: days, index: r.job.Index, isKnown: claimer.HasHadFiles})
	if errors.Is(err, source.ErrNoFiles) && days.Len() == 1 {
		return Usagef("%w; if the files of {date} are of earlier days, name the first with --date, as a new job looks only at today", err)
	}
	return err
}

// claim plans the run, and stores the plan. If later files must follow those that are named, it looks for them too.
func (r *run) claim(ctx, stopping context.Context, claimer *claim.Claimer) (*claim.Claim, error) {
	opener := r.job.opener(r.decoding, claimer.Ledger().TypeReader(stopping))
	try := func() (*claim.Claim, error) {
		files := claim.NewFiles(stopping, r.listing, opener, r.decoding, r.job.ParallelFiles)
		return claimer.Claim(stopping, r.listing, files, func(steps []*plan.Step) error {
			if r.job.task == verifying &&
				slices.ContainsFunc(steps, func(step *plan.Step) bool { return step.NeedsIDs }) && r.job.NoHistory {
				return Usagef("only the history knows the IDs of records that have none; leave --no-history out, or give --id")
			}
			return r.checkLostFields(stopping, claimer, steps)
		})
	}
	claimed, err := try()
	for range r.job.Sources { // each series may have some
		unlisted, isUnlisted := errors.AsType[*plan.UnlistedError](err)
		if !isUnlisted {
			break
		}
		wider, isWider := r.scope.with(unlisted.Days, unlisted.Indexes)
		if !isWider {
			break
		}
		if err := r.discover(ctx, stopping, wider); err != nil {
			return nil, err
		}
		claimed, err = try()
	}
	return claimed, err
}

// announce tells the user and the summary of the plan.
func (r *run) announce(claimed *claim.Claim) {
	log := r.job.Log
	if r.job.part == nil && (r.job.catchesUp() || r.scope.newestOnly) {
		log.Info("looking at " + strings.Join(r.scope.describeDays(), ", "))
	}
	for _, gap := range claimed.Gaps {
		log.Warn("missing: " + gap)
	}
	for _, name := range claimed.Vanished {
		log.Warn("missing: " + name + ", which an earlier run did not finish")
	}
	r.outcome.gaps = slices.Concat(claimed.Gaps, claimed.Vanished)
	if r.job.part != nil && r.job.Prune {
		r.outcome.gaps = append(r.outcome.gaps, r.job.part.gaps...)
	}
	r.outcome.earlierRejects += plan.EarlierRejects(claimed.Steps)
	for _, step := range claimed.Steps {
		row := fileOutcome{file: step.File, reason: step.Reason}
		if step.KeepsProgress() {
			row.earlierRejects = step.Found.Rejects()
		}
		if step.Loads() {
			row.counts = r.tally.AddFile(step.File.Name, step.File.Size, step.EarlierCounts())
		}
		r.outcome.files = append(r.outcome.files, row)
	}
	logReasons(log, r.outcome.files)
}
