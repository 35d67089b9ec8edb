package xlsx

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf16"

	"github.com/docload/docload/loader/format"
)

// sharedStrings is the text that cells refer to by number. It is read only as far as they have asked.
type sharedStrings struct {
	tokens *format.XMLTokens // nil if the workbook has none
	count  int64
	texts  spill
	ends   spill // of each text, in 8 bytes
	text   []byte
}

var errNoString = errors.New("a cell refers to a text that it lacks")

// get returns a text that is valid until the next call.
func (s *sharedStrings) get(number int64) (_ []byte, err error) {
	for s.count <= number {
		if err := s.readNext(); err != nil {
			return nil, err
		}
		if s.count > number { // as most writers number them in the order of their cells
			return s.text, nil
		}
	}
	var bounds [16]byte
	if number == 0 {
		err = s.ends.readAt(bounds[8:], 0)
	} else {
		err = s.ends.readAt(bounds[:], 8*(number-1))
	}
	if err != nil {
		return nil, err
	}
	start := binary.LittleEndian.Uint64(bounds[:])
	end := binary.LittleEndian.Uint64(bounds[8:])
	s.text = slices.Grow(s.text[:0], int(end-start))[:end-start]
	return s.text, s.texts.readAt(s.text, int64(start))
}

func (s *sharedStrings) readNext() (err error) {
	if s.tokens == nil {
		return errNoString
	}
	for err = s.tokens.Next(); err == nil && !s.tokens.Is("si"); {
		err = s.tokens.Next()
	}
	if err == io.EOF {
		return errNoString
	}
	if err == nil {
		s.text, err = appendRichText(s.text[:0], s.tokens, "si")
	}
	if err != nil {
		return err
	}
	s.count++
	var end [8]byte
	return cmp.Or(s.texts.append(s.text), s.ends.append(binary.LittleEndian.AppendUint64(end[:0], uint64(s.texts.length()))))
}

// finish reads the rest, as only its end shows whether its checksum holds.
func (s *sharedStrings) finish() (err error) {
	for s.tokens != nil && err == nil {
		err = s.tokens.Next()
	}
	if err == io.EOF {
		return nil
	}
	return err
}

// appendRichText joins the runs of the element that has just been opened, without their phonetic guides.
func appendRichText(dst []byte, tokens *format.XMLTokens, element string) (_ []byte, err error) {
	isGuide := false
	for isEnd := tokens.IsEmpty; !isEnd; isEnd = tokens.Closes(element) {
		switch err = tokens.Next(); {
		case err == io.EOF:
			return dst, io.ErrUnexpectedEOF
		case err != nil:
			return dst, err
		case string(tokens.Name) == "rPh":
			isGuide = !tokens.IsEnd && !tokens.IsEmpty
		case tokens.Closes("t") && !isGuide:
			if dst, err = tokens.AppendText(dst); err != nil {
				return dst, err
			}
		}
	}
	return unescaped(dst), nil
}

// escapes stand for the characters that XML cannot hold, as UTF-16.
var escapes = regexp.MustCompile(`(_x[0-9A-Fa-f]{4}_)+`)

func unescaped(text []byte) []byte {
	if !bytes.Contains(text, []byte("_x")) {
		return text
	}
	return escapes.ReplaceAllFunc(text, func(run []byte) []byte {
		var units []uint16
		for escape := range slices.Chunk(run, len("_x0000_")) {
			unit, _ := strconv.ParseUint(string(escape[2:6]), 16, 16)
			units = append(units, uint16(unit))
		}
		return []byte(string(utf16.Decode(units)))
	})
}
