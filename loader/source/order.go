package source

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var digitRuns = regexp.MustCompile(`[0-9]+`)

// CompareNaturally orders names as text, but runs of digits as numbers: 2 comes before 10.
func CompareNaturally(a, b string) int {
	for x, y := a, b; ; {
		if x == "" || y == "" {
			return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(a, b))
		}
		m, n := leadingDigits(x), leadingDigits(y)
		var order int
		if m == 0 || n == 0 {
			m = 1
			n = 1
			order = cmp.Compare(x[0], y[0])
		} else {
			p := strings.TrimLeft(x[:m], "0")
			q := strings.TrimLeft(y[:n], "0")
			order = cmp.Or(cmp.Compare(len(p), len(q)), cmp.Compare(p, q))
		}
		if order != 0 {
			return order
		}
		x, y = x[m:], y[n:]
	}
}

func leadingDigits(s string) int {
	n := 0
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}

// groupByDating parts the sources wherever one with {date} meets one without. Files are sorted only
// within a group, so that a file of corrections stays where the user put it.
func groupByDating(sources []string) (groups [][]string) {
	start := 0
	for i := 1; i <= len(sources); i++ {
		if i == len(sources) || HasDate(sources[i]) != HasDate(sources[start]) {
			groups = append(groups, sources[start:i])
			start = i
		}
	}
	return groups
}

// orderSources keeps the order that a user chose, but undoes a shell's, which puts 10 before 2:
// neighbours that are in text order, or differ only in their numbers, are sorted naturally.
func orderSources(sources []string) []string {
	ordered := slices.Clone(sources)
	start := 0
	for i := 1; i <= len(sources); i++ {
		if i < len(sources) && (sources[i-1] < sources[i] ||
			digitRuns.ReplaceAllString(sources[i-1], "0") == digitRuns.ReplaceAllString(sources[i], "0")) {
			continue
		}
		slices.SortFunc(ordered[start:i], CompareNaturally)
		start = i
	}
	return ordered
}

// orderByDay has the sources with {date} take turns, day by day. A file with no day that comes after one
// of them keeps its turn within the last day.
func orderByDay(files []*File) {
	first := slices.IndexFunc(files, func(f *File) bool { return f.Day != "" })
	if first < 0 {
		return
	}
	last := slices.MaxFunc(files, func(a, b *File) int { return cmp.Compare(a.Day, b.Day) }).Day
	slices.SortStableFunc(files[first:], func(a, b *File) int { return cmp.Compare(cmp.Or(a.Day, last), cmp.Or(b.Day, last)) })
}
