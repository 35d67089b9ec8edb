package loader_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/testdb"
	"github.com/docload/docload/internal/testenv"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/targets/memory"
)

// counted counts the bytes of the documents that are made for a target.
type counted struct {
	loader.Target
	bytes atomic.Int64
}

func (c *counted) Prepare(dst []byte, id bsoncore.Value, record []byte, values *document.Values) ([]byte, int, error) {
	c.bytes.Add(int64(len(record)))
	return c.Target.Prepare(dst, id, record, values)
}

// stallWrites holds the writes back until the run can do nothing more, and then calls look.
func (l *lab) stallWrites(look func()) {
	resume := make(chan struct{})
	l.on(memory.Write, func(context.Context, memory.Call) memory.Fault {
		<-resume
		return memory.Fault{}
	})
	go func() {
		synctest.Wait()
		look()
		close(resume)
	}()
}

func TestStalledDatabaseStopsTheReading(t *testing.T) {
	inLab(t, func(l *lab) {
		const records, recordBytes = 12, 4 << 20
		text := strings.NewReader(strings.Repeat(`{"a":"`+strings.Repeat("x", recordBytes)+"\"}\n", records))
		var readAhead int64
		l.stallWrites(func() { readAhead = text.Size() - int64(text.Len()) })
		written := l.run(nil, loader.Job{Sources: []string{"-"}, Stdin: text, Workers: 64}).Written
		if readAhead > 20<<20 || written != records {
			l.Errorf("%d bytes were read ahead, and %d records written", readAhead, written)
		}
	})
}

func TestStalledDatabaseStopsTheDecoding(t *testing.T) {
	const records = 120 // each makes a document of half a megabyte or more
	text := strings.Repeat("x", 500_000)
	for name, lines := range map[string][]string{
		"large.json":  slices.Repeat([]string{`{"a":"` + text + `"}`}, records),
		"entity.xml":  slices.Concat([]string{`<!DOCTYPE r [<!ENTITY e "` + text + `">]><r>`}, slices.Repeat([]string{"<p><a>&e;</a></p>"}, records), []string{"</r>"}),
		"header.csv":  append([]string{"a" + text[:250_000] + ",b" + text[:250_000]}, slices.Repeat([]string{"1,2"}, records)...),
		"arrays.json": slices.Repeat([]string{`{"a":[` + strings.Repeat("1,", 50_000) + `1]}`}, records),
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				l.write(name, lines...)
				target := &counted{Target: l.target}
				var whileStalled int64
				l.stallWrites(func() { whileStalled = target.bytes.Load() })
				job := l.job(name)
				job.Workers, job.Format.HeaderLine, l.target = 64, 1, target
				written := l.run(nil, job).Written
				// Each core may make one more part of a chunk after the budget has been overdrawn.
				if most := int64(22+2*min(runtime.GOMAXPROCS(0), 16)) << 20; whileStalled > most || written != records {
					l.Errorf("%d bytes were decoded ahead, and %d records written", whileStalled, written)
				}
			})
		})
	}
}

func TestMergesIntoOneKeyMakeFewWrites(t *testing.T) {
	inLab(t, func(l *lab) {
		l.write("a.json", numbered(`{"k":1,"f%d":1}`, 1, 20_000)...)
		var writes atomic.Int64
		l.on(memory.Write, func(context.Context, memory.Call) memory.Fault {
			writes.Add(1)
			return memory.Fault{}
		})
		job := l.keyedJob("a.json")
		job.Mode, job.BatchDocs = loader.ModeMerge, 10
		l.run(nil, job)
		if fields, _ := l.db.Raw(testdb.Collection)[0].Elements(); len(fields) != 20_002 || writes.Load() > 200 {
			l.Errorf("%d writes left %d fields", writes.Load(), len(fields))
		}
	})
}

func TestMatchKeepsTheFirstRecordsID(t *testing.T) {
	inLab(t, func(l *lab) {
		l.write("a.json", `{"_id":1,"sku":"a","v":1}`, `{"_id":2,"sku":"a","v":2}`)
		job := l.job("a.json")
		job.Match = []string{"sku"}
		l.run(nil, job)
		if docs := l.db.Dump(testdb.Collection); docs["1"] != `{"sku":"a","v":2}` {
			l.Errorf("the collection has %v", docs)
		}
	})
}

// The share of rejects is over the limit only around the 1,000th record.
func TestRejectBudgetIsJudgedAlikeAtAnyBatchSize(t *testing.T) {
	for _, size := range []int{1, 700} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			inLab(t, func(l *lab) {
				l.write("a.json", slices.Concat([]string{"{}"}, slices.Repeat([]string{"broken"}, 101), numbered(`{"n":%d}`, 1, 1900))...)
				job := l.job("a.json")
				job.BatchDocs, job.MaxRejects = size, &loader.Threshold{Value: 10, IsPercent: true}
				if _, err := loader.Run(l.Context(), l.target, job); !strings.Contains(fmt.Sprint(err), "101 of 1000 records were rejected") {
					l.Error(err)
				}
			})
		})
	}
}

// The document is too large between the two records, so one by one the first is a reject.
func TestMergeThatIsTooLargeOnTheWayIsARejectAtAnyBatchSize(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs the emulator")
	}
	t.Parallel()
	db, half := testdb.Firestore(t), strings.Repeat("x", 600_000)
	db.Set("a", object{"k": "a", "first": half})
	job := fromLines(`{"k":"a","second":"`+half+`","more":1}`, `{"k":"a","second":""}`)
	job.Mode, job.Rejects = loader.ModeMerge, t.TempDir()
	if _, err := loader.Run(t.Context(), db.Open(testdb.Collection), job); !errors.Is(err, loader.ErrIncomplete) {
		t.Error(err)
	}
	db.Want(`{"k":"a","first":"` + half + `","second":""}`)
}

// Progress is read while the feed starts and ends, which the race detector watches.
func TestFeedReportsProgress(t *testing.T) {
	t.Parallel()
	provider, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Require(t, err)
	defer provider.Close()
	stop := make(chan struct{})
	go func() {
		if conn, err := provider.Accept(); err == nil {
			defer conn.Close()
			_, _ = fmt.Fprintln(conn, `{"n":1}`)
			<-stop
		}
	}()
	db, stopped := testdb.Memory(t), false
	job := loader.Job{Sources: []string{"tcp://" + provider.Addr().String()}, Stop: stop}
	job.Feed.Spool = t.TempDir()
	job.Progress = func(now loader.Progress) {
		if now.Written == 1 && now.TotalBytes < 0 && !stopped {
			stopped = true
			close(stop)
		}
	}
	summary, err := loader.Run(t.Context(), db.Open(testdb.Collection), job)
	if !errors.Is(err, loader.ErrStopped) || summary.Files[0].Status != loader.StatusLoaded {
		t.Errorf("%v, %+v", err, summary.Files[0])
	}
	db.Want(`{"n":1}`)
}
