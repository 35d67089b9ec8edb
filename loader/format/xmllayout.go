package format

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/docload/docload/internal/usage"
)

// nameField holds a record's own name, where the records have several.
const nameField = "#name"

// rejectsRoot is the root of a file of rejects.
const rejectsRoot = "docload-rejects"

// xmlSelection says which elements are records.
type xmlSelection struct {
	names     []string // at any depth
	depth     int      // if there are no names: 0 for the root, 1 for its children
	mayBeNone bool     // as in a feed with no news
}

var rootsChildren = xmlSelection{depth: 1}

// selectRecords is the one place that decides where an XML file's records are.
//
//	the file                                      its records
//	is read with --records                        are those
//	is an RSS or Atom feed                        are its items or entries
//	has a root whose children repeat              are those; see askAboutFields
//	has the key field in the root, or its child   is that
//	is one wrapper around like records            are asked about
//	has a root with several fields                is the root
//	is anything else                              are the root's children
func (r *xmlReader) selectRecords(options setup) (xmlSelection, error) {
	switch {
	case options.Records == WholeFile:
		return xmlSelection{}, nil
	case options.Records == EveryMember, options.Records == "" && options.Verbatim:
		return rootsChildren, nil
	case options.Records != "":
		return xmlSelection{names: strings.Split(options.Records, ",")}, nil
	}
	root := outlineXML(r.w)
	if item := feedItem(root); item != "" {
		r.layout.note("each <%s> of the feed is a document; --records . makes one of the whole file", item)
		r.layout.Description = "XML feed"
		return xmlSelection{names: []string{item}, mayBeNone: true}, nil
	}
	elements := slices.DeleteFunc(slices.Clone(root.children), func(c *outline) bool { return strings.HasPrefix(c.name, "@") })
	hasFields := len(elements) > 1 && slices.ContainsFunc(elements, func(c *outline) bool { return c.kind == scalarKind })
	isList := func(c *outline) bool { // a few texts among other fields are one more field
		return c.kind == listKind && (!hasFields || c.count >= manyRecords || c.first().kind != scalarKind)
	}
	switch {
	case root.name == rejectsRoot, slices.ContainsFunc(elements, isList):
		return rootsChildren, nil
	case !hasFields && slices.ContainsFunc(elements, func(c *outline) bool { return c.hasKey(options.Key) }):
		return rootsChildren, nil
	}
	root.children = elements // what its attributes say is no record's
	lists := listsIn(root, func(o *outline) bool { return o.kind == listKind && o.holdsLikeRecords() })
	switch {
	case len(lists) > 0 && (!hasFields || !root.hasKey(options.Key)):
		return rootsChildren, askAboutXML(root, lists)
	case hasFields:
		r.layout.note("<%.40s> has fields, and no list of %d records or more, so it is one document; "+
			"--records NAME makes one of each <NAME>", root.name, manyRecords)
		return xmlSelection{}, nil
	}
	return rootsChildren, nil
}

// feedItem returns the name of a feed's items, or "" for any other root.
func feedItem(root *outline) string {
	prefix, name := "", root.name
	if at := strings.IndexByte(name, ':'); at >= 0 {
		prefix, name = name[:at+1], name[at+1:]
	}
	switch {
	case (name == "rss" || name == "RDF") && root.has("channel"):
		return "item"
	case name == "feed" && (root.has(prefix+"entry") || isInAtom(root, prefix)):
		return "entry"
	}
	return ""
}

// isInAtom reports whether the root's own namespace is Atom's.
func isInAtom(root *outline, prefix string) bool {
	declaration := strings.TrimSuffix("xmlns:"+prefix, ":")
	return slices.ContainsFunc(xmlAttributeName.FindAllStringSubmatch(root.text, -1), func(attribute []string) bool {
		return attribute[1] == declaration && strings.Contains(attribute[0], "/Atom")
	})
}

// feedsOwn matches the elements that may repeat in what a feed says of itself.
var feedsOwn = regexp.MustCompile(`:|^(link|category|author|contributor|name|email|uri|url|title|description|image|hour|day)$`)

// askAboutEmptyFeed returns a question if a feed has no items, and other elements repeat in it.
func (r *xmlReader) askAboutEmptyFeed() error {
	if !r.records.mayBeNone || r.found {
		return nil
	}
	for _, name := range r.passedBy {
		if r.passes[name] > 1 && !feedsOwn.MatchString(name) {
			return askWhereRecordsAre(fmt.Sprintf("it looks like a feed, but has no <%s>",
				r.records.names[0]), recordsChoice(name, "each <%s> is a document", name))
		}
	}
	return nil
}

func askAboutXML(root *outline, lists []recordList) error {
	var choices []usage.Choice
	for _, list := range lists {
		choices = append(choices, recordsChoice(list.name, "each <%s> is a document", list.name))
	}
	outer := lists[0].path[0]
	choices = slices.Insert(choices, min(2, len(choices)),
		recordsChoice(EveryMember, "each child of the root, such as <%s>, is a document", outer))
	return askWhereRecordsAre(fmt.Sprintf("<%s> is one wrapper around many like records", root.name), choices...)
}

// sampledNames returns the names of the sampled records in their order, and how often each occurs.
func (r *xmlReader) sampledNames() (names []string, counts map[string]int) {
	counts = map[string]int{}
	for _, record := range r.ahead {
		if record.Text == nil {
			continue
		}
		name := xmlName(record.Text[1:])
		if counts[string(name)] == 0 {
			names = append(names, string(name))
		}
		counts[string(name)]++
	}
	return names, counts
}

// askAboutFields returns a question if a lone field, such as a title, stands among the root's records.
func (r *xmlReader) askAboutFields(names []string, counts map[string]int) error {
	if len(names) < 2 {
		return nil
	}
	at := slices.IndexFunc(r.ahead, func(record Record) bool {
		return record.Text != nil && counts[string(xmlName(record.Text[1:]))] == 1 && isBareElement(record.Text)
	})
	if at < 0 {
		return nil
	}
	commonest := slices.MaxFunc(names, func(a, b string) int { return cmp.Compare(counts[a], counts[b]) })
	return askWhereRecordsAre(fmt.Sprintf("line %d: <%.40s> stands beside the records, and seems to be none",
		r.ahead[at].Line, xmlName(r.ahead[at].Text[1:])),
		recordsChoice(commonest, "each <%s> is a document", commonest),
		recordsChoice(EveryMember, "each child of the root is a document, with its name in %s", nameField))
}

// isBareElement reports whether an element holds text, and has no attribute and no child.
func isBareElement(text []byte) bool {
	content := text[1+len(xmlName(text[1:])):]
	return content[0] == '>' && bytes.Count(content, []byte("<")) == 1+bytes.Count(content, []byte("<![CDATA["))
}
