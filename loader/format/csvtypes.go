package format

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/docload/docload/internal/usage"
)

// The types that are inferred. The history stores these names.
const (
	typeString      = "string"
	typeNullable    = "nullable" // text, in which the markers of missing numbers are empty cells
	typeInt         = "int"
	typeDouble      = "double"
	typeBool        = "bool"
	typeObjectID    = "objectid"
	typeArray       = "array"
	typeElementName = "element"
)

// The history's name of a number's type ends in its decimal mark, if that is a comma or was told from
// grouped numbers.
func isNumberType(stored string) bool {
	name := strings.TrimRight(stored, ".,")
	return name == typeInt || name == typeDouble
}

// gather returns what some rows show of each column. The items of one array count together.
func (r *csvReader) gather(rows []Record) []*evidence {
	found := make([]*evidence, len(r.columns))
	byPath := map[string]*evidence{}
	for i, c := range r.columns {
		found[i] = &evidence{}
		if c.path != c.name {
			byPath[c.path] = cmp.Or(byPath[c.path], found[i])
			found[i] = byPath[c.path]
		}
	}
	for _, row := range rows {
		cells, err := r.cells.split(row.Text, len(found), &r.odd.scratch)
		if err != nil || row.Err != nil && row.Err != errMayMergeRows || len(cells) > len(found) {
			continue
		}
		for i, cell := range cells {
			found[i].add(cell, row.Line, &r.nulls)
		}
	}
	return found
}

// inferTypes gives each column that has no declared type the one that all its sampled cells fit, unless
// the collection has one for it.
func (r *csvReader) inferTypes() error {
	known, err := r.options.agree(nil)
	if err != nil {
		return err
	}
	table := r.cutSecondTable()
	found := r.gather(table)
	if rest, hasOdd := r.findOddRows(table, found, known); hasOdd {
		found = r.gather(rest)
	}
	if err := r.askAboutSecondHeader(); err != nil {
		return err
	}
	if r.options.isSheet {
		r.noteValues(table)
		return nil
	}
	fileMark, isSure := r.fileMark(found)
	r.layout.PointMayGroup = fileMark != '.' ||
		slices.ContainsFunc(r.columns, func(c *column) bool { return found[c.position].shown.comma && !c.isInferred })
	inferred := map[string]string{}
	for i, c := range r.columns {
		e := found[i]
		ownMark := cmp.Or(r.options.decimalMark(), e.shown.sole())
		c.mark = cmp.Or(ownMark, fileMark)
		c.isMarkSure = ownMark != 0 || isSure
		// An empty column says nothing of its type, unless rows beyond the sample may be stored as text.
		if !c.isInferred || e.isBlank() && r.err == io.EOF {
			continue
		}
		if known[c.path] == "" && !r.options.Verbatim {
			if err := r.askAboutColumn(c, found); err != nil {
				return err
			}
		}
		inferred[c.path] = c.typeFrom(e)
	}
	agreed, err := r.options.agree(inferred)
	for i, c := range r.columns {
		if c.isInferred {
			r.adopt(c, agreed[c.path], found[i])
		}
		c.isPlainText = c.inferred == typeString && c.declared == nil && !c.isKey && !c.isNonText
		r.describe(c, found[i])
	}
	return err
}

// fileMark returns the mark for a column that does not show its own, or 0 if there is no telling. Another
// column may hold codes or lists, so it settles the mark only by a number with both, or with the delimiter's custom.
func (r *csvReader) fileMark(found []*evidence) (mark byte, isSure bool) {
	var shown marks
	for _, e := range found {
		if mark := e.shown.sole(); mark != 0 && e.holdsNumbers(mark) && e.figures > e.words {
			shown.add(mark)
			isSure = isSure || e.hasBothMarks
		}
	}
	hasSemicolons := r.cells.delimiter == ';' // they come from places where 1.234 is over a thousand
	switch mark := shown.sole(); {
	case mark != 0 && isSure:
		return mark, true
	case mark == ',' && r.cells.delimiter == ',':
		return 0, false
	case mark != 0:
		return mark, hasSemicolons == (mark == ',')
	case hasSemicolons && !shown.point:
		return 0, false
	}
	return '.', false
}

// isAmbiguous reports whether a column's numbers have a mark that may part thousands or decimals.
func (c *column) isAmbiguous(e *evidence) bool {
	isGuess := c.mark == 0 || !c.isMarkSure && e.under(c.mark).isGrouped
	return isGuess && e.doubtful != nil && e.holdsNumbers('.') && e.holdsNumbers(',')
}

