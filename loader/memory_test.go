package loader_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/docload/docload/internal/testdb"
	"github.com/docload/docload/internal/testenv"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/targets/memory"
)

// lab runs jobs on the in-memory target, by a clock that moves only while everything waits. So nothing
// here depends on how busy the machine is, and a lease expires in no time.
type lab struct {
	*testing.T
	db     *testdb.DB
	target loader.Target
	dir    string
	writes int64
}

func inLab(t *testing.T, test func(*lab)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		db := testdb.Memory(t)
		test(&lab{T: t, db: db, target: db.Open(testdb.Collection), dir: t.TempDir()})
	})
}

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

// write gives each file a time of its own, as the file system's clock may not tick between two.
func (l *lab) write(name string, lines ...string) {
	l.writes++
	modified := time.Unix(1e9+l.writes, 0)
	testenv.Require(l, os.MkdirAll(filepath.Dir(l.path(name)), 0o755))
	testenv.Require(l, os.WriteFile(l.path(name), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	testenv.Require(l, os.Chtimes(l.path(name), modified, modified))
}

// job loads files of the lab's folder.
func (l *lab) job(names ...string) loader.Job {
	job := loader.Job{Rejects: l.path("rejects")}
	for _, name := range names {
		job.Sources = append(job.Sources, l.path(name))
	}
	return job
}

func (l *lab) keyedJob(names ...string) loader.Job {
	job := l.job(names...)
	job.ID = []string{"k"}
	return job
}

// run fails the test unless the job ends in the error that is wanted, or in none.
func (l *lab) run(want error, job loader.Job) *loader.Summary {
	l.Helper()
	summary, err := loader.Run(l.Context(), l.target, job)
	if !errors.Is(err, want) {
		l.Fatalf("the run ended with %v, want %v", err, want)
	}
	return summary
}

// on has the calls of one kind put to a function, until the next call of on or of heal.
func (l *lab) on(kind memory.Kind, decide func(context.Context, memory.Call) memory.Fault) {
	l.db.Memory.Inject(func(ctx context.Context, call memory.Call) memory.Fault {
		if call.Kind != kind {
			return memory.Fault{}
		}
		return decide(ctx, call)
	})
}

func (l *lab) heal() { l.db.Memory.Inject(nil) }

// crashOn has the writes fail for good that hold this text.
func (l *lab) crashOn(text string) {
	l.on(memory.Write, func(_ context.Context, call memory.Call) memory.Fault {
		for _, w := range call.Writes {
			if bytes.Contains(w.Doc, []byte(text)) {
				return memory.Fault{Err: errCrash}
			}
		}
		return memory.Fault{}
	})
}

// numbered makes lines from a format whose every verb is given the numbers from first to last.
func numbered(format string, first, last int) (lines []string) {
	for n := first; n <= last; n++ {
		lines = append(lines, strings.ReplaceAll(format, "%d", fmt.Sprint(n)))
	}
	return lines
}
