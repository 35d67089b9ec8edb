// Package history has what targets and callers see of the load history: the store that a target
// provides for it, and the terms in which a file's progress is reported.
package history

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Collection is where a Store keeps its items.
const Collection = "_docload"

// Item is one stored document of the history.
type Item struct {
	ID       string
	Body     bson.Raw      // nil in a Put deletes the item
	Revision string        // changes with every Put; empty for an item that is not stored
	Age      time.Duration // since the last Put, by the server's clock
}

// Store is what a target provides for the history. Reads see every write that was acknowledged.
type Store interface {
	// List returns the items whose IDs begin with the prefix, in the order of their IDs.
	List(ctx context.Context, prefix string) ([]Item, error)
	// Get returns those items with these IDs that exist, in any order. It is given at most 1,000.
	Get(ctx context.Context, ids []string) ([]Item, error)
	// Put durably stores each item whose Revision is still the stored one. If that is all of them it
	// sets their new revisions, and otherwise it returns ErrConflict. It need not be atomic.
	Put(ctx context.Context, items []Item) error
	// Idle reports whether the server is sure to have no request of a connection, under way or to come.
	Idle(ctx context.Context, connectionID string) bool
}

// ErrConflict says that another run wrote an item first.
var ErrConflict = errors.New("another run has changed the history")

// NewRunID returns a random name of letters and digits, which also serves as the ID of a connection.
func NewRunID() string { return strings.ToLower(rand.Text()[:16]) }
