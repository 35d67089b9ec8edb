package document_test

import (
	"testing"

	"github.com/docload/docload/loader/document"
)

func TestTextIsOrderedByWhatItMeans(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want int
	}{
		{"2031-10-26 02:30:00+02:00", "2031-10-26 02:10:00+01:00", -1},
		{"2031-10-26T02:30:00+0200", "2031-10-26 02:10+01", -1},
		{"2031-10-26 02:30:00.50", "2031-10-26T02:30:00.5Z", 0},
		{"2031-10-26", "2031-10-26 00:00:00", 0},
		{"2031-10-26", "2031-10-25 23:30:00 -01:00", -1},
		{"2031-10-26 9:00:00", "2031-10-26 10:00:00", -1},
		{"9", "10", -1},
	} {
		a, b := document.String(c.a), document.String(c.b)
		forward, ok := document.Order(a, b)
		backward, _ := document.Order(b, a)
		if !ok || forward != c.want || backward != -c.want {
			t.Errorf("%s against %s gave %d and %d, %v; want %d", c.a, c.b, forward, backward, ok, c.want)
		}
	}
}

func TestTextThatOnlyStartsLikeADateHasNoOrder(t *testing.T) {
	date := document.String("2031-10-26")
	for _, text := range []string{"2031-10-26 rev 9", "2031-10-26-10", "2031-26-10", "2031-02-30", "2031-10-26 02:30:00 PM", "2031-10-26 02:30:00 CET"} {
		value := document.String(text)
		_, withItself := document.Order(value, value)
		_, withDate := document.Order(date, value)
		if withItself || withDate {
			t.Errorf("%s has an order", text)
		}
	}
}

// Order runs on every record under --newer-by.
func TestOrderingTextDoesNotAllocate(t *testing.T) {
	for _, text := range []string{"2031-10-26T02:30:00.123+05:30", "2031-10-26 02:30:00", "2031-10-26", "1234567"} {
		value := document.String(text)
		if n := testing.AllocsPerRun(10, func() { document.Order(value, value) }); n > 0 {
			t.Errorf("%s took %v allocations", text, n)
		}
	}
}
