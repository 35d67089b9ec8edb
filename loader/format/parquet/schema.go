package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/deprecated"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/format"
)

type nodeKind uint8

const (
	leafNode nodeKind = iota
	structNode
	listNode // its one child is the item
	mapNode  // its two are the key and the value
)

// node is a field as a document has it, without the levels that only hold a list's items.
type node struct {
	name     string
	kind     nodeKind
	children []*node
	columns  []*column // all those below it

	present int // the definition level from which it is not null
	// These are for a list or a map: the level from which it has an item, and the repetition level of a further one.
	filled, repeats int
	leaf
}

// element is one of the file's schema, with those below it.
type element struct {
	meta.SchemaElement
	children               []*element
	definition, repetition int
	lineage                []meta.SchemaElement // from the top, with itself
	index                  int                  // of a leaf
}

func (e *element) isRepeated() bool { return e.RepetitionType.V == meta.Repeated }

func (e *element) is(converted ...deprecated.ConvertedType) bool {
	return e.ConvertedType.Valid && slices.Contains(converted, e.ConvertedType.V)
}

// schemaReader nests the footer's list of elements.
type schemaReader struct {
	rest   []meta.SchemaElement
	leaves int
}

func (s *schemaReader) read(parent *element) (*element, error) {
	if len(s.rest) == 0 {
		return nil, damaged(errors.New("its schema ends early"))
	}
	e := &element{SchemaElement: s.rest[0], index: s.leaves}
	s.rest = s.rest[1:]
	if parent != nil {
		e.definition = parent.definition
		e.repetition = parent.repetition
		e.lineage = append(slices.Clip(parent.lineage), e.SchemaElement)
		if e.RepetitionType.V != meta.Required {
			e.definition++
		}
		if e.isRepeated() {
			e.repetition++
		}
	}
	if len(e.lineage) > document.MaxDepth/2 {
		return nil, fmt.Errorf("its schema is nested more than %d levels deep; flatten it", document.MaxDepth/2)
	}
	if e.NumChildren.V == 0 && e.Type.Valid {
		s.leaves++
	}
	for range e.NumChildren.V {
		child, err := s.read(e)
		if err != nil {
			return nil, err
		}
		e.children = append(e.children, child)
	}
	return e, nil
}

// builder makes the nodes of the fields that a job needs.
type builder struct {
	hints format.Hints
	err   error
}

func readSchema(footer *meta.FileMetaData, hints format.Hints) (*node, error) {
	top, err := (&schemaReader{rest: footer.Schema}).read(nil)
	if err != nil {
		return nil, err
	}
	b := &builder{hints: hints}
	root := b.object(top, "")
	const allBuffers, smallest, largest = 8 << 20, 16 << 10, 1 << 20
	for _, c := range root.columns {
		c.bufferBytes = int64(min(max(allBuffers/len(root.columns), smallest), largest))
	}
	return root, b.err
}

func (b *builder) isNeeded(path string) bool {
	return b.hints.Needed == nil || slices.ContainsFunc(b.hints.Needed, func(needed string) bool {
		return document.Overlap(path, needed)
	})
}

func (b *builder) object(e *element, prefix string) *node {
	n := &node{kind: structNode, present: e.definition}
	names := map[string]bool{}
	for _, child := range e.children {
		if !b.isNeeded(prefix + child.Name) {
			continue
		}
		if names[child.Name] || strings.ContainsRune(child.Name, 0) || !utf8.ValidString(child.Name) {
			b.err = fmt.Errorf("the column %q is there twice, or its name is no text; rename it, or leave it out with --select",
				prefix+child.Name)
		}
		names[child.Name] = true
		if field := b.field(child, prefix+child.Name); len(field.columns) > 0 {
			field.name = child.Name
			n.add(field)
		}
	}
	return n
}

func (n *node) add(child *node) *node {
	n.children = append(n.children, child)
	n.columns = append(n.columns, child.columns...)
	return n
}

// field takes one that is repeated without more ado for a list, as the oldest writers mean it.
func (b *builder) field(e *element, path string) *node {
	if !e.isRepeated() {
		return b.value(e, path)
	}
	return (&node{kind: listNode, present: e.definition - 1, filled: e.definition, repeats: e.repetition}).add(b.value(e, path))
}

// value follows the specification's rules for the forms of lists and maps that writers have used.
func (b *builder) value(e *element, path string) *node {
	if len(e.children) == 0 && e.Type.Valid {
		return b.column(e, path)
	}
	if _, isVariant := e.LogicalType.Value.(*meta.VariantType); isVariant {
		b.err = fmt.Errorf("the column %q is a VARIANT, which is not read; "+
			"have it written as JSON, or leave it out with --select", path)
	}
	_, isList := e.LogicalType.Value.(*meta.ListType)
	_, isMap := e.LogicalType.Value.(*meta.MapType)
	isList = isList || e.is(deprecated.List)
	isMap = isMap || e.is(deprecated.Map, deprecated.MapKeyValue)
	if !isList && !isMap || len(e.children) != 1 || !e.children[0].isRepeated() {
		return b.object(e, path+".")
	}
	items := e.children[0]
	n := &node{kind: listNode, present: e.definition, filled: items.definition, repeats: items.repetition}
	switch {
	case isMap && len(items.children) == 2:
		whole := *b // a path through a map names keys, which the schema does not know
		whole.hints.Needed = nil
		n.kind = mapNode
		n.add(whole.field(items.children[0], path)).add(whole.field(items.children[1], path))
		b.err = whole.err
		if len(n.children[0].columns) == 0 || len(n.children[1].columns) == 0 {
			return &node{}
		}
		return n
	case len(items.children) != 1 || items.children[0].isRepeated() || items.Name == "array" || items.Name == e.Name+"_tuple":
		return n.add(b.value(items, path))
	}
	return n.add(b.value(items.children[0], path))
}

func (b *builder) column(e *element, path string) *node {
	decoder, err := decoderOf(e.lineage)
	b.err = cmp.Or(b.err, err)
	levels := levelKinds{hasRepetition: e.repetition > 0, hasDefinition: e.definition > 0}
	own := leafOf(e)
	own.isTyped = slices.Contains(b.hints.Typed, path)
	return &node{
		kind:    leafNode,
		present: e.definition,
		leaf:    own,
		columns: []*column{{path: path, index: e.index, decoder: decoder, levels: levels}},
	}
}

// describe returns its type, for people.
func (n *node) describe() string {
	switch n.kind {
	case leafNode:
		return n.typeName
	case listNode:
		return "array of " + n.children[0].describe()
	}
	return "object"
}

// leaves returns those at or below it.
func (n *node) leaves() (all []*node) {
	if n.kind == leafNode {
		return []*node{n}
	}
	for _, child := range n.children {
		all = append(all, child.leaves()...)
	}
	return all
}
