package loader

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/internal/tally"
	"github.com/docload/docload/loader/source"
)

// outcome is what the stages of a run leave for its summary, beside the tally.
type outcome struct {
	started      time.Time
	billedBefore *Usage
	files        []fileOutcome
	gaps         []string
	// earlierRejects are those of earlier runs that this one must still answer for.
	earlierRejects int64
	waitedFor      string
	compared       Compare
	comparedReason string
}

type fileOutcome struct {
	file           *source.File
	reason         string
	earlierRejects int64
	counts         *tally.File // nil if the file is skipped
	isWithdrawn    bool
}

// logReasons gives each file a line, but only one to many files that have the same reason.
func logReasons(log *slog.Logger, files []fileOutcome) {
	const mostShown = 3
	counts := map[string]int{}
	var reasons []string
	for _, f := range files {
		reason := f.describe()
		counts[reason]++
		if counts[reason] == 1 {
			reasons = append(reasons, reason)
		}
	}
	for _, f := range files {
		if reason := f.describe(); reason != "" && counts[reason] <= mostShown {
			log.Info(f.file.Name + ": " + reason)
		}
	}
	for _, reason := range reasons {
		if reason != "" && counts[reason] > mostShown {
			log.Info(fmt.Sprintf("%d files: %s", counts[reason], reason))
		}
	}
}

func (f fileOutcome) describe() string {
	if f.counts == nil {
		return "skipped: " + f.reason
	}
	return f.reason
}

// summarize ends the run's parts, and reports what they did.
func (r *run) summarize() (_ *Summary, err error) {
	result := r.tally.Result()
	s := &Summary{
		Counts:   result.Counts,
		Files:    []*FileSummary{},
		Target:   r.target.String(),
		Days:     r.scope.describeDays(),
		Gaps:     r.outcome.gaps,
		Warnings: result.Warnings,
	}
	s.Added = result.Added
	s.Changed = result.Written - result.Added
	s.Repeated = result.Repeated
	s.RejectFiles, err = r.rejects.Close()
	r.snapshot.Close()
	if r.digests != nil {
		r.digests.Close()
	}
	s.Seconds = time.Since(r.outcome.started).Seconds()
	for _, f := range r.outcome.files {
		s.Files = append(s.Files, f.summary())
	}
	if s.Read > 0 {
		s.WaitedFor = r.outcome.waitedFor
		s.Compared = r.outcome.compared
		s.ComparedReason = r.outcome.comparedReason
		r.warnOfUnmatchedSettings(s)
	}
	s.Billing = billedSince(r.target, r.outcome.billedBefore, s.Unchanged)
	if r.dryRun != nil {
		err = cmp.Or(r.addDryRun(s), err)
	}
	if r.changes != nil { // a dry run has only now listed its own
		err = cmp.Or(r.changes.Close(), err)
	}
	return s, err
}

// billedSince returns nil for a service that does not bill by document.
func billedSince(database Database, before *Usage, unchanged int64) *Billing {
	now := database.Billed()
	if now == nil {
		return nil
	}
	return &Billing{
		Usage: Usage{
			Reads:   now.Reads - before.Reads,
			Writes:  now.Writes - before.Writes,
			Deletes: now.Deletes - before.Deletes,
		},
		WritesSaved: unchanged,
	}
}

func emptySummary(target Target) *Summary {
	return &Summary{Files: []*FileSummary{}, Target: target.String()}
}

func (f fileOutcome) summary() *FileSummary {
	s := &FileSummary{
		Name:           f.file.Name,
		Index:          f.file.Index,
		Status:         StatusSkipped,
		Reason:         f.reason,
		EarlierRejects: f.earlierRejects,
	}
	var isFinished bool
	if f.counts != nil {
		s.Counts, isFinished = f.counts.Result()
		s.Status = StatusFailed
		s.Notes = f.counts.Notes()
	}
	switch {
	case f.isWithdrawn:
		s.Status = StatusWithdrawn
	case isFinished:
		s.Status = StatusLoaded
	}
	return s
}

func (r *run) addDryRun(s *Summary) error {
	report := r.dryRun.Close()
	s.DryRun = &DryRun{Added: s.Added, Changed: s.Changed, Examples: report.Examples}
	if r.job.task == verifying {
		s.Differences = &report.Net
	}
	if report.Forgot {
		s.Warnings = append(s.Warnings, Warning{Count: 1,
			Text: "the dry run could not remember all that it would write, " +
				"so a key that comes again may be counted as added or changed twice"})
	}
	if s.Billing != nil && r.job.task != verifying {
		s.Billing.Writes = report.Writes
		s.Billing.Deletes = report.Deletes
	}
	return report.Err
}

func (r *run) longestWait(used *pipeline.Pipeline) string {
	switch onSource, onCPU, onDatabase := used.Waits(r.tally.Result().SourcesWaits); {
	case onSource > max(onCPU, onDatabase):
		return "source"
	case onCPU > onDatabase:
		return "CPU"
	case r.client.WaitedForPace():
		return "rate limit"
	}
	return "database"
}

// warnOfUnmatchedSettings points at what is probably a mistyped name.
func (r *run) warnOfUnmatchedSettings(s *Summary) {
	for _, warning := range r.decoding.Shape.UnmatchedPaths() {
		r.job.Log.Warn(warning)
	}
	if r.job.Shape.Where != "" && s.Skipped == s.Read && r.job.Mode != ModeInsertNew && r.job.NewerBy == "" {
		r.job.Log.Warn(`--where matched no record; ` +
			`check its names and types with docload preview: 7 and "7" differ, and a CSV key is text`)
	}
}

// withNextStep says what running an unfinished load again would do.
func (r *run) withNextStep(err error, hasStream bool) error {
	_, isUsage := errors.AsType[*UsageError](err)
	isForgotten := r.job.NoHistory || hasStream
	switch {
	case err == nil || isUsage || r.job.DryRun:
	case isForgotten && r.job.generatesIDs() && r.tally.Progress().Written > 0:
		return fmt.Errorf("%w; a pipe or --no-history cannot resume, so running it again adds records without IDs again", err)
	case r.job.Force:
		return fmt.Errorf("%w; leave --force out to continue, as it starts over", err)
	case errors.Is(err, ErrStopped) && !isForgotten:
		return fmt.Errorf("%w; running it again continues from here", err)
	}
	return err
}

// incomplete is the verdict on a run that finished.
func (o outcome) incomplete(s *Summary, allowsGaps bool) error {
	var causes []string
	if s.Rejected > 0 {
		causes = append(causes, fmt.Sprintf("%d rejected", s.Rejected))
	}
	if o.earlierRejects > 0 {
		causes = append(causes, fmt.Sprintf("%d rejected by earlier runs (see docload status)", o.earlierRejects))
	}
	if len(s.Gaps) > 0 && !allowsGaps {
		causes = append(causes, "files are missing (--allow-gaps accepts that)")
	}
	if len(causes) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrIncomplete, strings.Join(causes, "; "))
}
