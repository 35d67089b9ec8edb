package format

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/docload/docload/loader/document"
)

const (
	delimiters = ",;\t|"
	maxColumns = 100_000
	// The dialect and the header are told from this many rows.
	surveyRows  = 30
	surveyBytes = 256 << 10
)

// survey is the start of a table, as one delimiter would cut it.
type survey struct {
	dialect
	rows     []surveyedRow
	width    int // the commonest number of cells
	agreeing int // how many rows have that many
}

type surveyedRow struct {
	line  int64
	cells []string
}

// head returns the first whole lines of a table, and settles which byte ends them.
func head(w *window) []byte {
	for len(w.data) < surveyBytes && w.more() {
	}
	if bytes.IndexByte(w.data, '\r') >= 0 && bytes.Count(w.data, []byte("\n")) < bytes.Count(w.data, []byte("\r"))/2+1 {
		if first := bytes.IndexAny(w.data, "\r\n"); w.data[first] == '\r' && !w.hasAt(first+1, "\n") && !w.hasAt(first+1, "\r\n") {
			w.newline = '\r'
		}
	}
	if end := bytes.LastIndexByte(w.data, w.newline); end >= 0 && w.err == nil {
		return w.data[:end]
	}
	return w.data
}

func takeSurvey(w *window, delimiter byte) survey {
	s := survey{dialect: dialect{delimiter: delimiter, padded: delimiter != ' '}}
	cutter := rowCutter{window: &window{data: head(w), line: w.line, newline: w.newline, err: io.EOF}, dialect: s.dialect}
	widths := map[int]int{}
	for len(s.rows) < surveyRows {
		record, err := cutter.next()
		if err != nil {
			break
		}
		cells, _ := s.split(record.Text, maxColumns, &Scratch{}) // a row that does not split has no cells
		row := surveyedRow{line: record.Line}
		for _, cell := range cells {
			row.cells = append(row.cells, string(cell))
		}
		s.rows = append(s.rows, row)
		if widths[len(cells)]++; len(cells) > 1 && widths[len(cells)] > s.agreeing {
			s.width, s.agreeing = len(cells), widths[len(cells)]
		}
	}
	return s
}

var (
	looksNumeric = regexp.MustCompile(`^[-+]?[0-9][0-9.,:/ T-]*$`)
	plainFigure  = regexp.MustCompile(`^-?[0-9]+([.,][0-9]+)?$`)
	year         = regexp.MustCompile(`^(19|20)[0-9][0-9]$`)
)

// isFull reports whether a row has the table's width, with most of its cells filled. The first may be
// empty, as over a column of row labels.
func (s survey) isFull(row surveyedRow) bool {
	filled := 1 + len(slices.DeleteFunc(slices.Clone(row.cells[min(1, len(row.cells)):]), func(cell string) bool { return cell == "" }))
	return len(row.cells) >= s.width && 2*filled > s.width || filled == s.width
}

// against compares a row with the next. Names stand over figures; data has figures in both.
func (s survey) against(i int) (overFigures, isData bool) {
	for k, cell := range s.rows[i].cells {
		if i+1 < len(s.rows) && k < len(s.rows[i+1].cells) && looksNumeric.MatchString(s.rows[i+1].cells[k]) {
			overFigures = overFigures || cell != "" && !looksNumeric.MatchString(cell)
			isData = isData || plainFigure.MatchString(cell) && !year.MatchString(cell)
		}
	}
	return overFigures, isData
}

// header returns the place of the row that names the columns. Rows before the first full one are
// passed over as titles only on evidence, as they could be a header above rows with too many cells.
func (s survey) header() int {
	first := slices.IndexFunc(s.rows, s.isFull)
	if first <= 0 || 2*s.agreeing < len(s.rows)-first {
		return 0
	}
	title, candidate := s.rows[first-1], s.rows[first]
	overFigures, isData := s.against(first)
	isPadded := len(title.cells) == s.width && strings.Join(title.cells[1:], "") == "" // as a spreadsheet saves a title
	setOff := candidate.line > title.line+1 || isPadded
	isProse := first == 1 && len(title.cells) == 1 && strings.Count(title.cells[0], " ") > 1
	if isData || !overFigures && !setOff && !isProse {
		return 0
	}
	return first
}

// bestSurvey prefers the delimiter that cuts the header, then the one that cuts most rows as it does that.
func bestSurvey(w *window, candidates string, hasHeader bool) survey {
	var best survey
	bestScore := -1
	for _, delimiter := range []byte(candidates) {
		s, score := takeSurvey(w, delimiter), 0
		width := s.width
		if hasHeader && len(s.rows) > 0 {
			width = len(s.rows[s.header()].cells)
		}
		if width > 1 {
			score = min(width, maxColumns)
			for _, row := range s.rows {
				if len(row.cells) == width {
					score += maxColumns
				}
			}
		}
		if score > bestScore {
			best, bestScore = s, score
		}
	}
	return best
}

