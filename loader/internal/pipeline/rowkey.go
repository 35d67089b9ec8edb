package pipeline

import (
	"bytes"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/shape"
)

// NewRowKey returns the format.RowKey of one file. The Shape in the settings must give a row its key fields,
// from the top-level fields in inputs.
func NewRowKey(settings Decoding, inputs []string, from input.Origin) format.RowKey {
	settings.NewerBy, settings.Deletes = "", true // so only the key is looked at
	d := NewDecoder(settings)
	origin := shape.Origin{File: from.Name, Day: from.Day}
	d.scratch.Only = inputs
	var last, buffer []byte
	var lastHash uint64
	return func(rows format.Reader, text []byte) (_ uint64, err error) {
		d.values.PointMayGroup = rows.Layout().PointMayGroup
		if d.raw, err = rows.Decode(d.raw[:0], text, d.scratch); err != nil {
			return 0, err
		}
		if bytes.Equal(d.raw, last) {
			return lastHash, nil
		}
		var r record.Record
		out, err := d.prepare(buffer[:0], origin, idbase.Base{}, &r)
		if err != nil {
			return 0, err
		}
		buffer = out
		last = append(last[:0], d.raw...)
		lastHash = r.Hash | 1
		return lastHash, nil
	}
}
