package loader_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/docload/docload/internal/testdb"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/targets/memory"
)

func TestNextRunWaitsForAWriteOfUnknownOutcome(t *testing.T) {
	for name, noHistory := range map[string]bool{"by the lease": false, "with no history": true} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				l.db.Set("a", object{"k": "a", "v": 0})
				l.write("old.json", `{"k":"a","v":1}`)
				l.write("new.json", `{"k":"a","v":2}`)
				old, newer := l.keyedJob("old.json"), l.keyedJob("new.json")
				old.Compare, old.Retry.For = loader.CompareNever, -1
				old.NoHistory, newer.NoHistory = noHistory, noHistory
				l.on(memory.Write, func(context.Context, memory.Call) memory.Fault {
					return memory.Fault{Err: errBlip, Effect: memory.LateWrite}
				})
				l.run(errBlip, old)
				l.heal()
				l.run(nil, newer)
				l.db.Memory.Advance(time.Hour)
				l.db.Want(`{"k":"a","v":2}`)
			})
		})
	}
}

func TestRunWithNoHistoryWaitsForOneThatWasCancelled(t *testing.T) {
	inLab(t, func(l *lab) {
		l.db.Set("a", object{"k": "a", "v": 0})
		ctx, cancel := context.WithCancel(l.Context())
		l.on(memory.Write, func(context.Context, memory.Call) memory.Fault {
			cancel()
			return memory.Fault{Err: errBlip, Effect: memory.LateWrite}
		})
		old := fromLines(`{"k":"a","v":1}`)
		old.Compare = loader.CompareNever
		if _, err := loader.Run(ctx, l.target, old); !errors.Is(err, context.Canceled) {
			l.Fatal(err)
		}
		l.heal()
		l.run(nil, fromLines(`{"k":"a","v":2}`))
		l.db.Memory.Advance(time.Hour)
		l.db.Want(`{"k":"a","v":2}`)
	})
}

func TestExpiredLeaseIsTakenAtOnce(t *testing.T) {
	inLab(t, func(l *lab) {
		l.write("a.json", `{"v":"x"}`)
		l.crashOn("x")
		l.run(errCrash, l.job("a.json"))
		l.heal()
		l.db.Memory.Advance(time.Minute)
		if summary := l.run(nil, l.job("a.json")); summary.Seconds > 0 {
			l.Errorf("it waited %g s", summary.Seconds)
		}
	})
}

func TestRetryOfARunAnswersForItsRejects(t *testing.T) {
	inLab(t, func(l *lab) {
		l.write("1.json", "broken")
		l.write("2.json", `{"v":"second"}`)
		job := l.job("1.json", "2.json")
		job.BatchDocs = 1
		l.db.Set("other", object{})
		l.crashOn("second")
		l.run(errCrash, job)
		l.heal()
		l.run(loader.ErrIncomplete, job)
	})
}

func TestEmptiedCollectionForgetsItsTypes(t *testing.T) {
	inLab(t, func(l *lab) {
		l.write("1.csv", "name,v", "a,x")
		l.write("2.csv", "name,v", "b,7")
		l.run(nil, l.job("1.csv"))
		l.db.Empty()
		l.run(nil, l.job("2.csv"))
		l.db.Want(`{"name":"b","v":7}`)
	})
}

func TestEmptiedCollectionIsCaughtUpThoughTheFirstTryFails(t *testing.T) {
	inLab(t, func(l *lab) {
		job := l.job("{date}.json")
		for day := range 3 {
			time.Sleep(24 * time.Hour)
			l.write(time.Now().UTC().Format(time.DateOnly)+".json", numbered(`{"day":%d}`, day, day)...)
			l.run(nil, job)
		}
		l.db.Empty()
		l.on(memory.Put, func(_ context.Context, call memory.Call) memory.Fault {
			if isState(call, history.Pending) {
				return memory.Fault{Err: errCrash}
			}
			return memory.Fault{}
		})
		l.run(errCrash, job)
		l.heal()
		l.run(nil, job)
		l.db.Want(numbered(`{"day":%d}`, 0, 2)...)
	})
}

func isState(put memory.Call, state string) bool {
	stored, _ := put.Items[0].Body.Lookup("state").StringValueOK()
	return stored == state
}

// The crashed run stores no watermark, so only its reserved IDs say how far it may have got.
func TestReplacingFindsAllThatACrashedRunStored(t *testing.T) {
	inLab(t, func(l *lab) {
		l.write("a.json", numbered(`{"n":%d}`, 1, 20_000)...)
		job := l.job("a.json")
		job.IfChanged = history.Replace
		var puts atomic.Int64
		l.on(memory.Put, func(_ context.Context, call memory.Call) memory.Fault {
			if strings.Contains(call.Items[0].ID, ".delivery.") && puts.Add(1) > 1 {
				return memory.Fault{Err: errCrash}
			}
			return memory.Fault{}
		})
		l.run(errCrash, job)
		l.heal()
		l.write("a.json", `{"n":0}`)
		l.run(nil, job)
		l.db.Want(`{"n":0}`)
	})
}

