package format

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/document"
)

// newJSON is the one place that decides where a JSON file's records are.
//
//	the file                                       its records
//	is read with --records                         are there
//	is an array                                    are its items
//	begins with an Elasticsearch action            follow their actions
//	is named .ndjson or .jsonl, or holds rejects   are its documents
//	has several documents, or one with _id         likewise
//	is a backup of collections                     are their documents; see backupOf
//	is a GeoJSON feature collection                are its features
//	is one document with the key field             is that
//	is one wrapper around like records             are asked about
//	is any other document                          is that
func newJSON(w *window, options setup) (Reader, error) {
	r := newJSONReader(w, options)
	if options.IsRejects && options.extension == savedAsJSON { // --records was for their original, which was no JSON
		return r, nil
	}
	if options.Records != "" && options.Records != WholeFile {
		return r.within(options.Records, options), nil
	}
	first := r.firstByte()
	switch {
	case first == '[':
		r.sawArray, r.layout.Description = true, "JSON array"
		return r, nil
	case first != '{' || options.Records == WholeFile || options.Verbatim:
		return r, nil
	case startsWithBulkAction(w):
		return newBulk(w, options), nil
	case options.extension == "ndjson", options.extension == "jsonl", options.Format == "jsonl", options.IsRejects:
		return r, nil
	case options.extension != "geojson" && hasSecondLine(w.data):
		return r, nil
	}
	return r.byOutline(options)
}

// hasSecondLine is the quick way to tell NDJSON, from what has been read anyway.
func hasSecondLine(text []byte) bool {
	first, rest, _ := bytes.Cut(text, []byte("\n"))
	return bytes.HasSuffix(bytes.TrimRight(first, spaces), []byte("}")) && bytes.HasPrefix(rest, []byte("{"))
}

// glanceBytes is enough to tell a feature collection or an object of records, so a large one need not be held.
const glanceBytes = 1 << 20

func (r *jsonReader) byOutline(options setup) (Reader, error) {
	root, end := outlineJSON(r.window, glanceBytes)
	switch kind, doubt := backupOf(root, options); {
	case kind.field == "" && doubt == nil, end > 0 && r.isOneOfSeveral(end):
	case doubt != nil:
		return nil, doubt
	default:
		return newBackup(r.window, kind, options), nil
	}
	if end == 0 && !isFeatureCollection(root) && len(r.data) >= glanceBytes {
		root, end = outlineJSON(r.window, sampleBytes)
	}
	question := askAboutJSON(root, end > 0)
	switch {
	case question == nil && !isFeatureCollection(root), root.has(document.IDField):
		return r, nil
	case options.extension != "geojson" && r.isOneOfSeveral(end):
		return r, nil
	case isFeatureCollection(root):
		r.layout.Description = "GeoJSON"
		r.layout.note("each feature is a document; --records . makes one of the whole file")
		r.enter("features") // its rejects are saved as plain documents
		return r, nil
	case root.hasKey(options.Key):
		return r, nil
	}
	return nil, question
}

// isOneOfSeveral reports whether more follows the first document. It may wait for a live stream.
func (r *jsonReader) isOneOfSeveral(firstEnd int) bool {
	if firstEnd == 0 {
		r.has(glanceBytes)
		return hasSecondLine(r.data[:min(len(r.data), glanceBytes)])
	}
	next, _ := r.peek(firstEnd, spaces+",\x1a")
	return next != 0
}

func isFeatureCollection(root *outline) bool {
	features := root.child("features")
	return features.kind == listKind &&
		(root.child("type").text == "FeatureCollection" || features.first().child("type").text == "Feature")
}

// askAboutJSON returns the question for a wrapper, or nil.
func askAboutJSON(root *outline, isComplete bool) error {
	if root.count == 1 && root.has(collectionsField) {
		choices := []usage.Choice{{Flag: "--collection '{name}'", Effect: "load each, with its subcollections"}}
		for _, collection := range root.child(collectionsField).children {
			choice := recordsChoice(collectionsField+"."+collection.name, "load that one, without its subcollections")
			choice.Flag += " --omit " + collectionsField
			choices = append(choices, choice)
		}
		return askWhereRecordsAre("it is a backup that holds whole collections", choices...)
	}
	if hasSubcollections(root.children, subCollectionField) {
		return askWhereRecordsAre("it is a backup that holds whole collections",
			usage.Choice{Flag: "--collection '{name}'", Effect: "load each, with its subcollections"})
	}
	lists := listsIn(root, isJSONList)
	if len(lists) == 0 || !isComplete && lists[0].count < manyRecords && root.size < glanceBytes { // a broken record is a reject
		return nil
	}
	var choices []usage.Choice
	for _, list := range lists {
		path := cmp.Or(strings.Join(list.path, "."), EveryMember)
		switch {
		case isTableByColumns(list.outline):
			return askWhereRecordsAre(`it seems to be a table that is stored by columns, as pandas writes one; `+
				`for a document a row, write it with orient="records"`,
				recordsChoice(path, "each column is a document"))
		case list.kind == objectKind:
			choices = append(choices, recordsChoice(path, "each member there is a document, with its key as the ID"))
		case list.holdsLikeRecords(), isShortPage(list.outline):
			choices = append(choices, recordsChoice(path, "each item there is a document"))
		}
	}
	if len(choices) == 0 {
		return askWhereRecordsAre("it is a wrapper around rows that are arrays, and so have no names; " +
			"for a document a row, get the data as CSV or as objects")
	}
	return askWhereRecordsAre("it is one JSON object around many like records", choices...)
}

// isJSONList reports whether a value holds like records: as items, as members under their IDs, or as a table.
func isJSONList(o *outline) bool {
	switch o.kind {
	case listKind:
		isRows := o.count >= manyRecords && o.first().kind == listKind &&
			slices.Contains([]string{"data", "rows", "values"}, o.name)
		return isRows || o.holdsLikeRecords() || isShortPage(o)
	case objectKind:
		const fewestUnderWords = 3 // two are more often the likes of billing and shipping
		return isTableByColumns(o) ||
			o.holdsLikeRecords() && o.first().isRecord() && (o.count >= fewestUnderWords || looksLikeID.MatchString(o.first().name))
	}
	return false
}

var (
	looksLikeID = regexp.MustCompile(`[0-9]|^-`)
	rowNumber   = regexp.MustCompile(`^[0-9]+$`)
	pageName    = regexp.MustCompile(`(?i)^(records|results|data|items|rows|hits|entries|documents)$`)
)

// isShortPage reports whether only its name can show that an array holds records, as it has one or none.
func isShortPage(o *outline) bool {
	return pageName.MatchString(o.name) && (o.count == 0 || o.count == 1 && o.first().isRecord())
}

// isTableByColumns reports whether each member maps the same row numbers to values.
func isTableByColumns(o *outline) bool {
	isColumn := func(c *outline) bool {
		return c.count > 1 && c.first().kind == scalarKind && c.first().name == o.first().first().name &&
			!slices.ContainsFunc(c.children, func(cell *outline) bool { return !rowNumber.MatchString(cell.name) })
	}
	return o.kind == objectKind && o.count > 0 &&
		!slices.ContainsFunc(o.children, func(c *outline) bool { return !isColumn(c) }) &&
		(o.count > 1 || o.first().count >= manyRecords)
}
