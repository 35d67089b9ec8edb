package format

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/convert"
	"github.com/docload/docload/loader/document"
)

type column struct {
	name     string
	position int
	unnamed  bool
	declared *convert.Type // by a typed header; a cell that does not fit is a reject
	inferred string        // otherwise; a cell that does not fit stays text
	mark     byte          // the decimal mark of an inferred double
}

// csvField is a column, or an object of the columns whose names begin alike.
type csvField struct {
	name     []byte
	column   *column
	children []*csvField
}

var typedHeader = regexp.MustCompile(`^(.+)\.(auto|binary|boolean|date|date_go|date_ms|date_oracle|decimal|double|int32|int64|string)\((.*)\)$`)

func (r *csvReader) defineColumns(names []string) error {
	if len(names) > maxColumns {
		return fmt.Errorf("the header has more than %d columns; check --delimiter and --format", maxColumns)
	}
	root := &csvField{}
	byPath := map[string]*csvField{}
	for i, name := range names {
		c := &column{name: name, position: i, unnamed: name == ""}
		if c.unnamed {
			c.name = fmt.Sprintf("column%d", i+1)
		}
		if parts := typedHeader.FindStringSubmatch(name); parts != nil {
			if c.name = parts[1]; parts[2] != "auto" {
				declared, err := convert.ParseHeaderType(parts[2], parts[3])
				if err != nil {
					return fmt.Errorf("the header: column %q: %w", name, err)
				}
				c.declared = new(declared.WithDecimalMark(r.options.DecimalMark))
			}
		}
		if err := nest(root, byPath, c); err != nil {
			return fmt.Errorf("the header: column %d, %q, %w; rename it, or name the columns with --fields and --header-line", i+1, name, err)
		}
		r.columns = append(r.columns, c)
	}
	r.fields = root.children
	return nil
}

// nest puts a column in the tree. A name such as "No." or "Amt. due" is prose, not a path.
func nest(parent *csvField, byPath map[string]*csvField, c *column) error {
	steps := strings.Split(c.name, ".")
	if slices.ContainsFunc(steps, func(step string) bool { return step == "" || step != strings.TrimSpace(step) }) {
		steps = []string{c.name}
	}
	if strings.ContainsRune(c.name, 0) || len(steps) > document.MaxDepth {
		return fmt.Errorf("holds a NUL character or more than %d dots", document.MaxDepth)
	}
	length := -1
	for i, step := range steps {
		length += len(step) + 1
		field, known := byPath[c.name[:length]]
		if known && (field.column != nil || i == len(steps)-1) {
			return fmt.Errorf("clashes with another column named %q", c.name[:length])
		}
		if !known {
			field = &csvField{name: []byte(step)}
			parent.children, byPath[c.name[:length]] = append(parent.children, field), field
		}
		parent = field
	}
	parent.column = c
	return nil
}

// appendFields appends the object that some fields of a row make.
func (r *csvReader) appendFields(dst []byte, fields []*csvField, cells [][]byte, scratch *Scratch) (_ []byte, err error) {
	dst, start := document.Open(dst)
	for _, field := range fields {
		header := len(dst)
		dst = document.AppendHeader(dst, 0, field.name)
		var kind bsoncore.Type // 0 leaves the field out
		switch c := field.column; {
		case c == nil:
			object := len(dst)
			if dst, err = r.appendFields(dst, field.children, cells, scratch); len(dst)-object > bsoncore.EmptyDocumentLength {
				kind = bsoncore.TypeEmbeddedDocument
			}
		case c.position < len(cells) && len(cells[c.position]) > 0:
			dst, kind, err = c.appendCell(dst, cells[c.position], scratch)
		case c.unnamed:
		case r.options.Empty == EmptyNull:
			kind = bsoncore.TypeNull
		case r.options.Empty == EmptyText:
			dst, kind = document.AppendText(dst, nil), bsoncore.TypeString
		}
		if err != nil {
			return dst, err
		}
		if dst[header] = byte(kind); kind == 0 {
			dst = dst[:header]
		}
	}
	return document.Close(dst, start), nil
}

func (c *column) appendCell(dst, cell []byte, scratch *Scratch) ([]byte, bsoncore.Type, error) {
	if c.declared != nil {
		dst, kind, err := scratch.converter.AppendText(dst, *c.declared, cell, c.name)
		if err != nil {
			err = document.Under(c.name, err)
		}
		return dst, kind, err
	}
	if c.inferred != typeString {
		if out, kind, fits := appendInferred(dst, cell, c.inferred, c.mark); fits {
			return out, kind, nil
		}
		scratch.Values.Warnings.Add(c.name, "the cell does not fit the column's inferred type, "+c.inferred+", and stays text; choose a type with --type", 1)
	}
	return document.AppendText(dst, cell), bsoncore.TypeString, nil
}
