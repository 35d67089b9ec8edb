package loader_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/docload/docload/internal/testdb"
	"github.com/docload/docload/internal/testenv"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/source/remote"
	"github.com/docload/docload/targets/memory"
)

// The tests of this file each show one thing that may happen between two runs. The package testlife mixes them.

func (l *lab) move(from, to string) {
	testenv.Require(l, os.MkdirAll(filepath.Dir(l.path(to)), 0o755))
	testenv.Require(l, os.Rename(l.path(from), l.path(to)))
}

func (l *lab) remove(name string) { testenv.Require(l, os.RemoveAll(l.path(name))) }

func (l *lab) link(name, to string) {
	l.remove(name)
	testenv.Require(l, os.Symlink(to, l.path(name)))
}

// gzip keeps the file's time, as the program of that name does.
func (l *lab) gzip(name string) {
	content, err := os.ReadFile(l.path(name))
	testenv.Require(l, err)
	stat, err := os.Stat(l.path(name))
	testenv.Require(l, err)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(content)
	testenv.Require(l, w.Close())
	testenv.Require(l, os.WriteFile(l.path(name+".gz"), packed.Bytes(), 0o600))
	testenv.Require(l, os.Chtimes(l.path(name+".gz"), stat.ModTime(), stat.ModTime()))
	l.remove(name)
}

// nextDay returns its date.
func (l *lab) nextDay() string {
	time.Sleep(24 * time.Hour)
	return time.Now().UTC().Format(time.DateOnly)
}

// asks fails the test unless the job ends in a question whose first choice ends in this flag.
func (l *lab) asks(flag string, job loader.Job) {
	l.Helper()
	summary, err := loader.Run(l.Context(), l.target, job)
	if q := summary.Question; q == nil || !strings.HasSuffix(q.Choices[0].Flag, flag) || summary.Read > 0 {
		l.Fatalf("the run ended with %v, want a question about %s", err, flag)
	}
}

func (l *lab) readsNothing(job loader.Job) {
	l.Helper()
	if summary := l.run(nil, job); summary.Read > 0 {
		l.Fatalf("it loaded %+v", summary.Files)
	}
}

func TestMovedFileIsLoadedOnce(t *testing.T) {
	for name, move := range map[string]func(*lab){
		"archived":   func(l *lab) { l.move("in/a.json", "in/archive/a.json") },
		"compressed": func(l *lab) { l.gzip("in/a.json") },
		"renamed":    func(l *lab) { l.move("in/a.json", "in/b.json") },
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				l.write("in/a.json", `{"n":1}`, `{"n":2}`)
				l.run(nil, l.job("in"))
				move(l)
				l.readsNothing(l.job("in"))
			})
		})
	}
}

func TestRotatedLogIsContinued(t *testing.T) {
	inLab(t, func(l *lab) {
		l.write("app.log", `{"n":1}`)
		l.run(nil, l.job("app.log*"))
		l.write("app.log", `{"n":1}`, `{"n":2}`)
		l.move("app.log", "app.log.1")
		l.write("app.log", `{"n":3}`)
		l.run(nil, l.job("app.log*"))
		l.db.Want(numbered(`{"n":%d}`, 1, 3)...)
	})
}

func TestLogThatIsCopiedAwayKeepsItsPlace(t *testing.T) {
	inLab(t, func(l *lab) {
		l.write("app.log", `{"k":1,"v":1}`)
		l.run(nil, l.keyedJob("app.log*"))
		l.write("app.log.1", `{"k":1,"v":1}`, `{"k":1,"v":2}`)
		l.write("app.log", `{"k":1,"v":3}`)
		l.run(nil, l.keyedJob("app.log*"))
		l.db.Want(`{"k":1,"v":3}`)
	})
}

func TestCopyStandsInForALostOriginal(t *testing.T) {
	inLab(t, func(l *lab) {
		job := l.job("in")
		l.write("in/b.json", `{"n":1}`)
		l.run(nil, job)
		l.write("in/a.json", `{"n":1}`)
		skipping := job
		skipping.IfSeen = history.Skip
		l.readsNothing(skipping)
		for range 2 { // with the original, and without
			l.db.Empty()
			l.run(nil, job)
			l.db.Want(`{"n":1}`)
			l.remove("in/b.json")
		}
	})
}

