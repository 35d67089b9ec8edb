package format

import (
	"bytes"
	"regexp"
	"slices"
)

// xmlOutliner outlines the root of a text without consuming it. Elements of one name become a list.
type xmlOutliner struct {
	w     *window
	at    int
	nodes int
	isCut bool // it has seen enough, or all that it can
}

// outlineXML stops as soon as the root shows that it is a feed or a list. Its text is its start tag.
func outlineXML(w *window) *outline {
	o := xmlOutliner{w: w}
	kind, tag := o.nextTag()
	if kind != tagStart {
		return &outline{}
	}
	root := &outline{name: string(xmlName(tag[1:])), text: string(tag)}
	o.element(root, tag, 0)
	return root
}

// nextTag returns the next start, end or empty tag. Its text is valid until the next call.
func (o *xmlOutliner) nextTag() (xmlTag, []byte) {
	for !o.isCut && o.at < sampleBytes {
		start := o.w.find(o.at, '<')
		if start < 0 {
			break
		}
		kind, end := scanTag(o.w, start)
		if end < 0 {
			break
		}
		o.at = end
		if kind != tagOther && kind != tagDoctype {
			return kind, o.w.data[start:end]
		}
	}
	o.isCut = true
	return tagEnd, nil
}

var xmlAttributeName = regexp.MustCompile(`\s([^\s=]+)\s*=\s*(?:"[^"]*"|'[^']*')`)

// element outlines the element whose start tag has just been read.
func (o *xmlOutliner) element(node *outline, tag []byte, depth int) {
	start := o.at - len(tag)
	o.nodes++
	for _, attribute := range xmlAttributeName.FindAllSubmatch(tag, outlineFields) {
		if name := attribute[1]; !bytes.HasPrefix(name, []byte("xmlns")) && !bytes.HasPrefix(name, []byte("xsi:")) {
			node.kind = objectKind
			node.children = append(node.children, &outline{name: "@" + string(name)})
		}
	}
	for isOpen := !bytes.HasSuffix(tag, []byte("/>")); isOpen; {
		kind, tag := o.nextTag()
		isOpen = kind != tagEnd
		if isOpen {
			o.child(node, tag, depth+1)
		}
	}
	node.count = len(node.children)
	node.size = o.at - start
}

func (o *xmlOutliner) child(parent *outline, tag []byte, depth int) {
	parent.kind = objectKind
	child := &outline{name: string(xmlName(tag[1:]))}
	start := o.at - len(tag)
	at := slices.IndexFunc(parent.children, func(c *outline) bool { return c.name == child.name })
	var list *outline
	isKept := len(parent.children) < outlineFields
	if at >= 0 {
		if first := parent.children[at]; first.kind != listKind {
			parent.children[at] = &outline{
				name:     first.name,
				kind:     listKind,
				size:     first.size,
				count:    1,
				children: []*outline{first},
			}
		}
		list = parent.children[at]
		list.count++
		isKept = len(list.children) < outlineItems
	}
	switch {
	case isKept && list != nil:
		list.children = append(list.children, child)
	case isKept:
		parent.children = append(parent.children, child)
	}
	if depth == 1 && (list != nil && (list.count >= manyRecords || list.first().kind != scalarKind) || feedItem(parent) != "") {
		o.isCut = true
		return
	}
	if isKept && depth < outlineDepth && o.nodes < outlineNodes {
		o.element(child, tag, depth)
	} else {
		o.passElement(tag)
	}
	if list != nil {
		list.size += o.at - start
	}
}

func (o *xmlOutliner) passElement(tag []byte) {
	if bytes.HasSuffix(tag, []byte("/>")) {
		return
	}
	for open := 1; open > 0 && !o.isCut; {
		switch kind, _ := o.nextTag(); kind {
		case tagStart:
			open++
		case tagEnd:
			open--
		}
	}
}
