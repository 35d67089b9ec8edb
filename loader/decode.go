package loader

import (
	"errors"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/internal/ledger"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/shape"
)

// decoder takes records from their text to the documents that a target would store. Each goroutine
// has its own.
type decoder struct {
	job     *Job
	keying  *keying
	values  document.Values
	scratch *format.Scratch
	shaper  *shape.Shaper
	// keyName is blamed for a key that the target cannot use.
	keyName                string
	raw, joined, generated []byte
}

func newDecoder(job *Job, keying *keying, compiled *shape.Shape) *decoder {
	d := &decoder{job: job, keying: keying, values: document.Values{Native: keying.model.Limits().NativeTypes}, keyName: document.IDField}
	d.values.Exact, d.values.Literal = compiled.Exact, compiled.Literal
	d.scratch, d.shaper = format.NewScratch(&d.values), compiled.NewShaper(&d.values)
	if fields := job.keyFields(); len(fields) > 0 {
		d.keyName = strings.Join(fields, ",")
	}
	return d
}

// decode is one core's share of the pipeline.
func (p *pipeline) decode() {
	d := newDecoder(p.job, p.keying, p.shape)
	for c := range p.undecoded {
		d.decodeChunk(c)
		estimate := c.weight
		c.weight = c.memory()
		p.budget.adjust(c.weight - estimate)
		close(c.ready)
	}
}

func (d *decoder) decodeChunk(c *chunk) {
	if len(c.records) == 0 {
		return
	}
	seed := meaningOf(c.reader)
	d.values.PointMayGroup = c.reader.Layout().PointMayGroup
	c.decoded = slices.Grow(c.decoded, len(c.text)+len(c.text)/4)
	for i := range c.records {
		r := &c.records[i]
		if r.sum = ledger.Sum(r.text, seed); r.outcome != undecided {
			continue
		}
		if err := d.decode(c, r); err != nil {
			r.reject(err)
		}
	}
	c.warnings, d.values.Warnings = d.values.Warnings, nil
	if cap(d.raw) > largestReused {
		d.raw = nil
	}
}

func (d *decoder) decode(c *chunk, r *record) (err error) {
	if d.raw, err = c.reader.Decode(d.raw[:0], r.text, d.scratch); err != nil {
		return err
	}
	doc, err := d.shaper.Apply(d.raw)
	if doc == nil {
		r.outcome = skipped
		return err
	}
	if d.job.NewerBy != "" {
		value, _ := document.Lookup(doc, d.job.NewerBy)
		if _, ordered := document.Order(value, value); !ordered {
			return document.Errorf(d.job.NewerBy, "--newer-by needs a number, an ISO 8601 date or an ObjectID here; convert other text with --type")
		}
	}
	id, lookup, err := d.identify(doc, c.file.idBase.Plus(r.number), r)
	if err != nil {
		return err
	}
	start := len(c.decoded)
	out, err := d.keying.model.AppendKey(c.decoded, lookup)
	if err != nil {
		return document.Under(d.keyName, err)
	}
	keyEnd := len(out)
	out = append(out, lookup.Data...)
	docStart := len(out)
	if d.job.Mode == ModeDelete {
		doc = bsoncore.BuildDocument(nil) // nothing else of it is stored, so nothing else can be wrong
	}
	if out, r.size, err = d.keying.model.Prepare(out, id, doc, &d.values); err != nil {
		return err
	}
	r.key, r.lookup, r.doc = out[start:keyEnd], bsoncore.Value{Type: lookup.Type, Data: out[keyEnd:docStart]}, out[docStart:]
	r.hash, c.decoded = d.keying.hash(r.key), out
	return nil
}

// identify returns the ID under which a record is first stored, and the value that it is fetched by.
func (d *decoder) identify(doc []byte, seed idbase.Base, r *record) (id, lookup bsoncore.Value, err error) {
	id, hasOwn := document.OwnID(doc)
	hasKey := len(d.job.ID)+len(d.job.Match) > 0
	if hasKey {
		if lookup, err = d.keying.valueOf(doc, &d.joined); err != nil {
			return id, lookup, err
		}
	}
	switch {
	case len(d.job.ID) > 0:
		if hasOwn && !id.Equal(lookup) {
			d.values.Warnings.Add(document.IDField, "the record's own _id gives way to --id; keep it with --rename _id=NAME", 1)
		}
		return lookup, lookup, nil
	case !hasOwn && !hasKey && d.job.Mode == ModeDelete:
		return id, lookup, errors.New("--mode delete needs the record's _id, or --id or --match")
	case !hasOwn:
		if !hasKey && d.job.overwrites() {
			d.values.Warnings.Add("", "the record has no _id, so it replaces nothing and is added; name its key with --id", 1)
		}
		d.generated, id.Type = d.keying.model.GeneratedID(d.generated[:0], seed)
		id.Data, r.madeUpID, r.generated = d.generated, true, !hasKey
	}
	if !hasKey {
		lookup = id
	}
	return id, lookup, nil
}
