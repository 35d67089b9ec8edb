package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
	"github.com/docload/docload/loader/format"
)

// assembler puts the columns' values together into rows, by their definition and repetition levels.
type assembler struct {
	row       []byte
	fault     error // why the row in hand is a reject
	isTooLong bool
}

var errTooLong = fmt.Errorf("the row is larger than %d MiB, so it was not saved; leave its largest column out with --select",
	format.MaxRecordBytes>>20)

func (a *assembler) assemble(root *node) (format.Record, error) {
	for _, c := range root.columns {
		if c.peek().RepetitionLevel() != 0 {
			return format.Record{}, damaged(errors.New("its columns are out of step"))
		}
	}
	a.fault, a.isTooLong = nil, false
	a.row = a.appendStruct(a.row[:0], root)
	for _, c := range root.columns {
		if c.err != nil {
			return format.Record{}, c.err
		}
	}
	if a.isTooLong || len(a.row) > format.MaxRecordBytes {
		return format.Record{Err: errTooLong}, nil
	}
	return format.Record{Text: a.row, Err: a.fault}, nil
}

// appendElement appends a value after a header that lacks its type.
func (a *assembler) appendElement(dst []byte, header int, n *node) []byte {
	dst, kind := a.appendValue(dst, n)
	dst[header] = byte(kind)
	return dst
}

func (a *assembler) appendValue(dst []byte, n *node) (_ []byte, kind bsoncore.Type) {
	if n.kind == leafNode {
		return a.appendLeaf(dst, n)
	}
	switch level := n.columns[0].peek().DefinitionLevel(); {
	case level < n.present:
		n.skip()
		return dst, bsoncore.TypeNull
	case n.kind == structNode:
		return a.appendStruct(dst, n), bsoncore.TypeEmbeddedDocument
	case level < n.filled:
		n.skip()
		dst = bsoncore.BuildDocument(dst)
	default:
		dst = a.appendItems(dst, n)
	}
	if n.kind == mapNode {
		return dst, bsoncore.TypeEmbeddedDocument
	}
	return dst, bsoncore.TypeArray
}

// skip passes over a field that is null or empty, for which each of its columns has one entry.
func (n *node) skip() {
	for _, c := range n.columns {
		c.take()
	}
}

func (a *assembler) appendLeaf(dst []byte, n *node) ([]byte, bsoncore.Type) {
	c := n.columns[0]
	value := c.take()
	if value.IsNull() {
		return dst, bsoncore.TypeNull
	}
	dst, kind, fault := n.convert(dst, value)
	if fault != nil && (!n.isTyped || fault != errManyDigits) {
		a.fault = cmp.Or(a.fault, document.Under(c.path, fault))
	}
	return dst, kind
}

func (a *assembler) appendStruct(dst []byte, n *node) []byte {
	dst, start := document.Open(dst)
	for _, field := range n.children {
		dst = a.appendElement(bsoncore.AppendHeader(dst, 0, field.name), len(dst), field)
	}
	return document.Close(dst, start)
}

func (a *assembler) appendItems(dst []byte, n *node) []byte {
	dst, start := document.Open(dst)
	first, empty := n.columns[0], len(dst)
	var keys map[string]bool
	if n.kind == mapNode {
		keys = map[string]bool{}
	}
	for i := 0; i == 0 || first.hasValue() && first.peek().RepetitionLevel() == n.repeats; i++ {
		header := len(dst)
		if n.kind == mapNode {
			dst = a.appendElement(bsoncore.AppendHeader(dst, 0, a.readKey(n, keys)), header, n.children[1])
		} else {
			dst = a.appendElement(document.AppendItemHeader(dst, 0, i), header, n.children[0])
		}
		if len(dst) > format.MaxRecordBytes { // the rest of it must still be passed over
			dst, a.isTooLong = dst[:empty], true
			clear(keys)
		}
	}
	return document.Close(dst, start)
}

// readKey writes one that is not text as JSON would.
func (a *assembler) readKey(n *node, earlier map[string]bool) (name string) {
	var key bsoncore.Value
	key.Data, key.Type = a.appendValue(nil, n.children[0])
	switch t, isTime := document.AsTime(key); {
	case key.Type == bsoncore.TypeString:
		name = key.StringValue()
	case isTime:
		name = t.Format(time.RFC3339Nano)
	default:
		name = extjson.Show(key)
	}
	if earlier[name] || strings.ContainsRune(name, 0) {
		a.fault = cmp.Or(a.fault, document.Errorf(n.columns[0].path,
			"the map has the key %.80q twice, or it holds a NUL; mend it in the rejects", name))
	}
	earlier[name] = true
	return strings.ReplaceAll(name, "\x00", `\0`)
}
