package ledger

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/source"
)

// The keys of the index are a stored format.

func keyOf(kind byte, text string, figures ...int64) uint64 {
	data := append(make([]byte, 0, 256), kind)
	for _, figure := range figures {
		data = binary.BigEndian.AppendUint64(data, uint64(figure))
	}
	return xxh3.Hash(append(data, text...))
}

// nameKey keeps the selections of one name in one bucket.
func nameKey(name, selection string) uint64 {
	return keyOf('n', name) ^ xxh3.HashString(selection)>>bucketBits
}

func headKey(head input.Mark) uint64 { return keyOf('h', "", head.Records, head.Digest) }

// timeKey finds a moved file among any number of deliveries that begin alike.
func timeKey(head input.Mark, modified int64) uint64 {
	return headKey(head) ^ keyOf('t', "", modified/int64(time.Second))>>bucketBits
}

func appendedKey(name string, content input.Mark) uint64 {
	return keyOf('a', name, content.Records, content.Digest)
}

func positionKey(series *Series, position int64) uint64 { return keyOf('p', series.Key, position) }

// Named is what a file's name leads to.
type Named struct {
	Delivery *Delivery
	// Number, if there is no delivery, is one that a run gave to the name and did not get to store; or 0.
	Number int64
}

// ByName returns what each file's name leads to. A file of a series is also known by the path that was typed.
func (l *Ledger) ByName(ctx context.Context, files []*source.File, selection string) ([]Named, error) {
	var keys []uint64
	var owners []int // the file of each key
	for i, f := range files {
		for _, name := range namesOf(f) {
			keys = append(keys, nameKey(name, selection), nameKey(name, ""))
			owners = append(owners, i, i)
		}
	}
	if err := l.index.load(ctx, keys); err != nil {
		return nil, err
	}
	var wanted []int64
	var wantedBy []int
	for k, key := range keys {
		if number := l.index.find(key).Last(); number > 0 {
			wanted = append(wanted, number)
			wantedBy = append(wantedBy, owners[k])
		}
	}
	deliveries, err := l.Deliveries(ctx, wanted)
	named := make([]Named, len(files))
	for k, d := range slices.Backward(deliveries) { // so that a file's first key has the last word
		switch f := files[wantedBy[k]]; {
		case d == nil:
			named[wantedBy[k]] = Named{Number: wanted[k]}
		case d.HasSelection(selection) &&
			(d.Name == f.Identity || f.Alias != "" && d.Position != "" && d.Position == PositionOf(f)):
			named[wantedBy[k]] = Named{Delivery: d}
			if d.Name == f.Identity {
				d.Name = f.Identity // one copy, as a run may hold very many
			}
		}
	}
	return named, err
}

func namesOf(f *source.File) []string {
	switch {
	case f.Identity == "":
		return nil
	case f.Alias != "" && PositionOf(f) != "":
		return []string{f.Identity, f.Alias}
	}
	return []string{f.Identity}
}

// HasSelection reports whether it is, or may be, read with this selection of records.
func (d *Delivery) HasSelection(selection string) bool {
	return d.Selection == "" || d.Selection == selection
}

// Beginning is what a file is looked up by if its name leads nowhere.
type Beginning struct {
	Milestones []input.Mark // up to HeadRecords
	Modified   int64
}

