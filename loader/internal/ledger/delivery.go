package ledger

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
	"unique"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/itemstore"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/source"
)

// Delivery is one content, read with one selection of records. It owns its generated IDs, its watermark,
// its rejects and its place in the order. Its name may change.
type Delivery struct {
	itemstore.Header `bson:",inline"`
	Number           int64 `bson:"-"`

	Name      string `bson:"name"`               // the identity of its file
	Origin    string `bson:"origin,omitempty"`   // the name that it came under, if it has been moved since
	Position  string `bson:"position,omitempty"` // its day, its index or both, in a series
	Selection string `bson:"selection"`          // a hash of --records; empty if that is not known
	Stamp     Stamp  `bson:"stamp"`
	// Head is the mark after its first records, by which it is found under another name.
	Head input.Mark `bson:"head"`

	State    string `bson:"state"`
	Settings string `bson:"settings"`          // a hash of those that change what a record writes
	Filter   string `bson:"filter,omitempty"`  // a hash of those that leave records out
	Sequence int64  `bson:"sequence"`          // of the run that last set out to load it
	Content  int64  `bson:"content"`           // the sequence of the run that first met its present records
	CopyOf   int64  `bson:"copy_of,omitempty"` // the number of its original, if it is withdrawn
	// Undoes is for one that is pending: it may overwrite the later deliveries of this run and newer ones.
	Undoes int64 `bson:"undoes,omitempty"`

	Progress `bson:",inline"`

	IDBase idbase.Base `bson:"id_base"`
	// Reserved is a ceiling: no record with a higher number has a document under a generated ID.
	Reserved int64 `bson:"reserved"`
	// Replacing says that some of those documents may be of an earlier content.
	Replacing bool `bson:"replacing,omitempty"`
	// IsWider says that some of them may be outside its Filter.
	IsWider bool `bson:"wider,omitempty"`
	// Highest is the highest that Reserved has been, as an undo may bring those documents back.
	Highest int64 `bson:"highest,omitempty"`
	// IsRepeat says that all its records had been loaded before the present or last load of them began.
	IsRepeat bool `bson:"repeat,omitempty"`
	// WasCut says that it was unfinished when it was withdrawn.
	WasCut bool `bson:"cut,omitempty"`

	isCleared bool
}

// Progress is how far a delivery has been loaded.
type Progress struct {
	Watermark input.Mark `bson:"watermark"`
	// Milestones are the digests after 1, 2, 4, 8… records, by which a change is found early.
	Milestones []int64 `bson:"milestones,omitempty"`
	// BeforeReject is the digest before the last record, if that was rejected: it may have been cut.
	BeforeReject *int64          `bson:"before_reject,omitempty"`
	Counts       history.Counts  `bson:"counts"`
	FirstReject  *history.Reject `bson:"first_reject,omitempty"`
	Mended       numbers.List    `bson:"mended,omitempty"` // the rejected records that have been mended and loaded
	Started      time.Time       `bson:"started"`
	Updated      time.Time       `bson:"updated"`
}

// Stamp is a source.Stamp with its texts hashed.
type Stamp struct {
	Version  int64 `bson:"version"`
	Delivery int64 `bson:"delivery"`
	Trusted  bool  `bson:"trusted"`
	Modified int64 `bson:"modified"`
	Inode    int64 `bson:"inode"`
	Born     int64 `bson:"born"`
}

// StampOf returns a stamp as it is stored.
func StampOf(s source.Stamp) Stamp {
	return Stamp{
		Version: int64(xxh3.HashString(s.Version)), Delivery: int64(xxh3.HashString(s.Delivery)), Trusted: s.Trusted,
		Modified: s.Modified, Inode: int64(s.Inode), Born: s.Born,
	}
}

// PositionOf returns a file's place in its series, or "".
func PositionOf(f *source.File) string {
	switch {
	case f.Numbered == nil:
		return f.Day
	case f.Dated == nil:
		return strconv.FormatInt(*f.Index, 10)
	}
	return f.Day + "/" + strconv.FormatInt(*f.Index, 10)
}

