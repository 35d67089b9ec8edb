package feed

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/docload/docload/internal/durable"
	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/source"
)

// A segment is synced and handed on this often, or at this size. Nothing is loaded before that, so
// whatever is in the database can be replayed with the same IDs.
const (
	sealEvery    = 200 * time.Millisecond
	segmentBytes = 4 << 20
)

// A segment's name holds the format's version, its place in the feed and the base of its IDs.
var segmentName = regexp.MustCompile(`^v1-(\d{16})-([0-9a-f]{24})\.ndjson$`)

// ErrSpoolInUse says that another process is receiving the same feed into the same spool.
var ErrSpoolInUse = errors.New("another process is using it")

// Segment is a run of whole lines of the feed.
type Segment struct {
	File   *source.File
	IDBase idbase.Base
	// Remove frees its room, once its records are durable in the database.
	Remove func() error
}

type spool struct {
	dir, name, id string
	limit         int64
	lock          *flock.Flock
	log           *slog.Logger

	writing  sync.Mutex // guards the fields below it; taken before mu
	open     *os.File
	length   int64
	sequence int64
	base     idbase.Base // of the next segment
	err      error

	mu       sync.Mutex
	changed  *sync.Cond
	sealed   []Segment
	bytes    int64 // of the sealed segments that have not been removed
	finished bool
	saidFull time.Time
}

func openSpool(parent, address, destination string, limit int64, log *slog.Logger) (*spool, error) {
	id := fmt.Sprintf("%.8x", sha256.Sum256([]byte(address+"\n"+destination)))
	s := &spool{dir: filepath.Join(parent, id), name: address, id: id, limit: limit, log: log, base: idbase.New()}
	s.changed = sync.NewCond(&s.mu)
	s.lock = flock.New(filepath.Join(s.dir, "lock"))
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	if locked, err := s.lock.TryLock(); !locked {
		return nil, cmp.Or(err, ErrSpoolInUse)
	}
	if err := errors.Join(durable.SyncDir(parent), durable.SyncDir(filepath.Dir(parent)), s.recover()); err != nil {
		return nil, errors.Join(err, s.lock.Unlock())
	}
	others, _ := filepath.Glob(filepath.Join(parent, "*", "v*.ndjson"))
	if n := len(others) - len(s.sealed); n > 0 {
		log.Warn(fmt.Sprintf("%s also holds %d segments of another feed or destination; "+
			"only a run with the same address, --to and --collection, "+
			"spelt the same, loads them", parent, n))
	}
	return s, nil
}

// recover queues what an earlier run left, in order. Its last segment may not have been synced yet.
func (s *spool) recover() error {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		parts := segmentName.FindStringSubmatch(entry.Name())
		if parts == nil {
			if strings.HasSuffix(entry.Name(), ".ndjson") {
				return fmt.Errorf("%s is of a format that this docload does not read; upgrade docload", entry.Name())
			}
			continue
		}
		if s.open, err = os.OpenFile(filepath.Join(s.dir, entry.Name()), os.O_WRONLY, 0); err != nil {
			return err
		}
		s.sequence, _ = strconv.ParseInt(parts[1], 10, 64)
		if s.length, err = s.open.Seek(0, io.SeekEnd); err != nil {
			return err
		}
		if err := s.seal(); err != nil {
			return err
		}
	}
	if len(s.sealed) > 0 {
		s.log.Info(fmt.Sprintf("loading %d bytes that an earlier run left in the spool", s.bytes))
	}
	return nil
}

// Name is what the feed is called in summaries and rejects.
func (s *spool) Name() string { return s.name }

// SpoolID is the same for every run of one feed into one destination.
func (s *spool) SpoolID() string { return s.id }

// Close lets another process have the spool.
func (s *spool) Close() { _ = s.lock.Unlock() }

func (s *spool) size() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bytes
}

// write appends whole lines. While the spool is full it then waits, which stops the reading.
func (s *spool) write(ctx context.Context, lines []byte) error {
	s.writing.Lock()
	if s.open == nil && s.err == nil {
		s.sequence++
		s.base = s.base.ForFile(1)
		s.open, s.err = os.OpenFile(filepath.Join(s.dir, fmt.Sprintf("v1-%016d-%x.ndjson",
			s.sequence, s.base[:])), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	}
	if s.err == nil {
		_, s.err = s.open.Write(lines)
		s.length += int64(len(lines))
	}
	due := s.err != nil || s.length >= min(segmentBytes, s.limit/4)
	s.writing.Unlock()
	if due {
		if err := s.seal(); err != nil {
			return err
		}
	}
	s.warnIfFull()
	s.await(ctx, func() bool { return s.bytes < s.limit })
	return nil
}

func (s *spool) warnIfFull() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bytes >= s.limit && time.Since(s.saidFull) > time.Minute {
		s.saidFull = time.Now()
		s.log.Warn(fmt.Sprintf("the spool is full (%d bytes, --spool-size); "+
			"not reading from the feed until the database catches up", s.bytes))
	}
}

// await returns once ready, which runs under mu, is true or the context has ended.
func (s *spool) await(ctx context.Context, ready func() bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ready() {
		return
	}
	defer context.AfterFunc(ctx, func() { s.update(func() {}) })()
	for ctx.Err() == nil && !ready() {
		s.changed.Wait()
	}
}

func (s *spool) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Broadcast()
}

// seal makes the open segment durable and hands it on.
func (s *spool) seal() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.open != nil && s.err == nil {
		path, length := s.open.Name(), s.length
		s.err = errors.Join(s.open.Sync(), s.open.Close(), durable.SyncDir(s.dir))
		if s.err == nil {
			s.update(func() { s.sealed, s.bytes = append(s.sealed, s.segment(path, length)), s.bytes+length })
		}
		s.open, s.length = nil, 0
	}
	if s.err != nil {
		return fmt.Errorf("writing the spool (--spool): %w", s.err)
	}
	return nil
}

func (s *spool) segment(path string, length int64) Segment {
	segment := Segment{
		File: &source.File{
			Name: s.name,
			Size: length,
			Open: func(context.Context) (io.ReadCloser, error) { return os.Open(path) },
		},
		Remove: func() error {
			defer s.update(func() { s.bytes -= length })
			// An older segment that came back after a crash would be replayed over newer ones.
			return errors.Join(os.Remove(path), durable.SyncDir(s.dir))
		},
	}
	_, _ = hex.Decode(segment.IDBase[:], []byte(segmentName.FindStringSubmatch(filepath.Base(path))[2]))
	return segment
}

func (s *spool) finish() error {
	defer s.update(func() { s.finished = true })
	return s.seal()
}

func (s *spool) takeSealed() []Segment {
	s.mu.Lock()
	defer s.mu.Unlock()
	sealed := s.sealed
	s.sealed = nil
	return sealed
}

// Segments yields the spool's segments in order, as they come, until receiving has ended and none is left.
func (s *spool) Segments(ctx context.Context) iter.Seq[Segment] {
	return func(yield func(Segment) bool) {
		for {
			s.await(ctx, func() bool { return len(s.sealed) > 0 || s.finished })
			next := s.takeSealed()
			if len(next) == 0 {
				return
			}
			for _, segment := range next {
				if !yield(segment) {
					return
				}
			}
		}
	}
}
