package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/internal/codec"
	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/itemstore"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/source"
	"github.com/docload/docload/loader/target"
)

// This file alone knows format 1, which had an item for each path.
//
// An upgrade goes through stages that State.Upgrade records, and any run takes it up where it stopped.
// The new items are a function of the old ones, and are only ever created, so two runs may work at once.
const (
	copying  = "copying"  // the old items are the history
	deleting = "deleting" // the new ones are
	upgraded = "done"
)

// stateName is among the names that a docload of format 1 reads before all else, so that it refuses this history.
const stateName = oldFilePrefix + "state"

const (
	oldFormat     = 1
	oldFilePrefix = "file."
)

type oldFile struct {
	itemstore.Header `bson:",inline"`
	File             string
	Pattern          string
	Day              string
	Index            *int64
	Job              string
	CollectionID     string `bson:"collection_id"`
	State            string
	Stamp            source.Stamp
	Settings         string
	Sequence         int64
	Among            int
	Keyed            bool
	Progress         `bson:",inline"`
	IDBase           idbase.Base `bson:"id_base"`
	Generated        int64
	Window           int64
	Slack            int64
	Replacing        bool
	Appended         []input.Mark
}

// position returns the hash of its series and its place there, if it has any. Format 1 kept no pattern
// for a file with an index, but it shows in a job that had no other source.
func (f *oldFile) position() (series string, at int64) {
	if f.Day != "" {
		return hashOfPatterns(f.Pattern), DayNumber(f.Day)
	}
	if f.Index == nil {
		return "", 0
	}
	for _, digits := range digitRuns.FindAllStringIndex(f.File, -1) {
		if hashOfPatterns(f.File[:digits[0]]+source.IndexToken+f.File[digits[1]:]) == f.Job {
			return f.Job, *f.Index
		}
	}
	return "", 0
}

var digitRuns = regexp.MustCompile(`[0-9]+`)

// oldOther has the fields of the items "types", "prune" and "days.HASH".
type oldOther struct {
	itemstore.Header `bson:",inline"`
	Fields           []inferredType
	Pruning          `bson:",inline"`
	From             string
}

// readState returns the state, having upgraded the history if it is of format 1.
func readState(ctx context.Context, items *itemstore.Store, found target.Collection) (*State, error) {
	for {
		state, err := itemstore.Get[State](ctx, items, stateName)
		if err != nil || state.IsStored() && state.Upgrade != copying && state.Upgrade != deleting {
			return state, err
		}
		u := upgrade{items: items, old: items.OfFormat(oldFormat), state: state}
		if err := u.readOld(ctx); err != nil {
			return nil, err
		}
		if !state.IsStored() && len(u.files)+len(u.others) == 0 {
			return state, nil
		}
		if err := u.advance(ctx, found); err != nil && !errors.Is(err, history.ErrConflict) { // a conflict is another run's progress
			return nil, err
		}
	}
}

type upgrade struct {
	items, old *itemstore.Store
	state      *State
	files      []*oldFile // in the order of loading; a delivery's number is its place here, from 1
	others     map[string]*oldOther
}

func (u *upgrade) readOld(ctx context.Context) (err error) {
	if u.files, err = itemstore.List[oldFile](ctx, u.old, oldFilePrefix, stateName); err != nil {
		return err
	}
	slices.SortFunc(u.files, func(a, b *oldFile) int {
		return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Day, b.Day), source.CompareNaturally(a.File, b.File))
	})
	others, err := itemstore.GetAll[oldOther](ctx, u.old, []string{"types", "prune"})
	if err == nil && len(u.files) > 0 {
		var days []*oldOther
		days, err = itemstore.List[oldOther](ctx, u.old, "days.", "")
		others = append(others, days...)
	}
	u.others = map[string]*oldOther{}
	for _, item := range others {
		if item.IsStored() {
			u.others[item.ItemName()] = item
		}
	}
	return err
}

