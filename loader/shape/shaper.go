package shape

import (
	"unsafe"

	"github.com/docload/docload/internal/convert"
	"github.com/docload/docload/loader/document"
)

// Shaper applies a Shape with memory that it reuses, so each goroutine needs its own.
type Shaper struct {
	shape     *Shape
	converter *convert.Converter
	buffers   [2][]byte
	gathering gathering

	evaluator evaluator
	exact     exactValues
	origin    Origin // of the record in hand
	result    []byte
}

// NewShaper returns a Shaper that makes its values, and counts its warnings, through values.
func (s *Shape) NewShaper(values *document.Values) *Shaper {
	return &Shaper{
		shape:     s,
		converter: convert.New(values),
		exact:     exactValues{values: values, objects: map[unsafe.Pointer][]byte{}},
	}
}

// Apply is ApplyFrom for a document whose origin does not matter.
func (s *Shaper) Apply(doc []byte) ([]byte, error) { return s.ApplyFrom(doc, Origin{}) }

// ApplyFrom returns the shaped document, valid until the next call, or nil if the filter drops it. With
// Options.Group it takes the documents of a group's rows, one after another.
func (s *Shaper) ApplyFrom(doc []byte, origin Origin) (_ []byte, err error) {
	s.origin = origin
	if g := s.shape.grouping; g != nil {
		if doc, err = g.gather(s, doc); err != nil {
			return nil, err
		}
	}
	return s.run(s.shape.steps, doc)
}

func (s *Shaper) run(steps []step, doc []byte) (_ []byte, err error) {
	for i, step := range steps {
		if doc, err = step(s, s.buffers[i%2][:0], doc); err != nil || doc == nil {
			return nil, err
		}
		s.buffers[i%2] = doc
	}
	return doc, nil
}
