package ledger

import (
	"context"
	"errors"
	"strconv"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/docload/docload/loader/internal/itemstore"
)

// Digests is what the state says of the entries of --compare digest, which are stored in parts.
type Digests struct {
	// IsValid is set at the end of the run that stored them, and cleared before any other writes.
	IsValid   bool   `bson:"valid"`
	Settings  string `bson:"settings"`
	Documents int64  `bson:"documents"` // in the collection at that time
	Entries   int64  `bson:"entries"`
	Bytes     int64  `bson:"bytes"`
	Parts     int    `bson:"parts"`
	Checksum  int64  `bson:"checksum"`
}

// digestsPart holds whole entries as one value, of which Firestore indexes only the start.
type digestsPart struct {
	itemstore.Header `bson:",inline"`
	Entries          []byte `bson:"entries"`
}

const (
	// partBytes is well within Firestore's limit on a document, and keeps the requests in flight small.
	partBytes   = 512 << 10
	partsAtOnce = 3
)

func partName(number int) string { return "digests." + strconv.Itoa(number) }

// ErrDigestsDamaged says that the parts are not those that the state describes.
var ErrDigestsDamaged = errors.New("the stored digests are damaged")

// EarlierDigests returns them as they were before this run started.
func (l *Ledger) EarlierDigests() Digests { return l.earlierDigests }

// InvalidateDigests must come before the writes of a run that is not started.
func (l *Ledger) InvalidateDigests(ctx context.Context) error {
	return l.changeState(ctx, func(s *State) { s.Digests.IsValid = false })
}

// ReadDigests calls visit with each part of the earlier digests, in order. It fetches the next few meanwhile.
func (l *Ledger) ReadDigests(ctx context.Context, visit func(entries []byte) error) error {
	type fetched struct {
		part *digestsPart
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var ahead []chan fetched
	var checksum uint64
	for number := range l.earlierDigests.Parts {
		for next := number + len(ahead); next < min(number+partsAtOnce, l.earlierDigests.Parts); next++ {
			result := make(chan fetched, 1)
			ahead = append(ahead, result)
			go func() {
				part, err := itemstore.Get[digestsPart](ctx, l.items, partName(next))
				result <- fetched{part: part, err: err}
			}()
		}
		got := <-ahead[0]
		ahead = ahead[1:]
		if got.err != nil {
			return got.err
		}
		l.partHeaders = append(l.partHeaders, got.part.Header)
		checksum = xxh3.HashSeed(got.part.Entries, checksum)
		if err := visit(got.part.Entries); err != nil {
			return err
		}
	}
	if int64(checksum) != l.earlierDigests.Checksum {
		return ErrDigestsDamaged
	}
	return nil
}

// SaveDigests stores the entries that each adds, and then says that they are valid. It takes the Settings
// and the Documents as given. The run must hold the collection alone, and have made its last write.
func (l *Ledger) SaveDigests(ctx context.Context, digests Digests, each func(add func(entry []byte) error) error) error {
	saving, working := errgroup.WithContext(ctx)
	saving.SetLimit(partsAtOnce)
	var open []byte
	flush := func() {
		number, entries := digests.Parts, open
		digests.Parts = number + 1
		digests.Checksum = int64(xxh3.HashSeed(entries, uint64(digests.Checksum)))
		open = nil
		saving.Go(func() error { return l.savePart(working, number, entries) })
	}
	err := each(func(entry []byte) (err error) {
		if len(open) > 0 && len(open)+len(entry) > partBytes {
			flush()
			err = context.Cause(working)
		}
		if open == nil {
			open = make([]byte, 0, partBytes)
		}
		open = append(open, entry...)
		digests.Entries++
		digests.Bytes += int64(len(entry))
		return err
	})
	if err == nil && len(open) > 0 {
		flush()
	}
	if failure := saving.Wait(); failure != nil {
		return failure
	}
	for number := digests.Parts; number < l.earlierDigests.Parts && err == nil; number++ {
		err = l.savePart(ctx, number, nil)
	}
	if err != nil {
		return err
	}
	digests.IsValid = true
	l.state.Digests = digests
	return itemstore.Save(ctx, l.items, l.state) // a conflict is another run's start, so it must not be tried again
}

// savePart removes a part that has no entries.
func (l *Ledger) savePart(ctx context.Context, number int, entries []byte) (err error) {
	var header *itemstore.Header
	if number < len(l.partHeaders) {
		header = &l.partHeaders[number]
	} else if header, err = itemstore.Get[itemstore.Header](ctx, l.items, partName(number)); err != nil {
		return err
	}
	if entries == nil {
		return itemstore.Remove(ctx, l.items, header)
	}
	return itemstore.Save(ctx, l.items, &digestsPart{Header: *header, Entries: entries})
}
