package source

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"
)

// WithName puts a collection in place of {name} in a file's name. It is percent-encoded as far as it must be
// to stay one name of a file that a load takes for data, and whose Stem is the collection again.
func WithName(pattern, collection string) string {
	return withName(pattern, collection, isUnsafeInName)
}

// WithCaselessName is WithName with the capitals encoded too.
func WithCaselessName(pattern, collection string) string {
	return withName(pattern, collection, func(r rune) bool { return isUnsafeInName(r) || unicode.IsUpper(r) })
}

func isUnsafeInName(r rune) bool {
	return unicode.IsControl(r) || strings.ContainsRune(`%/\:*?"<>|{}[]=`, r)
}

func withName(pattern, collection string, isUnsafe func(rune) bool) string {
	name := escaped(collection, isUnsafe)
	_, extensions, _ := strings.Cut(path.Base(filepath.ToSlash(pattern)), NameToken)
	if !strings.HasPrefix(extensions, ".") {
		extensions = ""
	}
	if file := name + extensions; Stem(&File{Name: file}) != collection {
		name = escaped(collection, func(r rune) bool { return isUnsafe(r) || strings.ContainsRune(stemSeparators, r) })
	}
	if file := name + extensions; !isData(file) {
		first, size := utf8.DecodeRuneInString(name)
		name = escaped(name[:size], func(rune) bool { return first != '%' }) + name[size:]
	}
	return strings.ReplaceAll(pattern, NameToken, name)
}

func escaped(text string, mustEscape func(rune) bool) string {
	var out strings.Builder
	for _, r := range text {
		if !mustEscape(r) {
			out.WriteRune(r)
			continue
		}
		for _, b := range []byte(string(r)) {
			fmt.Fprintf(&out, "%%%02X", b)
		}
	}
	return out.String()
}
