package format

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"

	"github.com/docload/docload/loader/extjson"
)

// lookAhead reads a window's text without consuming it, up to a limit.
type lookAhead struct {
	window    *window
	at, limit int
}

func (l *lookAhead) Read(p []byte) (int, error) {
	if l.at >= l.limit || !l.window.has(l.at) {
		return 0, io.EOF
	}
	n := copy(p, l.window.data[l.at:min(len(l.window.data), l.limit)])
	l.at += n
	return n, nil
}

// jsonOutliner outlines the first value of a text.
type jsonOutliner struct {
	tokens *jsontext.Decoder
	nodes  int
}

// outlineJSON also returns the offset of the value's end. If the text is malformed or longer than the
// limit, that is 0, and the outline is of what came before.
func outlineJSON(w *window, limit int) (_ *outline, end int) {
	root, err := outlineOf(&lookAhead{window: w, limit: limit})
	if err == nil {
		return root, root.size
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return root, 0
	}
	scan := jsonScan{window: newWindow(&lookAhead{window: w, limit: limit}), indent: -1}
	end, isComplete := scan.run()
	if !isComplete {
		end = len(scan.data)
	}
	rewritten, err := extjson.FromShell(scan.data[:end])
	if rewritten == nil {
		return root, 0
	}
	root, _ = outlineOf(bytes.NewReader(rewritten)) // it is malformed only where the rewriting failed
	if err != nil {
		return root, 0
	}
	return root, end
}

func outlineOf(text io.Reader) (*outline, error) {
	o := jsonOutliner{tokens: jsontext.NewDecoder(text, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))}
	root := &outline{}
	return root, o.value(root, 0)
}

func (o *jsonOutliner) value(node *outline, depth int) error {
	start := o.tokens.InputOffset()
	defer func() { node.size = int(o.tokens.InputOffset() - start) }()
	o.nodes++
	const longestText = 40
	switch kind := o.tokens.PeekKind(); {
	case kind == '"':
		text, err := o.tokens.ReadValue()
		if len(text) < longestText && err == nil {
			node.text = string(text[1 : len(text)-1])
		}
		return err
	case kind == '{' && depth < outlineDepth:
		node.kind = objectKind
		return o.children(node, '}', outlineFields, depth)
	case kind == '[' && depth < outlineDepth:
		node.kind = listKind
		return o.children(node, ']', outlineItems, depth)
	}
	return o.tokens.SkipValue()
}

// children keeps all of the top-level object's, as any of them may be the key.
func (o *jsonOutliner) children(node *outline, closing jsontext.Kind, most, depth int) error {
	if depth == 0 {
		most = outlineNodes
	}
	_, err := o.tokens.ReadToken()
	for err == nil && o.tokens.PeekKind() != closing {
		isKept := node.count < most && (o.nodes < outlineNodes || depth == 0)
		node.count++
		err = o.child(node, isKept, depth+1)
	}
	if err == nil {
		_, err = o.tokens.ReadToken()
	}
	return err
}

func (o *jsonOutliner) child(parent *outline, isKept bool, depth int) error {
	var name jsontext.Token
	if parent.kind == objectKind {
		var err error
		if name, err = o.tokens.ReadToken(); err != nil {
			return err
		}
	}
	if !isKept {
		return o.tokens.SkipValue()
	}
	child := &outline{}
	if parent.kind == objectKind {
		child.name = name.String()
	}
	parent.children = append(parent.children, child)
	return o.value(child, depth)
}
