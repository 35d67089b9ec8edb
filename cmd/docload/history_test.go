package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/docload/docload/internal/testdb"
)

func TestWhatCountsAsTheSameFile(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a/x.json.gz", `{"k":1,"v":1}`)
		u.write("b/x.json.gz", `{"k":2,"v":1}`)
		u.ok(os.Symlink("a", u.path("link")))
		u.load(exitOK, "a/x.json.gz", "--id", "k").statuses("loaded")
		for _, spelling := range []string{"./b/../a/x.json.gz", u.path("a/x.json.gz"), "link/x.json.gz", "a"} {
			u.load(exitOK, spelling, "--id", "k").statuses("skipped").says("skipped", "--force")
		}
		u.writeBytes("a/x.json.gz", compressed(".zst", "{\"k\":1,\"v\":1}\r\n"))
		u.load(exitOK, "a", "--id", "k").statuses("skipped")

		old := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
		u.ok(os.Chtimes(u.path("b/x.json.gz"), old, old))
		u.load(exitOK, "b/x.json.gz", "--id", "k").statuses("loaded")
		u.write("b/x.json.gz", `{"k":2,"v":2}`)
		u.ok(os.Chtimes(u.path("b/x.json.gz"), old, old))
		u.load(exitOK, "b", "--id", "k").counts(1, 0, 0, 0)

		u.load(exitOK, "b", "--id", "k", "--force").counts(0, 1, 0, 0)
		u.load(exitOK, "b", "--id", "k", "--batch-docs", "3").statuses("skipped")
		u.load(exitOK, "b", "--id", "k", "--omit", "v").counts(1, 0, 0, 0).says("settings have changed")
		u.db.Want(`{"k":1,"v":1}`, `{"k":2}`)
	})
}

func TestLeftoversAreNeverReplayedUnasked(t *testing.T) {
	onBoth(t, func(u *user) {
		deliver := func(day string, indexes ...string) {
			time.Sleep(20 * time.Millisecond) // a tick of the file system's clock
			for _, index := range indexes {
				u.write("p_"+index+".json", `{"k":1,"from":"`+day+index+`"}`)
			}
		}
		load := func(code int, args ...string) *process {
			return u.load(code, append(args, "p_{index}.json", "--id", "k")...)
		}
		deliver("monday", "1", "2", "3")
		load(exitOK)
		deliver("tuesday", "1", "2")
		u.ok(os.Chmod(u.path("p_3.json"), 0o644))
		load(exitUsage).says("p_1.json", "p_3.json", "--index 1", "--force", "--any-order")
		u.db.Want(`{"k":1,"from":"monday3"}`)
		load(exitOK, "--index", "1-2")
		load(exitOK).statuses("skipped skipped skipped")
		u.db.Want(`{"k":1,"from":"tuesday2"}`)

		deliver("wednesday", "1")
		deliver("tuesday", "2")
		deliver("monday", "3")
		load(exitOK).statuses("loaded loaded loaded")
		u.db.Want(`{"k":1,"from":"monday3"}`)
		deliver("thursday", "2")
		load(exitOK, "--any-order").statuses("skipped loaded skipped")
	})
}

func TestChangedFileWithoutIDs(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.json", records(`{"n":%d}`, 1, 5)...)
		u.load(exitOK, "a.json")
		u.load(exitOK, "a.json", "--force").counts(0, 5, 0, 0)
		u.write("a.json", records(`{"n":%d}`, 1, 6)...)
		u.load(exitOK, "a.json").counts(1, 0, 0, 0)

		u.write("a.json", `{"n":1}`, `broken`, `{"n":2}`)
		u.load(exitUsage, "a.json").says("--if-changed replace", "--if-changed append")
		if p := u.load(exitIncomplete, "a.json", "--if-changed", "replace").counts(1, 1, 0, 1); p.Pruned != 4 {
			u.Errorf("pruned %d", p.Pruned)
		}
		u.db.Want(`{"n":1}`, `{"n":2}`)

		for _, n := range []string{"7", "8", "7"} {
			u.write("a.json", `{"n":`+n+`}`)
			u.load(exitOK, "a.json", "--if-changed", "append")
		}
		u.db.Want(`{"n":1}`, `{"n":2}`, `{"n":7}`, `{"n":8}`)
	})
}

