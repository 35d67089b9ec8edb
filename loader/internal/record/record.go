// Package record is what the pipeline hands to the parts that write and account: a document with its
// key and its outcome.
package record

import (
	"errors"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/loader/internal/input"
)

// Outcome is what became of a record.
type Outcome uint8

// The outcomes.
const (
	Undecided Outcome = iota
	Added
	Changed // or deleted, or written unread
	Unchanged
	Skipped
	Rejected
	Deferred   // by a survey: it moves the watermark, and gets its outcome later
	PassedOver // by --skip: it moves the watermark, but is not counted as read
)

// Record is one item on its way to the database. Its slices are the pipeline's, and are valid until it
// has been settled.
type Record struct {
	input.Item

	Doc    bsoncore.Document // as the target prepared it
	Lookup bsoncore.Value    // what it is fetched by
	Key    []byte            // nil if it was not decoded that far
	Hash   uint64            // of the key
	Size   int               // what it adds to a request
	Next   *Record           // the next of its batch with the same key

	// Alias is another spelling of its key, under which a collection with a collation has its document, or nil.
	Alias *Alias

	// Restraint, unless it is nil, is why it may add a document but not change one.
	Restraint error

	// These are set under --compare digest. Summary stands for the document that the record leaves.
	TextDigest   xxh3.Uint128
	Summary      uint32
	IsRecognized bool // so it has a key and an outcome, and a Doc only if it has a SampleWeight

	HasGeneratedID  bool
	HasGeneratedKey bool // that ID is also what it is fetched by, so no other record has its key
	WasDeferred     bool
	Earlier         Earlier
	Outcome         Outcome
}

// SampleWeight returns how many of its file's records it stands for in a sample, or 0 if it is in none. That
// depends on its place alone, so a sample is the same however few records have changed.
func (r *Record) SampleWeight() int64 {
	const first, every = 500, 127 // a prime, so as not to fall in step with a pattern
	switch {
	case r.Number <= first:
		return 1
	case r.Number%every == 0:
		return every
	}
	return 0
}

// Alias is a key with its forms, as a Record has them.
type Alias struct {
	Lookup bsoncore.Value
	Key    []byte
	Hash   uint64
}

// StoredAs returns the key that its document is expected under.
func (r *Record) StoredAs() Alias {
	if r.Alias != nil {
		return *r.Alias
	}
	return Alias{Lookup: r.Lookup, Key: r.Key, Hash: r.Hash}
}

// Earlier is what an earlier run may have stored of a record. It matters in a time series, where an
// insert does not notice that.
type Earlier uint8

// What may have been stored.
const (
	NothingEarlier Earlier = iota
	SameEarlier            // this very document
	OtherEarlier           // any document under its ID, at any time
)

// ErrMayBeOutdated is the Restraint of a mended record that a later one may have followed.
var ErrMayBeOutdated = errors.New("the stored document may come from a later record, " +
	"and the files loaded since cannot all be searched for its key; " +
	"if this record is the newer, load it with --force, and if not, delete its line")

// Reject refuses the record.
func (r *Record) Reject(reason error) { r.Outcome, r.Err = Rejected, reason }

// IsWritten reports whether the record adds, changes or deletes a document.
func (r *Record) IsWritten() bool { return r.Outcome == Added || r.Outcome == Changed }
