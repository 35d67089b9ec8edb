// Package fields knows which fields a collection's files have had. From that it tells the fields of other
// programs, which must not be removed, and a delivery that has lost a field, which must not be loaded.
package fields

import (
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/internal/ledger"
)

// Past these, an object is taken for a map with data as its names, and all that it holds counts as known.
const (
	mostDepth       = 4
	mostNamesAtTop  = 2000
	mostNamesWithin = 100
	mostNameBytes   = 200 << 10 // of all the paths together
)

// node is a field in a tree of names. Arrays are replaced whole, so their items are not in it.
type node struct {
	name     string
	children []*node
	byName   map[string]*node
	isOpen   bool // any name may stand below it
}

// find tries a likely place first, as records mostly have their fields in one order.
func (n *node) find(name []byte, likely int) *node {
	if likely < len(n.children) && n.children[likely].name == string(name) {
		return n.children[likely]
	}
	return n.byName[string(name)]
}

// covers reports whether it has every field of an object.
func (n *node) covers(object []byte) bool {
	if n.isOpen {
		return true
	}
	i := 0
	for field := range document.Fields(object) {
		child := n.find(field.Name, i)
		if child == nil || field.Value.Type == bsoncore.TypeEmbeddedDocument && !child.covers(field.Value.Data) {
			return false
		}
		i++
	}
	return true
}

// tree is the names with the room that is left for more.
type tree struct {
	root  node
	bytes int
	count int
}

// add returns the child with a name, or nil if the parent is open.
func (t *tree) add(parent *node, name string, depth, pathBytes int) *node {
	if child := parent.byName[name]; child != nil || parent.isOpen {
		return child
	}
	most := mostNamesWithin
	if depth == 0 {
		most = mostNamesAtTop
	}
	if depth == mostDepth || len(parent.children) == most || t.bytes > mostNameBytes {
		*parent = node{name: parent.name, isOpen: true}
		return nil
	}
	if parent.byName == nil {
		parent.byName = map[string]*node{}
	}
	child := &node{name: name}
	parent.children = append(parent.children, child)
	parent.byName[name] = child
	const perPath = 30
	t.bytes = t.bytes + pathBytes + len(name) + perPath
	t.count++
	return child
}

func (t *tree) addFields(parent *node, object []byte, depth, pathBytes int) {
	for field := range document.Fields(object) {
		child := t.add(parent, string(field.Name), depth, pathBytes)
		if child != nil && field.Value.Type == bsoncore.TypeEmbeddedDocument {
			t.addFields(child, field.Value.Data, depth+1, pathBytes+len(field.Name))
		}
	}
}

func (t *tree) addStored(stored []ledger.FieldName) {
	for _, field := range stored {
		n, pathBytes := &t.root, 0
		for depth := 0; depth < len(field.Path) && n != nil; depth++ {
			n = t.add(n, field.Path[depth], depth, pathBytes)
			pathBytes += len(field.Path[depth])
		}
		if n != nil && field.IsOpen {
			*n = node{name: n.name, isOpen: true}
		}
	}
}

// appendStored appends the paths of its leaves.
func (n *node) appendStored(dst []ledger.FieldName, path []string) []ledger.FieldName {
	if len(n.children) == 0 && (len(path) > 0 || n.isOpen) {
		return append(dst, ledger.FieldName{Path: path, IsOpen: n.isOpen})
	}
	for _, child := range n.children {
		dst = child.appendStored(dst, append(slices.Clip(path), child.name))
	}
	return dst
}

// unknown returns the path of the first field of an object that it lacks, or nil.
func (n *node) unknown(object []byte) []string {
	if n.isOpen {
		return nil
	}
	for field := range document.Fields(object) {
		child := n.byName[string(field.Name)]
		if child == nil {
			return []string{string(field.Name)}
		}
		if field.Value.Type != bsoncore.TypeEmbeddedDocument {
			continue
		}
		if below := child.unknown(field.Value.Data); below != nil {
			return append([]string{child.name}, below...)
		}
	}
	return nil
}

// appendMask appends the paths that make up all its fields. That will not do for a document which lacks an
// object, as the stored one could then only be removed whole, or be left empty.
func (n *node) appendMask(dst [][]string, path []string, object []byte) (_ [][]string, isExact bool) {
	for _, child := range n.children {
		below := append(slices.Clip(path), child.name)
		if len(child.children) == 0 {
			if len(path) > 0 || child.name != document.IDField {
				dst = append(dst, below)
			}
			continue
		}
		value, _ := document.Get(object, child.name)
		if value.Type != bsoncore.TypeEmbeddedDocument || len(value.Data) == bsoncore.EmptyDocumentLength {
			return nil, false
		}
		dst, isExact = child.appendMask(dst, below, value.Data)
		if !isExact {
			return nil, false
		}
	}
	return dst, true
}

var anyNames = &node{isOpen: true}

func (n *node) sum(object []byte) (sum uint64) {
	for field := range document.Fields(object) {
		child := anyNames
		if !n.isOpen {
			child = n.byName[string(field.Name)]
		}
		switch {
		case child == nil:
		case field.Value.Type == bsoncore.TypeEmbeddedDocument:
			sum += xxh3.HashSeed(field.Name, child.sum(field.Value.Data))
		default:
			sum += xxh3.Hash(field.Raw)
		}
	}
	return sum
}
