package document

// A numeral is a number as JSON writes it. Most are short, and the pass that checks them finds their value too.
type numeral struct {
	form   numeralForm
	digits int64 // with the sign, and without the point
	scale  int   // how many of them follow the point
}

type numeralForm uint8

const (
	formOther       numeralForm = iota // a double that is left to strconv
	formInteger                        // its value is digits
	formLongInteger                    // an integer that may overflow digits
	formFraction                       // its value is double()
)

// An int64 holds any integer of 18 digits, and a double any of 15.
const (
	digitsOfInt64  = 18
	digitsOfDouble = 15
)

var powersOfTen = [digitsOfDouble]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14}

// double is correctly rounded, as both operands of its division are exact.
func (n numeral) double() float64 { return float64(n.digits) / powersOfTen[n.scale] }

// readNumeral reads the number with which a text starts. The length is 0 if that is malformed or missing.
func readNumeral(text []byte) (n numeral, length int) {
	start := 0
	if len(text) > 0 && text[0] == '-' {
		start = 1
	}
	digits, end := readDigits(text, start, 0)
	whole := end - start
	switch {
	case whole == 0:
		return numeral{}, 0
	case whole > 1 && text[start] == '0':
		return numeral{form: formInteger}, start + 1 // no digit belongs to a number after its leading zero
	case whole > digitsOfInt64:
		n.form = formLongInteger
	default:
		n.form = formInteger
	}
	if end < len(text) && text[end] == '.' {
		point := end
		digits, end = readDigits(text, point+1, digits)
		n.form = formFraction
		n.scale = end - point - 1
		if n.scale == 0 {
			return numeral{}, 0
		}
		if isMinusZero := start > 0 && digits == 0; isMinusZero || whole+n.scale > digitsOfDouble {
			n.form = formOther
		}
	}
	if end < len(text) && (text[end] == 'e' || text[end] == 'E') {
		return numeral{form: formOther}, exponentEnd(text, end+1)
	}
	n.digits = digits
	if start > 0 {
		n.digits = -digits
	}
	return n, end
}

// readDigits puts the digits that start at an offset after those of n, which may overflow.
func readDigits(text []byte, at int, n int64) (_ int64, end int) {
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		n = n*10 + int64(text[at]-'0')
	}
	return n, at
}

// exponentEnd returns the end of the exponent that starts at an offset, or 0 if it has no digit.
func exponentEnd(text []byte, at int) int {
	if at < len(text) && (text[at] == '+' || text[at] == '-') {
		at++
	}
	if _, end := readDigits(text, at, 0); end > at {
		return end
	}
	return 0
}
