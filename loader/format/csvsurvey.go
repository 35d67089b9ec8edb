package format

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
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

func surveyedRowOf(line int64, cells [][]byte) surveyedRow {
	row := surveyedRow{line: line}
	for _, cell := range cells {
		row.cells = append(row.cells, string(cell))
	}
	return row
}

// head returns the first whole lines of a table, and settles which byte ends them.
func head(w *window) []byte {
	for len(w.data) < surveyBytes && w.more() {
	}
	if bytes.IndexByte(w.data, '\r') >= 0 && bytes.Count(w.data, []byte("\n")) < bytes.Count(w.data, []byte("\r"))/2+1 {
		first := bytes.IndexAny(w.data, "\r\n")
		if w.data[first] == '\r' && !w.hasAt(first+1, "\n") && !w.hasAt(first+1, "\r\n") {
			w.newline = '\r'
		}
	}
	if end := bytes.LastIndexByte(w.data, w.newline); end >= 0 && w.err == nil {
		return w.data[:end]
	}
	return w.data
}

func takeSurvey(w *window, d dialect) survey {
	s := survey{dialect: d}
	s.padded = s.padded || d.delimiter != ' '
	cutter := rowCutter{window: &window{data: head(w), line: w.line, newline: w.newline, err: io.EOF}, dialect: s.dialect}
	widths := map[int]int{}
	for len(s.rows) < surveyRows {
		record, err := cutter.next()
		if err != nil {
			break
		}
		cells, _ := s.split(s.withoutMargin(record.Text), maxColumns, &Scratch{}) // a row that does not split has no cells
		s.rows = append(s.rows, surveyedRowOf(record.Line, cells))
		widths[len(cells)]++
		if len(cells) > 1 && widths[len(cells)] > s.agreeing {
			s.width, s.agreeing = len(cells), widths[len(cells)]
		}
	}
	return s
}

var (
	looksNumeric = regexp.MustCompile(`^[-+]?\.?[0-9]([0-9.,:/ T-]*|[0-9.]*[eE][-+][0-9]+)$`)
	plainFigure  = regexp.MustCompile(`^-?([0-9]+([.,][0-9]+)?|\.[0-9]+)([eE][-+][0-9]+)?$`)
	year         = regexp.MustCompile(`^(19|20)[0-9][0-9]$`)
)

func isName(cell string) bool { return !looksNumeric.MatchString(cell) }

// isFull reports whether a row has the table's width, with most of its cells filled. The first may be
// empty, as over a column of row labels.
func (s survey) isFull(row surveyedRow) bool {
	filled := 1 +
		len(slices.DeleteFunc(slices.Clone(row.cells[min(1, len(row.cells)):]), func(cell string) bool { return cell == "" }))
	return len(row.cells) >= s.width && 2*filled > s.width || filled == s.width
}

// against compares a row with the next. Names stand over figures; data has figures in both.
func (s survey) against(i int) (overFigures, isData bool) {
	if i+1 >= len(s.rows) {
		return false, false
	}
	return compareRows(s.rows[i].cells, s.rows[i+1].cells)
}

func compareRows(upper, lower []string) (overFigures, isData bool) {
	for k, cell := range upper {
		if k < len(lower) && looksNumeric.MatchString(lower[k]) {
			overFigures = overFigures || cell != "" && !looksNumeric.MatchString(cell)
			isData = isData || plainFigure.MatchString(cell) && !year.MatchString(cell)
		}
	}
	return overFigures, isData
}

// isLikeRowsBelow reports whether a row with no names over figures has a value that recurs in its column,
// or a code of the same pattern as the one below it.
func (s survey) isLikeRowsBelow(i int) bool {
	row := s.rows[i].cells
	for _, below := range s.rows[i+1:] {
		if overFigures, _ := compareRows(row, below.cells); overFigures || s.width < 2 {
			return false
		}
	}
	for n, below := range s.rows[i+1:] {
		for k, cell := range below.cells[:min(len(row), len(below.cells))] {
			isCode := n == 0 && twoDigits.MatchString(cell) && !year.MatchString(row[k]) && patternOf(cell) == patternOf(row[k])
			if len(cell) > 1 && (isCode || cell == row[k] && !s.isCheckbox(i, k)) && !slices.Equal(row, below.cells) {
				return true
			}
		}
	}
	return false
}

