package extjson

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"github.com/docload/docload/loader/document"
)

// dialects are near-JSON forms that people meet, matched at the start of the unread text.
var dialects = []struct {
	start  *regexp.Regexp
	remedy string
}{
	{regexp.MustCompile(`^[\s:,]*(NaN|-?Infinity)\b`),
		`NaN and Infinity, as Python writes them, are not JSON; write null or {"$numberDouble":"NaN"}`},
	{regexp.MustCompile(`^[\s:,]*('|(None|True|False)\b)`),
		"single quotes, None, True and False are Python's or JavaScript's syntax; write the file with a JSON library"},
	{regexp.MustCompile(`^\s*,\s*[}\]]`), "JSON allows no comma before a closing bracket; remove it"},
}

// errMalformed stands in for the explanation, which is costly and may not be needed.
var errMalformed = errors.New("invalid JSON")

func (d *Decoder) malformed() error {
	d.isMalformed = true
	return errMalformed
}

// explained returns an error of decode, with the explanation in place of errMalformed.
func (d *Decoder) explained(err error) error {
	if !errors.Is(err, errMalformed) {
		return err
	}
	return document.Under(document.Problem(err).Field, d.explain())
}

// explain returns the place, the cause and a remedy for a text that is not JSON. It has jsontext
// read the text again, up to the first fault.
func (d *Decoder) explain() error {
	tokens := jsontext.NewDecoder(bytes.NewBuffer(d.text), jsontext.AllowDuplicateNames(true))
	var err error
	for err == nil {
		_, err = tokens.ReadToken()
	}
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("invalid JSON: the record ends before it is complete; was it cut short?")
	}
	unread := tokens.UnreadBuffer()
	if !utf8.Valid(unread) {
		return document.ErrNotUTF8
	}
	for _, dialect := range dialects {
		if dialect.start.Match(unread) {
			return fmt.Errorf("invalid JSON at byte %d: %s", syntax.ByteOffset+1, dialect.remedy)
		}
	}
	return fmt.Errorf("invalid JSON at byte %d: %w", syntax.ByteOffset+1, syntax.Err)
}