func TestLostCollectionIsLoadedAgain(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("1.json", `{"n":1}`)
		u.write("2.json", `{"n":2}`)
		u.load(exitOK, "{index}.json")
		u.db.Empty()
		u.load(exitOK, "1.json").statuses("loaded")
		u.load(exitOK, "{index}.json").statuses("skipped loaded")
		u.db.Want(`{"n":1}`, `{"n":2}`)
		if u.db.Mongo != nil {
			u.ok(u.db.Mongo.Collection(testdb.Collection).Drop(u.Context()))
			u.db.Set("other", map[string]any{"n": 0})
			u.load(exitOK, "{index}.json").counts(2, 0, 0, 0)
		}
	})
}

func TestSubsetIsASettingLikeAnyOther(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.json", records(`{"n":%d}`, 1, 9)...)
		u.load(exitOK, "a.json", "--skip", "2", "--limit", "3").counts(3, 0, 0, 0)
		u.db.Want(records(`{"n":%d}`, 3, 5)...)
		u.load(exitOK, "a.json", "--skip", "2", "--limit", "3").statuses("skipped")
		u.load(exitOK, "a.json", "--where", "n > 4").counts(4, 1, 4, 0)
		u.load(exitOK, "a.json", "--where", "n > 4").statuses("skipped")
		u.load(exitOK, "a.json").counts(2, 7, 0, 0)
		u.load(exitOK, "a.json", "--limit", "1").statuses("skipped")
		u.db.Want(records(`{"n":%d}`, 1, 9)...)
	})
}

func TestChangedFileNeverOverwritesUnasked(t *testing.T) {
	for name, where := range map[string][]string{"after a restore": nil, "as a subset": {"--where", "n > 0"}} {
		t.Run(name, func(t *testing.T) {
			u := onMongo(t)
			u.write("a.json", `{"n":1}`, `{"n":2}`)
			u.load(exitOK, append(where, "a.json")...)
			if where == nil {
				u.ok(errorOf(u.db.Mongo.Collection("_docload").UpdateMany(t.Context(), bson.D{}, bson.M{"$set": bson.M{"item.collection_id": "older"}})))
			}
			u.write("a.json", `{"n":3}`)
			u.load(exitUsage, append(where, "a.json")...)
			for range 2 {
				u.load(exitOK, append(where, "a.json", "--if-changed", "append")...)
			}
			u.writeBytes("a.json", nil)
			u.load(exitFailed, append(where, "a.json", "--if-changed", "replace")...).says("now has none")
			u.db.Want(records(`{"n":%d}`, 1, 3)...)
		})
	}
}

func TestRecordsThatGainAnIDLoseTheGeneratedOne(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.json", `{"k":1,"v":1}`)
		u.load(exitOK, "a.json")
		u.load(exitOK, "a.json", "--rename", "k=_id")
		u.db.Want(`{"v":1}`)
	})
}

func TestUnfinishedFilesAreNotForgotten(t *testing.T) {
	u := onMongo(t)
	u.write("p_1.json", `{"k":1,"day":1}`)
	u.writeBytes("p_2.json", []byte("[{"))
	u.write("p_3.json", `{"k":1,"day":1}`)
	load := func(code int, args ...string) *process {
		return u.load(code, append(args, "p_{index}.json", "--id", "k")...)
	}
	load(exitFailed)
	u.write("p_1.json", `{"k":1,"day":2}`)
	u.write("p_2.json", `{"k":2,"day":2}`)
	load(exitUsage).says("untouched", "p_3.json")
	u.ok(os.Remove(u.path("p_3.json")))
	load(exitIncomplete).says("p_3.json, which an earlier run did not finish")
	load(exitOK, "--allow-gaps")
	load(exitOK)
}

