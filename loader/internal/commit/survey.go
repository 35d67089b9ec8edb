package commit

import (
	"context"

	"github.com/docload/docload/loader/internal/bloom"
	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/internal/record"
)

// Surveyor returns a Committer that writes nothing. A record that would need a write is Deferred, and so
// is every later one with its key. Committing those afterwards, in order, gives the result of committing all.
func (c *Committer) Surveyor() *Committer {
	surveyor := *c
	surveyor.deferred = &bloom.Filter{}
	return &surveyor
}

func (c *Committer) survey(ctx context.Context, groups []*group) error {
	if _, err := c.compare(ctx, groups, new(client.Doubt)); err != nil {
		return err
	}
	for _, g := range groups {
		hash := g.first.StoredAs().Hash
		if !g.changesDocument() && !c.deferred.MayHave(hash) {
			continue
		}
		c.deferred.Add(hash)
		for r := g.first; r != nil; r = r.Next {
			r.Outcome, r.Err = record.Deferred, nil
		}
	}
	return nil
}

// changesDocument also holds where a later record takes the change back. No write is needed then, but the records count
// as written, which none may before the whole change is judged.
func (g *group) changesDocument() bool {
	for r := range g.records() {
		if r.IsWritten() {
			return true
		}
	}
	return false
}
