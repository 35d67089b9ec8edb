package ledger

import (
	"time"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/itemstore"
	"github.com/docload/docload/loader/source"
)

// Entry is what is known of one file.
type Entry struct {
	itemstore.Header `bson:",inline"`

	File         string       `bson:"file"` // its identity
	Index        *int64       `bson:"index,omitempty"`
	Pattern      string       `bson:"pattern,omitempty"`
	Day          string       `bson:"day,omitempty"`
	CollectionID string       `bson:"collection_id"`
	State        string       `bson:"state"`
	Stamp        source.Stamp `bson:"stamp"`
	Settings     string       `bson:"settings"`
	Sequence     int64        `bson:"sequence"`    // rises with each run that starts a file
	FilesNamed   int          `bson:"among"`       // by that run; 0 for a selection
	Sources      string       `bson:"job"`         // a hash of the sources that named it
	Keyed        bool         `bson:"keyed"`       // its documents were named by --id or --match
	HadRecords   bool         `bson:"had_records"` // so that it is suspect if it comes empty

	Progress `bson:",inline"`

	IDBase idbase.Base `bson:"id_base"`
	// LastGenerated is the number of the last settled record that was given an ID.
	LastGenerated int64 `bson:"generated"`
	// InFlight is how many records the last run could have under way. If it crashed, it may have stored
	// IDs beyond LastGenerated, with gaps that wide between them.
	InFlight int64 `bson:"window"`
	// StrayGap keeps that width until such stray IDs have been looked for. It is 0 if there can be none.
	StrayGap  int64        `bson:"slack"`
	Replacing bool         `bson:"replacing"`          // the documents of an earlier content are being removed
	Appended  []input.Mark `bson:"appended,omitempty"` // the earlier contents whose documents were kept
}

// Progress is how far one content of a file has been loaded.
type Progress struct {
	Watermark input.Mark `bson:"watermark"`
	// Milestones are the digests after 1, 2, 4, 8… records, by which a change is found early.
	Milestones []int64 `bson:"milestones,omitempty"`
	// BeforeReject is the digest before the last record, if that was rejected: it may have been cut.
	BeforeReject *int64          `bson:"before_reject,omitempty"`
	Counts       history.Counts  `bson:"counts"`
	FirstReject  *history.Reject `bson:"first_reject,omitempty"`
	Started      time.Time       `bson:"started"`
	Updated      time.Time       `bson:"updated"`
	Finished     *time.Time      `bson:"finished,omitempty"`
}

const entryPrefix = "file."

// NewEntry returns the entry of a file that the history does not know.
func NewEntry(identity string, base idbase.Base) *Entry {
	return &Entry{Header: itemstore.NewHeader(entryPrefix + itemstore.ShortHash(identity)), File: identity, IDBase: base}
}

// IsMilestone reports whether an entry keeps the digest at a mark.
func IsMilestone(m input.Mark) bool { return m.Records&(m.Records-1) == 0 }

// Outdated returns the entries that speak of documents which the collection has lost.
func Outdated(entries []*Entry, collectionID string, isEmpty bool) (outdated []*Entry) {
	for _, e := range entries {
		if isEmpty || e.CollectionID != collectionID {
			outdated = append(outdated, e)
		}
	}
	return outdated
}
