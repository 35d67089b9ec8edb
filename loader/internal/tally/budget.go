package tally

import (
	"fmt"
	"time"

	"github.com/docload/docload/loader/history"
)

// Threshold is a count, or a percentage of some whole.
type Threshold struct {
	Value     float64
	IsPercent bool
}

func (t Threshold) String() string {
	if t.IsPercent {
		return fmt.Sprintf("%g%%", t.Value)
	}
	return fmt.Sprintf("%.0f", t.Value)
}

// Exceeds reports whether a part of a whole is over a threshold.
func Exceeds(part, whole int64, t Threshold) bool {
	if t.IsPercent {
		return float64(part)*100 > t.Value*float64(whole)
	}
	return float64(part) > t.Value
}

const (
	// A percentage of rejects is judged only from this many records on, and again at the end.
	fewestForPercent = 1000
	// A feed's reject budget starts afresh after this many records, or this much time.
	feedBudgetRecords = 100_000
	feedBudgetPeriod  = time.Hour
)

// RejectBudget is how many rejects a run bears. It is judged after each record, so that the size of the
// batches plays no part.
type RejectBudget struct {
	most      Threshold
	isEndless bool

	counts history.Counts
	since  time.Time
	spent  error
}

// NewRejectBudget returns a budget for one run, or for each stretch of an endless one.
func NewRejectBudget(most Threshold, isEndless bool) RejectBudget {
	return RejectBudget{most: most, isEndless: isEndless, since: time.Now()}
}

func (b *RejectBudget) renewIfDue() {
	if b.isEndless && (b.counts.Read >= feedBudgetRecords || time.Since(b.since) > feedBudgetPeriod) {
		b.counts = history.Counts{}
		b.since = time.Now()
	}
}

func (b *RejectBudget) count(read int64, isRejected bool) {
	b.counts.Read += read
	if isRejected {
		b.counts.Rejected++
	}
	if isRejected || b.counts.Read == fewestForPercent {
		b.judge(false)
	}
}

func (b *RejectBudget) judge(atEnd bool) {
	isEarly := b.most.IsPercent && b.most.Value > 0 && b.counts.Read < fewestForPercent && (!atEnd || b.isEndless)
	if b.spent == nil && !isEarly && Exceeds(b.counts.Rejected, b.counts.Read, b.most) {
		b.spent = fmt.Errorf("%d of %d records were rejected, more than --max-rejects %s; mend their cause, or raise it",
			b.counts.Rejected, b.counts.Read, b.most)
	}
}