func TestCopyIsAQuestion(t *testing.T) {
	inLab(t, func(l *lab) {
		for _, folder := range []string{"tmp1", "tmp2", "tmp3"} {
			l.write(folder+"/a.json", `{"n":1}`)
		}
		l.run(nil, l.job("tmp1"))
		copied := l.job("tmp2")
		l.asks("--if-seen skip", copied)
		copied.IfSeen = history.Skip
		l.readsNothing(copied)
		l.readsNothing(l.job("tmp2"))
		equal := l.job("tmp3")
		equal.IfSeen = history.Load
		l.run(nil, equal)
		l.db.Want(`{"n":1}`, `{"n":1}`)
	})
}

func TestArchivedFileRevertsNothing(t *testing.T) {
	inLab(t, func(l *lab) {
		l.write("in/1.json", `{"k":1,"v":"old"}`)
		l.write("in/2.json", `{"k":1,"v":"new"}`)
		l.run(nil, l.keyedJob("in"))
		l.move("in/1.json", "in/old/1.json")
		l.readsNothing(l.keyedJob("in"))
	})
}

func TestEarlierDaysAreLookedAtAgain(t *testing.T) {
	inLab(t, func(l *lab) {
		job := l.keyedJob("{date}/*")
		yesterday := l.nextDay()
		l.write(yesterday+"/a.json", `{"k":1,"day":1}`)
		l.run(nil, job)
		today := l.nextDay()
		l.write(today+"/a.json", `{"k":1,"day":2}`)
		l.run(nil, job)

		l.write(yesterday+"/a.json", `{"k":1,"day":1}`, `{"k":2,"day":1}`)
		l.write(yesterday+"/b.json", `{"k":1,"day":1}`, `{"k":3,"day":1}`)
		job.Lookback = -1
		l.readsNothing(job)
		job.Lookback = 0
		if days := l.run(nil, job).Days; len(days) != 1 || days[0] != yesterday+".."+today {
			l.Errorf("it looked at %v", days)
		}
		l.db.Want(`{"k":1,"day":2}`, `{"k":2,"day":1}`, `{"k":3,"day":1}`)
	})
}

func TestReplayIsNotForgottenInACrash(t *testing.T) {
	inLab(t, func(l *lab) {
		late, later := l.nextDay(), l.nextDay()
		l.write(later+".json", `{"k":1,"day":2}`)
		job := l.keyedJob("{date}.json")
		job.Date, job.Lookback = late+".."+later, -1
		l.run(loader.ErrIncomplete, job)
		l.write(late+".json", `{"k":1,"day":1}`)
		l.write(l.nextDay()+".json", `{"k":2}`)
		l.on(memory.Put, func(_ context.Context, call memory.Call) memory.Fault {
			if strings.Contains(call.Items[0].ID, ".run.") { // the deliveries have just been stored
				return memory.Fault{Err: errCrash}
			}
			return memory.Fault{}
		})
		job.Date = ""
		l.run(errCrash, job)
		l.heal()
		l.run(nil, job)
		l.db.Want(`{"k":1,"day":2}`, `{"k":2}`)
	})
}

func TestDaysDueAreNotForgotten(t *testing.T) {
	for name, disturb := range map[string]func(*lab, loader.Job){
		"by a run for today": func(l *lab, job loader.Job) {
			job.Date = "today"
			l.run(nil, job)
		},
		"by a trial": func(l *lab, job loader.Job) {
			job.Date, job.Limit = "today", 1
			l.run(nil, job)
		},
		"when a link is repointed": func(l *lab, _ loader.Job) {
			l.move("v1", "v2")
			l.link("cur", "v2")
		},
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				job := l.job("cur/{date}.json")
				job.Lookback = -1
				l.link("cur", "v1")
				for day, line := range numbered(`{"day":%d}`, 0, 3) {
					if l.write("v1/"+l.nextDay()+".json", line); day == 0 {
						l.run(nil, job)
					}
				}
				disturb(l, job)
				l.run(nil, job)
				l.db.Want(numbered(`{"day":%d}`, 0, 3)...)
			})
		})
	}
}

func TestJobsThatDifferInTheirQueryAreApart(t *testing.T) {
	t.Parallel()
	db := testdb.Memory(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(object{"k": r.URL.RequestURI()})
	}))
	defer server.Close()
	load := func(query, date string) *loader.Summary {
		job := loader.Job{Sources: []string{server.URL + "/{date}.json?" + query}, Date: date, ID: []string{"k"}, Dialers: remote.Dialers(nil), Lookback: -1}
		summary, err := loader.Run(t.Context(), db.Open(testdb.Collection), job)
		testenv.Require(t, err)
		return summary
	}
	const daysDue = 3
	load("kind=cat", time.Now().UTC().AddDate(0, 0, -daysDue).Format(time.DateOnly))
	load("kind=dog", "today")
	if read := load("kind=cat", "").Read; read < daysDue {
		t.Errorf("it caught up on %d days", read)
	}
}

