package loader

import (
	"context"
	"time"
)

// checkpointEvery is as often as Firestore lets one document be written.
const checkpointEvery = time.Second

// keepCheckpoints saves progress until stop is closed.
func (p *pipeline) keepCheckpoints(ctx context.Context, stop <-chan struct{}) error {
	for {
		select {
		case <-stop:
			return nil
		case <-time.After(checkpointEvery):
			if err := p.checkpoint(ctx); err != nil {
				return err
			}
		}
	}
}

// checkpoint makes durable what has been settled: the rejects first, then the watermarks over them.
func (p *pipeline) checkpoint(ctx context.Context) error {
	entries, finished := p.tally.unsaved()
	if p.job.DryRun {
		return nil
	}
	if err := p.rejects.Sync(); err != nil {
		return err
	}
	if len(entries) > 0 {
		if err := p.ledger.Save(ctx, entries); err != nil {
			return err
		}
	}
	if len(finished) > 0 {
		if err := p.db.do(ctx, p.db.target.Sync); err != nil {
			return err
		}
	}
	for _, f := range finished {
		if err := f.done(); err != nil {
			return err
		}
	}
	return nil
}

func (p *pipeline) lastCheckpoint(ctx context.Context, outcome error) error {
	if KindOf(outcome) != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, graceAfterFailure)
		defer cancel()
	}
	return p.checkpoint(ctx)
}
