package xlsx

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/docload/docload/loader/format"
)

// numberKind is what a cell's number stands for, which only its style tells.
type numberKind uint8

const (
	plainNumber numberKind = iota
	date
	clock // a time of day
	duration
)

// readStyles returns the kind for each of the cells' styles.
func (w *workbook) readStyles() (kinds []numberKind, err error) {
	if w.styles == "" {
		return nil, nil
	}
	custom := map[string]string{}
	var section string
	err = w.eachTag(w.styles, func(tag *format.XMLTokens) {
		switch {
		case tag.Is("numFmts"), tag.Is("cellXfs"):
			section = string(tag.Name)
		case tag.Closes("numFmts"), tag.Closes("cellXfs"):
			section = ""
		case tag.Is("numFmt") && section == "numFmts":
			custom[tag.Attribute("numFmtId")] = tag.Attribute("formatCode")
		case tag.Is("xf") && section == "cellXfs":
			kinds = append(kinds, kindOf(tag.Attribute("numFmtId"), custom))
		}
	})
	return kinds, err
}

var (
	// decoration is what a format shows as it is, and its colours, conditions and locales.
	decoration = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[-+]`)
	digitPlace = regexp.MustCompile(`#|(^|[^s.,0])[.,]?0`) // but not in the fraction of a second
	elapsed    = regexp.MustCompile(`\[(h+|m+|s+)\]`)
)

func kindOf(id string, custom map[string]string) numberKind {
	code, isCustom := custom[id]
	if !isCustom {
		return builtInKind(id)
	}
	code = strings.ToLower(code)
	parts, _, _ := strings.Cut(decoration.ReplaceAllString(code, ""), ";") // the rest is for zero, text and the like
	switch {
	case elapsed.MatchString(code):
		return duration
	case digitPlace.MatchString(parts) && !strings.Contains(parts, "yy") && !strings.Contains(parts, "dd"):
	case strings.ContainsAny(parts, "dy"):
		return date
	case strings.ContainsAny(parts, "hs"):
		return clock
	case strings.Contains(parts, "m"):
		return date
	}
	return plainNumber
}

// builtInKind follows ECMA-376, 18.8.30, with its East Asian and Thai formats.
func builtInKind(id string) numberKind {
	switch n, _ := strconv.Atoi(id); {
	case n == 46, n == 79:
		return duration
	case 18 <= n && n <= 21, n == 32, n == 33, 45 <= n && n <= 47, n == 75, n == 76, 78 <= n && n <= 80:
		return clock
	case 14 <= n && n <= 22, 27 <= n && n <= 36, 50 <= n && n <= 58, 71 <= n && n <= 81:
		return date
	}
	return plainNumber
}

const millisecondsPerDay = 24 * 60 * 60 * 1000

// appendNumber leaves a number as it is if no calendar has that day.
func (w *workbook) appendNumber(dst []byte, number float64, kind numberKind) []byte {
	const beyondAnyDate, leapDayOf1900 = 3e6, 60 // that day never was, though Excel counts it
	if kind == plainNumber || math.Abs(number) > beyondAnyDate {
		return format.AppendNumberCell(dst, number)
	}
	milliseconds := int64(math.Round(number * millisecondsPerDay))
	const longestDuration = 3650 // in days. More is a date, of which the format shows only the time
	if kind == duration || kind == clock && number < longestDuration {
		return format.AppendTextCell(dst, clockText(milliseconds))
	}
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	switch {
	case w.is1904:
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	case number >= 1 && number < leapDayOf1900:
		epoch = epoch.AddDate(0, 0, 1)
	}
	t := time.UnixMilli(epoch.UnixMilli() + milliseconds).UTC()
	if t.Year() < 1 || t.Year() > 9999 {
		return format.AppendNumberCell(dst, number)
	}
	return format.AppendTimeCell(dst, t)
}

// clockText has as many hours as there are.
func clockText(milliseconds int64) (text []byte) {
	if milliseconds < 0 {
		text = append(text, '-')
		milliseconds = -milliseconds
	}
	const hour = 60 * 60 * 1000
	return time.UnixMilli(milliseconds).UTC().AppendFormat(fmt.Appendf(text, "%02d", milliseconds/hour), ":04:05.999")
}
