package format

type xmlTag int

const (
	tagOther xmlTag = iota // a comment, CDATA or a processing instruction
	tagStart
	tagEnd
	tagEmpty
	tagDoctype
)

// scanTag returns the kind of the markup at an offset and the offset past it, or -1 if it has no end.
func scanTag(w *window, at int) (xmlTag, int) {
	if !w.has(at + 1) {
		return tagOther, -1
	}
	switch c := w.data[at+1]; {
	case c == '/':
		return tagEnd, w.past(at+2, ">")
	case c == '?':
		return tagOther, w.past(at+2, "?>")
	case c != '!':
	case w.hasAt(at, "<!--"):
		return tagOther, w.past(at+4, "-->")
	case w.hasAt(at, "<![CDATA["):
		return tagOther, w.past(at+9, "]]>")
	default:
		return tagDoctype, pastDoctype(w, at+2)
	}
	for at++; w.has(at); at++ {
		switch c := w.data[at]; c {
		case '>':
			if w.data[at-1] == '/' {
				return tagEmpty, at + 1
			}
			return tagStart, at + 1
		case '<':
			return tagOther, at // a stray "<" in text, which decoding will refuse
		case '"', '\'':
			for at++; w.has(at) && w.data[at] != c && w.data[at] != '<'; {
				at++
			}
			if w.has(at) && w.data[at] == '<' {
				at--
			}
		}
	}
	return tagOther, -1
}

func pastDoctype(w *window, at int) int {
	for depth := 1; at > 0 && w.has(at); {
		switch c := w.data[at]; {
		case c == '"' || c == '\'':
			at = w.find(at+1, c) + 1
			continue
		case w.hasAt(at, "<!--"):
			at = w.past(at+4, "-->")
			continue
		case c == '<':
			depth++
		case c == '>':
			depth--
			if depth == 0 {
				return at + 1
			}
		}
		at++
	}
	return -1
}

var xmlNameEnds = [256]bool{
	' ':  true,
	'\t': true,
	'\r': true,
	'\n': true,
	'/':  true,
	'>':  true,
	'=':  true,
	'<':  true,
	'"':  true,
	'\'': true,
	'&':  true,
	0:    true,
}

// xmlName returns the name at the start of a text.
func xmlName(text []byte) []byte {
	n := 0
	for n < len(text) && !xmlNameEnds[text[n]] {
		n++
	}
	return text[:n]
}
