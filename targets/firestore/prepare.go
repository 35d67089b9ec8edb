package firestore

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

const (
	maxDocumentBytes = 1 << 20
	maxValueBytes    = maxDocumentBytes - 89
	maxDepth         = 20
	maxDimensions    = 2048
	// wirePerValue bounds the tags and lengths that protobuf puts around a value and its name.
	wirePerValue = 20
)

// preparer checks a record against Firestore's limits and gives it the one form that equal documents
// share: fields sorted by name, one integer type, one NaN.
type preparer struct {
	out      []byte
	fields   []document.Field // of the open objects
	path     []byte
	stored   int // the size by Firestore's formula
	values   int
	root     string
	warnings *document.Warnings
}

var preparers = sync.Pool{New: func() any { return new(preparer) }}

// Prepare implements target.Model. The ID becomes the document's name, and is not stored as a field.
func (m Model) Prepare(dst []byte, id bsoncore.Value, record []byte, values *document.Values) ([]byte, int, error) {
	var buffer [64]byte
	name, err := m.AppendKey(buffer[:0], id)
	if err != nil {
		return dst, 0, document.Under(document.IDField, err)
	}
	if !m.hasShape(name) {
		return dst, 0, document.Errorf(document.IDField, "a document of %s needs a path", m.path)
	}
	p := preparers.Get().(*preparer)
	defer preparers.Put(p)
	const perName, perDocument = 16, 32
	*p = preparer{
		fields: p.fields[:0], path: p.path[:0], root: m.database, warnings: &values.Warnings,
		stored: len(m.collection) + len(name) + 2 + perName + perDocument,
	}
	var start int
	p.out, start = document.Open(dst)
	p.out = m.appendID(p.out, name)
	if err := p.object(record, 0); err != nil {
		return dst, 0, document.Errorf(string(p.path), "%v", err)
	}
	if p.stored > maxDocumentBytes {
		return dst, 0, document.Errorf(largestField(record), "the document has %d bytes and Firestore stores at most %d; "+
			"split it, or --omit this, its largest field", p.stored, maxDocumentBytes)
	}
	dst = document.Close(p.out, start)
	p.out = nil
	return dst, p.stored + len(m.database) + p.values*wirePerValue, nil
}

func largestField(record []byte) string {
	var largest document.Field
	for field := range document.Fields(record) {
		if len(field.Raw) > len(largest.Raw) {
			largest = field
		}
	}
	return string(largest.Name)
}

// object appends the fields of an object. After an error, path names the field at fault.
func (p *preparer) object(doc []byte, depth int) error {
	first, pathLength := len(p.fields), len(p.path)
	for field := range document.Fields(doc) {
		if depth > 0 || string(field.Name) != document.IDField {
			p.fields = append(p.fields, field)
		}
	}
	end := len(p.fields)
	slices.SortFunc(p.fields[first:], func(a, b document.Field) int { return bytes.Compare(a.Name, b.Name) })
	for i := first; i < end; i++ {
		field := p.fields[i]
		p.path = p.path[:pathLength]
		if depth > 0 {
			p.path = append(p.path, '.')
		}
		p.path = append(p.path, field.Name...)
		isInnerID := depth == 0 && string(field.Name) == document.InnerIDField
		switch {
		case len(field.Name) == 0 || isReserved(field.Name) && !isInnerID:
			return errors.New("a field in Firestore cannot have an empty name or one like __name__; --rename or --omit it")
		case len(p.path) > maxNameBytes:
			return fmt.Errorf("a field's path in Firestore has at most %d bytes; --rename it", maxNameBytes)
		}
		p.stored += len(field.Name) + 1
		if err := p.field(field, depth); err != nil {
			return err
		}
	}
	p.fields, p.path = p.fields[:first], p.path[:pathLength]
	return nil
}

func (p *preparer) field(field document.Field, depth int) error {
	p.values++
	v := field.Value
	if !document.IsContainer(v) {
		return p.scalar(field.Name, v)
	}
	if depth == maxDepth {
		return fmt.Errorf("nested more than the %d levels that Firestore stores; "+
			"flatten it, or keep it as text with --type PATH=string", maxDepth)
	}
	var start int
	p.out, start = document.Open(document.AppendHeader(p.out, v.Type, field.Name))
	if v.Type == bsoncore.TypeEmbeddedDocument {
		if err := p.object(v.Data, depth+1); err != nil {
			return err
		}
	} else {
		for item := range document.Fields(v.Data) {
			if item.Value.Type == bsoncore.TypeArray {
				return errors.New(`an array cannot stand directly in an array in Firestore; ` +
					`--nested-arrays stores the inner one as {"values":[…]}`)
			}
			if err := p.field(item, depth+1); err != nil {
				return err
			}
		}
	}
	p.out = document.Close(p.out, start)
	return nil
}