// isCheckbox reports whether a column is empty in some rows, and in the others repeats its name.
func (s survey) isCheckbox(header, column int) bool {
	hasEmpty := false
	for _, row := range s.rows[header+1:] {
		isEmpty := column >= len(row.cells) || row.cells[column] == ""
		if !isEmpty && row.cells[column] != s.rows[header].cells[column] {
			return false
		}
		hasEmpty = hasEmpty || isEmpty
	}
	return hasEmpty
}

var twoDigits = regexp.MustCompile(`[0-9].*[0-9]`)

// patternOf writes each digit as 9.
func patternOf(cell string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return '9'
		}
		return r
	}, cell)
}

// isAligned reports whether spaces part a table of figures.
func (o setup) isAligned(w *window) bool {
	o.Delimiter = spacesDelimiter
	s := o.bestSurvey(w, " ", false)
	if len(s.rows) < 3 || 10*s.agreeing < 9*len(s.rows) {
		return false
	}
	figures := slices.DeleteFunc(slices.Clone(s.rows[len(s.rows)/2].cells), func(cell string) bool {
		return !plainFigure.MatchString(cell)
	})
	return len(figures) > 1 && len(s.rows[0].cells) == s.width
}

// header returns the place of the row that names the columns. Rows before the first full one are
// passed over as titles only on evidence, as they could be a header above rows with too many cells.
func (s survey) header() int {
	if below := s.belowLabels(); below > 0 {
		return below
	}
	first := slices.IndexFunc(s.rows, s.isFull)
	if first <= 0 || 2*s.agreeing < len(s.rows)-first {
		return 0
	}
	title, candidate := s.rows[first-1], s.rows[first]
	overFigures, isData := s.against(first)
	isPadded := len(title.cells) == s.width && title.isTitle() // as a spreadsheet saves a title
	setOff := candidate.line > title.line+1 || isPadded
	isProse := first == 1 && len(title.cells) == 1 && strings.Count(title.cells[0], " ") > 1
	if isData || !overFigures && !setOff && !isProse {
		return 0
	}
	return first
}

// belowLabels returns the place of a header that an empty line sets off from lines such as "Customer:,Acme", or 0.
func (s survey) belowLabels() int {
	labels := 0
	for i, row := range s.rows {
		switch {
		case row.isTitle():
		case isLabelled(row):
			labels++
		case labels == 0 || !s.isFull(row) || !followsEmptyLine(row.line, s.rows[i-1].line, strings.Join(s.rows[i-1].cells, "")):
			return 0
		default:
			if overFigures, _ := s.against(i); overFigures || labels > 1 || s.width > 2 {
				return i
			}
			return 0
		}
	}
	return 0
}

// isTitle reports whether only the row's first cell is filled.
func (r surveyedRow) isTitle() bool { return len(r.cells) > 0 && strings.Join(r.cells[1:], "") == "" }

func isLabelled(row surveyedRow) bool {
	return len(row.cells) > 1 && strings.HasSuffix(row.cells[0], ":") &&
		!strings.HasSuffix(row.cells[1], ":") && strings.Join(row.cells[2:], "") == ""
}

// followsEmptyLine reports whether there is a gap between a line and the row above, whose text may have line breaks.
func followsEmptyLine(line, lineAbove int64, textAbove string) bool {
	return line > lineAbove+1+int64(strings.Count(textAbove, "\n"))
}

// bestSurvey prefers the delimiter that cuts the header, then the one that cuts most rows as it does that.
func (o setup) bestSurvey(w *window, candidates string, hasHeader bool) survey {
	var best survey
	bestScore := -1
	for _, delimiter := range []byte(candidates) {
		s := takeSurvey(w, o.dialectWith(delimiter, w.data))
		score := 0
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
func looksLikeTable(w *window, options setup) bool {
	head(w)
	below := rowCutter{window: &window{data: w.data, newline: w.newline, err: io.EOF}, comments: setup{}.commentRule()}
	if _, end, _ := below.leadingComments(); end < len(below.data) {
		w = &window{data: below.data[end:], line: 1, newline: w.newline, err: io.EOF}
	}
	s := options.bestSurvey(w, delimiters, true)
	return separatorLine.Match(w.data) || options.isAligned(w) ||
		s.width > 1 && 3*s.agreeing >= 2*len(s.rows) && len(s.rows[s.header()].cells) == s.width && !bytes.Contains(w.data,
			[]byte("\n{\""))
}