// ByBeginning returns, for each file, the deliveries that may begin as it does, newest first.
func (l *Ledger) ByBeginning(ctx context.Context, files []Beginning) ([][]*Delivery, error) {
	candidates := make([][]*Delivery, len(files))
	if l.state.Deliveries == 0 {
		return candidates, nil
	}
	var keys []uint64
	for _, f := range files {
		for _, mark := range f.Milestones {
			keys = append(keys, headKey(mark))
		}
	}
	if err := l.index.load(ctx, keys); err != nil {
		return nil, err
	}
	found := make([]numbers.List, len(files))
	for i, f := range files {
		for _, mark := range f.Milestones {
			found[i] = numbers.Union(found[i], newest(l.index.find(headKey(mark))),
				newest(l.index.find(timeKey(mark, f.Modified))))
		}
	}
	byNumber := map[int64]*Delivery{}
	err := l.Visit(ctx, numbers.Union(found...), func(d *Delivery) { byNumber[d.Number] = d })
	for i := range files {
		for number := range found[i].All() {
			if d := byNumber[number]; d != nil {
				candidates[i] = append(candidates[i], d)
			}
		}
		slices.Reverse(candidates[i])
	}
	return candidates, err
}

// newest returns the last few numbers of a list.
func newest(list numbers.List) (kept numbers.List) {
	for _, span := range slices.Backward(list) {
		if room := mostCandidates - kept.Len(); room > 0 {
			kept = append(kept, numbers.Span{From: max(span.From, span.To-room+1), To: span.To})
		}
	}
	return kept
}

// WasAppended reports whether a name has had this content before, and its documents were kept.
func (l *Ledger) WasAppended(ctx context.Context, name string, content input.Mark) (wasAppended bool, err error) {
	key := appendedKey(name, content)
	if err := l.index.load(ctx, []uint64{key}); err != nil {
		return false, err
	}
	err = l.Visit(ctx, l.index.find(key), func(d *Delivery) { wasAppended = wasAppended || !d.IsCleared() })
	return wasAppended, err
}

// Placed is a delivery with its day or index in a series.
type Placed struct {
	*Delivery
	At int64
}

// AtPositions returns the deliveries that a series has had at some positions, but for some numbers.
func (l *Ledger) AtPositions(ctx context.Context, series *Series, positions, except numbers.List) (placed []Placed, err error) {
	var keys []uint64
	for position := range positions.All() {
		keys = append(keys, positionKey(series, position))
	}
	if err := l.index.load(ctx, keys); err != nil {
		return nil, err
	}
	at := map[int64]int64{}
	var wanted numbers.List
	for position := range positions.All() {
		for number := range l.index.find(positionKey(series, position)).All() {
			if !except.Has(number) {
				at[number] = position
				wanted = numbers.Append(wanted, number)
			}
		}
	}
	err = l.Visit(ctx, wanted, func(d *Delivery) { placed = append(placed, Placed{Delivery: d, At: at[d.Number]}) })
	slices.SortStableFunc(placed, func(a, b Placed) int { return cmp.Compare(a.At, b.At) })
	return placed, err
}

// IndexName has a file's names lead to a delivery, from the next SaveIndex on.
func (l *Ledger) IndexName(f *source.File, selection string, number int64) {
	for _, name := range namesOf(f) {
		l.index.add(nameKey(name, selection), number, keepOne)
	}
}

// IndexBeginning has a delivery found by its first records.
func (l *Ledger) IndexBeginning(head input.Mark, modified, number int64) {
	if head.Records > 0 {
		l.index.add(headKey(head), number, keepLatest)
		l.index.add(timeKey(head, modified), number, keepLatest)
	}
}

// IndexCopy has a withdrawn delivery found only if it is moved. It must not crowd out its original.
func (l *Ledger) IndexCopy(head input.Mark, modified, number int64) {
	l.index.add(timeKey(head, modified), number, keepLatest)
}

// IndexAppended notes a content whose name is about to be given to another.
func (l *Ledger) IndexAppended(name string, content input.Mark, number int64) {
	l.index.add(appendedKey(name, content), number, keepLatest)
}

// IndexPosition has a delivery found by its day or index.
func (l *Ledger) IndexPosition(series *Series, position, number int64) {
	l.index.add(positionKey(series, position), number, keepAll)
}

// SaveIndex must come before the deliveries are stored, so that none is ever stored and cannot be found.
func (l *Ledger) SaveIndex(ctx context.Context) error { return l.index.save(ctx) }
