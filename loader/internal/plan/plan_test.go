package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/source"
)

// scene is a history and a folder. A file is written as NAME=CONTENT, and each letter of a content is a record.
// A name that is a digit is that day of a series. A later @N is its modification time, which is otherwise 1.
type scene struct {
	past     []*ledger.Delivery // each was loaded by a run of its own
	files    []*source.File
	needsIDs bool
}

var daily = &source.Series{Key: "{date}"}

func fileOf(text string) *source.File {
	text, modified, _ := strings.Cut(text, "@")
	name, content, _ := strings.Cut(text, "=")
	modified = cmp.Or(modified, "1")
	f := &source.File{Name: name, Identity: name, Stamp: source.Stamp{Version: content, Delivery: content + modified, Modified: int64(modified[0])}}
	if name[0] <= '9' {
		f.Dated, f.Day = daily, "2031-01-0"+name
	}
	return f
}

// newScene takes a loaded file that ends in "…" to be pending, with only its first record settled.
func newScene(loaded, listed string, needsIDs bool) *scene {
	s := &scene{needsIDs: needsIDs}
	for i, text := range strings.Fields(loaded) {
		text, isPending := strings.CutSuffix(text, "…")
		f, number := fileOf(text), int64(i+1)
		d := &ledger.Delivery{Number: number, Sequence: number, Name: f.Identity, Position: ledger.PositionOf(f), Stamp: ledger.StampOf(f.Stamp), State: history.Loaded}
		for _, letter := range f.Stamp.Version {
			d.Advance(uint64(letter), false)
			if isPending {
				d.State, d.Undoes = history.Pending, number
				break
			}
		}
		d.Updated = time.Unix(1, 0)
		if needsIDs {
			d.Reserved = int64(len(f.Stamp.Version))
		}
		s.past = append(s.past, d)
	}
	for text := range strings.FieldsSeq(listed) {
		s.files = append(s.files, fileOf(text))
	}
	return s
}

func (s *scene) State() ledger.State { return ledger.State{Sequence: int64(len(s.past))} }

func (s *scene) Series(*source.Series) *ledger.Series {
	series := &ledger.Series{}
	for _, d := range s.past {
		if day, isDated := d.Day(); isDated {
			series.Delivered = numbers.Union(series.Delivered, numbers.Between(day, day))
		}
	}
	return series
}

func (s *scene) ByName(files []*source.File) ([]ledger.Named, error) {
	named := make([]ledger.Named, len(files))
	for i, f := range files {
		if at := slices.IndexFunc(s.past, func(d *ledger.Delivery) bool { return d.Name == f.Identity }); at >= 0 {
			named[i].Delivery = s.past[at]
		}
	}
	return named, nil
}

func (s *scene) ByNumber(number int64) (*ledger.Delivery, error) { return s.past[number-1], nil }

func (s *scene) ByBeginning(files []ledger.Beginning) ([][]*ledger.Delivery, error) {
	return slices.Repeat([][]*ledger.Delivery{s.past}, len(files)), nil
}

func (s *scene) WasAppended(string, input.Mark) (bool, error) { return false, nil }

func (s *scene) AtPositions(_ *ledger.Series, positions, except numbers.List) (placed []ledger.Placed, _ error) {
	for _, d := range s.past {
		if day, _ := d.Day(); positions.Has(day) && !except.Has(d.Number) {
			placed = append(placed, ledger.Placed{Delivery: d, At: day})
		}
	}
	return placed, nil
}

func (s *scene) VisitRuns(backTo int64, visit func(*ledger.Run) bool) error {
	for n := int64(len(s.past)); n >= backTo; n-- {
		if !visit(&ledger.Run{Sequence: n, Deliveries: numbers.Between(n, n)}) {
			break
		}
	}
	return nil
}

func (s *scene) Marks(file *source.File, visit func(input.Mark) bool) error {
	var mark input.Mark
	for _, letter := range file.Stamp.Version {
		if mark = mark.Next(uint64(letter)); !visit(mark) {
			break
		}
	}
	return nil
}

func (s *scene) VerbatimMarks(file *source.File, visit func(input.Mark) bool) error {
	return s.Marks(file, visit)
}

func (s *scene) Probe(files []*source.File) (probes []Probe) {
	for _, f := range files {
		probes = append(probes, Probe{NeedsIDs: s.needsIDs, Milestones: []input.Mark{input.Mark{}.Next(uint64(f.Stamp.Version[0]))}})
	}
	return probes
}

func (s *scene) Look(identity string) (*source.File, error) {
	if at := slices.IndexFunc(s.files, func(f *source.File) bool { return f.Identity == identity }); at >= 0 {
		return s.files[at], nil
	}
	return nil, nil
}

// plan returns the actions in the order of the steps, or the first choice of the question.
func (s *scene) plan(job Job) string {
	job.GeneratesIDs, job.KeepsOrder = s.needsIDs, !s.needsIDs
	job.IsOwn, job.IsTooMany = func(*source.File) bool { return true }, func(deleted, of int64) bool { return deleted > of/10 }
	steps, err := Plan(s.files, job, s, s)
	if question, isAsked := errors.AsType[*usage.Question](err); isAsked {
		return question.Choices[0].Flag
	}
	if err != nil {
		return err.Error()
	}
	var actions []string
	for _, step := range steps {
		actions = append(actions, step.File.Name+":"+[]string{"skip", "withdraw", "continue", "start"}[step.Action])
	}
	return strings.Join(actions, " ")
}

