package format

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// xmlPath is a tree of element names that says which are arrays. A nil one says that none is.
type xmlPath struct {
	isArray  bool
	children map[string]*xmlPath
}

func (p *xmlPath) child(name []byte) *xmlPath {
	if p == nil {
		return nil
	}
	return p.children[string(name)]
}

// Past these a repeated element is still an array where it repeats, with a warning.
const (
	mostDotsInName = 8
	mostArrays     = 1000
	longestPath    = 500
)

// mark makes an array of the element at a dotted path. A name may hold dots itself, so each node is
// also linked from every ancestor, under the dotted name that leads to it.
func (p *xmlPath) mark(path string) {
	steps := strings.Split(path, ".")
	nodes := []*xmlPath{p}
	for i := range steps {
		node := nodes[i].children[steps[i]]
		if node == nil {
			node = &xmlPath{}
		}
		for k := max(0, i-mostDotsInName); k <= i; k++ {
			ancestor := nodes[k]
			if ancestor.children == nil {
				ancestor.children = map[string]*xmlPath{}
			}
			ancestor.children[strings.Join(steps[k:i+1], ".")] = node
		}
		nodes = append(nodes, node)
	}
	nodes[len(steps)].isArray = true
}

// noteRepeats adds the paths of the elements that repeat under a node.
func (t *xmlTree) noteRepeats(parent int32, path []byte, repeats map[string]string) {
	for i := t.nodes[parent].child; i != 0; i = t.nodes[i].sibling {
		if node := &t.nodes[i]; node.hasElements || node.namesake != 0 {
			path := append(path, node.name...)
			if node.namesake != 0 && len(repeats) < mostArrays && len(path) < longestPath && repeats[string(path)] == "" {
				repeats[string(path)] = typeArray
			}
			t.noteRepeats(i, append(path, '.'), repeats)
		}
	}
}

func (r *xmlReader) Decode(dst, text []byte, scratch *Scratch) ([]byte, error) {
	if err := scratch.xml.parse(text, r.entities); err != nil {
		return dst, err
	}
	scratch.text = scratch.text[:0]
	start := len(dst)
	dst = appendXMLObject(dst, 0, r.arrays, scratch)
	name := scratch.xml.nodes[0].name
	if r.usualName != "" && (len(r.records.names) == 1 || string(name) == r.usualName) {
		return dst, nil
	}
	if r.usualName != "" {
		scratch.Values.Warnings.Add(nameField, "the record has another name than the first ones, "+
			"so only such records keep theirs; --records with a list of names has all keep it", 1)
	}
	named := document.AppendText(bsoncore.AppendHeader(nil, bsoncore.TypeString, nameField), name)
	dst = slices.Insert(dst, start+4, named...)
	return document.Close(dst[:len(dst)-1], start), nil
}

// appendXMLObject appends an element's attributes, children and text. scratch.text holds its path.
func appendXMLObject(dst []byte, self int32, arrays *xmlPath, scratch *Scratch) []byte {
	nodes := scratch.xml.nodes
	pathLength := len(scratch.text)
	dst, start := document.Open(dst)
	for i := nodes[self].child; i != 0; i = nodes[i].sibling {
		node := &nodes[i]
		if node.isAttribute {
			dst = document.AppendText(append(append(append(dst, byte(bsoncore.TypeString), '@'), node.name...), 0), node.text)
			continue
		}
		if node.isRepeat {
			continue
		}
		scratch.text = append(scratch.text[:pathLength], node.name...)
		path := arrays.child(node.name)
		isArray := path != nil && path.isArray
		if !isArray && node.namesake == 0 {
			dst = appendXMLElement(dst, node.name, i, path, scratch)
			continue
		}
		if !isArray {
			scratch.Values.Warnings.Add(string(scratch.text),
				"the element repeats here but not in the first records, so it is an array only where it does; "+
					"make it one everywhere with --type PATH=array", 1)
		}
		var array int
		var index [20]byte
		dst, array = document.Open(document.AppendHeader(dst, bsoncore.TypeArray, node.name))
		for k, n := i, int64(0); k != 0; k, n = nodes[k].namesake, n+1 {
			dst = appendXMLElement(dst, strconv.AppendInt(index[:0], n, 10), k, path, scratch)
		}
		dst = document.Close(dst, array)
	}
	scratch.text = scratch.text[:pathLength]
	if text := nodes[self].text; len(bytes.TrimLeft(text, spaces)) > 0 {
		if nodes[self].hasElements {
			scratch.Values.Warnings.Add(strings.TrimSuffix(string(scratch.text), "."),
				"text is mixed with elements; #text has all of it in order, but not where each element stood", 1)
		}
		dst = document.AppendText(document.AppendHeader(dst, bsoncore.TypeString, []byte("#text")), text)
	}
	return document.Close(dst, start)
}

func appendXMLElement(dst, name []byte, self int32, arrays *xmlPath, scratch *Scratch) []byte {
	if node := &scratch.xml.nodes[self]; node.child == 0 {
		return document.AppendText(document.AppendHeader(dst, bsoncore.TypeString, name), node.text)
	}
	scratch.text = append(scratch.text, '.')
	dst = appendXMLObject(document.AppendHeader(dst, bsoncore.TypeEmbeddedDocument, name), self, arrays, scratch)
	scratch.text = scratch.text[:len(scratch.text)-1]
	return dst
}
