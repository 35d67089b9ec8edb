package loader

import (
	"sync"
	"time"

	"github.com/docload/docload/loader/internal/tally"
)

// reportProgress calls report, if there is one, until stop is first called.
func reportProgress(report func(Progress), now func() Progress) (stop func()) {
	if report == nil {
		return func() {}
	}
	stopped := make(chan struct{})
	reported := make(chan struct{})
	go func() {
		defer close(reported)
		for running := true; running; report(now()) {
			select {
			case <-stopped:
				running = false
			case <-time.After(ProgressEvery):
			}
		}
	}()
	return sync.OnceFunc(func() {
		close(stopped)
		<-reported
	})
}

// ProgressEvery is how often Job.Progress is called.
const ProgressEvery = 200 * time.Millisecond

type (
	// Progress is a run's state at one moment: its Counts, its Bytes of TotalBytes, its FilesDone of
	// TotalFiles, and the files that are Active.
	Progress = tally.Progress
	// FileProgress is a file that is being read.
	FileProgress = tally.FileProgress
)

func (p *part) expectedProgress() *Progress {
	expected := &Progress{TotalFiles: len(p.listing.Files)}
	for _, file := range p.listing.Files {
		expected.TotalBytes += max(file.Size, 0)
	}
	return expected
}

func totalProgress(results []*result) (total Progress) {
	isUnknown := false
	for _, r := range results {
		now := r.progress.Load()
		total.Add(now.Counts.Counts)
		total.Pruned += now.Pruned
		total.Bytes += now.Bytes
		total.TotalBytes += now.TotalBytes
		total.FilesDone += now.FilesDone
		total.TotalFiles += now.TotalFiles
		total.Active = append(total.Active, now.Active...)
		isUnknown = isUnknown || now.TotalBytes < 0
	}
	if isUnknown {
		total.TotalBytes = -1
	}
	return total
}
