package firestore

import (
	"bytes"
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

const maxNameBytes = 1500 // of an ID, a field's name and a field's path

// Model is how Firestore holds the documents of one collection.
type Model struct {
	database string // projects/P/databases/D
	path     target.Pattern
	// collection is the path up to its first placeholder, and shape has the steps from there on, with none
	// for a placeholder. A document's key is its path below the collection.
	collection string
	shape      []string
}

func (m Model) root() string { return m.database + "/documents" }

// prefix is what a document's name has before its key.
func (m Model) prefix() string { return m.root() + "/" + m.collection + "/" }

// Limits implements target.Model.
func (m Model) Limits() target.Limits {
	const longestName = 6 << 10 // all else takes no more room by Firestore's formula than as BSON
	return target.Limits{
		BatchDocs: 500, BatchBytes: 9_500_000, DocumentBytes: maxValueBytes - longestName,
		NativeTypes: true, MasksWrites: true, ReadCost: 1.0 / 3, RampStart: 500, QueuesOverload: true, Path: m.path,
	}
}

var idAlphabet = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567")

// GeneratedID implements target.Model with scattered IDs, as neighbours would overload one server.
func (Model) GeneratedID(dst []byte, seed [12]byte) ([]byte, bsoncore.Type) {
	sum := sha256.Sum256(seed[:])
	var id [24]byte
	idAlphabet.Encode(id[:], sum[:15])
	return document.AppendText(dst, id[:]), bsoncore.TypeString
}

var partEscapes = strings.NewReplacer("%", "%25", "|", "%7C", "/", "%2F")

// JoinID implements target.Model with the values between bars.
func (Model) JoinID(dst []byte, fields []string, values []bsoncore.Value) ([]byte, bsoncore.Type, error) {
	parts := make([]string, len(values))
	for i, value := range values {
		text, err := appendIDText(nil, value)
		if err != nil {
			return dst, 0, document.Under(fields[i], err)
		}
		parts[i] = partEscapes.Replace(string(text))
	}
	return bsoncore.AppendString(dst, strings.Join(parts, "|")), bsoncore.TypeString, nil
}

// AppendKey implements target.Model. The key is the ID's text, so 1 and "1" are one.
func (m Model) AppendKey(dst []byte, id bsoncore.Value) ([]byte, error) {
	if path, isPath := document.AsPath(id); isPath {
		key, err := m.keyAt(path)
		return append(dst, key...), err
	}
	out, err := appendIDText(dst, id)
	if err != nil {
		return dst, err
	}
	return out, checkID(out[len(dst):])
}

func appendIDText(dst []byte, v bsoncore.Value) ([]byte, error) {
	if n, ok := document.AsInt(v); ok {
		return strconv.AppendInt(dst, n, 10), nil
	}
	if t, ok := document.AsTime(v); ok {
		return t.AppendFormat(dst, time.RFC3339Nano), nil
	}
	switch v.Type {
	case bsoncore.TypeString:
		return append(dst, document.Text(v)...), nil
	case bsoncore.TypeObjectID:
		return hex.AppendEncode(dst, v.Data), nil
	case bsoncore.TypeBoolean:
		return strconv.AppendBool(dst, v.Boolean()), nil
	case bsoncore.TypeDecimal128:
		return append(dst, document.AsDecimal(v).String()...), nil
	case bsoncore.TypeDouble:
		if f := v.Double(); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return strconv.AppendFloat(dst, f+0, 'f', -1, 64), nil // adding 0 turns -0 into 0, so both give one ID
		}
	case bsoncore.TypeBinary:
		if id, isUUID := document.AsUUID(v); isUUID {
			return document.AppendUUID(dst, id), nil
		}
	}
	return dst, fmt.Errorf("a Firestore ID cannot be made of this %s; name fields that hold text or numbers with --id",
		document.Kind(v))
}

func isReserved(name []byte) bool {
	return len(name) >= 4 && bytes.HasPrefix(name, []byte("__")) && bytes.HasSuffix(name, []byte("__"))
}

func checkID(id []byte) error {
	switch {
	case len(id) == 0, string(id) == ".", string(id) == "..", isReserved(id):
		return fmt.Errorf("%q cannot be an ID in Firestore, which reserves empty, . and .. and __names__; change the value", id)
	case bytes.IndexByte(id, '/') >= 0:
		return fmt.Errorf("the ID %.80q has a slash, which in Firestore would address a subcollection; change the value", id)
	case len(id) > maxNameBytes:
		return errors.New("an ID in Firestore has at most 1500 bytes; change the value")
	}
	return nil
}
