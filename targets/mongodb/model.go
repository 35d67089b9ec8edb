package mongodb

import (
	"bytes"
	"errors"
	"math"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

const (
	maxDocumentBytes = 16 << 20
	maxDepth         = 180
	smallestLevel    = 7 // bytes: a type, an empty name, a length and an end
	// writeOverhead covers what a statement adds to a document and its ID.
	writeOverhead = 64
)

// Model is how MongoDB holds documents.
type Model struct{}

// Limits implements target.Model. A batch is one command, and so one document.
func (Model) Limits() target.Limits {
	return target.Limits{
		BatchDocs:     100_000,
		BatchBytes:    maxDocumentBytes - 1<<20,
		DocumentBytes: maxDocumentBytes,
		TypedIDs:      true,
	}
}

// GeneratedID implements target.Model with rising ObjectIDs, which keep to one edge of the index.
func (Model) GeneratedID(dst []byte, seed [12]byte) ([]byte, bsoncore.Type) {
	return append(dst, seed[:]...), bsoncore.TypeObjectID
}

// JoinID implements target.Model with an object of the fields.
func (Model) JoinID(dst []byte, fields []string, values []bsoncore.Value) ([]byte, bsoncore.Type, error) {
	dst, start := document.Open(dst)
	for i, field := range fields {
		dst = bsoncore.AppendValueElement(dst, field, values[i])
	}
	return document.Close(dst, start), bsoncore.TypeEmbeddedDocument, nil
}

// AppendKey implements target.Model. Numbers are equal by value, whatever their types.
func (Model) AppendKey(dst []byte, id bsoncore.Value) ([]byte, error) {
	switch id.Type {
	case bsoncore.TypeArray, bsoncore.TypeRegex, bsoncore.TypeUndefined:
		return dst, errors.New("an array, a regular expression or undefined cannot be a key in MongoDB")
	}
	return appendComparable(dst, id), nil
}

func appendComparable(dst []byte, v bsoncore.Value) []byte {
	if n, ok := document.AsInt(v); ok {
		return bsoncore.AppendInt64(append(dst, byte(bsoncore.TypeInt64)), n)
	}
	switch {
	case v.IsNumber():
		exact, finite := document.Exact(v)
		if !finite {
			f, _ := document.AsFloat(v)
			if math.IsNaN(f) {
				f = document.NaN()
			}
			return bsoncore.AppendDouble(append(dst, byte(bsoncore.TypeDouble)), f)
		}
		if exact.IsInt() && exact.Num().IsInt64() {
			return bsoncore.AppendInt64(append(dst, byte(bsoncore.TypeInt64)), exact.Num().Int64())
		}
		return bsoncore.AppendString(append(dst, byte(bsoncore.TypeDecimal128)), exact.String())
	case document.IsContainer(v):
		dst = append(dst, byte(v.Type))
		for field := range document.Fields(v.Data) {
			dst = appendComparable(document.AppendHeader(dst, 1, field.Name), field.Value)
		}
		return append(dst, 0)
	case v.Type == bsoncore.TypeSymbol:
		v.Type = bsoncore.TypeString
	}
	return append(append(dst, byte(v.Type)), v.Data...)
}

// Prepare implements target.Model. With the ID first, the server need not rebuild the document.
func (Model) Prepare(dst []byte, id bsoncore.Value, record []byte, _ *document.Values) ([]byte, int, error) {
	if id.Type == bsoncore.TypeArray || id.Type == bsoncore.TypeRegex || hasOperator(id) {
		return dst, 0, document.Errorf(document.IDField,
			"an ID in MongoDB cannot be an array or a pattern, or hold a name that starts with $")
	}
	if err := checkFields(record); err != nil {
		return dst, 0, err
	}
	dst, start := document.Open(dst)
	dst = bsoncore.AppendValueElement(dst, document.IDField, id)
	rest := document.Elements(record)
	if own, found := document.OwnID(record); found {
		// Both slices point into the record, and their capacities end at the same byte.
		dataAt := cap(rest) - cap(own.Data)
		const headerBytes = 1 + len(document.IDField) + 1 // the type, the name and its NUL
		dst = append(dst, rest[:dataAt-headerBytes]...)
		rest = rest[dataAt+len(own.Data):]
	}
	dst = document.Close(append(dst, rest...), start)
	if size := len(dst) - start; size > maxDocumentBytes {
		return dst, 0, document.Errorf("", "the document has %d bytes and MongoDB stores at most %d; "+
			"split it or --omit its largest field", size, maxDocumentBytes)
	}
	return dst, len(dst) - start + len(id.Data) + writeOverhead, nil
}

// checkFields walks only a record that is long enough, or has the bytes, to be at fault.
func checkFields(record []byte) error {
	if len(record) <= maxDepth*smallestLevel && !mayHaveEmptyTimestamp(record) {
		return nil
	}
	for field := range document.Fields(record) {
		switch {
		case field.Value.Type == bsoncore.TypeTimestamp && bytes.Count(field.Value.Data, []byte{0}) == 8:
			return document.Errorf(string(field.Name),
				"MongoDB would replace this empty timestamp with the current time; make it null")
		case document.IsContainer(field.Value) && isDeeperThan(field.Value.Data, maxDepth-1):
			return document.Errorf(string(field.Name), "nested more than the %d levels that MongoDB stores; flatten it", maxDepth)
		}
	}
	return nil
}

// mayHaveEmptyTimestamp looks for the bytes of one: its type, a name, and eight zeros. The type alone
// is no evidence, as it is also the length of any string of 16 bytes.
func mayHaveEmptyTimestamp(record []byte) bool {
	var endOfNameAndValue [1 + 8]byte
	for {
		kind := bytes.IndexByte(record, byte(bsoncore.TypeTimestamp))
		if kind < 0 {
			return false
		}
		record = record[kind+bytes.IndexByte(record[kind:], 0):] // a record ends with a zero
		if bytes.HasPrefix(record, endOfNameAndValue[:]) {
			return true
		}
	}
}

// hasOperator reports whether a value holds a name that starts with $, a DBRef's aside.
func hasOperator(v bsoncore.Value) bool {
	if !document.IsContainer(v) {
		return false
	}
	_, isReference := document.Get(v.Data, "$ref")
	for field := range document.Fields(v.Data) {
		if isOperator(field.Name) && !isReference || hasOperator(field.Value) {
			return true
		}
	}
	return false
}

func isOperator(name []byte) bool { return len(name) > 0 && name[0] == '$' }

func isDeeperThan(container []byte, levels int) bool {
	if len(container) <= levels*smallestLevel {
		return false
	}
	for field := range document.Fields(container) {
		if document.IsContainer(field.Value) && isDeeperThan(field.Value.Data, levels-1) {
			return true
		}
	}
	return levels == 0
}