// askAboutColumn returns a question if the column may be one of numbers, and a flag must say.
func (r *csvReader) askAboutColumn(c *column, found []*evidence) error {
	e := found[c.position]
	asText := usage.Choice{Flag: "--type " + usage.Quote(c.path+"=string"), Effect: "the column is text"}
	switch {
	case e.words > 0:
	case c.isAmbiguous(e):
		return usage.Ask(fmt.Sprintf("line %d: in column %q, the mark of %s may part thousands or decimals",
			e.doubtfulLine, c.name, e.doubtful),
			usage.Choice{Flag: "--decimal-mark .", Effect: "1,234 is over a thousand, and 1.234 has a fraction"},
			usage.Choice{Flag: "--decimal-mark ,", Effect: "1.234 is over a thousand, and 1,234 has a fraction"}, asText)
	case e.placeholder != nil && r.nulls.usual && e.holdsNumbers(c.mark):
		return usage.Ask(fmt.Sprintf("line %d: column %q holds numbers, and also %.40q",
			e.placeholderLine, c.name, e.placeholder),
			usage.Choice{
				Flag:   "--null=" + usage.Quote(markersIn(found)),
				Effect: "what it lists is an empty cell, in every column",
			}, asText)
	}
	return nil
}

// markersIn lists all that marks a gap in the columns without words, as --null replaces the usual list.
func markersIn(found []*evidence) string {
	var markers []string
	for _, e := range found {
		if e.words > e.bools {
			continue
		}
		markers = append(markers, e.markers...)
		if e.placeholder != nil && e.figures > 0 {
			markers = append(markers, string(e.placeholder))
		}
	}
	slices.Sort(markers)
	return strings.Join(slices.DeleteFunc(slices.Compact(markers), func(marker string) bool {
		return marker == escapedNull
	}), ",")
}

// typeFrom returns the type as the history stores it.
func (c *column) typeFrom(e *evidence) string {
	numbers := e.under(c.mark)
	switch {
	case e.isNull():
		return typeNullable
	case e.isBlank(), e.placeholder != nil:
		return typeString
	case e.figures == 0 && e.bools == e.words:
		return typeBool
	case e.figures == 0 && e.objectIDs == e.words:
		return typeObjectID
	case e.words > 0, !e.holdsNumbers(c.mark), c.isAmbiguous(e), numbers.isGrouped && !c.isMarkSure && e.doubtful != nil:
		return typeString
	}
	name := typeInt
	if numbers.notInt {
		name = typeDouble
	}
	if numbers.isGrouped && c.isMarkSure || numbers.notInt && c.mark == ',' {
		name += string(c.mark)
	}
	return name
}

// adopt gives a column the collection's type. Its mark too, unless this file shows another.
func (r *csvReader) adopt(c *column, agreed string, e *evidence) {
	name := strings.TrimRight(agreed, ".,")
	switch name {
	case typeInt, typeDouble, typeBool, typeObjectID:
		c.inferred, c.isNonText = name, true
	case typeNullable:
		c.isNonText = true
	case "":
		c.isNonText = e.isNull()
	default:
		r.noteStrayWord(c, e)
	}
	if name != agreed {
		c.mark = cmp.Or(r.options.decimalMark(), e.shown.sole(), agreed[len(name)])
		c.isMarkSure = true
	}
	c.mark = cmp.Or(c.mark, '.')
}

// noteStrayWord points at the few words that keep a column of numbers text.
func (r *csvReader) noteStrayWord(c *column, e *evidence) {
	const mostStrayWords = 2
	if e.words == 0 || e.words > mostStrayWords || e.figures <= 2*e.words || !e.holdsNumbers(c.mark) {
		return
	}
	r.layout.note("column %q stays text because of line %d, %.40q, and later files follow; "+
		"if that marks an empty cell, give --null with it", c.name, e.wordLine, e.word)
}

func (r *csvReader) describe(c *column, e *evidence) {
	r.layout.addToFingerprint("%v", c.isNonText)
	if isNumberType(c.inferred) {
		r.layout.addToFingerprint("%c %v", c.mark, c.isMarkSure)
	}
	kind := c.inferred
	switch {
	case c.declared != nil:
		kind = c.declared.String()
	case c.isKey && e.objectIDs > 0:
		kind = typeObjectID
	case !c.isInferred && !c.isKey:
		kind = "as --type says"
	case c.unnamed && e.isBlank():
		return
	}
	r.layout.Types = append(r.layout.Types, c.name+": "+kind)
}