func TestDayIsClosedWhenEveryShardHasHadIt(t *testing.T) {
	inLab(t, func(l *lab) {
		first, second := l.nextDay(), l.nextDay()
		l.write(first+".json", `{"day":1}`)
		l.write(second+".json", `{"day":2}`)
		job := l.job("{date}.json")
		job.Date, job.AnyOrder = first+".."+second, true
		worker := func(index int) loader.Job {
			job.Shard = loader.Shard{Index: index, Count: 2}
			return job
		}
		l.run(nil, worker(0))
		l.move(first+".json", "away")
		l.run(loader.ErrIncomplete, worker(0))
		l.move("away", first+".json")
		l.run(nil, worker(1))
		l.remove(first + ".json")
		l.run(nil, worker(0))
	})
}

func TestUnfinishedFileThatMovesToAnotherShardIsNoGap(t *testing.T) {
	inLab(t, func(l *lab) {
		job := l.job("in")
		job.AnyOrder = true
		for _, name := range []string{"in/p2.json", "in/p3.json"} { // one of them is not the first worker's
			l.remove("in")
			l.write("in/p1.json", `{"v":"`+name+`"}`)
			l.crashOn(name)
			job.Shard = loader.Shard{}
			l.run(errCrash, job)
			l.heal()
			l.move("in/p1.json", name)
			for index := range 2 {
				job.Shard = loader.Shard{Index: index, Count: 2}
				l.run(nil, job)
			}
		}
		l.db.Want(`{"v":"in/p2.json"}`, `{"v":"in/p3.json"}`)
	})
}

func TestEqualContentIsAppliedAgainAfterAnother(t *testing.T) {
	t.Run("a link goes back", func(t *testing.T) {
		inLab(t, func(l *lab) {
			l.write("v1.json", `{"k":1,"v":1}`)
			l.write("v2.json", `{"k":1,"v":2}`)
			for _, version := range []string{"v1.json", "v2.json", "v1.json"} {
				l.link("latest.json", version)
				l.run(nil, l.keyedJob("latest.json"))
			}
			l.db.Want(`{"k":1,"v":1}`)
		})
	})
	t.Run("a delete list comes again", func(t *testing.T) {
		inLab(t, func(l *lab) {
			l.write("other.json", `{"k":0}`)
			l.run(nil, l.keyedJob("other.json"))
			deleting := l.keyedJob("gone.json")
			deleting.Mode = loader.ModeDelete
			for _, line := range numbered(`{"k":1,"v":%d}`, 1, 2) {
				l.write("add.json", line)
				l.run(nil, l.keyedJob("add.json"))
				l.write("gone.json", `{"k":1}`)
				l.run(nil, deleting)
			}
			l.db.Want(`{"k":0}`)
			l.write("gone.json", `{"k":1}`)
			l.readsNothing(deleting)
		})
	})
}

func TestIndexesAreRemembered(t *testing.T) {
	deliver := func(l *lab, indexes ...string) loader.Job {
		for _, index := range indexes {
			l.write("p_"+index+".json", `{"k":1,"from":`+index+`}`)
		}
		return l.keyedJob("p_{index}.json")
	}
	t.Run("one is passed over", func(t *testing.T) {
		inLab(t, func(l *lab) {
			l.run(nil, deliver(l, "1"))
			l.remove("p_1.json")
			if gaps := l.run(loader.ErrIncomplete, deliver(l, "3")).Gaps; len(gaps) != 1 || !strings.HasSuffix(gaps[0], "p_2.json") {
				l.Errorf("the gaps are %v", gaps)
			}
		})
	})
	t.Run("an earlier one comes", func(t *testing.T) {
		inLab(t, func(l *lab) {
			l.run(nil, deliver(l, "2"))
			l.remove("p_2.json")
			l.asks("--force", deliver(l, "1"))
		})
	})
	t.Run("a loaded one is removed", func(t *testing.T) {
		inLab(t, func(l *lab) {
			l.run(nil, deliver(l, "1", "2", "3"))
			l.remove("p_2.json")
			l.readsNothing(deliver(l))
		})
	})
}

func TestFirstDayThatWasAskedForStaysDue(t *testing.T) {
	inLab(t, func(l *lab) {
		first, second := l.nextDay(), l.nextDay()
		l.write(second+".json", `{"day":2}`)
		backfill := l.job("{date}.json")
		backfill.Date = first + ".." + second
		l.run(loader.ErrIncomplete, backfill)
		l.write(first+".json", `{"day":1}`)
		l.run(nil, l.job("{date}.json"))
		l.db.Want(`{"day":1}`, `{"day":2}`)
	})
}

