package loader

import (
	"fmt"
	"strings"
	"sync"
	"time"
)

func (r *run) reportProgress() (stop func()) {
	if r.job.Progress == nil {
		return func() {}
	}
	stopped := make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for running := true; running; r.job.Progress(r.tally.snapshot()) {
			select {
			case <-stopped:
				running = false
			case <-time.After(ProgressEvery):
			}
		}
	})
	return func() {
		close(stopped)
		reporter.Wait()
	}
}

func (r *run) summarize(started time.Time, billedBefore *Usage) {
	s := r.summary
	s.Counts, s.Warnings, s.Seconds = r.tally.total, listWarnings(r.tally.warnings), time.Since(started).Seconds()
	if s.Read > 0 {
		r.warnOfIdleSettings()
		sourceSeconds := r.tally.sourceSeconds
		for _, f := range r.tally.active {
			sourceSeconds += f.traffic.waiting.seconds()
		}
		s.WaitedFor = r.waits.longest(r.db, sourceSeconds)
	}
	if now := r.db.target.Billed(); now != nil {
		s.Billing = &Billing{WritesSaved: s.Unchanged, Usage: Usage{
			Reads: now.Reads - billedBefore.Reads, Writes: now.Writes - billedBefore.Writes, Deletes: now.Deletes - billedBefore.Deletes,
		}}
	}
	if r.rehearsal != nil {
		r.rehearsal.report(s, r.tally.added)
	}
}

// warnOfIdleSettings points at what is probably a mistyped name.
func (r *run) warnOfIdleSettings() {
	for _, warning := range r.shape.Idle() {
		r.job.Log.Warn(warning)
	}
	if r.job.Shape.Where != "" && r.summary.Skipped == r.summary.Read && r.job.Mode != ModeInsertNew && r.job.NewerBy == "" {
		r.job.Log.Warn(`--where matched no record; check its names and types with docload preview: 7 and "7" differ, and a CSV key is text`)
	}
}

// incomplete is the verdict on a run that finished.
func (r *run) incomplete() error {
	var causes []string
	if rejected := r.summary.Rejected; rejected > 0 {
		causes = append(causes, fmt.Sprintf("%d rejected", rejected))
	}
	if r.owedRejects > 0 {
		causes = append(causes, fmt.Sprintf("%d rejected by earlier runs (see docload status)", r.owedRejects))
	}
	if len(r.summary.Gaps) > 0 && !r.job.AllowGaps {
		causes = append(causes, "files are missing (--allow-gaps accepts that)")
	}
	if len(causes) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrIncomplete, strings.Join(causes, "; "))
}
