package format

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
)

// firstLetter takes a row that starts with ! for one without a key.
func firstLetter(_ Reader, text []byte) (uint64, error) {
	if text[0] == '!' {
		return 0, errors.New("no key")
	}
	return uint64(text[0]), nil
}

func groupsOf(t *testing.T, rows []string) (groups []string) {
	reader, err := Open(strings.NewReader(strings.Join(rows, "\n")), "a.txt", Options{Format: "ndjson"}, Hints{RowKey: firstLetter})
	for err == nil {
		var record Record
		if record, err = reader.Next(); err == nil {
			text := strings.ReplaceAll(string(reader.Layout().AsSaved(record.Text, nil)), "\n", ",")
			if record.Err != nil {
				text = "(" + text + ")"
			}
			groups = append(groups, text)
		}
	}
	if err != io.EOF {
		t.Fatal(err)
	}
	return groups
}

func TestARowWithoutAKeyRejectsTheGroupAroundIt(t *testing.T) {
	if got := strings.Join(groupsOf(t, strings.Fields("!0 a1 a2 !1 b1 !2 b2 c1 !3")), " "); got != "(!0) a1,a2 (!1) (b1,!2,b2) c1 (!3)" {
		t.Error(got)
	}
}

func TestEveryRowIsInOneGroupInOrder(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		var rows []string
		for n := range 1 + random.IntN(200) {
			rows = append(rows, fmt.Sprint(string("aaab!"[random.IntN(5)]), n, strings.Repeat("x", random.IntN(200))))
		}
		groups := groupsOf(t, rows)
		if got := strings.NewReplacer("(", "", ")", "").Replace(strings.Join(groups, ",")); got != strings.Join(rows, ",") {
			t.Fatalf("seed %d: %q became %q", seed, rows, groups)
		}
		for i, group := range groups {
			if strings.Contains(group, "a") && strings.Contains(group, "b") || i > 0 && group[0] != '(' && group[0] == groups[i-1][0] {
				t.Fatalf("seed %d: wrong groups: %q", seed, groups)
			}
		}
	}
}