// looksLikeTable reports whether a file of no known name is surely a table.
func looksLikeTable(w *window) bool {
	s := bestSurvey(w, delimiters, true)
	return separatorLine.Match(w.data) ||
		s.width > 1 && 3*s.agreeing >= 2*len(s.rows) && len(s.rows[s.header()].cells) == s.width && !bytes.Contains(w.data, []byte("\n{\""))
}

var separatorLine = regexp.MustCompile(`^"?(?i:sep)=([\t -~])"?[,;]*(\r\n|\r|\n)`)

// readHeader settles the dialect and the columns, and consumes all that comes before the data.
func (r *csvReader) readHeader(candidates string) error {
	w := r.rows.window
	head(w)
	if found := separatorLine.FindSubmatch(w.data); found != nil {
		candidates = string(found[1])
		w.skip(len(found[0]))
	}
	if r.options.Delimiter != "" {
		candidates = string(r.options.delimiter())
	}
	for w.line < int64(r.options.HeaderLine) && w.has(0) {
		if _, err := w.restOfLine(); err != nil {
			return err
		}
		w.skip(min(1, len(w.data)))
	}
	names := r.options.Fields
	hasHeader := names == nil || r.options.HeaderLine > 0
	s := bestSurvey(w, candidates, hasHeader)
	r.rows.dialect = dialect{delimiter: s.delimiter}
	r.layout = Layout{
		Description: fmt.Sprintf("CSV separated by %q", s.delimiter), Preamble: []byte{s.delimiter},
		Extension: ".csv", Head: r.options.byteOrderMark(), Separator: "\n", Tail: "\n",
	}
	if s.delimiter == '\t' {
		r.layout.Description, r.layout.Extension = "TSV", ".tsv"
	}
	if !hasHeader {
		return r.defineColumns(names)
	}
	headerLine := w.line
	if len(s.rows) > 0 && r.options.HeaderLine == 0 {
		headerLine = s.rows[s.header()].line
		isName := func(cell string) bool { return !looksNumeric.MatchString(cell) }
		if _, isData := s.against(s.header()); isData || !slices.ContainsFunc(s.rows[s.header()].cells, isName) && len(s.rows[s.header()].cells) > 0 {
			return fmt.Errorf("line %d holds numbers, so the file seems to have no header; name the columns with --fields, or give --header-line %[1]d", headerLine)
		}
	}
	written, err := r.readNames(headerLine)
	if err != nil {
		return err
	}
	if names == nil {
		names = written
	}
	if len(names) == 1 && r.options.HeaderLine == 0 && len(candidates) > 1 {
		if other := bestSurvey(w, ";\t", false); other.agreeing > 1 && other.agreeing == len(other.rows) {
			r.layout.Notes = append(r.layout.Notes, fmt.Sprintf("it is read as one column; if line %d is a title, give --header-line %d", headerLine, other.rows[0].line))
		}
	}
	return r.defineColumns(names)
}

func (r *csvReader) readNames(headerLine int64) ([]string, error) {
	header, err := r.rows.next()
	for ; err == nil && header.Line < headerLine; header, err = r.rows.next() {
		r.layout.Notes = append(r.layout.Notes, fmt.Sprintf("line %d is taken for a title; if it is the header, give --header-line %[1]d", header.Line))
	}
	if err != nil {
		return nil, err
	}
	delimiter := string(r.rows.delimiter)
	r.rows.padded = delimiter != " " && bytes.Contains(header.Text, []byte(delimiter)) &&
		bytes.Count(header.Text, []byte(delimiter)) == bytes.Count(header.Text, []byte(delimiter+" "))
	cells, err := r.rows.split(header.Text, maxColumns, &Scratch{})
	if !utf8.Valid(header.Text) {
		err = document.ErrNotUTF8
	}
	if err = cmp.Or(header.Err, err); err != nil {
		return nil, fmt.Errorf("line %d: the header: %w", header.Line, err)
	}
	var names []string
	for _, cell := range cells {
		names = append(names, strings.TrimSpace(string(cell)))
	}
	r.layout.Preamble = []byte(strings.Join(names, delimiter))
	r.layout.Head += strings.Repeat("\n", max(r.options.HeaderLine-1, 0)) + string(header.Text) + "\n"
	return names, nil
}