func TestWaivedDayStaysWaived(t *testing.T) {
	inLab(t, func(l *lab) {
		job := l.job("{date}.json")
		l.write(l.nextDay()+".json", `{"day":1}`)
		l.run(nil, job)
		corrupt := l.nextDay() + ".json"
		l.write(corrupt, `[{"day":`)
		if _, err := loader.Run(l.Context(), l.target, job); err == nil {
			l.Fatal("the corrupt day was loaded")
		}
		l.remove(corrupt)
		l.nextDay() // on which nothing comes
		l.write(l.nextDay()+".json", `{"day":3}`)
		l.run(loader.ErrIncomplete, job)
		waiving := job
		waiving.AllowGaps = true
		l.run(nil, waiving)
		l.write(l.nextDay()+".json", `{"day":4}`)
		l.run(nil, job)
	})
}

func TestTwoSelectionsOfOneFile(t *testing.T) {
	inLab(t, func(l *lab) {
		l.write("pets.json", `{"cats":[{"name":"a"}],"dogs":[{"name":"b"}]}`)
		job := l.job("pets.json")
		for _, job.Format.Records = range []string{"cats", "dogs", "cats"} {
			l.run(nil, job)
		}
		l.db.Want(`{"name":"a"}`, `{"name":"b"}`)
	})
}

// mend replaces the saved rejects of a job, and returns the job for them.
func (l *lab) mend(job loader.Job, lines ...string) loader.Job {
	job.Sources, _ = filepath.Glob(l.path("rejects/*.json"))
	l.write("rejects/"+filepath.Base(job.Sources[0]), lines...)
	return job
}

func TestMendedRejectIsItsOriginalRecord(t *testing.T) {
	t.Run("under the same flags", func(t *testing.T) {
		inLab(t, func(l *lab) {
			l.write("stored.json", `{"k":2,"v":0}`)
			l.run(nil, l.keyedJob("stored.json"))
			l.write("a.json", `{"k":0}`, `{"k":1}`, `{"k":2`)
			job := l.keyedJob("a.json")
			job.Skip = 1
			l.run(loader.ErrIncomplete, job)
			l.run(nil, l.mend(job, `{"k":2}`))
			l.db.Want(`{"k":1}`, `{"k":2}`)
			l.readsNothing(job)
		})
	})
	t.Run("when a deleted line is put back", func(t *testing.T) {
		inLab(t, func(l *lab) {
			l.write("a.json", `{"n":1`, `{"n":2`)
			l.run(loader.ErrIncomplete, l.job("a.json"))
			l.run(nil, l.mend(l.job(), `{"n":2}`))
			l.run(nil, l.mend(l.job(), `{"n":1}`, `{"n":2}`))
			l.readsNothing(l.job("a.json"))
			l.db.Want(`{"n":1}`, `{"n":2}`)
		})
	})
	t.Run("under --prune", func(t *testing.T) {
		inLab(t, func(l *lab) {
			l.write("a.json", `{"k":1}`, `{"k":2`)
			job := l.keyedJob("a.json")
			job.Prune, job.MaxPrune = true, &loader.Threshold{Value: 100, IsPercent: true}
			l.run(loader.ErrIncomplete, job)
			l.run(nil, l.mend(job, `{"k":2}`))
			l.db.Want(`{"k":1}`, `{"k":2}`)
		})
	})
	t.Run("when the original is mended too", func(t *testing.T) {
		inLab(t, func(l *lab) {
			l.write("a.json", `{"n":1`, `{"n":2}`)
			job := l.job("a.json")
			l.run(loader.ErrIncomplete, job)
			l.run(nil, l.mend(job, `{"n":1}`))
			l.write("a.json", `{"n":1}`, `{"n":2}`)
			job.IfChanged = history.Replace
			l.run(nil, job)
			l.db.Want(`{"n":1}`, `{"n":2}`)
		})
	})
	t.Run("when a later record has its key", func(t *testing.T) {
		inLab(t, func(l *lab) {
			l.write("in/1.json", `{"k":1,"v":"old"`, `{"k":2,"v":"old"`, `{"k":1,"v":"new"}`)
			l.write("in/2.json", `{"k":2,"v":"new"}`)
			job := l.keyedJob("in")
			l.run(loader.ErrIncomplete, job)
			l.run(nil, l.mend(job, `{"k":1,"v":"old"}`, `{"k":2,"v":"old"}`))
			l.db.Want(`{"k":1,"v":"new"}`, `{"k":2,"v":"new"}`)
		})
	})
}

