// Package rejects saves refused records in files that load as they are once mended, each beside a
// list of reasons.
package rejects

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/docload/docload/internal/codec"
	"github.com/docload/docload/internal/durable"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/source"
)

// Origin is the file that a reject came from.
type Origin struct {
	Name string
	Day  string // of its source's {date}, if any
	// Collection is the one that it was being loaded into, where the job has several.
	Collection string
	// Attempt is the same for every resumption of one load of one file, and for nothing else.
	Attempt string
	Layout  *format.Layout
	Link    Link // zero if the history does not know it
}

// Reject is one refused record.
type Reject struct {
	history.Reject
	Record int64
	Digest uint64
	Data   []byte // nil if it was too long to keep
	Cause  error
}

// Saver takes the rejects of one run. Its methods may be called at once.
type Saver interface {
	Save(origin Origin, reject Reject) error
	Sync() error
	Finish(attempt string) error
	Close() (saved []string, err error)
}

// Discard is a Saver that saves nothing.
var Discard Saver = discard{}

type discard struct{}

func (discard) Save(Origin, Reject) error { return nil }
func (discard) Sync() error               { return nil }
func (discard) Finish(string) error       { return nil }
func (discard) Close() ([]string, error)  { return nil, nil }

// Store is the Saver that writes to a folder.
type Store struct {
	dir string

	mu    sync.Mutex
	open  map[string]*pair // by attempt
	saved []string
	lists map[string]map[string][]string // the names of those that earlier runs left, by folder and attempt
}

// pair is a file of records and its list.
type pair struct {
	records, list *os.File // records is nil where they stay in their origin
	length        int64    // of the records, without the layout's tail
	unsynced      bool
	earlier       map[string]bool // the hashes of rejects that an earlier run of the attempt saved
}

// NewStore returns a Store that makes its folder at the first reject.
func NewStore(dir string) *Store {
	return &Store{dir: dir, open: map[string]*pair{}, lists: map[string]map[string][]string{}}
}

// Save writes a reject, unless a run that died before its next checkpoint already has. The reject
// is durable after the next Sync or Finish.
func (s *Store) Save(origin Origin, reject Reject) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.open[origin.Attempt]
	if p == nil {
		p = &pair{earlier: s.listed(origin, reject.Record)}
		s.open[origin.Attempt] = p
	}
	hash := fmt.Sprintf("%016x", uint64(input.Mark{Digest: reject.Record}.Next(reject.Digest).Digest))
	if p.earlier[hash] {
		return nil
	}
	var err error
	if p.list == nil && !s.adopt(p, origin) {
		err = s.create(p, origin)
	}
	if err == nil {
		text := origin.Layout.AsSaved(reject.Data, reject.Cause)
		err = p.write(origin.Layout, text, newListLine(origin, reject, hash))
	}
	if err != nil {
		return fmt.Errorf("saving a reject: %w; name a folder that can be written with --rejects", err)
	}
	return nil
}

var unsafeInName = regexp.MustCompile(`[^\pL\pN_]+`)

func stem(origin Origin) string {
	name := codec.TrimExtension(path.Base(filepath.ToSlash(origin.Name)))
	name = unsafeInName.ReplaceAllString(strings.TrimSuffix(name, path.Ext(name)), "-")
	return fmt.Sprintf("%.40s.%s.", strings.TrimLeft(name, "-")+"-rejects", origin.Attempt)
}

func listsIn(dir string) map[string][]string {
	lists := map[string][]string{}
	entries, _ := os.ReadDir(dir) // with no list to read, a reject is at worst saved twice
	for _, entry := range entries {
		if name := entry.Name(); IsList(name) {
			attempt := strings.Split(name, ".")[1] // a stem has no dot
			lists[attempt] = append(lists[attempt], name)
		}
	}
	return lists
}

// dirFor repeats the origin's key=value folders, so that its rejects get the same fields from theirs.
func (s *Store) dirFor(origin Origin) string {
	dir := s.dir
	for _, partition := range source.PartitionsOf(origin.Name) {
		dir = filepath.Join(dir, partition.Folder)
	}
	return dir
}

func (s *Store) listed(origin Origin, fromRecord int64) map[string]bool {
	earlier := map[string]bool{}
	dir := s.dirFor(origin)
	if s.lists[dir] == nil {
		s.lists[dir] = listsIn(dir)
	}
	for _, name := range s.lists[dir][origin.Attempt] {
		_ = readList(filepath.Join(dir, name), func(line listLine) { // with no list to read, a reject is at worst saved twice
			if line.Record >= fromRecord {
				earlier[line.Hash] = true
			}
		})
	}
	return earlier
}

// adopt adds to the list of an origin that is itself a file of rejects. A second copy of a record
// would be mended and loaded too.
func (s *Store) adopt(p *pair, origin Origin) bool {
	list, err := os.OpenFile(origin.Name+listExtension, os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		p.list = list
		s.saved = append(s.saved, origin.Name)
	}
	return err == nil
}

func (s *Store) create(p *pair, origin Origin) (err error) {
	dir := s.dirFor(origin)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	unique := time.Now().UTC().Format("20060102T150405Z-") + strings.ToLower(rand.Text()[:4])
	name := filepath.Join(dir, stem(origin)+unique+origin.Layout.Extension)
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	if p.records, err = os.OpenFile(name, flags, 0o600); err != nil {
		return err
	}
	if p.list, err = os.OpenFile(name+listExtension, flags, 0o600); err != nil {
		return errors.Join(err, p.records.Close())
	}
	s.saved = append(s.saved, name)
	for range len(source.PartitionsOf(origin.Name)) + 2 { // up to the folder that holds the store's
		err = errors.Join(err, durable.SyncDir(dir))
		dir = filepath.Dir(dir)
	}
	return err
}

// write leaves a complete file after every record, and lists a record only once it is there.
func (p *pair) write(layout *format.Layout, text []byte, line listLine) error {
	p.unsynced = true
	if text != nil && p.records != nil {
		before := layout.Separator
		if p.length == 0 {
			before = layout.Head
		}
		if _, err := p.records.WriteAt(append(append([]byte(before), text...), layout.Tail...), p.length); err != nil {
			return err
		}
		p.length += int64(len(before) + len(text))
	}
	encoder := json.NewEncoder(p.list)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(line)
}

func (p *pair) sync() error {
	if !p.unsynced {
		return nil
	}
	err := p.each((*os.File).Sync)
	p.unsynced = err != nil
	return err
}

func (p *pair) each(do func(*os.File) error) error {
	if p.records == nil {
		return do(p.list)
	}
	return errors.Join(do(p.records), do(p.list))
}

// Sync makes every saved reject durable.
func (s *Store) Sync() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.open {
		err = errors.Join(err, p.sync())
	}
	return err
}

// Finish syncs and closes the files of one attempt.
func (s *Store) Finish(attempt string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.finish(attempt)
}

func (s *Store) finish(attempt string) error {
	p := s.open[attempt]
	delete(s.open, attempt)
	if p == nil || p.list == nil {
		return nil
	}
	return errors.Join(p.sync(), p.each((*os.File).Close))
}

// Close finishes every attempt, and returns the paths of the files of records that were made.
func (s *Store) Close() (saved []string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for attempt := range s.open {
		err = errors.Join(err, s.finish(attempt))
	}
	return s.saved, err
}
