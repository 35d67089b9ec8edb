package pipeline

import (
	"cmp"
	"errors"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/shape"
	"github.com/docload/docload/loader/target"
)

// Decoding says how items become the documents that a target would store.
type Decoding struct {
	Model   target.Model
	Keying  *record.Keying
	Shape   *shape.Shape
	NewerBy string // a field that each record must have, with a value that can be ordered
	// Deletes says that only the keys matter, and Overwrites that a record is expected to have one.
	Deletes, Overwrites bool
}

// Decoder decodes items, with memory that it reuses. Each goroutine needs its own.
type Decoder struct {
	settings Decoding
	keyName  string // is blamed for a key that the target cannot use
	hasKey   bool
	values   *document.Values

	scratch                *format.Scratch
	shaper                 *shape.Shaper
	raw, joined, generated []byte

	recognizer Recognizer // nil unless it is a pipeline's, and that has one
	entries    []byte     // the recognizer's buffer
}

// NewDecoder returns a Decoder.
func NewDecoder(settings Decoding) *Decoder {
	keyFields := strings.Join(settings.Keying.Fields(), ",")
	d := &Decoder{
		settings: settings, keyName: cmp.Or(keyFields, document.IDField), hasKey: keyFields != "",
		values: &document.Values{
			Native:  settings.Model.Limits().NativeTypes,
			Exact:   settings.Shape.Exact,
			Literal: settings.Shape.Literal,
		},
	}
	d.renewBuffers()
	return d
}

func (p *Pipeline) newDecoder() *Decoder {
	d := NewDecoder(p.decoding)
	d.recognizer = p.settings.Recognizer
	return d
}

func (d *Decoder) renewBuffers() {
	d.scratch = format.NewScratch(d.values)
	d.shaper = d.settings.Shape.NewShaper(d.values)
	d.raw, d.joined = nil, nil
}

// TakeWarnings returns the warnings since it was last called.
func (d *Decoder) TakeWarnings() document.Warnings {
	warnings := d.values.Warnings
	d.values.Warnings = nil
	return warnings
}

// Decode gives a record its document, or else its outcome. It appends the record's key, lookup value
// and document to dst, in that order and with nothing else.
func (d *Decoder) Decode(dst []byte, from *input.Reader, seed idbase.Base, r *record.Record) []byte {
	out, err := d.decode(dst, from, seed, r)
	if cap(d.raw) > largestReused {
		d.renewBuffers()
	}
	if err != nil {
		r.Reject(err)
		return dst
	}
	return out
}

// DecodeAlone returns the record of an item that is not going to be loaded.
func (d *Decoder) DecodeAlone(from *input.Reader, item input.Item) *record.Record {
	return d.DecodeSeeded(from, item, idbase.Base{})
}

// DecodeSeeded is DecodeAlone for a record whose generated ID matters.
func (d *Decoder) DecodeSeeded(from *input.Reader, item input.Item, seed idbase.Base) *record.Record {
	r := new(recordOf(item))
	if r.Outcome == record.Undecided {
		d.Decode(nil, from, seed, r)
	}
	return r
}

// recordOf returns an item's record, with its outcome if the format has decided that.
func recordOf(item input.Item) record.Record {
	r := record.Record{Item: item}
	switch item.Err {
	case nil:
	case format.ErrLeftOut:
		r.Outcome, r.Err = record.Skipped, nil
	default:
		r.Outcome = record.Rejected
	}
	return r
}

func (d *Decoder) decode(dst []byte, from *input.Reader, seed idbase.Base, r *record.Record) (_ []byte, err error) {
	d.values.PointMayGroup = from.Layout().PointMayGroup
	if d.raw, err = from.Decode(d.raw[:0], r.Data, d.scratch); err != nil {
		return nil, err
	}
	origin := from.Origin()
	line, number := origin.PlaceOf(&r.Item)
	return d.prepare(dst, shape.Origin{File: origin.Name, Day: origin.Day, Line: line, Record: number}, seed, r)
}