func (p *preparer) scalar(name []byte, v bsoncore.Value) error {
	size := 8
	switch v.Type {
	case bsoncore.TypeInt32:
		p.out = bsoncore.AppendInt64(document.AppendHeader(p.out, bsoncore.TypeInt64, name), int64(v.Int32()))
		p.stored += size
		return nil
	case bsoncore.TypeInt64:
	case bsoncore.TypeDouble:
		if math.IsNaN(v.Double()) {
			v.Data = bsoncore.AppendDouble(nil, document.NaN())
		}
	case bsoncore.TypeNull, bsoncore.TypeBoolean:
		size = 1
	case bsoncore.TypeString:
		size = len(v.Data) - 4
	case bsoncore.TypeObjectID:
		return p.asText(name, v, "an ObjectID is stored as its hex text")
	case bsoncore.TypeDateTime, bsoncore.TypeBinary:
		return p.timeOrBytes(name, v)
	default:
		return fmt.Errorf("there is no %s type in Firestore; keep it with --type %s=string, or --omit it", v.Type, p.path)
	}
	return p.append(name, v, size)
}

func (p *preparer) append(name []byte, v bsoncore.Value, size int) error {
	if size > maxValueBytes {
		return fmt.Errorf("the value has %d bytes and Firestore stores at most %d; shorten it or --omit it", size, maxValueBytes)
	}
	p.out = document.AppendField(p.out, name, v)
	p.stored += size
	return nil
}

func (p *preparer) asText(name []byte, v bsoncore.Value, warning string) error {
	p.warnings.Add(string(p.path), warning, 1)
	text, err := appendIDText(nil, v)
	return errors.Join(err, p.scalar(name, document.String(string(text))))
}

func (p *preparer) timeOrBytes(name []byte, v bsoncore.Value) error {
	if t, ok := document.AsTime(v); ok {
		if t.Year() < 1 || t.Year() > 9999 {
			return errors.New("a time in Firestore lies in the years 1 to 9999; mend it, or keep it with --type PATH=string")
		}
		return p.append(name, v, 8)
	}
	if _, ok := document.AsGeoPoint(v); ok {
		return p.append(name, v, 16)
	}
	if path, ok := document.AsReference(v); ok {
		steps := bytes.Split(path, []byte("/"))
		if len(steps)%2 != 0 && !isFullName(path) ||
			slices.ContainsFunc(steps, func(step []byte) bool { return checkID(step) != nil }) {
			return errors.New("a reference is the path of a document, such as pets/7")
		}
		p.values += len(p.root)/wirePerValue + 1
		return p.append(name, reference(path, p.root), len(path)+17)
	}
	if numbers, ok := document.AsVector(v); ok {
		return p.vector(name, numbers)
	}
	if numbers, isBinaryVector := document.AsNumbers(v); isBinaryVector {
		return p.vector(name, numbers)
	}
	subtype, data := v.Binary()
	if _, isUUID := document.AsUUID(v); isUUID {
		return p.asText(name, v, "a UUID is stored as its text")
	}
	if subtype != 0 {
		p.warnings.Add(string(p.path), "binary data is stored without its subtype", 1)
		v.Data = bsoncore.AppendBinary(nil, 0, data)
	}
	return p.append(name, v, len(data))
}

func (p *preparer) vector(name []byte, numbers []float64) error {
	if len(numbers) == 0 || len(numbers) > maxDimensions {
		return fmt.Errorf("a vector in Firestore has from 1 to %d numbers, and this one has %d; "+
			"mend it, or store it as a plain array", maxDimensions, len(numbers))
	}
	if i := slices.IndexFunc(numbers, math.IsNaN); i >= 0 {
		return fmt.Errorf("a vector in Firestore holds only numbers, and number %d of this one is NaN; "+
			"mend it, or store it as a plain array", i+1)
	}
	const valuesOfMap = 2
	p.values += valuesOfMap + len(numbers)/4 // the tags around a number are short
	data, kind := (&document.Values{Native: true}).AppendVector(nil, numbers)
	return p.append(name, bsoncore.Value{Type: kind, Data: data}, 8*len(numbers))
}
