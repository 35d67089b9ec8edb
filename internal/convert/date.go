package convert

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

var (
	letterLayout = strings.NewReplacer(
		"YYYY", "2006", "yyyy", "2006", "YY", "06", "yy", "06", "MMMM", "January", "MMM", "Jan", "MM", "01", "M", "1",
		"dddd", "Monday", "ddd", "Mon", "DD", "02", "dd", "02", "D", "2", "d", "2", "HH", "15", "H", "15", "hh", "03", "h", "3",
		"mm", "04", "m", "4", "ss", "05", "s", "5", ".SSSSSSSSS", "", ".SSSSSS", "", ".SSS", "", "'T'", "T", "%F",
		"2006-01-02", "%T", "15:04:05", "%a", "Mon", "%A", "Monday",
		"%Z", "MST", "tt", "PM", "A", "PM", "zzz", "Z07:00", "ZZ", "Z0700", "Z", "Z07:00",
		"%Y", "2006", "%y", "06", "%m", "01", "%d", "02", "%b", "Jan", "%B",
		"January", "%H", "15", "%I", "03", "%M", "04", "%S", "05",
		".%f", "", "%p", "PM", "%z", "Z0700",
	)
	oracleLayout = strings.NewReplacer(
		"YYYY", "2006", "YY", "06", "MONTH", "January", "MON", "Jan", "MM", "01", "DAY", "Monday", "DY", "Mon", "DD", "02",
		"HH24", "15", "HH12", "03", "HH", "03", "MI", "04", "SS", "05", "AM", "PM", "TZH:TZM", "Z07:00", "TZH", "Z07",
	)
	// Between separators, a day, month or hour may lack its leading zero.
	paddedNumber = regexp.MustCompile(`(^|[ /.-])0([123])($|[ /.:,-])`)
	epochUnits   = map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond}
)

// dateLayout reads a layout in letters (DD/MM/YYYY), as strftime has it, or as Go does.
func dateLayout(argument string) (string, error) {
	if argument == "" || epochUnits[argument] != 0 {
		return "", nil
	}
	layout := argument
	if !strings.Contains(layout, "06") {
		layout = letterLayout.Replace(layout)
	}
	for range 2 { // neighbours share a separator
		layout = paddedNumber.ReplaceAllString(layout, "$1$2$3")
	}
	sample := time.Date(2034, time.November, 23, 16, 47, 58, 0, time.UTC)
	written := sample.Format(layout)
	again, err := time.Parse(layout, written)
	var fault string
	switch {
	case strings.Contains(layout, "%"):
		fault = "has a % code that is not known"
	case err != nil || again.Year() != sample.Year() || again.Month() != sample.Month():
		fault = "lacks a year or a month"
	case strings.Count(written, "11") > 1:
		fault = "has the month twice (minutes are mm)"
	case again.Hour() == sample.Hour()-12:
		fault = "has hours to 12 but no A for AM or PM (hours to 24 are HH)"
	default:
		return layout, nil
	}
	return "", fmt.Errorf("the layout %q %s; write it as in date(DD/MM/YYYY HH:mm:ss), or date(s) or date(ms) for epoch times",
		argument, fault)
}

func toDate(r request) ([]byte, bsoncore.Type, error) {
	if _, ok := document.AsTime(r.value); ok {
		return r.unchanged()
	}
	t, err := r.asTime()
	if err != nil {
		return nil, 0, err
	}
	dst, kind := r.values.AppendTime(r.dst, t, []byte(r.field))
	return dst, kind, nil
}

var (
	epochNumber = regexp.MustCompile(`^-?\d{1,19}(\.\d{1,12})?$`)
	yearLast    = regexp.MustCompile(`^\d{1,2}[/.-]\d{1,2}[/.-]\d{2}`)
)

func (r request) asTime() (time.Time, error) {
	text := r.asText()
	if r.layout != "" {
		t, err := time.ParseInLocation(r.layout, text, time.UTC)
		if err != nil {
			return t, errors.New("it does not fit the layout")
		}
		if zone, _ := t.Zone(); !strings.Contains(r.layout, "07") && !slices.Contains([]string{"", "UTC", "GMT"}, zone) {
			return t, fmt.Errorf("the zone name %s has no one offset; write the offset", zone)
		}
		return t, nil
	}
	if epochNumber.MatchString(text) {
		return epochTime(text, epochUnits[r.argument])
	}
	if t, _, ok := document.ParseTime([]byte(text)); ok {
		return t, nil
	}
	if yearLast.MatchString(text) {
		return time.Time{}, errors.New("its day and month could be either way round; " +
			"give a layout, such as date(DD/MM/YYYY) or date(MM/DD/YYYY)")
	}
	return time.Time{}, errors.New("write ISO 8601, or give a layout, such as date(DD MMM YYYY)")
}

// epochTime tells the unit from the size where none is given: seconds and milliseconds do not
// overlap between 1973 and 5138.
func epochTime(text string, unit time.Duration) (time.Time, error) {
	size, _ := strconv.ParseFloat(strings.TrimPrefix(text, "-"), 64)
	switch {
	case unit != 0:
	case size >= 1e8 && size < 1e11:
		unit = time.Second
	case size >= 1e11 && size < 1e13:
		unit = time.Millisecond
	default:
		return time.Time{}, errors.New("the number could be several kinds of date; " +
			"say which with date(s), date(ms), date(us) or date(YYYYMMDD)")
	}
	const tenThousandYears = 3.2e11
	if size*unit.Seconds() > tenThousandYears {
		return time.Time{}, errors.New("it lies beyond the year 9999; is the unit right?")
	}
	count, _ := new(big.Rat).SetString(text)
	count.Mul(count, big.NewRat(int64(unit), 1))
	seconds, nanoseconds := new(big.Int).DivMod(new(big.Int).Div(count.Num(), count.Denom()), big.NewInt(1e9), new(big.Int))
	return time.Unix(seconds.Int64(), nanoseconds.Int64()), nil
}
