package format

import (
	"bytes"
	"slices"

	"github.com/docload/docload/loader/document"
)

// Types are inferred from this many records, or fewer if they are very long.
const (
	sampleRecords = 10_000
	sampleBytes   = 16 << 20
)

// sampler reads a file's first records ahead, and then hands them out again.
type sampler struct {
	cut   func() (Record, error)
	ahead []Record
	err   error // what ended the sample early
}

func (s *sampler) fill() {
	for size := 0; len(s.ahead) < sampleRecords && size < sampleBytes && s.readAhead(); {
		size += len(s.ahead[len(s.ahead)-1].Text)
	}
}

// readAhead reports false if there is no record more.
func (s *sampler) readAhead() bool {
	if s.err != nil {
		return false
	}
	var record Record
	if record, s.err = s.cut(); s.err != nil {
		return false
	}
	record.Text = bytes.Clone(record.Text)
	s.ahead = append(s.ahead, record)
	return true
}

func (s *sampler) Next() (Record, error) {
	if len(s.ahead) > 0 {
		record := s.ahead[0]
		s.ahead[0], s.ahead = Record{}, s.ahead[1:]
		return record, nil
	}
	if s.err != nil {
		return Record{}, s.err
	}
	return s.cut()
}

// upcoming yields the records that Next will, without their being read. The one before them becomes invalid.
func (s *sampler) upcoming(yield func(Record) bool) {
	for i := 0; i < len(s.ahead) || s.readAhead(); i++ {
		if !yield(s.ahead[i]) {
			return
		}
	}
}

// isUninferred reports whether a field is left as text: for --type, or because a key must not change its type.
func (h Hints) isUninferred(path string) bool {
	return h.isKey(path) || slices.Contains(h.Typed, path)
}

func (h Hints) isKey(path string) bool {
	return path == document.IDField || slices.Contains(h.Key, path)
}

func (h Hints) agree(inferred map[string]string) (map[string]string, error) {
	if h.Agree == nil {
		return inferred, nil
	}
	return h.Agree(inferred)
}
