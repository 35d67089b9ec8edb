package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/source"
)

// In these tests a content is a string, and each of its letters is a record. A "!" is rejected.

// delivered is a file as a listing has it. Its content is its version.
type delivered struct {
	name, content string
	day           string
	again         bool // it was written anew since it was loaded
}

func (d delivered) file() source.File {
	f := source.File{Name: d.name, Identity: d.name, Day: d.day, Stamp: source.Stamp{Version: d.content, Delivery: d.content}}
	if d.again {
		f.Stamp.Delivery += " again"
	}
	if d.day != "" {
		f.Pattern = "{date}"
	}
	return f
}

func readMarks(file source.File, visit func(input.Mark) bool) error {
	var mark input.Mark
	for _, letter := range file.Stamp.Version {
		mark = mark.Next(uint64(letter))
		if !visit(mark) {
			break
		}
	}
	return nil
}

// stored is a file as an earlier run left it.
type stored struct {
	delivered
	state     string // loaded, unless given
	settled   int    // how many of its records; all, unless it is pending or partial
	generated int64
	sequence  int64
	keyed     bool
	named     int // how many files its run named
	appended  []string
}

func markOf(content string) (mark input.Mark) {
	_ = readMarks(delivered{content: content}.file(), func(m input.Mark) bool {
		mark = m
		return true
	})
	return mark
}

func (s stored) entry() *ledger.Entry {
	file := s.file()
	e := &ledger.Entry{
		File: s.name, Day: s.day, Pattern: file.Pattern, Stamp: file.Stamp, State: cmp.Or(s.state, history.Loaded), Settings: "usual",
		Sequence: max(s.sequence, 1), FilesNamed: s.named, Keyed: s.keyed, LastGenerated: s.generated, IDBase: idbase.Base{1},
	}
	settled := s.content
	if e.State == history.Pending || e.State == history.Partial {
		settled = s.content[:s.settled]
		e.InFlight = 7
	}
	for _, letter := range settled {
		e.Advance(uint64(letter), letter == '!', false)
	}
	e.Counts.Rejected = int64(strings.Count(settled, "!"))
	if e.State == history.Loaded {
		e.Finished = new(time.Now())
	}
	for _, content := range s.appended {
		e.Appended = append(e.Appended, markOf(content))
	}
	return e
}

// describe gives a step in a few words: where loading starts, and what else it does.
func describe(step *Step) string {
	e := step.Entry
	words := []string{"skip"}
	if step.Load {
		words[0] = fmt.Sprint("from ", e.Watermark.Records)
	}
	for word, holds := range map[string]bool{
		"rejects count": step.RejectsCount,
		"new stamp":     !step.Load && step.Save,
		"unrecorded":    step.Load && !step.Save,
		"partial":       step.Save && e.State == history.Partial,
		"replacing":     e.Replacing,
		"looks beyond":  e.StrayGap > 0,
		"new IDs":       step.found != nil && e.IDBase != step.found.IDBase,
	} {
		if holds {
			words = append(words, word)
		}
	}
	slices.Sort(words[1:])
	return strings.Join(words, ", ")
}

