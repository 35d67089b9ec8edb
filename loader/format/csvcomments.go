package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/docload/docload/internal/usage"
)

// NoComments is the Options.Comment that makes a row of every line.
const NoComments = "none"

// commentRule says which lines are comments. The zero value says that none is.
type commentRule struct {
	prefix string
	// isGuessed says that a row may begin with the prefix too, as #FF0000,red does.
	isGuessed bool
	leadsFile bool // comments stand above the table
}

func (o setup) commentRule() commentRule {
	switch {
	case o.Comment == NoComments, o.Comment == "" && (o.Verbatim || o.IsRejects):
		return commentRule{}
	case o.Comment == "":
		return commentRule{prefix: "#", isGuessed: true}
	}
	return commentRule{prefix: o.Comment}
}

// commentLine is a line that begins with the prefix.
type commentLine struct {
	start    int
	text     []byte
	isSpaced bool // as prose is, and a value is not
}

// overflowCell begins a row whose first number was too wide for its spreadsheet's column.
var overflowCell = regexp.MustCompile(`^#+[,;\t|]+[^,;\t|]`)

// commentAt returns the line at an offset if it begins with the prefix, which a spreadsheet may have quoted.
func (c *rowCutter) commentAt(at int) (_ commentLine, end int, found bool) {
	prefix, mark := c.comments.prefix, at
	if prefix != "" && c.data[at] == '"' {
		mark++
	}
	if prefix == "" || !c.hasAt(mark, prefix) {
		return commentLine{}, 0, false
	}
	end = c.find(at, c.newline)
	if end < 0 {
		end = len(c.data)
	}
	text := bytes.TrimRight(c.data[at:end], "\r")
	rest := text[min(mark-at+len(prefix), len(text)):]
	isSpaced := len(rest) == 0 || rest[0] == ' ' || rest[0] == prefix[0] && !overflowCell.Match(text)
	return commentLine{start: at, text: bytes.Clone(text), isSpaced: isSpaced}, min(end+1, len(c.data)), !c.full()
}

var errMayBeComment = errors.New("the row may be a comment; give --comment '#' if it is one, or --comment none if it is a record")

// skipComment consumes the next line of the table if it is a comment. If it may as well be a row, it
// stays, and the error says so.
func (c *rowCutter) skipComment() (isSkipped bool, doubt error) {
	line, end, found := c.commentAt(0)
	if !found || line.text[0] == '"' {
		return false, nil
	}
	if c.comments.isGuessed {
		if isComment, doubt := c.judgeComment(line); !isComment {
			return false, doubt
		}
	}
	c.skip(end)
	return true, nil
}

// judgeComment takes a line of the table's width for a comment only if it is prose, or on two signs.
func (c *rowCutter) judgeComment(line commentLine) (isComment bool, doubt error) {
	cells, err := c.split(line.text, maxColumns, &Scratch{})
	leadsFile := c.comments.leadsFile
	switch {
	case !line.isSpaced:
		return len(cells) == 1 && c.width > 1 && (leadsFile || bytes.IndexByte(line.text, ' ') >= 0), nil
	case err != nil, c.width == 1 && len(cells) == 1:
		return leadsFile, nil
	case len(cells) != c.width, !c.padded && isProse(line.text, c.delimiter):
		return true, nil
	}
	isPadded := len(bytes.Join(cells[1:], nil)) == 0 // as a spreadsheet saves a comment
	if leadsFile != isPadded {
		return false, errMayBeComment
	}
	return leadsFile, nil
}

// isProse reports whether a space follows each delimiter.
func isProse(text []byte, delimiter byte) bool {
	return bytes.Count(text, []byte{delimiter}) == bytes.Count(text, []byte{delimiter, ' '})
}

// isRemark reports whether a line can be no row of any table.
func (l commentLine) isRemark() bool {
	return l.isSpaced || !bytes.ContainsAny(l.text, delimiters) && bytes.ContainsAny(l.text, " =:")
}

// leadingComments returns the last few of the lines at the start that begin with the prefix, and the
// offset past them. It consumes those before, so there may be any number.
func (c *rowCutter) leadingComments() (lines []commentLine, end, consumed int) {
	for c.has(end) {
		line, next, found := c.commentAt(end)
		switch blank := c.lineEnd(end); {
		case found && len(lines) > 0 && (lines[len(lines)-1].isRemark() || !c.comments.isGuessed):
			consumed += len(lines)
			c.skip(end)
			line.start = 0
			lines = lines[:0]
			end = next - end
			lines = append(lines, line)
		case found && end < surveyBytes:
			lines = append(lines, line)
			end = next
		case !found && len(lines) > 0 && len(bytes.Trim(c.data[end:blank], spaces+delimiters)) == 0 && end < surveyBytes:
			end = min(blank+1, len(c.data))
		default:
			return lines, end, consumed
		}
	}
	return lines, end, consumed
}