func TestPlan(t *testing.T) {
	for _, c := range []struct {
		name, loaded, listed string
		needsIDs             bool
		job                  Job
		want                 string
	}{
		{name: "new", listed: "a=x", want: "a:start"},
		{name: "the same", loaded: "a=xy", listed: "a=xy@2", want: "a:skip"},
		{name: "forced", loaded: "a=xy", listed: "a=xy", job: Job{Force: true}, want: "a:start"},
		{name: "other settings", loaded: "a=xy", listed: "a=xy", job: Job{Settings: "other"}, want: "a:start"},
		{name: "a subset of the whole", loaded: "a=xy", listed: "a=xy", job: Job{Filter: "some"}, want: "a:skip"},
		{name: "grown", loaded: "a=xy", listed: "a=xyz", want: "a:continue"},
		{name: "unfinished", loaded: "a=xy…", listed: "a=xy", want: "a:continue"},
		{name: "changed", loaded: "a=xy", listed: "a=xz", want: "a:start"},
		{name: "changed without IDs", loaded: "a=xy", listed: "a=xz", needsIDs: true, want: "--if-changed replace"},
		{name: "replaced", loaded: "a=xy", listed: "a=z", needsIDs: true, job: Job{IfChanged: history.Replace}, want: "a:start"},
		{name: "replaced by far less", loaded: "a=" + strings.Repeat("x", 200), listed: "a=z", needsIDs: true, job: Job{IfChanged: history.Replace}, want: "--max-prune 100%"},
		{name: "appended", loaded: "a=xy", listed: "a=z", needsIDs: true, job: Job{IfChanged: history.Append}, want: "a:start"},
		{name: "moved", loaded: "a=xy", listed: "b=xy", needsIDs: true, want: "b:skip"},
		{name: "rotated", loaded: "a=xy", listed: "a=q@2 b=xyz", needsIDs: true, want: "b:continue a:start"},
		{name: "moved, and keeps its place", loaded: "a=x b=y", listed: "b=y z=x", want: "z:skip b:skip"},
		{name: "in a folder that has moved", loaded: "v1/a=x v1/c=z", listed: "v2/a=x v2/b=y v2/c=z", want: "--force"},
		{name: "copied", loaded: "a=xy", listed: "a=xy b=xy@2", needsIDs: true, want: "--if-seen skip"},
		{name: "a copy left out", loaded: "a=xy", listed: "a=xy b=xy@2", needsIDs: true, job: Job{IfSeen: history.Skip}, want: "a:skip b:withdraw"},
		{name: "a copy with keys", loaded: "a=xy", listed: "a=xy b=xy@2", want: "a:skip b:start"},
		{name: "a twin that may be old", loaded: "in/a=x in/b=y", listed: "in/b=y old/a=x@2", want: "--if-seen skip"},
		{name: "an equal day", loaded: "1=xy", listed: "2=xy", needsIDs: true, want: "2:start"},
		{name: "again after another writer", loaded: "a=x b=y", listed: "a=x@2", want: "a:start"},
		{name: "again with all that followed", loaded: "a=x b=y", listed: "a=x@2 b=y", want: "a:skip b:skip"},
		{name: "a late day", loaded: "1=x 3=z", listed: "1=x 2=y 3=z", want: "1:skip 2:start 3:start"},
		{name: "a late day before one that is gone", loaded: "3=z 4=w", listed: "2=y 4=w", want: "--date 2031-01-02..2031-01-04 --force"},
		{name: "changed before leftovers", loaded: "a=x b=y", listed: "a=z b=y", want: "--force"},
		{name: "changed before a new delivery", loaded: "a=x b=y", listed: "a=z b=y@2", want: "a:start b:start"},
	} {
		if got := newScene(c.loaded, c.listed, c.needsIDs).plan(c.job); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestGaps(t *testing.T) {
	for _, c := range []struct {
		present  []int64
		selected source.Selection
		past     ledger.Known
		want     string
	}{
		{present: []int64{1, 2, 3}, want: "[]"},
		{present: []int64{9, 1, 3}, want: "[p_2 p_4-8]"},
		{present: []int64{1, 3}, selected: source.Selection{{From: 3, To: 5}}, want: "[p_4-5]"},
		{present: []int64{1, 3}, past: ledger.Known{Closed: numbers.Between(2, 2)}, want: "[]"},
		{present: []int64{3}, past: ledger.Known{Delivered: numbers.Between(1, 1), Closed: numbers.Between(1, 1)}, want: "[p_2]"},
	} {
		listing := &source.Listing{Numbered: []source.Numbered{{Series: &source.Series{Name: "p_{index}"}, Present: c.present}}}
		var names []string
		for _, gap := range Gaps(listing, c.selected, false, func(*source.Series) ledger.Known { return c.past }) {
			names = append(names, gap.Name)
		}
		if got := fmt.Sprint(names); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
