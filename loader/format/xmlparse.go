package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/docload/docload/loader/document"
)

// xmlTree is one record, parsed. It is written here, not on encoding/xml, which allocates for every
// token and is several times slower.
type xmlTree struct {
	nodes    []xmlNode // the record is first
	text     []byte    // decoded text that is not in the record as it stands
	entities map[string]string
	in       window
}

// xmlNode is an element or an attribute. Links are indexes into nodes; 0 is none.
type xmlNode struct {
	name, text  []byte
	isAttribute bool
	hasElements bool
	isRepeat    bool  // an earlier sibling has this name
	child       int32 // the first
	sibling     int32
	namesake    int32 // the next sibling of this name
}

// No document that a target stores has this many values.
const maxXMLNodes = 1 << 20

func (t *xmlTree) parse(record []byte, entities map[string]string) error {
	if !utf8.Valid(record) {
		return document.ErrNotUTF8
	}
	t.nodes = t.nodes[:0]
	t.text = t.text[:0]
	t.entities = entities
	t.in = window{data: record, err: io.EOF}
	_, err := t.element(0, 0)
	return err
}

// siblings links the children of one element as they are added.
type siblings struct {
	parent, last int32
	count        int
	lastByName   map[string]int32 // built only for a wide element
}

func (t *xmlTree) link(s *siblings, child int32) {
	const mostToSearch = 32
	node := &t.nodes[child]
	var earlier int32
	s.count++
	if s.count > mostToSearch && !node.isAttribute {
		if s.lastByName == nil {
			s.lastByName = map[string]int32{}
			for i := t.nodes[s.parent].child; i != 0; i = t.nodes[i].sibling {
				if !t.nodes[i].isAttribute {
					s.lastByName[string(t.nodes[i].name)] = i
				}
			}
		}
		earlier = s.lastByName[string(node.name)]
		s.lastByName[string(node.name)] = child
	} else {
		for i := t.nodes[s.parent].child; i != 0; i = t.nodes[i].sibling {
			if t.nodes[i].isAttribute == node.isAttribute && bytes.Equal(t.nodes[i].name, node.name) {
				earlier = i
			}
		}
	}
	if earlier != 0 {
		t.nodes[earlier].namesake, node.isRepeat = child, true
	}
	if s.last == 0 {
		t.nodes[s.parent].child = child
	} else {
		t.nodes[s.last].sibling = child
	}
	s.last = child
}

// element parses the element at an offset, and returns the offset past it.
func (t *xmlTree) element(at, depth int) (int, error) {
	data := t.in.data
	kind, end := scanTag(&t.in, at)
	name := xmlName(data[min(at+1, len(data)):])
	switch {
	case end < 0 || kind != tagStart && kind != tagEmpty || len(name) == 0:
		return 0, errors.New("invalid XML: a \"<\" starts no tag; write it as &lt;")
	case depth > document.MaxDepth/2: // each may become an array as well as an object
		return 0, document.ErrTooDeep
	case len(t.nodes) > maxXMLNodes || len(t.text) > document.MaxBytes:
		return 0, document.ErrTooLarge
	}
	children := siblings{parent: int32(len(t.nodes))}
	t.nodes = append(t.nodes, xmlNode{name: name})
	attributes := data[at+1+len(name) : end-1]
	if kind == tagEmpty {
		attributes = attributes[:len(attributes)-1]
	}
	err := t.attributes(attributes, &children)
	if err == nil && kind == tagStart {
		end, err = t.content(end, depth, &children)
	}
	if err != nil && depth > 0 && !errors.Is(err, document.ErrTooDeep) {
		err = document.Under(string(name), err)
	}
	return end, err
}

func (t *xmlTree) attributes(text []byte, children *siblings) error {
	const mostAttributes = 1000
	for len(text) > 0 {
		text = bytes.TrimLeft(text, spaces)
		if len(text) == 0 {
			break
		}
		name := xmlName(text)
		rest, hasEquals := bytes.CutPrefix(bytes.TrimLeft(text[len(name):], spaces), []byte("="))
		rest = bytes.TrimLeft(rest, spaces)
		if len(name) == 0 || !hasEquals || len(rest) == 0 ||
			rest[0] != '"' && rest[0] != '\'' || bytes.IndexByte(rest[1:], rest[0]) < 0 {
			return errors.New(`invalid XML: an attribute is not written as name="value"`)
		}
		var value []byte
		value, text, _ = bytes.Cut(rest[1:], rest[:1])
		if string(name) == "xmlns" || bytes.HasPrefix(name, []byte("xmlns:")) {
			continue
		}
		value, err := t.decoded(value)
		if err != nil {
			return document.Under("@"+string(name), err)
		}
		t.nodes = append(t.nodes, xmlNode{name: name, text: value, isAttribute: true})
		t.link(children, int32(len(t.nodes)-1))
		if t.nodes[len(t.nodes)-1].isRepeat || children.count > mostAttributes {
			return document.Errorf("@"+string(name), "invalid XML: the attribute is repeated, or is one of over %d",
				mostAttributes)
		}
	}
	return nil
}

