package digests

import (
	"cmp"
	"context"
	"slices"

	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/spool"
)

// Save follows the run's last write. It stores the entries that are true now.
func (d *Digests) Save(ctx context.Context) error {
	count, err := d.collection.Count(ctx)
	if err != nil {
		return err
	}
	byRank := &spool.Shelves{}
	defer byRank.Close()
	if err := d.takeLastOfEachKey(byRank); err != nil {
		return err
	}
	return d.ledger.SaveDigests(ctx, ledger.Digests{Settings: d.settings.Hash, Documents: count},
		func(add func([]byte) error) error {
			var m merging
			for number := range spool.ShelfCount {
				if err := m.merge(d, byRank, number, add); err != nil {
					return err
				}
			}
			return nil
		})
}

// takeLastOfEachKey moves the added entries, but for those that a later one has outdated.
func (d *Digests) takeLastOfEachKey(byRank *spool.Shelves) error {
	var buffer []byte
	last := map[uint64]entry{}
	for number := range spool.ShelfCount {
		entries, err := d.added.Take(number, &buffer)
		if err != nil {
			return err
		}
		clear(last)
		for e := range entriesIn(entries) {
			last[d.hashOf(e)] = e
		}
		for _, e := range last {
			if err := byRank.Add(e.rank(), e); err != nil {
				return err
			}
		}
	}
	return nil
}

// merging is the memory that is reused from one shelf to the next.
type merging struct {
	earlier, added []byte
	sorted         []rankedEntry
}

type rankedEntry struct {
	rank uint64
	entry
}

// merge calls add with one shelf's added entries, and its earlier ones that still hold, in order.
func (m *merging) merge(d *Digests, byRank *spool.Shelves, number int, add func([]byte) error) error {
	added, err := byRank.Take(number, &m.added)
	var earlier []byte
	if err == nil && d.earlier != nil {
		earlier, err = d.earlier.shelf(number, &m.earlier)
	}
	if err != nil {
		return err
	}
	m.sorted = m.sorted[:0]
	for e := range entriesIn(added) {
		m.sorted = append(m.sorted, rankedEntry{rank: e.rank(), entry: e})
	}
	slices.SortFunc(m.sorted, func(a, b rankedEntry) int { return cmp.Compare(a.rank, b.rank) })
	for rest := m.sorted; err == nil && len(rest)+len(earlier) > 0; {
		old := firstEntry(earlier)
		if old == nil || len(rest) > 0 && rest[0].rank < old.rank() {
			err = add(rest[0].entry)
			rest = rest[1:]
			continue
		}
		earlier = earlier[len(old):]
		if !d.touched.MayHave(d.hashOf(old)) {
			err = add(old)
		}
	}
	return err
}
