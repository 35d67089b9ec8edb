// Package memory is a target for tests. It keeps documents as MongoDB would, fails where a test tells
// it to, and has a clock that a test can move.
package memory

import (
	"context"
	"strconv"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/target"
)

// Server is one database. Its methods may be called at once.
type Server struct {
	mu          sync.Mutex
	collections map[string]*collection
	items       map[string]storedItem
	connections map[string]bool // those that are open
	revisions   int64           // the last that was given to a document, an item or a collection
	ahead       time.Duration   // of the real clock
	historyID   int64
	late        []lateCall
	inject      func(context.Context, Call) Fault
}

// NewServer returns an empty database.
func NewServer() *Server {
	return &Server{collections: map[string]*collection{}, items: map[string]storedItem{}, connections: map[string]bool{}}
}

// Kind names the method of target.Target or history.Store that makes a call.
type Kind string

// The kinds of call.
const (
	Inspect Kind = "Inspect"
	Count   Kind = "Count"
	Sample  Kind = "Sample"
	Fetch   Kind = "Fetch"
	Scan    Kind = "Scan"
	Write   Kind = "Write"
	Sync    Kind = "Sync"
	List    Kind = "List"
	Get     Kind = "Get"
	Put     Kind = "Put"
)

// Call is one request, as a test sees it before the server does. The field that goes with its kind is set.
type Call struct {
	Kind   Kind
	Writes []*target.Write
	Lookup target.Lookup
	Items  []history.Item
	IDs    []string // of a Get; of a List, the prefix
}

// Effect says whether a call that fails is carried out all the same.
type Effect int

// The effects.
const (
	NoEffect  Effect = iota
	LostReply        // it is carried out at once
	LateWrite        // a Write is carried out just before its deadline, by the server's clock
)

// Fault is what becomes of a call. The zero value lets it succeed.
type Fault struct {
	Err    error
	Effect Effect
}

// Inject has each call put to a function first, on the caller's goroutine. The function may block, and
// may use the server. Nil ends the faults.
func (s *Server) Inject(decide func(context.Context, Call) Fault) {
	s.locked(func() { s.inject = decide })
}

// Advance moves the server's clock on. Items of the history grow older, and late writes land.
func (s *Server) Advance(by time.Duration) { s.locked(func() { s.ahead += by }) }

func (s *Server) now() time.Time { return time.Now().Add(s.ahead) }

func (s *Server) nextRevision() int64 {
	s.revisions++
	return s.revisions
}

type lateCall struct {
	due   time.Time
	apply func()
}

// locked does work on the server's state, after the late writes that are due.
func (s *Server) locked(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var notDue []lateCall
	for _, call := range s.late {
		if s.now().Before(call.due) {
			notDue = append(notDue, call)
		} else {
			call.apply()
		}
	}
	s.late = notDue
	work()
}

// serve carries out a call, under the lock, as far as its fault allows.
func (s *Server) serve(ctx context.Context, call Call, work func() error) (Fault, error) {
	var inject func(context.Context, Call) Fault
	s.locked(func() { inject = s.inject })
	var fault Fault
	if inject != nil && ctx.Err() == nil {
		fault = inject(ctx, call)
	}
	if fault.Err == nil && ctx.Err() != nil {
		fault = Fault{Err: &target.Fault{Kind: target.Transient, Err: ctx.Err()}}
	}
	var err error
	if fault.Err == nil || fault.Effect == LostReply {
		s.locked(func() { err = work() })
	}
	if fault.Err != nil {
		return fault, fault.Err
	}
	return fault, err
}

func (s *Server) call(ctx context.Context, call Call, work func() error) error {
	_, err := s.serve(ctx, call, work)
	return err
}

// Rules are what a collection demands of its documents.
type Rules struct {
	// Unique names fields in which no two documents may have the same value. Documents that lack one are exempt.
	Unique []string
	// Validate returns an error for a document that is not to be stored.
	Validate func(doc bsoncore.Document) error
	// TimeField makes it a time series, which takes only Appends and keeps every one.
	TimeField string
}

// Create makes an empty collection, in place of any with that name.
func (s *Server) Create(name string, rules Rules) {
	s.locked(func() { s.collections[name] = newCollection(s.nextRevision(), rules) })
}

// Drop removes a collection.
func (s *Server) Drop(name string) { s.locked(func() { delete(s.collections, name) }) }

// Restore is a dump and a restore of a collection, and perhaps of the history: their contents stay, but
// the server takes them for new.
func (s *Server) Restore(name string, withHistory bool) {
	s.locked(func() {
		s.created(name).id = strconv.FormatInt(s.nextRevision(), 10)
		if withHistory {
			s.historyID++
		}
	})
}

// Empty deletes a collection's documents.
func (s *Server) Empty(name string) { s.locked(func() { clear(s.collections[name].documents()) }) }

// Put stores a document, whose first field is its ID, as another program would. The rules are not applied.
func (s *Server) Put(name string, doc bsoncore.Document) {
	s.locked(func() { s.created(name).store(doc, s.nextRevision()) })
}

// created returns a collection, which it makes if it must. It needs the lock.
func (s *Server) created(name string) *collection {
	if s.collections[name] == nil {
		s.collections[name] = newCollection(s.nextRevision(), Rules{})
	}
	return s.collections[name]
}

// Documents returns a collection's documents, in the order of their keys.
func (s *Server) Documents(name string) (docs []bsoncore.Document) {
	s.locked(func() { docs = documentsOf(s.collections[name].sorted()) })
	return docs
}