// content parses what lies between an element's tags, and returns the offset past its end tag.
func (t *xmlTree) content(at, depth int, children *siblings) (int, error) {
	data, self := t.in.data, children.parent
	start := at
	var text, gap []byte // the gap is white space that counts only if the element turns out to hold text
	add := func(piece []byte) {
		if len(text) == 0 && len(gap) == 0 {
			text = piece[:len(piece):len(piece)]
		} else {
			text = append(append(text, gap...), piece...)
			gap = nil
		}
	}
	for {
		n := bytes.IndexByte(data[at:], '<')
		if n < 0 || at+n+1 == len(data) {
			return 0, fmt.Errorf("invalid XML: <%s> is not closed", t.nodes[self].name)
		}
		piece, err := t.decoded(data[at : at+n])
		if err != nil {
			return 0, err
		}
		isLeafText := data[at+n+1] == '/' && text == nil && !t.nodes[self].hasElements
		if isLeafText || len(bytes.TrimLeft(piece, spaces)) > 0 {
			add(piece)
		} else if len(text) > 0 && n > 0 {
			gap = piece
		}
		at += n
		if c := data[at+1]; c != '/' && c != '!' && c != '?' {
			child := int32(len(t.nodes))
			if at, err = t.element(at, depth+1); err != nil {
				return 0, err
			}
			t.link(children, child)
			t.nodes[self].hasElements = true
			continue
		}
		kind, end := scanTag(&t.in, at)
		switch {
		case end < 0 || kind == tagDoctype:
			return 0, errors.New("invalid XML: a comment or CDATA section is malformed")
		case kind == tagEnd && !closes(data[at+2:end-1], t.nodes[self].name):
			return 0, fmt.Errorf("invalid XML: <%s> is closed by %.40s", t.nodes[self].name, data[at:end])
		case kind == tagEnd && t.nodes[self].hasElements && len(bytes.TrimLeft(text, spaces)) > 0:
			t.nodes[self].text, err = t.wholeText(start, at)
			return end, err
		case kind == tagEnd:
			t.nodes[self].text = text
			return end, nil
		case data[at+1] == '!' && data[at+2] == '[':
			add(cdataText(data[at:end]))
		}
		at = end
	}
}

// closes reports whether the text of an end tag is a name, which spaces may follow.
func closes(text, name []byte) bool {
	return bytes.Equal(text, name) || bytes.Equal(bytes.TrimRight(text, spaces), name)
}

func cdataText(section []byte) []byte {
	return bytes.ReplaceAll(section[len("<![CDATA["):len(section)-len("]]>")], []byte("\r\n"), []byte("\n"))
}

// wholeText returns the text of content that has been parsed, with that of its elements in its places.
func (t *xmlTree) wholeText(from, to int) (_ []byte, err error) {
	data, start := t.in.data, len(t.text)
	for at := from; at < to; {
		tag := at + bytes.IndexByte(data[at:], '<')
		if t.text, err = appendXMLText(t.text, data[at:tag], t.entities); err != nil {
			return nil, err
		}
		_, at = scanTag(&t.in, tag)
		if bytes.HasPrefix(data[tag:], []byte("<![CDATA[")) {
			t.text = append(t.text, cdataText(data[tag:at])...)
		}
	}
	return t.text[start:], nil
}

func (t *xmlTree) decoded(text []byte) (_ []byte, err error) {
	if bytes.IndexByte(text, '&') < 0 && bytes.IndexByte(text, '\r') < 0 {
		return text, nil
	}
	start := len(t.text)
	t.text, err = appendXMLText(t.text, text, t.entities)
	return t.text[start:], err
}

var predefinedEntities = map[string]string{"lt": "<", "gt": ">", "amp": "&", "quot": `"`, "apos": "'"}

// appendXMLText resolves references and turns every line break into LF.
func appendXMLText(dst, text []byte, entities map[string]string) ([]byte, error) {
	for len(dst) <= document.MaxBytes {
		i := bytes.IndexAny(text, "&\r")
		if i < 0 {
			return append(dst, text...), nil
		}
		dst = append(dst, text[:i]...)
		if text[i] == '\r' {
			dst = append(dst, '\n')
			text = bytes.TrimPrefix(text[i+1:], []byte("\n"))
			continue
		}
		name, rest, closed := bytes.Cut(text[i+1:], []byte(";"))
		if !closed || len(xmlName(name)) != len(name) {
			return dst, errors.New(`invalid XML: a bare "&"; write it as &amp;`)
		}
		replacement, known := predefinedEntities[string(name)]
		if !known {
			replacement, known = entities[string(name)]
		}
		if digits, isNumber := bytes.CutPrefix(name, []byte("#")); isNumber {
			base := 10
			if hex, isHex := bytes.CutPrefix(digits, []byte("x")); isHex {
				digits, base = hex, 16
			}
			n, err := strconv.ParseUint(string(digits), base, 31)
			replacement = string(rune(n))
			known = err == nil && utf8.ValidRune(rune(n))
		}
		if !known {
			return dst, fmt.Errorf("the entity &%.40s; "+
				"is not declared as plain text in the file, and no other is read; write the text itself", name)
		}
		dst = append(dst, replacement...)
		text = rest
	}
	return dst, document.ErrTooLarge
}
