package history

// The states of a delivery.
const (
	Pending   = "pending" // a run set out to load it, and has not finished
	Loaded    = "loaded"
	Abandoned = "abandoned" // it was unfinished when its file went, and the user has accepted that
	Withdrawn = "withdrawn" // it is not to be loaded, unless its content changes
)

// Two more states that a status shows. They follow from the rest of the history, and are not stored.
const (
	Partial = "partial" // loaded, but only as far as a filter asked
	Cleared = "cleared" // its documents are gone: the collection was emptied, recreated or pruned
)

// The answers to a changed file of records without IDs.
const (
	Replace = "replace"
	Append  = "append"
)

// The answers to a known content under a new name.
const (
	Skip = "skip"
	Load = "load"
)

// Counts account for records: Read is the sum of the others.
type Counts struct {
	Read      int64 `bson:"read" json:"read"`
	Written   int64 `bson:"written" json:"written"`
	Unchanged int64 `bson:"unchanged" json:"unchanged"`
	Skipped   int64 `bson:"skipped" json:"skipped"`
	Rejected  int64 `bson:"rejected" json:"rejected"`
}

// Add adds other counts to these.
func (c *Counts) Add(other Counts) {
	c.Read += other.Read
	c.Written += other.Written
	c.Unchanged += other.Unchanged
	c.Skipped += other.Skipped
	c.Rejected += other.Rejected
}

// Reject says where a record was refused, and why.
type Reject struct {
	Line   int64  `bson:"line" json:"line"`
	Field  string `bson:"field" json:"field,omitempty"`
	Reason string `bson:"reason" json:"reason"`
}