// advance does one stage.
func (u *upgrade) advance(ctx context.Context, found target.Collection) error {
	switch u.state.Upgrade {
	case "":
		u.state.Upgrade = copying
	case copying:
		// If another run has gone on to delete, then what was read is not whole. This save fails then.
		if err := itemstore.Save(ctx, u.items, u.state); err != nil {
			return err
		}
		u.fillState(found)
		if err := u.copy(ctx); err != nil {
			return err
		}
		u.state.Upgrade = deleting
	case deleting:
		if err := itemstore.Remove(ctx, u.old, slices.Collect(maps.Values(u.others))...); err != nil {
			return err
		}
		if err := itemstore.Remove(ctx, u.old, u.files...); err != nil {
			return err
		}
		u.state.Upgrade = upgraded
	}
	return itemstore.Save(ctx, u.items, u.state)
}

func (u *upgrade) fillState(found target.Collection) {
	s := u.state
	s.Epoch = 1
	s.Deliveries = int64(len(u.files))
	s.HasDocuments = true
	s.CollectionID, s.HistoryID = found.ID, found.HistoryID
	if len(u.files) > 0 {
		last := u.files[len(u.files)-1]
		s.Sequence = last.Sequence
		s.CollectionID = last.CollectionID
	}
	hasKeyless := false
	for _, f := range u.files {
		if !u.isCleared(f) {
			s.IsKeyed = s.IsKeyed || f.Keyed
			hasKeyless = hasKeyless || f.Generated > 0
			s.LastFiles = cmp.Or(f.Among, s.LastFiles)
		}
	}
	s.IsKeyed = s.IsKeyed && !hasKeyless
	if prune := u.others["prune"]; prune != nil {
		s.Pruning = prune.Pruning
	}
}

func (u *upgrade) isCleared(f *oldFile) bool {
	return f.State == history.Cleared || f.CollectionID != u.state.CollectionID
}

// copy creates the new items.
func (u *upgrade) copy(ctx context.Context) error {
	l := &Ledger{items: u.items, state: u.state, index: newIndex(itemstore.New(itemstore.None, "", ""))}
	series := u.series()
	var items []itemstore.Item
	var run *Run
	for i, f := range u.files {
		d := u.delivery(f, int64(i+1))
		items = append(items, d)
		l.IndexName(&source.File{Identity: d.Name}, "", d.Number)
		l.IndexBeginning(d.Head, d.Stamp.Modified, d.Number)
		for _, content := range f.Appended {
			l.IndexAppended(d.Name, content, d.Number)
		}
		if key, at := f.position(); key != "" {
			l.IndexPosition(series[key], at, d.Number)
		}
		if run == nil || run.Sequence != f.Sequence {
			run = &Run{Header: itemstore.NewHeader(runName(f.Sequence), new(string)), Sequence: f.Sequence, Started: f.Started}
			items = append(items, run)
		}
		run.Deliveries = numbers.Append(run.Deliveries, d.Number)
	}
	buckets, err := l.index.applied(ctx)
	if err != nil {
		return err
	}
	for _, b := range buckets {
		items = append(items, b)
	}
	for _, s := range series {
		items = append(items, s)
	}
	if types := u.others["types"]; types != nil {
		items = append(items, &inferredTypes{
			Header: itemstore.NewHeader(typesName, new(string)),
			Epoch:  u.state.Epoch,
			Fields: types.Fields,
		})
	}
	return itemstore.CreateMissing(ctx, u.items, items)
}

