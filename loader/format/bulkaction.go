package format

import (
	"bytes"
	"encoding/json/jsontext"
)

// bulkAction is a line such as {"index":{"_index":"pets","_id":"7"}}.
type bulkAction struct {
	verb      string
	index, id []byte // as JSON text within the line, or nil
}

// actionParser keeps its decoder from one line to the next. Its zero value is ready.
type actionParser struct {
	line   []byte
	unread bytes.Buffer
	tokens jsontext.Decoder
}

// parse reports false for a line that is anything but an action.
func (p *actionParser) parse(line []byte) (action bulkAction, isAction bool) {
	p.line = line
	p.unread = *bytes.NewBuffer(line) // the decoder reads a buffer in place
	p.tokens.Reset(&p.unread, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if !p.takes('{') {
		return action, false
	}
	action.verb = bulkVerbs[string(p.scalar())]
	if action.verb == "" || !p.takes('{') {
		return action, false
	}
	for p.tokens.PeekKind() == '"' {
		name := p.scalar()
		value := p.scalar()
		switch {
		case value == nil || !isBulkSetting(name):
			return action, false
		case string(name) == `"_index"`:
			action.index = value
		case string(name) == `"_id"`:
			action.id = value
		}
	}
	closesSettings := p.takes('}')
	return action, closesSettings && p.takes('}') && len(bytes.TrimSpace(p.tokens.UnreadBuffer())) == 0
}

var bulkVerbs = map[string]string{`"index"`: "index", `"create"`: "create", `"update"`: "update", `"delete"`: "delete"}

func (p *actionParser) isAction(line []byte) bool {
	_, isAction := p.parse(line)
	return isAction
}

func isBulkSetting(quoted []byte) bool {
	switch string(quoted) {
	case `"routing"`, `"pipeline"`, `"version"`, `"version_type"`:
		return true
	case `"if_seq_no"`, `"if_primary_term"`, `"require_alias"`, `"retry_on_conflict"`:
		return true
	}
	return bytes.HasPrefix(quoted, []byte(`"_`))
}

func (p *actionParser) takes(kind jsontext.Kind) bool {
	token, err := p.tokens.ReadToken()
	return err == nil && token.Kind() == kind
}

// scalar returns nil for an object, an array or invalid JSON.
func (p *actionParser) scalar() []byte {
	value, err := p.tokens.ReadValue()
	if err != nil || value.Kind() == '{' || value.Kind() == '[' {
		return nil
	}
	end := int(p.tokens.InputOffset())
	return p.line[end-len(value) : end] // the decoder's own slice lasts only until its next call
}