// prepare goes on from the document in raw.
func (d *Decoder) prepare(dst []byte, origin shape.Origin, seed idbase.Base, r *record.Record) ([]byte, error) {
	doc, err := d.shaper.ApplyFrom(d.raw, origin)
	if doc == nil {
		r.Outcome = record.Skipped
		return dst, err
	}
	if err := d.checkOrdered(doc); err != nil {
		return nil, err
	}
	doc, id, lookup, err := d.place(doc, seed, r)
	if err != nil {
		return nil, err
	}
	out, err := d.settings.Model.AppendKey(dst, lookup)
	if err != nil {
		return nil, document.Under(d.blameFor(lookup), err)
	}
	keyEnd := len(out)
	out = append(out, lookup.Data...)
	docStart := len(out)
	if d.settings.Deletes {
		doc = bsoncore.BuildDocument(nil) // nothing else of it is stored, so nothing else can be wrong
	}
	if out, r.Size, err = d.settings.Model.Prepare(out, id, doc, d.values); err != nil {
		return nil, err
	}
	r.Key, r.Doc = out[len(dst):keyEnd], out[docStart:]
	r.Lookup = bsoncore.Value{Type: lookup.Type, Data: out[keyEnd:docStart]}
	r.Hash = d.settings.Keying.Hash(r.Key)
	return out, nil
}

func (d *Decoder) checkOrdered(doc []byte) error {
	if d.settings.NewerBy == "" {
		return nil
	}
	value, _ := document.Lookup(doc, d.settings.NewerBy)
	if _, ordered := document.Order(value, value); !ordered {
		return document.Errorf(d.settings.NewerBy,
			"--newer-by needs a number, an ISO 8601 date or an ObjectID here; convert other text with --type")
	}
	return nil
}

func (d *Decoder) blameFor(key bsoncore.Value) string {
	if _, isPath := document.AsPath(key); isPath {
		return document.PathField
	}
	return d.keyName
}

// place is identify for a record that may go into a subcollection, by its own path or by the pattern's fields.
func (d *Decoder) place(doc []byte, seed idbase.Base, r *record.Record) (_ []byte, id, lookup bsoncore.Value, err error) {
	keying := d.settings.Keying
	if doc, id, err = keying.TakePath(doc); err != nil || id.Type != 0 {
		return doc, id, id, err
	}
	if id, lookup, err = d.identify(doc, seed, r); err != nil || !keying.HasPattern() {
		return doc, id, lookup, err
	}
	id, err = keying.Place(doc, id)
	return doc, id, id, err
}

// identify returns the ID under which a record is first stored, and the value that it is fetched by.
func (d *Decoder) identify(doc []byte, seed idbase.Base, r *record.Record) (id, lookup bsoncore.Value, err error) {
	id, hasOwnID := document.OwnID(doc)
	if d.hasKey {
		if lookup, err = d.settings.Keying.ValueOf(doc, &d.joined); err != nil {
			return id, lookup, err
		}
	}
	switch {
	case len(d.settings.Keying.ID()) > 0:
		if hasOwnID && !id.Equal(lookup) {
			d.values.Warnings.Add(document.IDField, "the record's own _id gives way to --id; keep it with --rename _id=NAME", 1)
		}
		return lookup, lookup, nil
	case !hasOwnID && !d.hasKey && d.settings.Deletes:
		return id, lookup, errors.New("--mode delete needs the record's _id, or --id or --match")
	case !hasOwnID:
		if !d.hasKey && d.settings.Overwrites {
			d.values.Warnings.Add("", "the record has no _id, so it replaces nothing and is added; name its key with --id", 1)
		}
		d.generated, id.Type = d.settings.Model.GeneratedID(d.generated[:0], seed)
		id.Data = d.generated
		r.HasGeneratedID, r.HasGeneratedKey = true, !d.hasKey
	}
	if !d.hasKey {
		lookup = id
	}
	return id, lookup, nil
}
