package document_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/docload/docload/loader/document"
)

func TestParseTimeAgreesWithPackageTime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, layout := range []string{
		time.RFC3339, time.RFC3339Nano, time.DateOnly, time.DateTime, "2006-01-02T15:04", "2006-01-02T15:04Z07:00",
		"2006-01-02T15:04:05,000Z0700", "2006-01-02 15:04:05.000000Z07", "2006-01-02 15:04:05 Z07:00", "2006-01-02 15:04:05 Z0700",
		"2006-01-02 15:04:05 UTC", "20060102T150405", "20060102T150405.000Z0700", "2006/1/2", "2006/01/02 15:04:05",
	} {
		wantZone := strings.ContainsAny(layout, "ZU")
		for range 500 {
			zone := time.FixedZone("", (random.IntN(97)-48)*15*60)
			text := time.Unix(random.Int64N(2e11)-5e10, random.Int64N(1e9)).In(zone).Format(layout)
			want, err := time.Parse(layout, text)
			if err != nil {
				t.Fatal(err)
			}
			for _, spelling := range []string{text, strings.ToLower(text)} {
				got, hasZone, ok := document.ParseTime([]byte(spelling))
				if !ok || !got.Equal(want) || hasZone != wantZone {
					t.Fatalf("%s gave %v, %v, %v; want %v", spelling, got, hasZone, ok, want)
				}
			}
		}
	}
}

func TestParseTimeRefusesWhatIsNoTime(t *testing.T) {
	for _, text := range []string{
		"", "2031", "20310203", "2031-02", "2031-2-3", "2031-00-03", "2031-13-03", "2031-02-00", "2031-02-29", "2031-02/03", "03/02/2031",
		"2031-02-03T", "2031-02-03Z", "2031-02-03T24:00", "2031-02-03T04:60", "2031-02-03T04:05:60", "2031-02-03T04:05:06.",
		"2031-02-03T04:05:06 ", "2031-02-03T04:05:06+1", "2031-02-03T04:05:06+01:", "2031-02-03T04:05:06+25:00", "2031-02-03T04:05:06Zx",
	} {
		if got, _, ok := document.ParseTime([]byte(text)); ok {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

// Whatever package time reads as RFC 3339 is the same time here.
func FuzzParseTime(f *testing.F) {
	for _, seed := range []string{"2031-02-03T04:05:06.789+01:00", "2031-02-03 04:05", "20310203T040506Z", "2031/2/3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, _, ok := document.ParseTime([]byte(text))
		want, err := time.Parse(time.RFC3339Nano, text)
		if isStrict := err == nil && want.Format(time.RFC3339Nano) == text; isStrict && !ok || err == nil && ok && !got.Equal(want) {
			t.Fatalf("%q gave %v, %v; want %v", text, got, ok, want)
		}
	})
}
