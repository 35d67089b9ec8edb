// Package dryrun stands between a run and its collection, lets every read through, and keeps the
// writes to itself.
package dryrun

import (
	"context"
	"io"
	"sync"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/tempfile"
	"github.com/docload/docload/loader/target"
)

// A dry run remembers this much of what it would have written.
const (
	mostRemembered      = 1_000_000
	mostRememberedBytes = 1 << 30
)

// Collection remembers the changes that are staged, so that a key that comes again meets the document
// that it would have left. The run must read every document before it writes.
type Collection struct {
	client.Collection
	keying *record.Keying

	mu      sync.Mutex
	spool   *tempfile.File // made with the first document
	length  int64
	offsets map[uint64]int32 // in the spool, by the key's hash
	report  Report
	shown   map[string]int // how many examples each action has
}

// deleted is the offset of a document that would be gone.
const deleted = -1

// New wraps a collection.
func New(wrapped client.Collection, keying *record.Keying) *Collection {
	return &Collection{Collection: wrapped, keying: keying, offsets: map[uint64]int32{}, report: Report{Examples: []Example{}}, shown: map[string]int{}}
}

// Inspect never makes the collection.
func (c *Collection) Inspect(ctx context.Context, _ bool) (target.Collection, error) {
	return c.Collection.Inspect(ctx, false)
}

// Write has every write succeed, and sends none.
func (c *Collection) Write(context.Context, []*target.Write, *client.Doubt) error { return nil }

// Fetch asks the database only for the documents that would not have been written.
func (c *Collection) Fetch(ctx context.Context, lookup target.Lookup, visit func(target.Stored)) error {
	var untouched []bsoncore.Value
	var key []byte
	for _, value := range lookup.Keys {
		key, _ = c.keying.AppendKey(key[:0], value) // the decoder has accepted it
		switch doc, known := c.recall(key); {
		case !known:
			untouched = append(untouched, value)
		case doc != nil:
			visit(target.Stored{Doc: doc})
		}
	}
	lookup.Keys = untouched
	return c.Collection.Fetch(ctx, lookup, visit)
}

// Stage counts and remembers a change.
func (c *Collection) Stage(change client.Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if change.After == nil {
		c.report.Deletes++
	} else {
		c.report.Writes++
	}
	c.addExample(change)
	if change.Key != nil {
		c.remember(c.keying.Hash(change.Key), change.After)
	}
}

func (c *Collection) recall(key []byte) (_ bsoncore.Document, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	offset, known := c.offsets[c.keying.Hash(key)]
	if !known || offset == deleted {
		return nil, known
	}
	doc, err := bsoncore.NewDocumentFromReader(io.NewSectionReader(c.spool, int64(offset), c.length))
	if err != nil {
		c.report.Forgot = true
	}
	return doc, err == nil
}

func (c *Collection) remember(hash uint64, doc []byte) {
	delete(c.offsets, hash)
	switch {
	case len(c.offsets) >= mostRemembered || c.length >= mostRememberedBytes:
		c.report.Forgot = true
	case doc == nil:
		c.offsets[hash] = deleted
	case c.appendToSpool(doc) != nil:
		c.report.Forgot = true
	default:
		c.offsets[hash] = int32(c.length)
		c.length += int64(len(doc))
	}
}

func (c *Collection) appendToSpool(doc []byte) (err error) {
	if c.spool == nil {
		if c.spool, err = tempfile.New(); err != nil {
			return err
		}
	}
	_, err = c.spool.WriteAt(doc, c.length)
	return err
}

// Close ends the dry run, and returns what it would have done.
func (c *Collection) Close() Report {
	if c.spool != nil {
		c.spool.Discard()
	}
	return c.report
}
