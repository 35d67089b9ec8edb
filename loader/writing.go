package loader

import (
	"context"
	"fmt"
	"time"

	"github.com/docload/docload/internal/backoff"
	"github.com/docload/docload/loader/internal/claim"
	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/internal/commit"
	"github.com/docload/docload/loader/internal/fields"
	"github.com/docload/docload/loader/internal/groups"
	"github.com/docload/docload/loader/internal/guard"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/internal/settle"
)

// writing is the parts of a run that need its lease and its history.
type writing struct {
	claimer  *claim.Claimer
	guard    *guard.Guard
	accounts *settle.Accounts
	known    *fields.Known
	groups   *groups.Watch
	opener   *input.Opener
	order    ordering

	committer pipeline.Committer
	surveyor  pipeline.Committer // only finds out what the committer would write
	pipeline  *pipeline.Pipeline // the one that reads the files
}

func (w *writing) isTimeSeries() bool { return w.claimer.Collection().TimeField != "" }

func (r *run) newWriting(
	ctx context.Context, claimer *claim.Claimer, keyGuard *guard.Guard, claimed *claim.Claim,
) (*writing, error) {
	job := r.job
	found := r.caller.WithRetries(claimer.Collection())
	known, err := r.knownFields(ctx, claimer, claimed)
	if err != nil {
		return nil, err
	}
	syncDatabase := func(ctx context.Context) error { return r.caller.Do(ctx, r.target.Sync) }
	opener := job.opener(r.decoding, claimer.Ledger().TypeKeeper(ctx))
	order := job.ordering(found, r.isMending || !claimed.GeneratesAllIDs())
	whyNoDigests := job.whyNoDigests(r.decoding.Shape, found, claimed, r.isMending)

	settings := job.forCommit()
	settings.ReadsAll = job.DryRun || job.Changes != "" || r.isMending || job.Prune && !found.Empty
	settings.InOrder = order.inOrder
	settings.Summarizes = job.Compare == CompareDigest && whyNoDigests == ""
	committer := commit.New(r.collection, r.caller, r.decoding.Keying, known, r.target.Limits(), found, settings)
	if job.Compare == CompareDigest && known != nil {
		if err := r.openDigests(ctx, claimer.Ledger(), committer, whyNoDigests); err != nil {
			return nil, err
		}
	}

	w := &writing{
		claimer:   claimer,
		guard:     keyGuard,
		accounts:  settle.New(r.rejects, claimer.Ledger(), syncDatabase, job.Log),
		known:     known,
		groups:    groups.NewWatch(opener, job.hasVersions()),
		opener:    opener,
		order:     order,
		committer: committer,
		surveyor:  committer.Surveyor(),
	}
	if found.TimeField != "" {
		w.committer = commit.NewAppender(r.collection, r.decoding.Keying, found)
	}
	w.pipeline = r.newPipeline(w, w.committer, job.AnyOrder && !job.isFeed() && !job.groupsRows())
	return w, nil
}

// newPipeline returns a pipeline for one pass over the records.
func (r *run) newPipeline(w *writing, committer pipeline.Committer, anyOrder bool) *pipeline.Pipeline {
	settings := pipeline.Settings{
		BatchDocs:     r.batchDocs,
		Repeats:       w.order.repeats,
		Workers:       w.order.workers,
		ParallelFiles: r.job.ParallelFiles,
		AnyOrder:      anyOrder,
		Memory:        r.shared.memory,
		ShouldStop:    func() error { return r.tally.CheckRejects(false) },
	}
	if r.digests != nil {
		settings.Recognizer = r.digests
	}
	return pipeline.New(w.opener, input.NewSubset(r.job.Skip, r.job.Limit), r.decoding, committer, settings)
}

func (j *Job) forCommit() commit.Settings {
	settings := commit.Settings{Mode: j.Mode, NewerBy: j.NewerBy, Compare: j.Compare}
	if j.task != verifying {
		settings.Keep = j.Keep
		settings.CreatedAt = j.CreatedAt
		settings.UpdatedAt = j.UpdatedAt
		settings.SparesOthers = j.isModeImplied && j.Mode == ModeUpsert
		return settings
	}
	settings.Keep = j.ownFields()
	if j.Mode == ModeInsert { // a document that differs is counted, and is no reject
		settings.Mode = ModeUpsert
	}
	return settings
}

// waitOutLastRun returns once no insert of an earlier run can land in a time series. A shared lease sees
// to that only for deliveries, and a spool or a file of rejects is none.
func (r *run) waitOutLastRun(ctx context.Context) error {
	wait := client.LongestWrite(r.job.Retry)
	r.job.Log.Info(fmt.Sprintf("waiting %s, until an earlier run's inserts can no longer land in the time series",
		wait.Round(time.Second)))
	return backoff.Sleep(ctx, wait)
}

// stream runs files through a pipeline, and saves its progress even if it fails.
func (r *run) stream(ctx, stopping context.Context, w *writing, through *pipeline.Pipeline, files pipeline.Files) error {
	return w.accounts.WithCheckpoints(ctx, func(ctx context.Context) error {
		if err := through.Run(ctx, stopping, files); err != nil {
			return err
		}
		return r.tally.CheckRejects(true)
	})
}