func TestPlan(t *testing.T) {
	var (
		upsert    = Job{Overwrites: true}
		insertNew = Job{}
		noKeys    = Job{GeneratesIDs: true}
		replace   = Job{GeneratesIDs: true, IfChanged: history.Replace}
		add       = Job{GeneratesIDs: true, IfChanged: history.Append}

		a, b, c            = delivered{name: "a", content: "xyz"}, delivered{name: "b", content: "xyz"}, delivered{name: "c", content: "xyz"}
		changedA, grownA   = delivered{name: "a", content: "xqz"}, delivered{name: "a", content: "xyzw"}
		bAgain             = delivered{name: "b", content: "xyz", again: true}
		monday, tuesday    = delivered{name: "mon", content: "x", day: "2031-02-03"}, delivered{name: "tue", content: "x", day: "2031-02-04"}
		loadedA, loadedB   = stored{delivered: a}, stored{delivered: b}
		withIDs            = stored{delivered: a, generated: 3}
		pendingA           = stored{delivered: a, state: history.Pending, settled: 2}
		pendingB           = stored{delivered: b, state: history.Pending, settled: 2}
		pendingWithIDs     = stored{delivered: a, state: history.Pending, settled: 2, generated: 2}
		rejectedAtTheEnd   = stored{delivered: delivered{name: "a", content: "xy!"}}
		subsetOfALongerRun = stored{delivered: a, state: history.Partial, settled: 1, generated: 3}
	)
	with := func(job Job, change func(*Job)) Job {
		change(&job)
		return job
	}
	force := func(r *Job) { r.Force = true }
	prune := func(r *Job) { r.Prune = true }
	subset := func(r *Job) { r.Run.IsSubset = true }
	anyOrder := func(r *Job) { r.AnyOrder = true }

	for _, test := range []struct {
		name    string
		job     Job
		history []stored
		files   []delivered
		want    string // the steps, or "?" and a part of the question
	}{
		{"new", upsert, nil, []delivered{a}, "from 0"},
		{"loaded", upsert, []stored{loadedA}, []delivered{a}, "skip"},
		{"delivered again", upsert, []stored{loadedB}, []delivered{bAgain}, "skip, new stamp"},
		{"grown", upsert, []stored{loadedA}, []delivered{grownA}, "from 3"},
		{"changed", upsert, []stored{loadedA}, []delivered{changedA}, "from 0"},
		{"shorter", upsert, []stored{loadedA}, []delivered{{name: "a", content: "xy"}}, "from 0"},
		{"unfinished", upsert, []stored{pendingA}, []delivered{a}, "from 2"},
		{"its last reject mended", noKeys, []stored{rejectedAtTheEnd}, []delivered{a}, "from 2"},
		{"forced", with(upsert, force), []stored{loadedA}, []delivered{a}, "from 0"},
		{"other settings", with(upsert, func(r *Job) { r.Run.Settings = "other" }), []stored{loadedA}, []delivered{a}, "from 0"},
		{"cleared", upsert, []stored{{delivered: a, state: history.Cleared}}, []delivered{a}, "from 0"},

		{"a subset of a new file", with(upsert, subset), nil, []delivered{a}, "from 0, partial"},
		{"a subset of a loaded file", with(upsert, subset), []stored{loadedA}, []delivered{a}, "from 0, unrecorded"},
		{"the whole after a subset", upsert, []stored{{delivered: a, state: history.Partial, settled: 3}}, []delivered{a}, "from 0"},
		{"changed beyond what a subset saw", noKeys, []stored{subsetOfALongerRun}, []delivered{changedA}, "?--if-changed replace"},

		{"no IDs, changed", noKeys, []stored{withIDs}, []delivered{changedA}, "?a changed since it was loaded"},
		{"no IDs, changed and forced", with(noKeys, force), []stored{withIDs}, []delivered{changedA}, "?--if-changed append"},
		{"no IDs, replaced", replace, []stored{withIDs}, []delivered{changedA}, "from 0, replacing"},
		{"no IDs, pruned", with(noKeys, prune), []stored{withIDs}, []delivered{changedA}, "from 0, replacing"},
		{"no IDs, appended", add, []stored{withIDs}, []delivered{changedA}, "from 0, new IDs"},
		{"no IDs, appended before", add, []stored{{delivered: a, generated: 3, appended: []string{"xqz"}}}, []delivered{changedA}, "skip"},
		{"no IDs, appended to an unfinished load", add, []stored{pendingWithIDs}, []delivered{changedA}, "?before its load had finished"},
		{"no IDs, appended to it by force", with(add, force), []stored{pendingWithIDs}, []delivered{changedA}, "from 0, new IDs"},
		{"no IDs, unfinished and cut shorter", noKeys, []stored{pendingWithIDs}, []delivered{{name: "a", content: "xy"}}, "from 2, looks beyond, replacing"},
		{"its key left out", noKeys, []stored{{delivered: a, keyed: true}}, []delivered{a}, "?would be doubled"},
		{"its key left out by force", with(noKeys, force), []stored{{delivered: a, keyed: true}}, []delivered{a}, "from 0"},

		{"new after loaded", upsert, []stored{loadedA}, []delivered{a, b}, "skip; from 0"},
		{"changed before untouched", upsert, []stored{loadedA, loadedB}, []delivered{changedA, b}, "?untouched files of an earlier run: b"},
		{"new before untouched", upsert, []stored{loadedB}, []delivered{a, b}, "?untouched files of an earlier run: b"},
		{"changed before delivered again", upsert, []stored{loadedA, loadedB}, []delivered{changedA, bAgain}, "from 0; from 0"},
		{"changed before untouched, in any order", with(upsert, anyOrder), []stored{loadedA, loadedB}, []delivered{changedA, b}, "from 0; skip"},
		{"changed before untouched, overwriting nothing", insertNew, []stored{loadedA, loadedB}, []delivered{changedA, b}, "from 0; skip"},
		{"changed before an unfinished leftover", upsert, []stored{loadedA, pendingB}, []delivered{changedA, b}, "?untouched files of an earlier run: b"},
		{"new before unfinished", upsert, []stored{pendingB}, []delivered{a, b}, "from 0; from 0"},
		{"new before unfinished, overwriting nothing", insertNew, []stored{pendingB}, []delivered{a, b}, "from 0; from 2"},
		{"unfinished before one loaded since", upsert, []stored{pendingA, {delivered: b, sequence: 2}}, []delivered{a, b}, "from 2; from 0"},
		{"the rest of a run that was cut short", upsert, []stored{loadedA, pendingB}, []delivered{a, b}, "skip, rejects count; from 2"},

		{"an older day", upsert, []stored{{delivered: tuesday}}, []delivered{monday}, "?older than 2031-02-04"},
		{"an older day, forced", with(upsert, force), []stored{{delivered: tuesday}}, []delivered{monday}, "from 0"},
		{"an older day, overwriting nothing", insertNew, []stored{{delivered: tuesday}}, []delivered{monday}, "from 0"},
		{"a new day before an undated file", upsert, []stored{loadedB}, []delivered{tuesday, b}, "from 0; from 0"},
		{"a later day", upsert, []stored{{delivered: monday}}, []delivered{tuesday}, "from 0"},

		{"pruning", with(upsert, prune), []stored{{delivered: a, named: 2}}, []delivered{a, c}, "from 0; from 0"},
		{"pruning to fewer files", with(upsert, prune), []stored{{delivered: a, named: 2}}, []delivered{a}, "?found 1 files where an earlier run had 2"},
		{"pruning to fewer than the last prune", with(with(upsert, prune), func(r *Job) { r.LastPruned = 3 }), nil, []delivered{a}, "?had 3"},
		{"pruning to fewer files by force", with(with(upsert, prune), force), []stored{{delivered: a, named: 2}}, []delivered{a}, "from 0"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var files []source.File
			for _, d := range test.files {
				files = append(files, d.file())
			}
			var entries []*ledger.Entry
			for _, s := range test.history {
				entries = append(entries, s.entry())
			}
			test.job.Run.Settings = cmp.Or(test.job.Run.Settings, "usual")
			steps, err := Plan(files, entries, test.job, readMarks)
			if phrase, isQuestion := strings.CutPrefix(test.want, "?"); isQuestion {
				if _, asks := errors.AsType[*Question](err); !asks || !strings.Contains(err.Error(), phrase) {
					t.Fatalf("got %v, want a question with %q", err, phrase)
				}
				return
			}
			var got []string
			for _, step := range steps {
				got = append(got, describe(step))
			}
			if err != nil || strings.Join(got, "; ") != test.want {
				t.Fatalf("got %q, %v; want %s", got, err, test.want)
			}
		})
	}
}