// One worker finds the collection empty. Before it reads the history, another loads a file.
func TestSharedStartDoesNotClearAnotherWorkersFile(t *testing.T) {
	inLab(t, func(l *lab) {
		l.write("a.json", `{"n":1}`)
		l.write("b.json", `{"n":2}`)
		first, second := l.job("a.json"), l.job("b.json")
		first.AnyOrder, second.AnyOrder = true, true
		inspections := 0
		l.db.Memory.Inject(func(_ context.Context, call memory.Call) memory.Fault {
			if call.Kind == memory.Inspect {
				inspections++
			}
			if call.Kind == memory.Get && inspections == 2 { // the first was to make contact
				l.heal()
				l.run(nil, second)
			}
			return memory.Fault{}
		})
		l.run(nil, first)
		if again := l.run(nil, second); again.Read > 0 {
			l.Errorf("the other worker's file was loaded again: %s", again.Files[0].Reason)
		}
	})
}

// Two equal jobs have made the same plan. The store is not atomic, and each would win a part of the files.
func TestOfTwoEqualSharedJobsOneGetsAllTheFiles(t *testing.T) {
	inLab(t, func(l *lab) {
		const files = 400
		for i, line := range numbered(`{"n":%d}`, 1, files) {
			l.write(numbered("%d.json", i, i)[0], line)
		}
		job := l.job("*.json")
		job.AnyOrder, job.Workers = true, 64
		var mu sync.Mutex
		var leader string
		l.db.Memory.Inject(func(_ context.Context, call memory.Call) memory.Fault {
			if call.Kind == memory.Write {
				time.Sleep(10 * time.Second) // so that the winner is still running when the loser looks
			}
			if call.Kind != memory.Put || !isState(call, history.Pending) {
				return memory.Fault{}
			}
			body := call.Items[0].Body
			mu.Lock()
			if leader == "" {
				leader = body.Lookup("writer").StringValue()
			}
			isLeader := leader == body.Lookup("writer").StringValue()
			mu.Unlock()
			if hasFirstFile := strings.HasSuffix(body.Lookup("name").StringValue(), "/0.json"); isLeader != hasFirstFile {
				time.Sleep(time.Millisecond)
			}
			time.Sleep(time.Millisecond)
			return memory.Fault{}
		})
		results := make(chan error, 2)
		for range 2 {
			go func() {
				summary, err := loader.Run(l.Context(), l.db.Open(testdb.Collection), job)
				if summary.Seconds > 11 {
					l.Errorf("a run waited for the other, and took %g s", summary.Seconds)
				}
				results <- err
			}()
		}
		if loser, winner := <-results, <-results; !errors.Is(loser, loader.ErrHeld) || winner != nil {
			l.Fatalf("the runs ended with %v and %v", loser, winner)
		}
		l.db.Want(numbered(`{"n":%d}`, 1, files)...)
	})
}

func TestStopEndsARetry(t *testing.T) {
	for _, kind := range []memory.Kind{memory.Write, memory.Fetch} {
		t.Run(string(kind), func(t *testing.T) {
			inLab(t, func(l *lab) {
				l.db.Set("a", object{"k": "a"})
				l.write("a.json", `{"k":"a","v":1}`)
				l.on(kind, func(context.Context, memory.Call) memory.Fault { return memory.Fault{Err: errBlip} })
				stop := make(chan struct{})
				time.AfterFunc(10*time.Second, func() { close(stop) })
				job := l.keyedJob("a.json")
				job.Stop = stop
				if summary := l.run(loader.ErrStopped, job); summary.Seconds > 11 {
					l.Errorf("it went on for %g s", summary.Seconds)
				}
			})
		})
	}
}

func TestSlowReadIsSplit(t *testing.T) {
	inLab(t, func(l *lab) {
		l.write("1.json", numbered(`{"k":%d}`, 1, 500)...)
		l.write("2.json", numbered(`{"k":%d,"v":1}`, 1, 500)...)
		l.run(nil, l.keyedJob("1.json"))
		l.on(memory.Fetch, func(ctx context.Context, call memory.Call) memory.Fault {
			select {
			case <-time.After(time.Duration(len(call.Lookup.Keys)) * 500 * time.Millisecond):
			case <-ctx.Done():
			}
			return memory.Fault{}
		})
		job := l.keyedJob("2.json")
		job.Mode = loader.ModeMerge
		l.run(nil, job)
		l.db.Want(numbered(`{"k":%d,"v":1}`, 1, 500)...)
	})
}

func TestSummarySaysWhatWasWaitedFor(t *testing.T) {
	inLab(t, func(l *lab) {
		l.write("a.json", numbered(`{"n":%d}`, 1, 600)...)
		job := l.job("a.json")
		job.MaxRate = 400
		paced := l.run(nil, job).WaitedFor
		l.on(memory.Fetch, func(context.Context, memory.Call) memory.Fault {
			time.Sleep(time.Second)
			return memory.Fault{}
		})
		job.MaxRate, job.Force = 0, true
		if slowed := l.run(nil, job).WaitedFor; paced != "rate limit" || slowed != "database" {
			l.Errorf("it waited for the %s, and then for the %s", paced, slowed)
		}
	})
}
