package loader

import (
	"context"
	"fmt"

	"github.com/docload/docload/internal/rejects"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/history"
)

// settle takes committed batches in the order in which they were made. It alone saves rejects,
// counts records and moves watermarks, so a watermark covers only an unbroken run of settled records.
func (p *pipeline) settle(ctx context.Context) error {
	for b := range p.unsettled {
		select {
		case <-b.done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if b.err != nil {
			return b.err
		}
		for _, s := range b.spans {
			name := s.chunk.file.Name // settling gives the chunk back
			if err := p.settleSpan(ctx, s); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		b.spans = nil
	}
	return nil
}

func (p *pipeline) settleSpan(ctx context.Context, s span) error {
	c, f := s.chunk, s.chunk.file
	records := c.records[s.from:s.to]
	var vacated []int64
	for i := range records {
		r := &records[i]
		if r.outcome == rejected {
			if err := p.saveReject(c, r); err != nil {
				return err
			}
		}
		replaced := f.entry.Replacing && (!r.generated || r.outcome == rejected) && r.number <= f.entry.Generated+f.entry.Slack
		gainedID := !r.generated && r.key != nil && r.outcome != rejected && r.number <= f.generatedBefore
		if f.tracked && (replaced || gainedID) {
			vacated = append(vacated, r.number)
		}
		if p.kept != nil && r.key != nil {
			p.kept.add(r.hash)
		}
	}
	if _, err := p.evict(ctx, f, vacated); err != nil {
		return err
	}
	if err := p.tally.settle(f, records); err != nil {
		p.stopReading(err)
	}
	if s.to < len(c.records) {
		return nil
	}
	p.tally.warn(c.warnings)
	f.settledBytes.Store(c.end)
	last, err := c.last, c.err
	p.budget.adjust(-c.weight)
	c.recycle()
	if !last || err != nil {
		return err
	}
	return p.finish(ctx, f)
}

func rejectOf(r *record) history.Reject {
	problem := document.Problem(r.problem)
	return history.Reject{Line: r.line, Field: fmt.Sprintf("%.500s", problem.Field), Reason: fmt.Sprintf("%.1000s", problem.Reason)}
}

func (p *pipeline) logReject(file string, r *record) {
	p.job.Log.Warn(fmt.Sprintf("rejected %s line %d: %.300v", file, r.line, r.problem))
}

func (p *pipeline) saveReject(c *chunk, r *record) error {
	const mostShown = 5
	if p.rejectsShown++; p.rejectsShown <= mostShown {
		p.logReject(c.file.Name, r)
	}
	if p.job.DryRun {
		return nil
	}
	origin := rejects.Origin{Name: c.file.Name, Attempt: c.file.attempt, Layout: c.reader.Layout()}
	return p.rejects.Save(origin, rejects.Reject{Reject: rejectOf(r), Record: r.number, Sum: r.sum, Text: r.text})
}

// finish ends a file whose last record is settled.
func (p *pipeline) finish(ctx context.Context, f *file) error {
	whole := p.job.Skip == 0 && p.job.Limit == 0
	if f.entry.Watermark.Records == 0 && whole && f.done == nil {
		p.job.Log.Warn(f.Name + " holds no record")
	}
	if f.tracked && whole && p.job.generatesIDs() {
		if err := p.evictSurplus(ctx, f); err != nil {
			return err
		}
	}
	if f.done == nil { // the parts of a feed share one file of rejects
		if err := p.rejects.Finish(f.attempt); err != nil {
			return err
		}
	}
	if p.job.Prune && p.job.generatesIDs() && f.entry.Generated > f.entry.Watermark.Records {
		p.shrunk = append(p.shrunk, f)
	} else {
		p.tally.finish(f, whole)
	}
	return nil
}
