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

var looksNumeric = regexp.MustCompile(`^[-+]?[0-9][0-9.,:/ T-]*$`)

func (row surveyedRow) filled() int {
	return len(slices.DeleteFunc(slices.Clone(row.cells), func(cell string) bool { return cell == "" }))
}

// header returns the row that names the columns. Rows above it are titles: far emptier than the
// table, or set off from it by an empty line.
func (s survey) header() surveyedRow {
	for i, row := range s.rows {
		isTitle := s.width > 1 && row.filled() <= 1 && (len(row.cells) < 2 || row.cells[0] != "") ||
			row.filled() < s.width && i+1 < len(s.rows) && s.rows[i+1].line > row.line+1 && s.rows[i+1].filled() > row.filled() ||
			2*row.filled() <= s.width && row.filled() <= 2 && (i > 0 || len(row.cells) < s.width)
		if !isTitle {
			if i > 0 && (slices.ContainsFunc(row.cells, looksNumeric.MatchString) || 2*s.agreeing < len(s.rows)-i) {
				break // that is data, so the first row was no title
			}
			return row
		}
	}
	return s.rows[0]
}

// bestSurvey prefers the delimiter that cuts the header, then the one that cuts most rows as it does that.
func bestSurvey(w *window, candidates string, hasHeader bool) survey {
	var best survey
	bestScore := -1
	for _, delimiter := range []byte(candidates) {
		s, score := takeSurvey(w, delimiter), 0
		width := s.width
		if hasHeader && len(s.rows) > 0 {
			width = len(s.header().cells)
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
		s.width > 1 && 3*s.agreeing >= 2*len(s.rows) && len(s.header().cells) == s.width && !bytes.Contains(w.data, []byte("\n{\""))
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
	s := bestSurvey(w, candidates, names == nil)
	r.rows.dialect = dialect{delimiter: s.delimiter}
	r.layout = Layout{
		Description: fmt.Sprintf("CSV separated by %q", s.delimiter), Meaning: []byte{s.delimiter},
		Extension: ".csv", Head: byteOrderMark(r.options), Separator: "\n", Tail: "\n",
	}
	if s.delimiter == '\t' {
		r.layout.Description, r.layout.Extension = "TSV", ".tsv"
	}
	if names == nil {
		headerLine := w.line
		if len(s.rows) > 0 && r.options.HeaderLine == 0 {
			headerLine = s.header().line
		}
		var err error
		if names, err = r.readNames(headerLine); err != nil {
			return err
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
	if r.options.HeaderLine == 0 && !slices.ContainsFunc(names, func(name string) bool { return !looksNumeric.MatchString(name) }) {
		return nil, fmt.Errorf("line %d holds only numbers, so the file seems to have no header; name the columns with --fields, or give --header-line %[1]d", header.Line)
	}
	r.layout.Meaning = []byte(strings.Join(names, delimiter))
	r.layout.Head += strings.Repeat("\n", max(r.options.HeaderLine-1, 0)) + string(header.Text) + "\n"
	return names, nil
}
