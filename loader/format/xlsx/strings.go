package xlsx

import (
	"bytes"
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
// After readAll, several goroutines may use it.
type sharedStrings struct {
	tokens *format.XMLTokens // nil if there is no more to read
	count  int64
	texts  spill
	ends   spill // of each text, in 8 bytes
}

var errNoString = errors.New("a cell refers to a text that it lacks")

// get returns a text in the room of a buffer.
func (s *sharedStrings) get(buffer []byte, number int64) (_ []byte, err error) {
	for s.count <= number {
		if buffer, err = s.readNext(buffer); err != nil {
			return nil, err
		}
		if s.count > number { // as most writers number them in the order of their cells
			return buffer, nil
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
	buffer = slices.Grow(buffer[:0], int(end-start))[:end-start]
	return buffer, s.texts.readAt(buffer, int64(start))
}

func (s *sharedStrings) readNext(buffer []byte) ([]byte, error) {
	if s.tokens == nil {
		return nil, errNoString
	}
	err := s.tokens.Next()
	for err == nil && !s.tokens.Is("si") {
		err = s.tokens.Next()
	}
	if err == io.EOF {
		s.tokens = nil
		return nil, errNoString
	}
	if err == nil {
		buffer, err = appendRichText(buffer[:0], s.tokens, "si")
	}
	if err != nil {
		return nil, err
	}
	s.count++
	if err := s.texts.append(buffer); err != nil {
		return nil, err
	}
	var end [8]byte
	return buffer, s.ends.append(binary.LittleEndian.AppendUint64(end[:0], uint64(s.texts.length())))
}

func (s *sharedStrings) readAll() (err error) {
	var buffer []byte
	for err == nil {
		buffer, err = s.readNext(buffer)
	}
	if err != errNoString {
		return damaged(err)
	}
	return nil
}

func (s *sharedStrings) close() {
	s.texts.close()
	s.ends.close()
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
