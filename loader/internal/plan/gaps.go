package plan

import (
	"math"
	"strings"

	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/numbers"
	"github.com/docload/docload/loader/source"
)

// Gap is a day, or a run of indexes, that a series lacks.
type Gap struct {
	Name      string
	Series    *source.Series // nil for indexes that were asked for, and belong to no series
	Positions numbers.Span
	Day       string // that the indexes are of, if any
}

// Gaps returns what a listing lacks. What its series have had, or have had waived, is not missed. Under
// catching up, nor is a day before a series' first.
func Gaps(
	listing *source.Listing,
	selection source.Selection,
	isCatchingUp bool,
	known func(*source.Series) ledger.Known,
) (gaps []Gap) {
	for _, absent := range listing.AbsentDays {
		past := known(absent.Series)
		day := ledger.DayNumberOf(absent.Day)
		isBeforeFirst := isCatchingUp && (past.First == nil || day < *past.First)
		name := absent.Series.NameOn(absent.Day)
		if len(absent.Unmarked) > 0 {
			name, isBeforeFirst = absent.Unmarked[0], false
		}
		if !past.Closed.Has(day) && !isBeforeFirst {
			gaps = append(gaps, Gap{Name: name, Series: absent.Series, Positions: numbers.Span{From: day, To: day}})
		}
	}
	selected := setOf(selection)
	for _, series := range listing.Numbered {
		past := known(series.Series)
		present := numbers.SetOf(series.Present)
		expected := selected
		if len(selection) == 0 {
			expected = hull(numbers.Union(present, past.Delivered), past.First)
		}
		for _, span := range expected.Without(present).Without(past.Closed) {
			name := strings.Replace(series.Series.Name, source.IndexToken, source.Range(span).String(), 1)
			gaps = append(gaps, Gap{Name: name, Series: series.Series, Positions: span, Day: series.Day})
		}
	}
	if len(selection) == 0 || len(listing.Numbered) > 0 {
		return gaps
	}
	var present []int64
	for _, file := range listing.Files {
		present = append(present, *file.Index)
	}
	for _, span := range selected.Without(numbers.SetOf(present)) {
		gaps = append(gaps, Gap{Name: "index " + source.Range(span).String()})
	}
	return gaps
}

// hull returns all the numbers from the lowest of a set, or a lower first, to its highest.
func hull(set numbers.List, first *int64) numbers.List {
	from := int64(math.MaxInt64)
	if first != nil {
		from = *first
	}
	return numbers.Between(min(from, set[0].From), set.Last())
}

func setOf(selection source.Selection) (set numbers.List) {
	for _, r := range selection {
		set = append(set, numbers.Span(r))
	}
	return numbers.Union(set)
}

// DaysDue returns the days that a job which catches up looks at: each that is not closed, from the series'
// first, and the last few again.
func DaysDue(past ledger.Known, today, lookback int64) numbers.List {
	if past.First == nil {
		return numbers.Between(today, today)
	}
	first := min(*past.First, today)
	return numbers.Union(numbers.Between(first, today).Without(past.Closed), numbers.Between(max(first, today-lookback), today))
}