// skipLeadingComments consumes the comments above a table, and reports whether the next line is one
// that names the columns.
func (r *csvReader) skipLeadingComments(candidates string, hasHeader bool) (namesColumns bool, err error) {
	c := &r.rows
	lines, end, count := c.leadingComments()
	if len(lines) == 0 {
		return false, nil
	}
	first := len(lines) // that is a part of the table
	if c.comments.isGuessed {
		if first, err = r.firstOfTable(lines, end, candidates, hasHeader); err != nil {
			return false, err
		}
	}
	if first < len(lines) {
		end = lines[first].start
	}
	c.skip(end)
	count += first
	if count > 0 {
		c.comments.leadsFile = true
		r.layout.note("the lines before line %d are comments, and are passed over; --comment none overrules that", c.line)
	}
	return count > 0 && first == len(lines)-1 && hasHeader, nil
}

// firstOfTable returns which of the lines that begin with # is the first to belong to the table below them.
func (r *csvReader) firstOfTable(lines []commentLine, end int, candidates string, hasHeader bool) (int, error) {
	w := r.rows.window
	w.has(end + surveyBytes)
	last := lines[len(lines)-1]
	from := end
	if _, _, goesOn := r.rows.commentAt(min(end, len(w.data)-1)); goesOn || end == len(w.data) { // every row begins so
		from = last.start
	}
	surveyFrom := func(at int, candidates string) survey {
		return r.options.bestSurvey(&window{
			data:    w.data[at:],
			line:    w.line + int64(bytes.Count(w.data[:at], []byte{w.newline})),
			newline: w.newline,
			err:     io.EOF,
		}, candidates, false)
	}
	table := surveyFrom(from, candidates)
	isRow := func(line commentLine) bool {
		cells, _ := table.split(line.text, maxColumns, &Scratch{})
		row := surveyedRowOf(0, cells)
		if table.width <= 1 {
			return !line.isSpaced && bytes.IndexByte(line.text, ' ') < 0
		}
		mayHaveMoreCells := !line.isSpaced // as a header has over rows that leave their last cells out
		return (len(cells) == table.width || len(cells) > table.width && mayHaveMoreCells) && table.isFull(row)
	}
	first := len(lines)
	for first > 0 && !lines[first-1].isSpaced && isRow(lines[first-1]) {
		first--
	}
	if cells, _ := table.split(r.rows.uncommented(last.text), maxColumns, &Scratch{}); !hasHeader && last.isSpaced &&
		isRow(last) && !isProse(last.text, table.delimiter) && slices.ContainsFunc(cells, isFigure) {
		return 0, usage.Ask("the lines that begin with # may be comments, or records",
			usage.Choice{Flag: "--comment '#'", Effect: "they are comments"},
			usage.Choice{Flag: "--comment " + NoComments, Effect: "they are records"})
	}
	if !hasHeader || first < len(lines)-1 || !isRow(last) {
		return first, nil
	}
	s := surveyFrom(last.start, string(table.delimiter))
	if len(s.rows) < 2 || last.isSpaced && s.rows[1].line > s.rows[0].line+1 { // an empty line sets prose off
		return first, nil
	}
	lastOverFigures, _ := s.against(0)
	nextOverFigures, nextIsData := s.against(1)
	switch {
	case nextOverFigures && !nextIsData && (last.isSpaced || len(lines) > 1 || !lastOverFigures):
		return len(lines), nil
	case lastOverFigures, !last.isSpaced, !slices.ContainsFunc(s.rows[1].cells, isName):
		return len(lines) - 1, nil
	}
	return 0, usage.Ask(fmt.Sprintf("line %d may be a comment, or the header", s.rows[0].line),
		usage.Choice{
			Flag:   "--comment '#'",
			Effect: fmt.Sprintf("it is a comment, and line %d names the columns", s.rows[1].line),
		},
		usage.Choice{Flag: fmt.Sprint("--header-line ", s.rows[0].line), Effect: "it names the columns"})
}

// uncommented returns a header that stands among comments without their prefix.
func (c *rowCutter) uncommented(header []byte) []byte {
	rest, hasPrefix := bytes.CutPrefix(header, []byte(c.comments.prefix))
	rest = bytes.TrimLeft(rest, " ")
	if !hasPrefix || len(rest) == 0 || rest[0] == c.delimiter { // then # is a column's whole name
		return header
	}
	return rest
}
