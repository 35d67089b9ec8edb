package format

import (
	"bytes"
	"errors"
	"io"
)

// XMLTokens reads the tags of an XML text one by one. It leaves the prefixes out of their names.
type XMLTokens struct {
	window *window
	// These are valid until the next call of Next.
	Name           []byte
	IsEnd, IsEmpty bool
	attributes     []byte
	text           []byte // that stands before the tag
}

// NewXMLTokens reads UTF-8, or UTF-16 with a byte order mark.
func NewXMLTokens(content io.Reader) (*XMLTokens, error) {
	w, err := openText(content, "")
	return &XMLTokens{window: w}, err
}

var errBrokenTag = errors.New("invalid XML: a tag has no end")

// Next moves to the next tag, or returns io.EOF.
func (t *XMLTokens) Next() error {
	w := t.window
	for at := 0; ; {
		start := w.find(at, '<')
		if start < 0 && !w.full() {
			return w.failure(io.EOF)
		}
		kind, end := scanTag(w, max(start, 0))
		if start < 0 || end < 0 {
			return w.failure(errBrokenTag)
		}
		at = end
		if kind == tagOther || kind == tagDoctype {
			continue
		}
		t.IsEnd = kind == tagEnd
		t.IsEmpty = kind == tagEmpty
		t.text = w.data[:start]
		tag := w.data[start+1 : end]
		if t.IsEnd {
			tag = tag[1:]
		}
		t.Name = xmlName(tag)
		t.attributes = tag[len(t.Name):]
		t.Name = localName(t.Name)
		w.data = w.data[end:]
		return nil
	}
}

func localName(name []byte) []byte { return name[bytes.IndexByte(name, ':')+1:] }

// Is reports whether the tag opens an element with this name.
func (t *XMLTokens) Is(name string) bool { return !t.IsEnd && string(t.Name) == name }

// Closes reports whether it is the end tag of one.
func (t *XMLTokens) Closes(name string) bool { return t.IsEnd && string(t.Name) == name }

// Attributes yields the tag's, with their values as they are written.
func (t *XMLTokens) Attributes(yield func(name, value []byte) bool) {
	for rest := t.attributes; ; {
		name, after, hasValue := bytes.Cut(rest, []byte("="))
		quote := bytes.IndexAny(after, `"'`)
		if !hasValue || quote < 0 {
			return
		}
		var value []byte
		value, rest, _ = bytes.Cut(after[quote+1:], after[quote:quote+1])
		if !yield(localName(bytes.TrimSpace(name)), value) {
			return
		}
	}
}

// Attribute returns the value of one, or "".
func (t *XMLTokens) Attribute(name string) string {
	for other, value := range t.Attributes {
		if string(other) == name {
			text, _ := appendXMLText(nil, value, nil) // a broken one matches nothing
			return string(text)
		}
	}
	return ""
}

// AppendText appends the text between the tag before and this one.
func (t *XMLTokens) AppendText(dst []byte) (_ []byte, err error) {
	for text := t.text; ; {
		plain, _, hasMarkup := bytes.Cut(text, []byte("<"))
		if dst, err = appendXMLText(dst, plain, nil); err != nil || !hasMarkup {
			return dst, err
		}
		text = text[len(plain):]
		_, end := scanTag(&window{data: text, err: io.EOF}, 0)
		if end < 0 {
			return dst, errBrokenTag
		}
		if bytes.HasPrefix(text, []byte("<![CDATA[")) {
			dst = append(dst, cdataText(text[:end])...)
		}
		text = text[end:]
	}
}