// Day returns the position of its day, if it has one.
func (d *Delivery) Day() (_ int64, isDated bool) {
	day, _, _ := strings.Cut(d.Position, "/")
	return DayNumber(day), strings.Contains(day, "-")
}

// Index returns its index: in its series, or else the last number of its name.
func (d *Delivery) Index() *int64 {
	if index, err := strconv.ParseInt(d.Position[strings.LastIndexByte(d.Position, '/')+1:], 10, 64); err == nil {
		return &index
	}
	return source.LastNumber(d.Name)
}

// IsMilestone reports whether a delivery keeps the digest at a mark.
func IsMilestone(m input.Mark) bool { return m.Records&(m.Records-1) == 0 }

// HeadRecords is the most records that a Head covers. It is a milestone, and a stored format.
const HeadRecords = 16

// IsCleared reports whether the collection has lost the delivery's documents since it was loaded. Its IDs
// and digests still count: it overwrites what remains of its own, and another content does not do so unasked.
func (d *Delivery) IsCleared() bool { return d.isCleared }

// HasOnlyRejects reports whether it was loaded, and all its records are still rejects.
func (d *Delivery) HasOnlyRejects() bool {
	return d.State == history.Loaded && d.Counts.Rejected == d.Counts.Read && len(d.Mended) == 0
}

// IsUnfinished reports whether a run left it before its end.
func (d *Delivery) IsUnfinished() bool {
	return d.State == history.Pending || d.State == history.Abandoned
}

// IsSeenInPart reports whether its file may have more records than its marks cover.
func (d *Delivery) IsSeenInPart() bool {
	return d.IsUnfinished() || d.State == history.Withdrawn && d.WasCut
}

// IsTakenBack reports whether it has been undone or unloaded.
func (d *Delivery) IsTakenBack() bool { return d.State == history.Withdrawn && d.CopyOf == 0 }

// IsBlank reports whether no record of it has been seen.
func (d *Delivery) IsBlank() bool { return d.Head.Records == 0 && d.Watermark.Records == 0 }

// Place is the name by which it is ordered among others.
func (d *Delivery) Place() string { return cmp.Or(d.Origin, d.Name) }

// Rejects returns how many of its records are not in.
func (d *Delivery) Rejects() int64 { return max(d.Counts.Rejected-d.Mended.Len(), 0) }

func deliveryName(number int64) string { return "delivery." + strconv.FormatInt(number, 10) }

// Deliveries returns the deliveries with these numbers, in their order. One that was never stored is nil.
func (l *Ledger) Deliveries(ctx context.Context, wanted []int64) ([]*Delivery, error) {
	names := make([]string, len(wanted))
	for i, number := range wanted {
		names[i] = deliveryName(number)
	}
	deliveries, err := itemstore.GetAll[Delivery](ctx, l.items, names)
	for i, d := range deliveries {
		if !d.IsStored() {
			deliveries[i] = nil
			continue
		}
		d.Number = wanted[i]
		for _, common := range []*string{&d.Writer, &d.Selection, &d.State, &d.Settings} { // a run may hold very many
			*common = unique.Make(*common).Value()
		}
		d.isCleared = d.Sequence < max(l.state.Epoch, l.state.PrunedAt)
		if d.Sequence < l.state.EmptiedAt {
			d.Reserved = 0
			d.Highest = 0
			d.Replacing = false
			d.IsWider = false
		}
	}
	return deliveries, err
}

// Visit calls visit with each stored delivery of a list, and keeps few in memory.
func (l *Ledger) Visit(ctx context.Context, wanted numbers.List, visit func(*Delivery)) error {
	const atOnce = 1000
	for part := range slices.Chunk(slices.Collect(wanted.All()), atOnce) {
		deliveries, err := l.Deliveries(ctx, part)
		if err != nil {
			return err
		}
		for _, d := range deliveries {
			if d != nil {
				visit(d)
			}
		}
	}
	return nil
}

// Save stores deliveries, or copies of them. One delivery must not be in two calls at once.
func (l *Ledger) Save(ctx context.Context, deliveries []*Delivery) error {
	return itemstore.Save(ctx, l.items, deliveries...)
}
