package commit

import (
	"cmp"
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/backoff"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/internal/record"
)

func mayHoldText(key bsoncore.Value) bool {
	return key.Type == bsoncore.TypeString || key.Type == bsoncore.TypeSymbol || document.IsContainer(key)
}

// RestrainTextKeys is a Check for mended rejects under a collation. Later records with their keys have been
// looked for by the exact spelling, so one with another may have been missed.
func RestrainTextKeys(records []record.Record) error {
	for i := range records {
		r := &records[i]
		if mayHoldText(r.Lookup) {
			r.Restraint = cmp.Or(r.Restraint, record.ErrMayBeOutdated)
		}
	}
	return nil
}

// commitCollated commits a batch in parts, and starts a new one wherever a key comes again in another spelling.
func (c *Committer) commitCollated(ctx context.Context, records []*record.Record) (safeAt time.Time, err error) {
	keys := make([]bsoncore.Value, len(records))
	for i, r := range records {
		keys[i] = r.Lookup
	}
	firsts, err := c.collation(ctx, keys)
	if err != nil {
		return safeAt, err
	}
	start, inPart := 0, map[int]bool{}
	for i, first := range firsts {
		if inPart[first] {
			if safeAt, err = c.commitAndWait(ctx, records[start:i]); err != nil {
				return safeAt, err
			}
			start = i
			clear(inPart)
		}
		inPart[first] = true
		if first != i {
			records[i].Alias = new(records[first].StoredAs())
		}
	}
	return c.commitAndWait(ctx, records[start:])
}

// commitAndWait also waits out the writes in doubt. The pipeline cannot tell which later keys they could undo.
func (c *Committer) commitAndWait(ctx context.Context, records []*record.Record) (safeAt time.Time, err error) {
	if safeAt, err = c.commit(ctx, records); err != nil {
		return safeAt, err
	}
	return safeAt, backoff.Sleep(ctx, time.Until(safeAt))
}

// adoptAliases gives each stored key that is spelt like no record's to the group whose key it is. It returns
// those keys, to be fetched again.
func (c *Committer) adoptAliases(
	ctx context.Context, reading *comparison, strangers []*record.Alias,
) (adopted []bsoncore.Value, err error) {
	if len(strangers) == 0 {
		return nil, nil
	}
	var keys []bsoncore.Value
	for _, g := range reading.groups {
		keys = append(keys, g.first.Lookup)
	}
	for _, alias := range strangers {
		keys = append(keys, alias.Lookup)
	}
	firsts, err := c.collation(ctx, keys)
	if err != nil {
		return nil, err
	}
	for i, alias := range strangers {
		if group := firsts[len(reading.groups)+i]; group < len(reading.groups) {
			reading.groups[group].first.Alias = alias
			reading.byHash[alias.Hash] = sought{key: alias.Key, group: group}
			adopted = append(adopted, alias.Lookup)
		}
	}
	return adopted, nil
}
