package extjson

import (
	"encoding/binary"
	"encoding/json/jsontext"
	"math/bits"
	"unicode/utf8"
)

// The decoder reads the text itself, so that one pass checks a string and copies it. It only decides
// whether the text is JSON: jsontext undoes escapes and says what is wrong. FuzzAgreesWithJSONText
// holds the two to the same answers.

// peek moves past white space, and returns the next byte, or 0 at the end of the text.
func (d *Decoder) peek() byte {
	for ; d.at < len(d.text); d.at++ {
		if c := d.text[d.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// accept moves past a punctuation mark, if it comes next.
func (d *Decoder) accept(mark byte) bool {
	if d.peek() != mark {
		return false
	}
	d.at++
	return true
}

// acceptWord moves past a literal, if it starts here.
func (d *Decoder) acceptWord(word string) bool {
	end := d.at + len(word)
	if end > len(d.text) || string(d.text[d.at:end]) != word {
		return false
	}
	d.at = end
	return true
}

// Strings are read in words of eight bytes. These masks have one bit of each byte.
const (
	wordBytes = 8
	lowBits   = 0x0101010101010101
	highBits  = 0x8080808080808080
)

// wordAt returns eight bytes of the text, the first of them lowest. Those past its end are 0.
func wordAt(text []byte, at int) uint64 {
	if at+wordBytes <= len(text) {
		return binary.LittleEndian.Uint64(text[at : at+wordBytes])
	}
	var word uint64
	for i := len(text) - 1; i >= at; i-- {
		word = word<<8 | uint64(text[i])
	}
	return word
}

// specialBytes sets the high bit of a word's first quote, backslash or control character. The bits
// above that one mean nothing. An ASCII byte gains its high bit when more is subtracted than it holds.
func specialBytes(word uint64) uint64 {
	controls := word - lowBits*' '
	quotes := (word ^ lowBits*'"') - lowBits
	backslashes := (word ^ lowBits*'\\') - lowBits
	return (controls | quotes | backslashes) &^ word & highBits
}

// appendString appends the content of the string whose quote is next, and a NUL.
func (d *Decoder) appendString() (hasEscapes, ok bool) {
	text := d.text
	out := d.out
	at := d.at + 1
	var special, allWords uint64
	for ; special == 0; at += wordBytes {
		word := wordAt(text, at)
		out = binary.LittleEndian.AppendUint64(out, word)
		special = specialBytes(word)
		allWords = allWords | word
	}
	surplus := wordBytes - bits.TrailingZeros64(special)/8 // copied from the special byte on
	at -= surplus
	if at == len(text) || text[at] != '"' {
		return true, d.appendEscaped(at)
	}
	content := text[d.at+1 : at]
	d.out = append(out[:len(out)-surplus], 0)
	d.at = at + 1
	return false, allWords&highBits == 0 || utf8.Valid(content)
}

// appendEscaped is appendString for a string that is not plain from an offset on.
func (d *Decoder) appendEscaped(at int) bool {
	text := d.text
	for at < len(text) && text[at] != '"' {
		if text[at] == '\\' {
			at++
		}
		at++
		at += bits.TrailingZeros64(specialBytes(wordAt(text, at))) / 8
	}
	if at >= len(text) {
		return false
	}
	out, err := jsontext.AppendUnquote(d.out, text[d.at:at+1])
	d.out = append(out, 0)
	d.at = at + 1
	return err == nil
}
