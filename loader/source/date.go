package source

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

var dateToken = regexp.MustCompile(`\{date(?::([^{}]+))?\}`)

// HasDate reports whether a source holds {date}.
func HasDate(source string) bool { return dateToken.MatchString(source) }

// WithDate puts a day in place of {date} or {date:LAYOUT}, where YYYY, YY, MM and DD are its parts.
func WithDate(source string, day time.Time) string {
	year := day.Format("2006")
	shortYear := day.Format("06")
	month := day.Format("01")
	dayOfMonth := day.Format("02")
	parts := strings.NewReplacer(
		"YYYY", year, "yyyy", year, "%Y", year,
		"YY", shortYear, "yy", shortYear, "%y", shortYear,
		"MM", month, "%m", month,
		"DD", dayOfMonth, "dd", dayOfMonth, "%d", dayOfMonth,
	)
	return dateToken.ReplaceAllStringFunc(source, func(token string) string {
		switch layout := dateToken.FindStringSubmatch(token)[1]; {
		case layout == "":
			return day.Format(time.DateOnly)
		case strings.Contains(layout, "2006"):
			return day.Format(layout)
		default:
			return parts.Replace(layout)
		}
	})
}

// Days is a run of calendar days, both ends included. Each is midnight UTC, whatever zone chose it.
type Days struct{ From, To time.Time }

// Today returns the calendar day that it is now in a zone.
func Today(zone *time.Location) time.Time {
	year, month, day := time.Now().In(zone).Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

// ParseDays reads "today", "yesterday", a day such as 2031-02-03, or two of those around "..".
func ParseDays(text string, today time.Time) (Days, error) {
	first, last, isRange := strings.Cut(text, "..")
	if !isRange {
		last = first
	}
	from, fromErr := parseDay(first, today)
	to, toErr := parseDay(last, today)
	const mostYears = 100
	if fromErr != nil || toErr != nil || to.Before(from) || to.After(from.AddDate(mostYears, 0, 0)) {
		return Days{}, fmt.Errorf("%q is not a day or a rising range of at most %d years; "+
			"write today, yesterday, 2031-02-03 or 2031-02-01..2031-02-28", text, mostYears)
	}
	return Days{From: from, To: to}, nil
}

func parseDay(text string, today time.Time) (time.Time, error) {
	switch text {
	case "today":
		return today, nil
	case "yesterday":
		return today.AddDate(0, 0, -1), nil
	}
	return time.Parse(time.DateOnly, text)
}