func TestCollectionDroppedDuringALoad(t *testing.T) {
	u := onMongo(t)
	u.write("a.json", records(`{"n":%d}`, 1, 800)...)
	p := u.startLoad("a.json", "--max-rate", "300")
	u.awaitCount(1)
	u.ok(u.db.Mongo.Collection(testdb.Collection).Drop(t.Context()))
	p.exits(exitFailed).says("dropped")
	u.load(exitOK, "a.json").db.Want(records(`{"n":%d}`, 1, 800)...)
}

func TestNoHistory(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.json", `{"k":1}`)
		u.load(exitOK, "a.json", "--id", "k", "--no-history")
		u.load(exitOK, "a.json", "--id", "k", "--no-history").counts(0, 1, 0, 0)
		if history := u.db.Dump("_docload"); len(history) > 0 {
			u.Errorf("the history has %v", history)
		}
	})
}

func TestStatus(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("p10.json", `{"a":1}`, `{"a":1e999}`)
		u.write("p9.json", `{"a":1}`)
		u.load(exitIncomplete, ".")
		files := u.status().Files
		if last := files[1]; len(files) != 2 || last.State != "loaded" || last.Written != 1 || last.FirstReject.Line != 2 || last.Finished == nil || *last.Index != 10 {
			u.Fatalf("%+v", files)
		}
		u.contains(u.run(exitOK, "status", "--to", u.db.URL, "-c", "pets").stdout.String(), "p9.json", "loaded", `line 2: field "a"`)
	})
}

func TestManyFilesTakeFewLines(t *testing.T) {
	u := onMongo(t)
	for _, n := range records("%d", 1, 60) {
		u.write("in/p"+n+".json", `{"n":`+n+`}`)
	}
	u.write("in/p7.json", `{"n":7}`, "broken")
	to := []string{"--to", u.db.URL, "-c", testdb.Collection}
	u.load(exitIncomplete, "in")
	rerun := u.run(exitIncomplete, append([]string{"load", "in"}, to...)...)
	brief := u.run(exitOK, append([]string{"status"}, to...)...).stdout.String()
	whole := u.run(exitOK, append([]string{"status", "--all"}, to...)...).stdout.String()
	for _, text := range []string{rerun.stderr.String() + rerun.stdout.String(), brief} {
		if strings.Count(text, "\n") > 10 {
			u.Errorf("it is too long:\n%s", text)
		}
	}
	u.contains(brief, "60 loaded", "p7.json", "--all")
	u.contains(whole, "p1.json", "p60.json")
}

func TestSameRecordsUnderANewURL(t *testing.T) {
	u := onMongo(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, `{"policy":"`+strings.Trim(r.URL.Query().Get("policy"), `"<>`)+`"}`)
	}))
	defer server.Close()
	u.load(exitOK, server.URL+"/a.json?jwt=first")
	asked := u.load(exitUsage, server.URL+"/a.json?jwt=latter").says("\n  --if-seen skip", "\n  --if-seen load").hides("latter")
	if q := asked.Question; q == nil || len(q.Choices) != 2 || q.Choices[0].Flag != "--if-seen skip" {
		u.Errorf("the summary's question is %+v", q)
	}
	u.load(exitOK, server.URL+"/a.json?jwt=latter", "--if-seen", "skip").statuses("skipped")
	u.load(exitOK, server.URL+"/a.json?policy=car")
	u.load(exitOK, server.URL+"/a.json?policy=home")
	u.db.Want(`{"policy":""}`, `{"policy":"car"}`, `{"policy":"home"}`)
}

