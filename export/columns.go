package export

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// mostColumns is what a spreadsheet holds.
const mostColumns = 1 << 14

// place is a path at which some document has a value. Where all have objects, or all have arrays, the
// places within it are the columns. Otherwise it is one itself.
type place struct {
	name     string
	children []*place // in the order in which they were met
	byName   map[string]*place

	hasPlain, hasObject, hasArray bool
	column                        int // from 1, once it is one
}

func (p *place) isMixed() bool {
	return p.hasPlain && len(p.children) > 0 || p.hasObject && p.hasArray
}

// columns gathers the places of all documents.
type columns struct {
	root   place
	places int
}

// child returns nil for a name that it lacks.
func (p *place) child(name []byte, position int) *place {
	if position < len(p.children) && p.children[position].name == string(name) { // most documents are alike
		return p.children[position]
	}
	return p.byName[string(name)]
}

func (c *columns) add(parent *place, name string) *place {
	if parent.byName == nil {
		parent.byName = map[string]*place{}
	}
	child := &place{name: name}
	parent.byName[name] = child
	parent.children = append(parent.children, child)
	c.places++
	return child
}

func (c *columns) note(parent *place, container []byte) {
	position := 0
	for field := range document.Fields(container) {
		p := parent.child(field.Name, position)
		if p == nil {
			p = c.add(parent, string(field.Name))
		}
		position++
		switch field.Value.Type {
		case bsoncore.TypeNull:
		case bsoncore.TypeEmbeddedDocument:
			p.hasObject = true
			c.note(p, field.Value.Data)
		case bsoncore.TypeArray:
			p.hasArray = true
			c.note(p, field.Value.Data)
		default:
			p.hasPlain = true
		}
	}
}

// errTooWide may come before all documents are noted, so that memory stays flat.
func (c *columns) errTooWide() error {
	widest := slices.MaxFunc(c.root.children, func(a, b *place) int { return a.size() - b.size() })
	return fmt.Errorf("the documents have more than the %d columns that a spreadsheet holds, most of them in %q; "+
		"choose fewer with --select, or export JSON", mostColumns, widest.name)
}

func (p *place) size() int {
	size := 1
	for _, child := range p.children {
		size += child.size()
	}
	return size
}

// heading is a column.
type heading struct {
	name string
	path string // as --select has it
	*place
	isAbsent bool // only --select has it
}

// isIn reports whether --select names it, as a path or as a column.
func (h heading) isIn(path string) bool {
	return isWithin(h.path, path) || isWithin(h.name, path) || h.isMixed() && (isWithin(path, h.path) || isWithin(path, h.name))
}

// isWithin also takes the name of an item for one within its array.
func isWithin(name, outer string) bool {
	return document.IsWithin(name, outer) || strings.HasPrefix(name, outer+"[")
}

// list appends the columns within a place, named as a load nests them again.
func (p *place) list(headings []heading, name, path string) []heading {
	for _, child := range p.children {
		own := heading{name: name + "." + child.name, path: path + "." + child.name, place: child}
		switch {
		case p.hasArray:
			own.name = name + "[" + child.name + "]"
			own.path = path
		case !p.hasObject: // the top
			own.name, own.path = child.name, child.name
		}
		switch isEmptyItem := p.hasArray && child.hasObject && !child.hasPlain; {
		case child.isMixed(), len(child.children) == 0 && !isEmptyItem:
			headings = append(headings, own)
		default:
			headings = child.list(headings, own.name, own.path)
		}
	}
	return headings
}

// selected puts the columns in the order of some paths. A path that no document has is a column too.
func selected(all []heading, paths []string) (chosen []heading) {
	isTaken := map[*place]bool{}
	for _, path := range paths {
		isFound := false
		for _, h := range all {
			if !h.isIn(path) {
				continue
			}
			isFound = true
			if !isTaken[h.place] {
				chosen = append(chosen, h)
				isTaken[h.place] = true
			}
		}
		if !isFound {
			chosen = append(chosen, heading{name: path, path: path, place: &place{}, isAbsent: true})
		}
	}
	return chosen
}

// distinct tells apart two columns that would have one name, as a field with a dot in its own can cause.
func distinct(headings []heading) (renamed []string) {
	isTaken := map[string]bool{}
	for i := range headings {
		name := headings[i].name
		for n := 2; isTaken[headings[i].name]; n++ {
			headings[i].name = name + "_" + strconv.Itoa(n)
		}
		isTaken[headings[i].name] = true
		if headings[i].name != name {
			renamed = append(renamed, headings[i].name)
		}
	}
	return renamed
}
