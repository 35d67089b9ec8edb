package format

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/docload/docload/internal/convert"
	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/document"
)

type column struct {
	name     string
	path     string // as flags name it: without the places in arrays
	position int
	unnamed  bool
	isFilled bool // in half the sample or more

	declared    *convert.Type // by a typed header; a cell that does not fit is a reject
	isInferred  bool
	inferred    string // a cell that does not fit stays text
	isKey       bool   // and not typed
	isNonText   bool   // no word is a value of its type
	isPlainText bool   // a cell that is not empty is stored as it stands
	mark        byte   // the decimal mark of an inferred number
	isMarkSure  bool   // so the other mark groups thousands
}

// csvField is a column, or an object or array of the columns whose names begin alike.
type csvField struct {
	name     []byte
	index    int // in its array
	column   *column
	isArray  bool
	children []*csvField
}

var typedHeader = regexp.MustCompile(`^(.+)\.(auto|binary|boolean|date|date_go|date_ms|date_oracle|decimal|double|int32|int64|string)\((.*)\)$`)

func (r *csvReader) defineColumns(names []string) error {
	if len(names) > maxColumns {
		return fmt.Errorf("the header has more than %d columns; check --delimiter and --format", maxColumns)
	}
	for i, name := range names {
		c, err := r.newColumn(name, i)
		if err != nil {
			return fmt.Errorf("the header: column %q: %w", name, err)
		}
		r.columns = append(r.columns, c)
	}
	tree := fieldTree{
		root:    &csvField{},
		byName:  map[string]*csvField{},
		lengths: arrayLengths(r.columns),
		isFlat:  r.options.FlatNames,
	}
	for i, c := range r.columns {
		if err := tree.add(c); err != nil {
			return headerError(i, names[i], err)
		}
		isTyped := c.declared != nil || slices.Contains(r.options.Typed, c.path)
		c.isInferred = c.declared == nil && !r.options.isUninferred(c.path)
		c.isKey = !c.isInferred && !isTyped
		c.isNonText = c.declared != nil && !c.declared.AcceptsText() || slices.Contains(r.options.NonText, c.path)
		if !c.unnamed {
			r.layout.Columns = append(r.layout.Columns, c.name)
		}
	}
	tree.root.sortItems()
	r.fields = tree.root.children
	return nil
}

func (r *csvReader) newColumn(name string, position int) (*column, error) {
	c := &column{name: name, position: position, unnamed: name == "", inferred: typeString}
	if c.unnamed {
		c.name = fmt.Sprintf("column%d", position+1)
	}
	parts := typedHeader.FindStringSubmatch(name)
	if parts == nil {
		return c, nil
	}
	c.name = parts[1]
	if parts[2] == "auto" {
		return c, nil
	}
	declared, err := convert.ParseHeaderType(parts[2], parts[3])
	c.declared = new(declared.WithDecimalMark(r.options.DecimalMark))
	return c, err
}

// nestingClash is the name of a field that two columns make different things of.
type nestingClash string

func (c nestingClash) Error() string {
	return fmt.Sprintf("clashes with another column that begins %q", string(c))
}

func headerError(position int, name string, err error) error {
	found := fmt.Sprintf("the header: column %d, %q, %v", position+1, name, err)
	if _, isClash := err.(nestingClash); isClash { //nolint:errorlint // it is never wrapped
		return usage.Ask(found,
			usage.Choice{Flag: "--flat-names", Effect: "dots and brackets are part of the names, and nothing nests"})
	}
	return fmt.Errorf("%s; rename it, or name the columns with --fields and --header-line", found)
}

var arrayIndex = regexp.MustCompile(`\[(0|[1-9][0-9]{0,4})\]`)

// arrayLengths returns, by its name, how many items each array has from 0 on without a gap. So a
// footnote's mark, as in Area[3], makes no array.
func arrayLengths(columns []*column) map[string]int {
	items := map[string]bool{}
	for _, c := range columns {
		for _, at := range arrayIndex.FindAllStringIndex(c.name, document.MaxDepth) {
			items[c.name[:at[1]]] = true
		}
	}
	lengths := map[string]int{}
	for item := range items {
		array, isFirst := strings.CutSuffix(item, "[0]")
		for isFirst && items[fmt.Sprintf("%s[%d]", array, lengths[array])] {
			lengths[array]++
		}
	}
	return lengths
}

// fieldTree nests columns by their names.
type fieldTree struct {
	root    *csvField
	byName  map[string]*csvField // by the part of a column's name that leads to it
	lengths map[string]int
	isFlat  bool
}

// nameStep is one field, or one place in an array, of a column's name.
type nameStep struct {
	name   string
	index  int
	isItem bool
	end    int // in the column's name
}

var indexesAtEnd = regexp.MustCompile(`(` + arrayIndex.String() + `)+$`)

// steps reads a name as a path. One such as "No." or "Amt. due" is prose.
func (t fieldTree) steps(name string) (steps []nameStep) {
	parts := strings.Split(name, ".")
	if t.isFlat || slices.ContainsFunc(parts, func(part string) bool { return part == "" || part != strings.TrimSpace(part) }) {
		return []nameStep{{name: name, end: len(name)}}
	}
	start := 0
	for _, part := range parts {
		steps = append(steps, t.partSteps(name[:start+len(part)], start)...)
		start += len(part) + 1
	}
	return steps
}

// partSteps reads the last part of a name, which begins at an offset.
func (t fieldTree) partSteps(name string, start int) []nameStep {
	plain := []nameStep{{name: name[start:], end: len(name)}}
	end := len(name) - len(indexesAtEnd.FindString(name[start:]))
	if end == start {
		return plain
	}
	steps := []nameStep{{name: name[start:end], end: end}}
	for _, digits := range arrayIndex.FindAllStringSubmatch(name[end:], -1) {
		index, _ := strconv.Atoi(digits[1])
		if index >= t.lengths[name[:end]] {
			return plain
		}
		end += len(digits[0])
		steps = append(steps, nameStep{name: digits[1], index: index, isItem: true, end: end})
	}
	return steps
}

// add puts a column in the tree, and gives it its path.
func (t fieldTree) add(c *column) error {
	steps := t.steps(c.name)
	if strings.ContainsRune(c.name, 0) || len(steps) > document.MaxDepth {
		return fmt.Errorf("holds a NUL character or more than %d dots", document.MaxDepth)
	}
	parent, parentName := t.root, ""
	var path []string
	for i, step := range steps {
		name := c.name[:step.end]
		field, isKnown := t.byName[name]
		switch isLast := i == len(steps)-1; {
		case isKnown && isLast && field.column != nil:
			return fmt.Errorf("clashes with another column named %q", name)
		case isKnown && (isLast || field.column != nil):
			return nestingClash(name)
		case len(parent.children) > 0 && parent.isArray != step.isItem:
			return nestingClash(parentName)
		case !isKnown:
			field = &csvField{name: []byte(step.name), index: step.index}
			parent.isArray = step.isItem
			parent.children = append(parent.children, field)
			t.byName[name] = field
		}
		if !step.isItem {
			path = append(path, step.name)
		}
		parent, parentName = field, name
	}
	parent.column = c
	c.path = strings.Join(path, ".")
	return nil
}

func (f *csvField) sortItems() {
	if f.isArray {
		slices.SortFunc(f.children, func(a, b *csvField) int { return cmp.Compare(a.index, b.index) })
	}
	for _, child := range f.children {
		child.sortItems()
	}
}
