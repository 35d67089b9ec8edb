package indexes

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

var (
	indexField = regexp.MustCompile(`^\s*(-?)(?:"([^"\x00]+)"|([^\s",:{}\x00+-][^\s",:{}\x00]*))\s*(,|$)`)
	uniqueWord = regexp.MustCompile(`(?i)[^\s,]\s+unique\s*$`)
)

// ParseAll reads the values of --ensure-index. Two on the same fields are one.
func ParseAll(texts []string) (all []target.Index, err error) {
	for _, text := range texts {
		index, isValid := parse(text)
		if !isValid {
			return nil, fmt.Errorf(`--ensure-index %q: `+
				`write different fields, as in 'sku unique' or 'shop,-day', and put "…" around a name with a space`, text)
		}
		at := slices.IndexFunc(all, func(other target.Index) bool { return slices.Equal(other.Fields, index.Fields) })
		if at >= 0 {
			all[at].Unique = all[at].Unique || index.Unique
		} else {
			all = append(all, index)
		}
	}
	return all, nil
}

func parse(text string) (index target.Index, isValid bool) {
	index.Unique = uniqueWord.MatchString(text)
	if index.Unique {
		text = strings.TrimRightFunc(text, unicode.IsSpace)
		text = text[:len(text)-len("unique")]
	}
	for separator := ","; separator != ""; {
		parts := indexField.FindStringSubmatch(text)
		if parts == nil || slices.Contains(index.Paths(), parts[2]+parts[3]) {
			return index, false
		}
		index.Fields = append(index.Fields, target.IndexField{Path: parts[2] + parts[3], Descending: parts[1] != ""})
		text, separator = text[len(parts[0]):], parts[4]
	}
	return index, true
}

// OfDump returns those that a dump describes, but for the one that every collection has.
func OfDump(specifications []bsoncore.Document) (all []target.Index) {
	for _, specification := range specifications {
		index := target.Index{Specification: specification}
		key, isValid := specification.Lookup("key").DocumentOK()
		name, _ := specification.Lookup("name").StringValueOK()
		if name == "_id_" || !isValid || specification.Lookup("clustered").Type != 0 {
			continue
		}
		for field := range document.Fields(key) {
			direction, _ := document.AsFloat(field.Value)
			index.Fields = append(index.Fields, target.IndexField{Path: string(field.Name), Descending: direction < 0})
		}
		all = append(all, index)
	}
	return all
}
