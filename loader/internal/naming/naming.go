// Package naming says which collection each file goes into, where --collection has {name} or {date}.
package naming

import (
	"regexp"
	"strings"
	"time"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/source"
	"github.com/docload/docload/loader/target"
)

const fullNameToken = "{name:full}"

// placeholder finds what a user expects to be replaced.
var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

// Template is a --collection that has been checked.
type Template struct {
	text string
	// pieces are the text in turn: to be kept as it is, and a placeholder for the file or the day.
	pieces []string
}

// Parse takes nests from a database whose documents have collections. There, a placeholder in a document's
// place is a field, and is kept.
func Parse(text string, nests bool) (Template, error) {
	t, kept := Template{text: text}, 0
	for _, at := range placeholder.FindAllStringIndex(text, -1) {
		token := text[at[0]:at[1]]
		place := strings.Count(placeholder.ReplaceAllString(text[:at[0]], ""), "/")
		isStep := (at[0] == 0 || text[at[0]-1] == '/') && (at[1] == len(text) || text[at[1]] == '/')
		_, isField := target.FieldOf(token, place)
		switch {
		case nests && place%2 == 1 && (!isStep || !isField || strings.HasPrefix(token, "{date:")):
			return t, usage.Errorf("--collection %q: in a document's place %s must be a field, "+
				"and stand alone between the slashes; make such a field with --compute", text, token)
		case nests && place%2 == 1:
		case isName(token) || source.HasDate(token):
			t.pieces = append(t.pieces, text[kept:at[0]], token)
			kept = at[1]
		default:
			return t, usage.Errorf("--collection %q: %s is not known; a collection's name takes {name}, {name:full} and {date}, "+
				"and on Firestore a document's place takes a field, as in customers/{customer_id}/orders", text, token)
		}
	}
	if strings.ContainsAny(placeholder.ReplaceAllString(text, ""), "{}") {
		return t, usage.Errorf("--collection %q has a brace without its partner; write a placeholder as in {name}", text)
	}
	t.pieces = append(t.pieces, text[kept:])
	return t, nil
}

func (t Template) String() string { return t.text }

// IsFixed reports whether all files go to the same place.
func (t Template) IsFixed() bool { return len(t.pieces) == 1 }

func isName(token string) bool { return token == source.NameToken || token == fullNameToken }

// HasName reports whether it names collections after files.
func (t Template) HasName() bool { return t.has(isName) }

// HasDate reports whether it names collections after days.
func (t Template) HasDate() bool { return t.has(source.HasDate) }

func (t Template) has(is func(token string) bool) bool {
	for i := 1; i < len(t.pieces); i += 2 {
		if is(t.pieces[i]) {
			return true
		}
	}
	return false
}

// Fill returns the collection for a name, the same with its series number, and a day.
func (t Template) Fill(name, fullName string, day time.Time) string {
	var filled strings.Builder
	for i, piece := range t.pieces {
		switch {
		case i%2 == 0:
		case piece == source.NameToken:
			piece = name
		case piece == fullNameToken:
			piece = fullName
		default:
			piece = source.WithDate(piece, day)
		}
		filled.WriteString(piece)
	}
	return filled.String()
}

// Example returns a collection that it could name.
func (t Template) Example() string { return t.Fill("name", "name", time.Time{}) }
