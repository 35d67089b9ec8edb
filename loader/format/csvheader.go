package format

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/document"
)

var separatorLine = regexp.MustCompile(`^"?(?i:sep)=([\t -~])"?[,;]*(\r\n|\r|\n)`)

// readHeader settles the dialect and the columns, and consumes all that comes before the data. It returns
// the header's text, if there is one.
func (r *csvReader) readHeader(candidates string) (header []byte, err error) {
	w, options := r.rows.window, r.options
	head(w)
	if found := separatorLine.FindSubmatch(w.data); found != nil {
		candidates = string(found[1])
		w.skip(len(found[0]))
	}
	if options.Delimiter != "" {
		candidates = string(options.delimiter())
	}
	hasHeader := options.Fields == nil || options.HeaderLine > 0
	var isComment bool // the header is written as one
	if options.HeaderLine > 0 {
		isComment, err = r.skipToHeaderLine()
	} else {
		isComment, err = r.skipLeadingComments(candidates, hasHeader)
	}
	if err != nil {
		return nil, err
	}
	s := options.bestSurvey(w, candidates, hasHeader)
	r.adoptDelimiter(s.delimiter)
	if !hasHeader {
		return nil, r.defineColumns(options.Fields)
	}
	headerLine := w.line
	if len(s.rows) > 0 && len(s.rows[s.header()].cells) == 1 &&
		options.HeaderLine == 0 && len(candidates) > 1 && !options.Verbatim {
		if err := r.askAboutOneColumn(s.rows[0].line); err != nil {
			return nil, err
		}
	}
	if len(s.rows) > 0 && options.HeaderLine == 0 && !isComment && !options.IsRejects { // rejects are saved with no titles
		if headerLine, err = r.findHeader(s); err != nil {
			return nil, err
		}
	}
	header, names, err := r.readNames(headerLine, isComment)
	if err != nil {
		return nil, err
	}
	if options.Fields != nil {
		names = options.Fields
	}
	return header, r.defineColumns(names)
}

// skipToHeaderLine reports whether the line before it is a comment.
func (r *csvReader) skipToHeaderLine() (followsComment bool, err error) {
	w := r.rows.window
	for w.line < int64(r.options.HeaderLine) && w.has(0) {
		_, _, followsComment = r.rows.commentAt(0)
		if _, err := w.restOfLine(); err != nil {
			return false, err
		}
		w.skip(min(1, len(w.data)))
	}
	return followsComment, nil
}

func (r *csvReader) adoptDelimiter(delimiter byte) {
	r.rows.dialect = r.options.dialectWith(delimiter, head(r.rows.window))
	layout := &r.layout
	layout.Description = fmt.Sprintf("CSV separated by %q", delimiter)
	layout.Extension = ".csv"
	if delimiter == '\t' {
		layout.Description, layout.Extension = "TSV", ".tsv"
	}
	layout.delimiter = delimiter
	layout.Preamble = []byte{delimiter}
	layout.Head = r.options.byteOrderMark()
	layout.Separator = "\n"
	layout.Tail = "\n"
}

// askAboutOneColumn returns a question if a header of one cell may be a title, or spaces may part the cells.
func (r *csvReader) askAboutOneColumn(line int64) error {
	w := r.rows.window
	asItIs := usage.Choice{Flag: fmt.Sprint("--header-line ", line), Effect: "it names the file's one column"}
	if r.options.isAligned(w) {
		return usage.Ask("spaces seem to part the cells",
			usage.Choice{Flag: "--delimiter " + spacesDelimiter, Effect: "they do"}, asItIs)
	}
	below := r.options.bestSurvey(w, ";\t,", false)
	first := slices.IndexFunc(below.rows, func(row surveyedRow) bool { return len(row.cells) == below.width })
	mayBeProse := below.delimiter == ',' && below.width < 3 // as in Smith, John
	if below.agreeing < 2 || 2*below.agreeing < len(below.rows)-first || mayBeProse {
		return nil
	}
	return usage.Ask(fmt.Sprintf("line %d has one cell, and lines below it have more", line),
		usage.Choice{
			Flag:   fmt.Sprint("--header-line ", below.rows[first].line),
			Effect: "that line names the columns, and those above it are titles",
		}, asItIs)
}

// findHeader returns the line that names the columns, or asks if there seems to be none.
func (r *csvReader) findHeader(s survey) (int64, error) {
	at := s.header()
	row := s.rows[at]
	found := "holds numbers"
	switch _, isData := s.against(at); {
	case isData, len(row.cells) > 0 && !slices.ContainsFunc(row.cells, isName):
	case s.isLikeRowsBelow(at) && !r.options.Verbatim:
		found = "has values like those below it"
	default:
		return row.line, nil
	}
	fields := usage.Choice{
		Flag:   "--fields NAMES",
		Effect: fmt.Sprintf("it is a record; give a name for each cell, %d in all", len(row.cells)),
	}
	if r.options.Quoting == "" && showsEscapedNull(head(r.rows.window)) {
		fields.Flag += " --quoting backslash"
	}
	return 0, usage.Ask(fmt.Sprintf("line %d %s, so the file seems to have no header", row.line, found),
		fields, usage.Choice{Flag: fmt.Sprint("--header-line ", row.line), Effect: "it names the columns"})
}

// readNames consumes the titles and the header.
func (r *csvReader) readNames(headerLine int64, isComment bool) (text []byte, names []string, err error) {
	comments := r.rows.comments
	r.rows.comments = commentRule{} // the header may look like one
	header, err := r.rows.next()
	for ; err == nil && header.Line < headerLine; header, err = r.rows.next() {
		r.layout.note("line %d is taken for a title; if it is the header, give --header-line %[1]d", header.Line)
	}
	r.rows.comments = comments
	if err != nil {
		return nil, nil, err
	}
	text = bytes.Clone(header.Text)
	if isComment {
		text = r.rows.uncommented(text)
	}
	delimiter := string(r.rows.delimiter)
	r.rows.padded = r.rows.padded ||
		delimiter != " " && !r.options.isSheet && bytes.Contains(text, []byte(delimiter)) && isProse(text, r.rows.delimiter)
	cells, err := r.rows.split(text, maxColumns, &Scratch{})
	if !utf8.Valid(text) {
		err = document.ErrNotUTF8
	}
	if err = cmp.Or(header.Err, err); err != nil {
		return nil, nil, fmt.Errorf("line %d: the header: %w", header.Line, err)
	}
	for _, cell := range cells {
		names = append(names, strings.TrimSpace(strings.ReplaceAll(sheetName(string(cell)), escapedNull, "")))
	}
	r.layout.Preamble = []byte(strings.Join(names, delimiter))
	r.layout.Head += strings.Repeat("\n", max(r.options.HeaderLine-1, 0)) + string(text) + "\n"
	return text, names, nil
}