func TestResumeAfterKill(t *testing.T) {
	onBoth(t, func(u *user) {
		lines := records(`{"n":%d}`, 1, 3000)
		broken := slices.Clone(lines)
		for i := 0; i < len(broken); i += 100 {
			broken[i] += "\nbroken"
		}
		u.write("a.json.gz", broken...)
		p := u.startLoad("a.json.gz", "--max-rate", "400")
		u.awaitWatermark()
		u.awaitCount(u.db.Count() + 150)
		p.signal(os.Kill).wait()

		u.ok(os.Chtimes(u.path("a.json.gz"), time.Now(), time.Now()))
		again := u.load(exitIncomplete, "a.json.gz", "--batch-docs", "77", "--workers", "2").says("continuing after record").hides("waiting up to")
		if saved := strings.Count(u.read("docload-rejects/*.json"), "broken"); again.Read >= 3000 || saved != 30 || u.status().Files[0].Rejected != 30 {
			u.Errorf("it read %d records again, and %d rejects are saved", again.Read, saved)
		}
		u.db.Want(lines...)
	})
}

func TestShorterFileAfterKillLeavesNoSurplus(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.json", records(`{"n":%d}`, 1, 5000)...)
		p := u.startLoad("a.json", "--max-rate", "800", "--workers", "1", "--timeout", "3s")
		u.awaitCount(200)
		p.signal(os.Kill).wait()
		u.write("a.json", `{"n":0}`)
		u.load(exitOK, "a.json", "--if-changed", "replace")
		u.db.Want(`{"n":0}`)
	})
}

func TestFirstSignalDrains(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.json", records(`{"n":%d}`, 1, 4000)...)
		p := u.startLoad("a.json", "--max-rate", "400")
		u.awaitCount(1)
		if p.signal(syscall.SIGTERM).exits(exitStopped).statuses("failed"); int(p.Written) != u.db.Count() {
			u.Errorf("%d are counted and %d stored", p.Written, u.db.Count())
		}
		u.load(exitOK, "a.json").counts(4000-p.Written, 0, 0, 0).hides("waiting up to")
	})
}

func TestSecondSignalStopsAtOnce(t *testing.T) {
	u := onMongo(t)
	u.proxied().StallLarge.Store(true)
	u.write("a.json", records(`{"n":%d}`, 1, 4000)...)
	p := u.startLoad("a.json", "--timeout", "1h", "--log-every", "1ms").awaitSaying("progress")
	p.signal(os.Interrupt).awaitSaying("signal again").signal(os.Interrupt).exits(exitStopped).counts(0, 0, 0, 0)
}

func TestOneRunHoldsACollection(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("a.json", records(`{"n":%d}`, 1, 9000)...)
		u.write("b.json", `{"n":0}`)
		p := u.startLoad("a.json", "--max-rate", "50")
		u.awaitCount(1)
		u.load(exitHeld, "b.json").says("another run")
		u.load(exitHeld, "b.json", "--any-order")
		u.run(exitOK, "load", "b.json", "--to", u.db.URL, "-c", "other")
		p.signal(os.Interrupt).exits(exitStopped)

		p = u.startLoad("a.json", "--max-rate", "50", "--any-order").awaitSaying("continuing")
		u.load(exitOK, "b.json", "--any-order").counts(1, 0, 0, 0)
		u.load(exitHeld, "a.json", "--any-order")
		u.load(exitHeld, "b.json")
		p.signal(os.Interrupt).exits(exitStopped)
	})
}

// A frozen process stands in for one on another machine: nothing shows whether it is dead.
func TestStalledRunLosesItsLeaseAndStopsWriting(t *testing.T) {
	onBoth(t, func(u *user) {
		u.write("old.json", records(`{"k":%d,"v":"old"}`, 1, 2000)...)
		u.write("new.json", records(`{"k":%d,"v":"new"}`, 1, 2000)...)
		stalled := u.startLoad("old.json", "--id", "k", "--max-rate", "200", "--timeout", "3s")
		u.awaitCount(1)
		stalled.signal(syscall.SIGSTOP)
		time.Sleep(time.Second)
		u.load(exitOK, "new.json", "--id", "k")
		stalled.signal(syscall.SIGCONT).exits(exitHeld).says("took the lease")
		u.db.Want(records(`{"k":%d,"v":"new"}`, 1, 2000)...)
	})
}
