package format

import (
	"bytes"
	"slices"
)

// nullMarkers are the cells that stand for an empty one.
type nullMarkers struct {
	everywhere []string
	longest    int  // of those
	usual      bool // the words below count too, where no word is a value
}

// usualNulls are what databases, R, Python and spreadsheets write for a number that is missing.
var usualNulls = []string{"NULL", "N/A", "NA", "NaN", "#N/A", "#DIV/0!",
	"#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"}

func (o Options) nullMarkers() nullMarkers {
	markers := nullMarkers{everywhere: slices.Clone(o.Null), usual: o.Null == nil}
	switch {
	case o.Quoting == QuotingBackslash:
		markers.everywhere = append(markers.everywhere, escapedNull)
	case markers.usual:
		markers.everywhere = []string{`\N`}
	}
	for _, marker := range markers.everywhere {
		markers.longest = max(markers.longest, len(marker))
	}
	return markers
}

// inText reports whether a cell is empty in a column of any type.
func (m *nullMarkers) inText(cell []byte) bool {
	for _, marker := range m.everywhere {
		if string(cell) == marker {
			return true
		}
	}
	return false
}

// isText reports whether a cell of a column of text is filled.
func (m *nullMarkers) isText(cell []byte) bool {
	return len(cell) > m.longest || len(cell) > 0 && !m.inText(cell)
}

// inNumbers reports whether a cell is empty in a column of which no word is a value.
func (m *nullMarkers) inNumbers(cell []byte) bool {
	cell = trimPadding(cell)
	if m.inText(cell) {
		return true
	}
	return m.usual && len(cell) > 1 && (cell[0]|0x20 == 'n' || cell[0] == '#') &&
		slices.ContainsFunc(usualNulls, func(marker string) bool { return bytes.EqualFold(cell, []byte(marker)) })
}

func trimPadding(cell []byte) []byte {
	if len(cell) > 0 && cell[0] > ' ' && cell[len(cell)-1] > ' ' && cell[0] < 0x80 && cell[len(cell)-1] < 0x80 {
		return cell
	}
	return bytes.TrimSpace(cell)
}
