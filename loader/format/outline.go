package format

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
)

// WholeFile is the Options.Records that makes one record of each top-level JSON value or XML root.
const WholeFile = "."

// EveryMember is the Options.Records that names the members of the top-level object, or the root's children.
const EveryMember = "*"

// outline is the shape of a JSON value or an XML element, from which is told whether it is one document
// or a wrapper around records.
type outline struct {
	name     string
	kind     outlineKind
	text     string     // of a short JSON string
	size     int        // of its text
	count    int        // of its members or items
	children []*outline // the first of those
}

type outlineKind uint8

const (
	scalarKind outlineKind = iota
	objectKind
	listKind // an array, or the XML elements of one name
)

// An outline keeps no more than this, whatever the file's size.
const (
	outlineDepth  = 8
	outlineItems  = 20
	outlineFields = 200
	outlineNodes  = 20_000
)

// manyRecords is the fewest that outweigh the other fields of what holds them.
const manyRecords = 10

// mostListed is how many names an error gives as examples.
const mostListed = 10

// child returns the member with a name, or an empty scalar.
func (o *outline) child(name string) *outline {
	at := slices.IndexFunc(o.children, func(c *outline) bool { return c.name == name })
	if at < 0 {
		return &outline{}
	}
	return o.children[at]
}

// first returns the first member or item, or an empty scalar.
func (o *outline) first() *outline {
	if len(o.children) == 0 {
		return &outline{}
	}
	return o.children[0]
}

// has reports whether a field stands at a dotted path.
func (o *outline) has(path string) bool {
	first, rest, isDotted := strings.Cut(path, ".")
	return o.child(path).name != "" || isDotted && o.child(first).has(rest)
}

// hasKey reports whether it is identified as a document is.
func (o *outline) hasKey(keyFields []string) bool {
	return o.has(document.IDField) ||
		len(keyFields) > 0 && !slices.ContainsFunc(keyFields, func(path string) bool { return !o.has(path) })
}

// isRecord reports whether it is an object that does not stand for one value, as {"$date":…} does.
func (o *outline) isRecord() bool { return o.kind == objectKind && !extjson.IsKeyword(o.first().name) }

// isLike reports whether two records share at least half the names of the smaller.
func (o *outline) isLike(other *outline) bool {
	shared := 0
	for _, field := range o.children {
		if other.child(field.name).name != "" {
			shared++
		}
	}
	return o.isRecord() && other.isRecord() && shared > 0 && 2*shared >= min(len(o.children), len(other.children))
}

// holdsLikeRecords reports whether most of its members or items are like the one before them.
func (o *outline) holdsLikeRecords() bool {
	sample := o.children[:min(len(o.children), outlineItems)]
	like := 0
	for i := 1; i < len(sample); i++ {
		if sample[i].isLike(sample[i-1]) {
			like++
		}
	}
	return like > 0 && 2*like >= len(sample)-1
}

// envelopeName matches what an API or a feed says about the records that it sends.
var envelopeName = regexp.MustCompile(`(?i)^[@_]?(meta(data)?|info|links?|status|success|ok|version|` +
	`(total|page)?_?(count|results|pages?|size)|total|per_?page|pagination|paging|next|prev(ious)?|limit|offset|cursor|has_?more)$`)

// pagingName matches what only a page of an API's records has, whatever else stands beside them.
var pagingName = regexp.MustCompile(`(?i)^(has_?more|total_?(count|results|pages)|per_?page|pagination|paging|timed_out|` +
	`(@odata\.)?next_?(page_?)?(token|cursor|link|url))$`)

// recordList is a place in a file that holds like records.
type recordList struct {
	*outline
	path []string
}

// wrapperSurvey is what a file holds: lists of records, and fields beside them.
type wrapperSurvey struct {
	isList      func(*outline) bool
	lists       []recordList
	otherFields int
}

// listsIn returns the lists of records that a file is a wrapper around, the largest first. It returns
// none for a document that has a few items among other fields.
func listsIn(root *outline, isList func(*outline) bool) []recordList {
	s := wrapperSurvey{isList: isList}
	s.visit(root, nil)
	slices.SortStableFunc(s.lists, func(a, b recordList) int { return cmp.Compare(b.size, a.size) })
	size, hasMany := 0, false
	for _, list := range s.lists {
		size += list.size
		hasMany = hasMany || list.count >= manyRecords
	}
	isPage := slices.ContainsFunc(root.children, func(c *outline) bool { return pagingName.MatchString(c.name) })
	if s.otherFields == 0 || isPage || hasMany && 2*size > root.size {
		return s.lists
	}
	return nil
}

func (s *wrapperSurvey) visit(o *outline, path []string) {
	listsBefore, fieldsBefore := len(s.lists), s.otherFields
	switch {
	case s.isList(o):
		s.lists = append(s.lists, recordList{outline: o, path: path})
	case o.kind == objectKind:
		for _, member := range o.children {
			s.visit(member, append(slices.Clip(path), member.name))
		}
	case o.kind == scalarKind || o.count > 0:
		s.otherFields++
	}
	if len(s.lists) == listsBefore && envelopeName.MatchString(o.name) {
		s.otherFields = fieldsBefore
	}
}

// askWhereRecordsAre offers the likely choices, and the whole file.
func askWhereRecordsAre(found string, likely ...usage.Choice) error {
	const mostOffered = 3
	choices := slices.Clone(likely[:min(len(likely), mostOffered)])
	return usage.Ask(found,
		append(choices, usage.Choice{Flag: "--records " + WholeFile, Effect: "the whole file is one document"})...)
}

func recordsChoice(path, effect string, args ...any) usage.Choice {
	return usage.Choice{Flag: "--records " + usage.Quote(path), Effect: fmt.Sprintf(effect, args...)}
}
