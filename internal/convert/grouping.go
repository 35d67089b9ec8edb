package convert

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
)

// mayBeGrouped reports whether the one mark in a number, as in 1,234, could part thousands.
func mayBeGrouped(number []byte, mark byte) bool {
	whole, rest, _ := bytes.Cut(bytes.TrimLeft(number, "+-"), []byte{mark})
	return len(rest) == 3 && len(whole) >= 1 && len(whole) <= 3 && whole[0] != '0'
}

// DecimalMarkOf returns the decimal mark of a number that could have no other, or 0.
func DecimalMarkOf(number []byte) byte {
	at := bytes.LastIndexAny(number, ".,")
	if at < 0 || at == len(number)-1 || len(bytes.Trim(number, "-0123456789., '\u00a0\u202f")) > 0 {
		return 0
	}
	switch mark := number[at]; {
	case bytes.IndexAny(number, ".,") == at:
		if !mayBeGrouped(number, mark) {
			return mark
		}
	case isGrouped(number, '.'):
		return '.'
	case isGrouped(number, ',') && (mark == ',' || bytes.Count(number, []byte(".")) != pointsInAddress):
		return ','
	}
	return 0
}

// pointsInAddress is how many an IP address has, which may pass for a grouped number.
const pointsInAddress = 3

// Ungroup returns a number without what groups its thousands, and reports whether it had any. The
// decimal mark stays as it is.
func Ungroup(number []byte, decimalMark byte) ([]byte, bool) {
	if len(number) < len("1,000") || !isGrouped(number, decimalMark) {
		return nil, false
	}
	return slices.DeleteFunc(slices.Clone(number), func(c byte) bool {
		return !isDigit(c) && c != '-' && c != '+' && c != decimalMark
	}), true
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func cutDigits(text []byte) (count int, rest []byte) {
	for count < len(text) && isDigit(text[count]) {
		count++
	}
	return count, text[count:]
}

// isGrouped reports whether a number's thousands are all parted alike, so that 1 234,567 has a fraction. With
// commas, India's 12,34,567 is one too. As a regular expression this took half the time of a load.
func isGrouped(number []byte, decimalMark byte) bool {
	separator, mark := ',', byte('.')
	if decimalMark == ',' {
		separator, mark = '.', ','
	}
	if len(number) > 0 && (number[0] == '-' || number[0] == '+') {
		number = number[1:]
	}
	whole, fraction, hasFraction := bytes.Cut(number, []byte{mark})
	if count, rest := cutDigits(fraction); hasFraction && (count == 0 || len(rest) > 0) {
		return false
	}
	count, rest := cutDigits(whole)
	if count == 0 || count > 3 || whole[0] == '0' || len(rest) == 0 {
		return false
	}
	if rune(rest[0]) != separator {
		return hasGroups(rest, " '\u00a0\u202f", 3)
	}
	return hasGroups(rest, string(separator), 3) || separator == ',' && hasGroups(rest, ",", 2)
}

// hasGroups reports whether a text is groups of so many digits, each after a separator. The last always has three.
func hasGroups(text []byte, separators string, digits int) bool {
	for {
		separator, size := utf8.DecodeRune(text)
		count, rest := cutDigits(text[size:])
		switch {
		case !strings.ContainsRune(separators, separator):
			return false
		case len(rest) == 0:
			return count == 3
		case count != digits:
			return false
		}
		text = rest
	}
}
