package loader

import (
	"context"
	"errors"
	"time"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/history"
)

// Model is how a kind of database holds documents. It needs no connection, and its methods are
// called from many goroutines at once.
type Model interface {
	Limits() Limits
	// GeneratedID appends the ID for a seed. Seeds rise through a file. What a seed gives is a stored
	// format: it must never change.
	GeneratedID(dst []byte, seed [12]byte) ([]byte, bsoncore.Type)
	// JoinID appends the one ID for the values of several fields. Different values give different IDs.
	JoinID(dst []byte, fields []string, values []bsoncore.Value) ([]byte, bsoncore.Type, error)
	// AppendKey appends bytes that are equal exactly when the server takes two IDs for the same.
	AppendKey(dst []byte, id bsoncore.Value) ([]byte, error)
	// Prepare appends the document as Fetch would return it: the ID first, then the record's fields
	// but for its own ID. Documents that the server holds equal must be equal bytes. The size is what
	// the document adds to a request. An error rejects the record.
	Prepare(dst []byte, id bsoncore.Value, record []byte, values *document.Values) (out []byte, size int, err error)
}

// Limits are a target's fixed traits.
type Limits struct {
	BatchDocs  int
	BatchBytes int
	// NativeTypes says that it stores microseconds, geopoints and references; see document.Values.
	NativeTypes bool
	// TypedIDs says that 7 and "7" are different IDs.
	TypedIDs bool
	// ReadCost is the price of a read as a share of a write's. While a smaller share of the documents
	// than this is unchanged, they are written unread. Zero means that reading always pays.
	ReadCost float64
	// RampStart is the writes per second with which the service wants a load to begin; 0 for any.
	RampStart float64
}

// Target is one collection. Its methods are called from many goroutines at once. They try once, give
// up when their context ends, pass its deadline on to the server, and mark errors with a Fault.
type Target interface {
	Model
	// String says where it writes, without secrets.
	String() string
	// Name is the collection's, within its database.
	Name() string
	// Inspect describes the collection. With create set it first makes one that does not exist.
	Inspect(ctx context.Context, create bool) (Collection, error)
	// Count returns about how many documents there are, cheaply.
	Count(ctx context.Context) (int64, error)
	// CheckMatch returns a Fault of kind Unsupported, with the remedy, unless Fetch can look documents
	// up by these fields efficiently.
	CheckMatch(ctx context.Context, fields []string) error
	// Sample returns a few documents, holding at least the ID and these fields. Where IDs are typed,
	// they come from both ends of the order of sortBy.
	Sample(ctx context.Context, sortBy string, fields []string) ([]bsoncore.Document, error)
	// Fetch calls visit for each stored document that has one of the keys, in any order.
	Fetch(ctx context.Context, lookup Lookup, visit func(Stored)) error
	// Scan calls visit for each stored document, in an order that Scan.After can continue.
	Scan(ctx context.Context, scan Scan, visit func(Stored) error) error
	// Write applies writes to different documents, in any order. It returns nil once the outcome of
	// each is in its Err and those applied are acknowledged. After an error any may have been applied.
	Write(ctx context.Context, writes []*Write) error
	// Sync returns nil once every acknowledged write is sure to survive a crash of the server.
	Sync(ctx context.Context) error
	// History returns the store of the collection's database.
	History() history.Store
	// RunID is the name by which History().Idle knows this connection; see history.NewRunID.
	RunID() string
	// Billed returns what has been used so far, or nil if the service does not bill by document.
	Billed() *Usage
	Close(ctx context.Context) error
}

// Collection is what Inspect found.
type Collection struct {
	ID    string // differs once the collection has been dropped and made again; empty where there is no telling
	Empty bool
	// Unique lists the fields of each unique index besides that of the IDs.
	Unique [][]string
	// LooseIDs says that Create may not notice a stored document with the same ID.
	LooseIDs bool
	// NoIDs says that documents need not have unique IDs at all. They can be scanned, but not loaded.
	NoIDs   bool
	Missing bool // it is known not to exist
}

// Usage counts billable operations.
type Usage struct {
	Reads   int64 `json:"reads"`
	Writes  int64 `json:"writes"`
	Deletes int64 `json:"deletes"`
}

// Stored is a document that was read. It is valid only during the call that it is passed to.
type Stored struct {
	Doc bsoncore.Document
	// Guard is passed back in a Write, which then fails with a Conflict if what was read is outdated.
	Guard []byte
}

// Lookup names the documents to fetch.
type Lookup struct {
	// Keys are IDs. If Match is set they are values of that field or, for several, what JoinID gave.
	Keys  []bsoncore.Value
	Match []string
	// Watch is a field whose change a Guard must notice. It must always notice a deletion.
	Watch    string
	KeysOnly bool // only the ID and the fields of Match are needed
}

// Scan says which documents to go through.
type Scan struct {
	After    bsoncore.Document // the last one that an interrupted scan visited
	KeysOnly bool              // only the ID and the fields of Match are needed
	Match    []string
	// DateField, if set, keeps the documents whose date there is at or after Since and before Until.
	// A zero time sets no bound.
	DateField    string
	Since, Until time.Time
	Query        bsoncore.Document // a MongoDB filter; other targets return a Fault of kind Unsupported
	Limit        int64             // 0 for all
	Timeout      time.Duration     // for each request that the scan makes
}

// Op is a kind of write.
type Op uint8

// The kinds of write. All but Put may end in a Conflict.
const (
	Create  Op = iota + 1 // stores Doc if its ID is free
	Put                   // stores Doc, whatever is there
	Replace               // stores the fields of Doc in place of those of the document that was read
	Patch                 // sets the fields of Changes in the document that was read
	Delete                // removes the document that was read; with no Guard, any with this ID
)

// Write is one change to one document.
type Write struct {
	Op      Op
	ID      bsoncore.Value
	Doc     bsoncore.Document
	Changes []document.Change
	Guard   []byte
	Size    int // as Prepare gave it
	Err     error
}

// FaultKind says what the loader should do about a target's error.
type FaultKind uint8

// The kinds of fault. An error that is no Fault ends the run.
const (
	// Transient is retried. The write may have been applied, or may yet be until its deadline.
	Transient FaultKind = iota + 1
	// Throttled was not applied, and is retried at a slower pace.
	Throttled
	// TooLarge is a request that must be split.
	TooLarge
	// Refused is a document that the server will never take. A request refused whole is split to find it.
	Refused
	// Conflict is a write whose condition failed. A target that cannot tell which of several Replace,
	// Patch or Delete writes it was may mark them all.
	Conflict
	// Denied is a lack of permission, and ends the run.
	Denied
	// Unsupported is a setting that the target cannot honour.
	Unsupported
)

// Fault is an error of a target, classified by the server's code.
type Fault struct {
	Kind FaultKind
	Err  error
}

func (f *Fault) Error() string { return f.Err.Error() }

func (f *Fault) Unwrap() error { return f.Err }

// KindOf returns the kind of a target's error, or 0.
func KindOf(err error) FaultKind {
	if err == nil {
		return 0
	}
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault.Kind
	}
	return 0
}
