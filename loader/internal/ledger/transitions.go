package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/itemstore"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/source"
)

// NewDelivery returns a delivery that is not stored yet. It keeps its revision in a cell; see itemstore.NewHeader.
func NewDelivery(number int64, base idbase.Base, revision *string) *Delivery {
	return &Delivery{Header: itemstore.NewHeader(deliveryName(number), revision), Number: number, IDBase: base}
}

// SetFile notes the file that has the delivery now, and the name by which it is ordered.
func (d *Delivery) SetFile(file *source.File, place, selection string, now time.Time) {
	d.Origin = ""
	if place != file.Identity {
		d.Origin = place
	}
	if position := PositionOf(file); position != "" {
		d.Position = position
	}
	d.Name = file.Identity
	d.Selection = selection
	d.Stamp = StampOf(file.Stamp)
	d.Updated = now
}

// Restart has it loaded from its first record, by the run with this sequence.
func (d *Delivery) Restart(sequence int64, hasNewContent bool, now time.Time) {
	d.IsRepeat = !hasNewContent && !d.isCleared && (d.State == history.Loaded || d.IsUnfinished() && d.IsRepeat)
	d.Progress = Progress{Started: now, Updated: now}
	d.Sequence, d.isCleared = sequence, false
	if hasNewContent {
		d.Content = sequence
		d.Replacing = d.Reserved > 0
	}
}

// Extend has a delivery that was finished go on, as its file has grown.
func (d *Delivery) Extend(sequence int64) {
	d.Sequence, d.isCleared, d.IsRepeat = sequence, false, false
}

// TakeBackReject moves the watermark back before the last record, which was rejected.
func (d *Delivery) TakeBackReject() {
	last := d.Watermark.Records
	if IsMilestone(d.Watermark) {
		d.Milestones = slices.Clone(d.Milestones[:len(d.Milestones)-1])
	}
	d.Watermark = input.Mark{Records: last - 1, Digest: *d.BeforeReject}
	d.BeforeReject = nil
	d.Mended = d.Mended.Without(numbers.Between(last, last))
	d.Counts.Read--
	d.Counts.Rejected--
	if d.Counts.Rejected == 0 {
		d.FirstReject = nil
	}
}

// MarkReplacing is for an unfinished delivery whose file may have changed, or one whose records may now go
// elsewhere. It may have stored documents that the file no longer has.
func (d *Delivery) MarkReplacing() { d.Replacing = d.Reserved > 0 }

// Claim is what a run says of a delivery before it writes.
type Claim struct {
	Head             input.Mark
	Settings, Filter string
	Undoes           int64
}

// Claim makes it pending.
func (d *Delivery) Claim(claim Claim) {
	d.IsWider = d.Reserved > 0 && claim.Filter != "" && (d.IsWider || claim.Filter != d.Filter)
	d.State = history.Pending
	d.Head = claim.Head
	d.Undoes = claim.Undoes
	d.Settings = claim.Settings
	d.Filter = claim.Filter
	d.CopyOf = 0
	d.Milestones = slices.Clip(d.Milestones) // it may be a copy
}

// Reserve raises the ceiling of its generated IDs. That must be stored before they are used.
func (d *Delivery) Reserve(records int64) { d.Reserved = max(d.Reserved, records) }

// Advance moves the watermark past a record that is settled.
func (d *Delivery) Advance(digest uint64, wasRejected bool) {
	d.BeforeReject = nil
	if wasRejected {
		d.BeforeReject = new(d.Watermark.Digest)
	}
	d.Watermark = d.Watermark.Next(digest)
	if IsMilestone(d.Watermark) {
		d.Milestones = append(d.Milestones, d.Watermark.Digest)
	}
}

// CatchUp takes over the progress of a copy, once all the records that the copy has passed are settled.
func (d *Delivery) CatchUp(progress Progress) { d.Progress = progress }

// Count adds the counts of settled records, and the first reject among them if there is one.
func (d *Delivery) Count(counts history.Counts, firstReject *history.Reject, now time.Time) {
	d.Counts.Add(counts)
	d.Updated = now
	if d.FirstReject == nil {
		d.FirstReject = firstReject
	}
}

// Finish makes it loaded. Documents that are not of this load may be left up to a record number, or
// nowhere if that is 0.
func (d *Delivery) Finish(leftUpTo int64, now time.Time) {
	d.State = history.Loaded
	d.Undoes = 0
	d.Updated = now
	if d.Replacing {
		d.Highest = max(d.Highest, d.Reserved)
	}
	d.Reserved = min(d.Reserved, max(d.Watermark.Records, leftUpTo))
	d.Replacing = d.Replacing && leftUpTo > 0
}

// Mend notes that rejected records have been mended and loaded.
func (d *Delivery) Mend(records numbers.List, now time.Time) {
	d.Mended = numbers.Union(d.Mended, records)
	d.Updated = now
}

// Abandon accepts that a pending delivery will not be finished.
func (d *Delivery) Abandon(now time.Time) { d.State, d.Updated = history.Abandoned, now }

// WithdrawAsCopy has a new delivery skipped, for as long as it has the same records as another.
func (d *Delivery) WithdrawAsCopy(of *Delivery, sequence int64) {
	d.State = history.Withdrawn
	d.Sequence = sequence
	d.Content = sequence
	d.CopyOf = cmp.Or(of.CopyOf, of.Number)
	d.Head = of.Head
	d.Watermark = of.Watermark
	d.Milestones = of.Milestones
}

// Reopen has a loaded delivery start over, as an undo may take back what its records vouch for.
func (d *Delivery) Reopen(now time.Time) {
	d.State = history.Pending
	d.Undoes = d.Sequence
	d.Progress = Progress{Started: now, Updated: now}
	d.Reserved = max(d.Reserved, d.Highest)
	d.MarkReplacing()
}

// TakeBack has a delivery skipped until its content changes. Any of its IDs may have a document.
func (d *Delivery) TakeBack(now time.Time) {
	d.WasCut = d.IsSeenInPart()
	d.State = history.Withdrawn
	d.Undoes = 0
	d.Updated = now
	d.Counts = history.Counts{}
	d.FirstReject = nil
	d.Mended = nil
	d.BeforeReject = nil
	d.Reserved = max(d.Reserved, d.Highest)
	d.Replacing = d.Reserved > 0
}