func (u *upgrade) delivery(f *oldFile, number int64) *Delivery {
	d := NewDelivery(number, f.IDBase, new(string))
	d.Name = f.File
	d.Position = f.Day
	d.Settings = f.Settings
	d.Progress = f.Progress
	if key, index := f.position(); key != "" && f.Day == "" {
		d.Position = strconv.FormatInt(index, 10)
	}
	d.State = history.Loaded
	d.Sequence = f.Sequence
	d.Content = f.Sequence
	d.Reserved, d.Replacing = f.Generated, f.Replacing
	var size int64
	_, _ = fmt.Sscanf(f.Stamp.Version, "size %d, mtime %d, inode %d", &size, &f.Stamp.Modified, &f.Stamp.Inode) // as far as it has them
	if f.Stamp.Inode == 0 && strings.Contains(f.File, "://") {
		f.Stamp.Modified *= int64(time.Second)
	}
	d.Stamp = StampOf(f.Stamp)
	if count := min(len(f.Milestones), bits.Len(HeadRecords)); count > 0 {
		d.Head = input.Mark{Records: 1 << (count - 1), Digest: f.Milestones[count-1]}
	}
	if f.State == history.Partial {
		d.Filter = "unknown"
		d.IsWider = d.Reserved > 0
	}
	if f.State == history.Pending {
		d.State, d.Undoes = history.Pending, f.Sequence
	}
	if f.State == history.Pending && f.Job == "" {
		d.State = history.Abandoned
	}
	// Format 1 had no ceiling: a run that crashed may have stored IDs for a second or so beyond its watermark.
	mayHaveStrays := max(f.Window, f.Slack) > 0 && !f.Keyed && (f.Generated > 0 || f.Watermark.Records == 0)
	if mayHaveStrays {
		strays := int64(1_000_000)
		if size > 0 && codec.TrimExtension(f.File) == f.File && !strings.Contains(strings.ToLower(f.File), ".zip/") {
			strays = min(strays, size)
		}
		d.Reserved = max(f.Generated, f.Watermark.Records) + strays
	}
	if u.isCleared(f) {
		d.Sequence = 0
	}
	return d
}

// series returns an item for each pattern with {date} or {index}, and for each job that has other files pending.
func (u *upgrade) series() map[string]*Series {
	all := map[string]*Series{}
	of := func(key string) *Series {
		if all[key] == nil {
			all[key] = &Series{
				Header: itemstore.NewHeader(inheritedName(key), new(string)),
				Key:    inheritedName(key),
				Epoch:  u.state.Epoch,
			}
		}
		return all[key]
	}
	patternsOfJob := map[string][]string{}
	for i, f := range u.files {
		key, at := f.position()
		if f.State == history.Pending && f.Job != "" {
			owner := of(cmp.Or(key, f.Job))
			owner.Pending = numbers.Append(owner.Pending, int64(i+1))
		}
		if key == "" {
			continue
		}
		s := of(key)
		if f.State == history.Partial {
			continue
		}
		s.First = earlier(s.First, &at)
		if !u.isCleared(f) {
			s.Delivered = numbers.Union(s.Delivered, numbers.Between(at, at))
			s.Closed = s.Delivered
		}
		if f.Day != "" && !slices.Contains(patternsOfJob[f.Job], f.Pattern) {
			patternsOfJob[f.Job] = append(patternsOfJob[f.Job], f.Pattern)
		}
	}
	for _, patterns := range patternsOfJob { // format 1 never looked back beyond its last day
		for _, pattern := range patterns {
			if s := all[hashOfPatterns(pattern)]; len(s.Delivered) > 0 {
				s.Closed = numbers.Between(*s.First, s.Delivered.Last())
			}
		}
	}
	for _, patterns := range patternsOfJob { // but for the days that it had noted as due
		due := u.others["days."+itemstore.ShortHash(strings.Join(slices.Sorted(slices.Values(patterns)), "\n"))]
		for _, pattern := range patterns {
			if s := all[hashOfPatterns(pattern)]; due != nil && due.From != "" {
				s.First = earlier(s.First, new(DayNumber(due.From)))
				s.Closed = numbers.Union(s.Closed.Within(numbers.Between(*s.First, DayNumber(due.From)-1)), s.Delivered)
			}
		}
	}
	return all
}

// hashOfPatterns is how format 1 named a job: by its sources with their links followed, and with no query.
func hashOfPatterns(patterns ...string) string {
	return fmt.Sprintf("%016x", xxh3.HashString(strings.Join(patterns, "\n")))
}

func inheritedName(hash string) string { return "inherited." + hash }

// inherit starts a new series from what format 1 knew of its source. That cannot be done in the upgrade,
// as only a run that names the source shows how it is typed.
func (l *Ledger) inherit(ctx context.Context, series *Series, of *source.Series) error {
	if l.state.Upgrade == "" {
		return nil
	}
	var patterns []string
	for name := range strings.SplitSeq(of.Name, "\n") {
		patterns = append(patterns, source.PatternOf(name))
	}
	old, err := itemstore.Get[Series](ctx, l.items, inheritedName(hashOfPatterns(patterns...)))
	if err == nil && old.IsStored() {
		old.Header = series.Header
		*series = *old
	}
	return err
}
