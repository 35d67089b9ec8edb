package ledger

import (
	"context"
	"math/bits"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/source"
)

// Entry is what is known of one file.
type Entry struct {
	Header       `bson:",inline"`
	File         string       `bson:"file"` // its identity
	Index        *int64       `bson:"index,omitempty"`
	Pattern      string       `bson:"pattern,omitempty"`
	Day          string       `bson:"day,omitempty"`
	CollectionID string       `bson:"collection_id"`
	State        string       `bson:"state"`
	Stamp        source.Stamp `bson:"stamp"`
	Settings     string       `bson:"settings"`
	Sequence     int64        `bson:"sequence"`    // rises with each run that starts a file
	Among        int          `bson:"among"`       // how many files that run named; 0 for a selection
	Job          string       `bson:"job"`         // a hash of the sources that named it
	Keyed        bool         `bson:"keyed"`       // its documents were named by --id or --match
	HadRecords   bool         `bson:"had_records"` // so that it is suspect if it comes empty

	Progress `bson:",inline"`

	IDBase    idbase.Base `bson:"id_base"`
	Generated int64       `bson:"generated"` // no record with a higher number was given an ID, Slack aside
	// Window is how many records the last run could have in flight. After a crash its IDs may lie
	// beyond Generated with gaps that wide, which Slack keeps until they have been looked for.
	Window    int64  `bson:"window"`
	Slack     int64  `bson:"slack"`
	Replacing bool   `bson:"replacing"`          // the documents of an earlier content are being removed
	Appended  []Mark `bson:"appended,omitempty"` // the earlier contents whose documents were kept
}

// Progress is how far one content of a file has been loaded.
type Progress struct {
	Watermark Mark `bson:"watermark"`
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

// Mark is a place in a file, with a digest of the records before it. It does not depend on the
// file's compression, or on what stands between its records.
type Mark struct {
	Records int64 `bson:"records"`
	Digest  int64 `bson:"digest"`
}

// Sum hashes one record's text. The seed is the Sum, with seed 0, of what gives the records their meaning.
func Sum(text []byte, seed uint64) uint64 { return xxh3.Hash(text) ^ seed }

// Next returns the mark after one more record.
func (m Mark) Next(sum uint64) Mark {
	const odd = 0x9e3779b97f4a7c15
	return Mark{Records: m.Records + 1, Digest: int64((bits.RotateLeft64(uint64(m.Digest), 27) ^ sum) * odd)}
}

func (m Mark) isMilestone() bool { return m.Records&(m.Records-1) == 0 }

// Advance moves the watermark past a record that is settled.
func (p *Progress) Advance(sum uint64, rejected bool) {
	if p.BeforeReject = nil; rejected {
		p.BeforeReject = new(p.Watermark.Digest)
	}
	if p.Watermark = p.Watermark.Next(sum); p.Watermark.isMilestone() {
		p.Milestones = append(p.Milestones, p.Watermark.Digest)
	}
}

// takeBackReject moves the watermark back before the last record, which was rejected.
func (p *Progress) takeBackReject() {
	if p.Watermark.isMilestone() {
		p.Milestones = p.Milestones[:len(p.Milestones)-1]
	}
	p.Watermark, p.BeforeReject = Mark{Records: p.Watermark.Records - 1, Digest: *p.BeforeReject}, nil
	p.Counts.Read--
	if p.Counts.Rejected--; p.Counts.Rejected == 0 {
		p.FirstReject = nil
	}
}

const entryPrefix = "file."

// Entries returns all that is known of the collection's files.
func (l *Ledger) Entries(ctx context.Context) ([]*Entry, error) {
	return list[Entry](ctx, l, entryPrefix)
}

// Save stores entries, or copies of them. Only one Save may run at a time.
func (l *Ledger) Save(ctx context.Context, entries []*Entry) error { return save(ctx, l, entries...) }

// Void forgets that the entries' files were loaded, and returns those that this changed. Unless their
// documents are surely gone, a file's IDs and digest still count: it overwrites what remains of its
// own, and another content does not do so unasked.
func Void(entries []*Entry, surelyGone bool) (voided []*Entry) {
	for _, e := range entries {
		wasLoaded := e.State != history.Cleared && (e.State == history.Loaded || e.Watermark.Records > 0 || len(e.Appended) > 0)
		if wasLoaded || e.State == history.Cleared && surelyGone && e.Generated > 0 {
			e.State, e.Progress, e.Appended = history.Cleared, Progress{Watermark: e.Watermark, Updated: time.Now()}, nil
			if voided = append(voided, e); surelyGone {
				e.Generated = 0
			}
		}
	}
	return voided
}
