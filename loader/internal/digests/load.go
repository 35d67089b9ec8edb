package digests

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/docload/docload/loader/extjson"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/target"
)

// The sample is one document in 400, which adds a quarter to the reads of a day with 1% changed.
const sampleEvery, fewestSampled, mostSampled = 400, 32, 500

// Load reads the digests that the last run left, and holds them against the collection. It returns why they
// are not trusted, or "". It must come before the first record.
func (d *Digests) Load(ctx context.Context) (doubt string, err error) {
	stored := d.ledger.EarlierDigests()
	switch {
	case stored.Settings == "":
		return "there are no digests yet", nil
	case !stored.IsValid:
		return "another run has written, or set out to, since the digests were stored", nil
	case stored.Settings != d.settings.Hash:
		return "the digests were made with other settings, or by another version of docload", nil
	}
	count, err := d.collection.Count(ctx)
	if err != nil || count != stored.Documents {
		return fmt.Sprintf("the collection has %d documents, and the last run left %d", count, stored.Documents), err
	}
	earlier := newTable(stored.Entries, stored.Bytes)
	sample, err := d.fill(ctx, earlier, stored)
	if err == nil {
		doubt, err = d.check(ctx, sample)
	}
	if errors.Is(err, ledger.ErrDigestsDamaged) {
		doubt = err.Error()
		err = nil
	}
	if err != nil || doubt != "" {
		earlier.disk.Close()
		return doubt, err
	}
	d.earlier = earlier
	d.isWhole = stored.Entries == count
	return "", nil
}

// fill returns a random sample. The order of the entries has nothing to do with their keys, so any run of them is one.
func (d *Digests) fill(ctx context.Context, earlier *table, stored ledger.Digests) (sample []entry, err error) {
	entries := max(stored.Entries, 1)
	size := min(max(entries/sampleEvery, fewestSampled), mostSampled)
	place := rand.Int64N(entries)
	err = d.ledger.ReadDigests(ctx, func(part []byte) error {
		return earlier.add(part, func(e entry) {
			if place < size {
				sample = append(sample, bytes.Clone(e))
			}
			place++
			if place == entries {
				place = 0
			}
		})
	})
	earlier.finish()
	return sample, err
}

// check says which document of a sample is not as its record left it.
func (d *Digests) check(ctx context.Context, sample []entry) (doubt string, err error) {
	lookup := target.Lookup{Match: d.keying.Match()}
	unconfirmed := map[uint64]entry{}
	for _, e := range sample {
		lookup.Keys = append(lookup.Keys, e.lookup())
		unconfirmed[d.hashOf(e)] = e
	}
	err = d.collection.Fetch(ctx, lookup, func(stored target.Stored) {
		key, _ := d.keying.AppendStoredKey(nil, stored.Doc) // with no key it is nobody's
		hash := d.keying.Hash(key)
		if unconfirmed[hash] != nil && unconfirmed[hash].summary() == d.settings.Summarize(stored.Doc) {
			delete(unconfirmed, hash)
		}
	})
	for _, e := range unconfirmed {
		return fmt.Sprintf("something else has changed %d of %d sampled documents, such as %.60s",
			len(unconfirmed), len(sample), extjson.Show(e.lookup())), err
	}
	return "", err
}
