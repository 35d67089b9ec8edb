package loader

import (
	"context"

	"github.com/docload/docload/loader/internal/claim"
	"github.com/docload/docload/loader/internal/commit"
	"github.com/docload/docload/loader/internal/digests"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/shape"
)

// whyNoDigests returns why a job that asks for digests can neither use nor store any, or "".
func (j *Job) whyNoDigests(compiled *shape.Shape, found Collection, claimed *claim.Claim, isMending bool) string {
	switch {
	case j.NoHistory:
		return "digests are kept in the history, which --no-history turns off"
	case j.sharesLease():
		return "digests need the collection to themselves, which a feed or a shard cannot have"
	case isMending:
		return "mended rejects are always compared"
	case j.Mode == ModeDelete, found.TimeField != "", claimed.GeneratesAllIDs():
		return "digests are for records that have keys and documents to keep"
	case compiled.Uses(shape.FileVariable, shape.DayVariable, shape.LineVariable, shape.RecordVariable):
		return "with $file, $day, $record or $line, the same text can be another document"
	case found.Collate != nil:
		return "under the collection's collation, keys with different text can be one"
	}
	return ""
}

// openDigests sets the run's digests, unless it cannot have any, and says how it will compare.
func (r *run) openDigests(ctx context.Context, history *ledger.Ledger, committer *commit.Committer, obstacle string) (err error) {
	doubt := obstacle
	if obstacle == "" {
		settings := digests.Settings{Hash: r.job.digestsHash(), Outcome: record.Unchanged, Summarize: committer.Summarize}
		if r.job.Mode == ModeInsertNew {
			settings.Outcome = record.Skipped
		}
		r.digests = digests.New(history, r.collection, r.decoding.Keying, settings)
		if doubt, err = r.digests.Load(ctx); err != nil {
			return err
		}
	}
	if doubt == "" {
		r.job.Log.Info("comparing by digest")
		return nil
	}
	r.outcome.compared = CompareAuto
	r.outcome.comparedReason = doubt
	r.job.Log.Info("comparing without digests: " + doubt)
	return nil
}

// saveDigests follows the run's last write.
func (r *run) saveDigests(ctx context.Context, w *writing) error {
	if r.digests == nil || r.job.DryRun {
		return nil
	}
	if err := w.known.Save(ctx); err != nil { // the summaries depend on the names
		return err
	}
	return r.digests.Save(ctx)
}