func TestReplacingASubset(t *testing.T) {
	t.Run("keeps the rest", func(t *testing.T) {
		inLab(t, func(l *lab) {
			l.write("a.json", `{"n":1}`, `{"n":2}`, `{"n":3}`)
			job := l.job("a.json")
			l.run(nil, job)
			l.write("a.json", `{"n":1}`, `{"n":20}`)
			job.Shape.Where, job.IfChanged = "n > 10", history.Replace
			l.run(nil, job)
			l.db.Want(`{"n":1}`, `{"n":20}`, `{"n":3}`)
			job.Shape.Where = ""
			l.run(nil, job)
			l.db.Want(`{"n":1}`, `{"n":20}`)
		})
	})
	t.Run("leaves no surplus later", func(t *testing.T) {
		inLab(t, func(l *lab) {
			l.write("a.json", `{"n":1}`)
			job, subset := l.job("a.json"), l.job("a.json")
			l.run(nil, job)
			l.write("a.json", numbered(`{"n":%d}`, 1, 9)...)
			subset.Shape.Where = "n > 7"
			l.run(nil, subset)
			l.write("a.json", `{"n":0}`)
			job.IfChanged = history.Replace
			l.run(nil, job)
			l.db.Want(`{"n":0}`)
		})
	})
}

func TestErrorPageReplacesNothing(t *testing.T) {
	inLab(t, func(l *lab) {
		l.write("a.json", numbered(`{"n":%d}`, 1, 500)...)
		job := l.job("a.json")
		job.IfChanged = history.Replace
		l.run(nil, job)
		l.write("a.json", `{"error":"quota exceeded"}`)
		l.asks("--max-prune 100%", job)
		job.MaxPrune = &loader.Threshold{Value: 100, IsPercent: true}
		l.run(nil, job)
		l.db.Want(`{"error":"quota exceeded"}`)
	})
}

func TestRestoredDatabaseIsNotLoadedAgain(t *testing.T) {
	inLab(t, func(l *lab) {
		l.write("a.json", `{"k":1}`)
		l.run(nil, l.keyedJob("a.json"))
		l.db.Memory.Restore(testdb.Collection, true)
		l.readsNothing(l.keyedJob("a.json"))
		l.db.Memory.Restore(testdb.Collection, false)
		if l.run(nil, l.keyedJob("a.json")).Read == 0 {
			l.Error("a collection that was restored alone was not caught up")
		}
	})
}

func TestForgottenKeyIsAQuestion(t *testing.T) {
	inLab(t, func(l *lab) {
		l.write("1.json", `{"k":1,"day":1}`)
		l.write("2.json", `{"k":1,"day":2}`)
		l.run(nil, l.keyedJob("1.json"))
		job := l.job("2.json")
		l.asks("--mixed-ids", job)
		job.MixedIDs = true
		l.run(nil, job)
	})
}

func TestDroppedCollectionForgetsTheTypesOfAPipe(t *testing.T) {
	inLab(t, func(l *lab) {
		for _, row := range []string{"a,x", "b,7"} {
			l.db.Memory.Drop(testdb.Collection)
			l.run(nil, loader.Job{Sources: []string{"-"}, Stdin: strings.NewReader("name,v\n" + row + "\n"), Rejects: l.path("rejects")})
		}
		l.db.Want(`{"name":"b","v":7}`)
	})
}

// Firestore bills each item that is read.
func TestIdleDayReadsFewItems(t *testing.T) {
	inLab(t, func(l *lab) {
		const days = 3 * 365
		first := l.nextDay()
		for day, date := 0, first; day < days; day, date = day+1, l.nextDay() {
			l.write(date+"/a.json", `{"k":"a`+date+`"}`)
			l.write(date+"/b.json", `{"k":"b`+date+`"}`)
		}
		l.write(time.Now().UTC().Format(time.DateOnly)+"/a.json", `{"k":"last"}`)
		job := l.keyedJob("{date}/*")
		job.Date = first + "..today"
		l.run(nil, job)
		job.Date = ""
		l.run(nil, job)
		var reads atomic.Int64
		l.db.Memory.Inject(func(_ context.Context, call memory.Call) memory.Fault {
			if call.Kind == memory.List && !strings.Contains(call.IDs[0], ".lease.") {
				l.Errorf("it listed %s", call.IDs[0])
			}
			reads.Add(int64(len(call.IDs)))
			return memory.Fault{}
		})
		l.readsNothing(job)
		if reads := reads.Load(); reads >= 100 {
			l.Errorf("it read %d items", reads)
		}
	})
}
