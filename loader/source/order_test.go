package source

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestDatedSourcesKeepTheOrderGiven(t *testing.T) {
	t.Chdir(t.TempDir())
	for name := range strings.FieldsSeq("a01 a02 b01 b02 fix 9fix 10_01 10_02") {
		if err := os.WriteFile(name, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	first := time.Date(2031, 2, 1, 0, 0, 0, 0, time.UTC)
	days := []time.Time{first, first.AddDate(0, 0, 1)}
	for _, c := range []struct{ sources, want string }{
		{"a{date:DD} fix", "a01 a02 fix"},
		{"fix a{date:DD}", "fix a01 a02"},
		{"b{date:DD} a{date:DD} fix", "b01 a01 b02 a02 fix"},
		{"a{date:DD} fix b{date:DD}", "a01 b01 a02 fix b02"},
		{"10_{date:DD} 9fix", "10_01 10_02 9fix"},
	} {
		listing, err := Discover(t.Context(), strings.Fields(c.sources), Options{Days: days})
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, file := range listing.Files {
			names = append(names, file.Name)
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%s gave %s, want %s", c.sources, got, c.want)
		}
	}
}
