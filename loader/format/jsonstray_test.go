package format_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/docload/docload/loader/format"
)

func randomObject(random *rand.Rand, depth int) map[string]any {
	names := []string{"a", "b", "items", `q"`, "]}"}
	object := map[string]any{}
	for range random.IntN(4) {
		object[names[random.IntN(len(names))]] = randomValue(random, depth+1)
	}
	return object
}

func randomValue(random *rand.Rand, depth int) any {
	scalars := []any{12, -3.25, 1e21, true, nil, "x", "[{", `{"a":{}}`, `\`}
	kind := random.IntN(3)
	if kind == 0 || depth > 3 {
		return scalars[random.IntN(len(scalars))]
	}
	if kind == 1 {
		return randomObject(random, depth)
	}
	items := []any{}
	for range random.IntN(4) {
		if random.IntN(4) == 0 {
			items = append(items, randomValue(random, depth+1))
		} else {
			items = append(items, randomObject(random, depth+1))
		}
	}
	return items
}

// layOut returns an array of the records in each of the layouts that programs write.
func layOut(records []string) map[string]string {
	oneLine := "[" + strings.Join(records, ",") + "]"
	indented := func(unit string) string {
		var text bytes.Buffer
		_ = json.Indent(&text, []byte(oneLine), "", unit)
		return text.String()
	}
	return map[string]string{
		"one line":              oneLine,
		"one line with spaces":  strings.ReplaceAll(indented(""), "\n", " "),
		"indented":              indented("  "),
		"tabs and CRLF":         strings.ReplaceAll(indented("\t"), "\n", "\r\n"),
		"lines with no indent":  indented(""),
		"shared lines":          strings.NewReplacer("[\n  {", "[{", "\n  },\n  {", "\n  },{").Replace(indented("  ")),
		"a line a record":       "[\n" + strings.Join(records, ",\n") + "\n]",
		"leading commas":        "[" + strings.Join(records, "\n,") + "\n]",
		"a line a listed brace": strings.NewReplacer("},{", "},\n{", "[{}", "[\n{}", `[{"a`, "[\n{\"a").Replace(oneLine),
	}
}

// withOneWrongBracket returns every text that lacks a bracket of the array, or has one more within it.
func withOneWrongBracket(array string) (texts []string) {
	const brackets = "{}[]"
	for at := range len(array) {
		if strings.Contains(brackets, array[at:at+1]) {
			texts = append(texts, array[:at]+array[at+1:])
		}
		for _, bracket := range brackets {
			texts = append(texts, array[:at+1]+string(bracket)+array[at+1:])
		}
	}
	return texts
}

func TestOneWrongBracketYieldsNoFragment(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	wrappers := []struct{ path, head, tail string }{
		{"", "", "\n"},
		{"items", `{"items":`, "}"},
		{"data.items", "{\"data\":{\"items\":\n", `,"next":{"n":1}},"links":[{"n":2},{"n":3}]}`},
	}
	for round := range 30 {
		var records []string
		for range 3 {
			record, _ := json.Marshal(randomObject(random, 0))
			records = append(records, string(record))
		}
		wrapper := wrappers[round%len(wrappers)]
		options := format.Options{Format: "json", Records: wrapper.path}
		readArray := func(array string) []string {
			return read(t, strings.NewReader(wrapper.head+array+wrapper.tail), "", options, format.Hints{})
		}
		for layout, array := range layOut(records) {
			originals := readArray(array)
			isFragment := func(result string) bool { return result[0] == '{' && !slices.Contains(originals, result) }
			if len(originals) != len(records) {
				t.Fatalf("%s: %q gave %q", layout, array, originals)
			}
			for _, broken := range withOneWrongBracket(array) {
				if json.Valid([]byte(broken)) {
					continue
				}
				if results := readArray(broken); slices.ContainsFunc(results, isFragment) {
					t.Errorf("%s, --records %q: %q gave %.80q", layout, wrapper.path, broken, results)
					break
				}
			}
		}
	}
}

// Before a broken record is cut off the reader looks ahead, but no further than a record can reach.
func TestLookingAheadIsBounded(t *testing.T) {
	line := `{"s":"` + strings.Repeat("x", 1000) + "\"},\n"
	content := strings.NewReader("[\n{\"a\":1}},\n" + strings.Repeat(line, 40_000) + "{}]")
	reader, err := format.Open(content, "x.json", format.Options{}, format.Hints{})
	if err != nil {
		t.Fatal(err)
	}
	record, err := reader.Next()
	if string(record.Text) != `{"a":1}}` || err != nil || content.Len() == 0 {
		t.Errorf("got %.40q, %v, with %d bytes unread", record.Text, err, content.Len())
	}
}

func TestWrongBracketsCostOnlyTheirRecordsWhereLinesShowTheNext(t *testing.T) {
	const good, list = `{"a":1}`, `{"l":[{"x":1},{"x":2}]}`
	lines := func(records ...string) string { return "[\n" + strings.Join(records, ",\n") + "\n]" }
	check(t, "x.json", []readCase{
		{text: lines(`{"a":1}}`, list, `{"o":{"x":1}`, good, `{"l":[1}`, good), want: are("line 2: ", list, "line 4: ", good, "line 6: ", good)},
		{text: lines(`{"l":[1]],"o":{"x":1}}`, good), want: are("line 2: ", good)},
		{text: lines(`{"s":"\[x\]"}`, "{\n \"s\": \"\\[x\\]\"\n}", good), want: are("line 2: ", "line 3: ", good)},
		{text: "[\n {\n  \"a\": 1,\n {\n  \"a\": 1\n }\n]", want: are("line 2: ", good)},
		{text: lines(`{"a":1}2}`, good), want: are("line 2: ", good)},
		{text: `{"items":` + lines(`{"a":1`, good) + `,"links":[{},{}]}`, want: are("line 2: ", good), options: format.Options{Records: "items"}},
		{text: lines(good, `{"l":{"x":1}`, `{"x":2}`, `{"x":3}]}`, good), want: are(good, "failed: line 3: a bracket too many or too few")},
		{text: lines(`{"l":[{"x":1}`, `{"x":2}`, `{"q\{"":3}]}`, good), want: are("failed: line 2: a bracket")},
		{text: lines(`{"q\{"":[{"l":[{"x":1}`, `{"x":2}]}`, `{"x":3}`, `{"x":4}]}`, good), want: are("failed: line 2: a bracket")},
		{text: `{"l":[1]],"o":{"x":1},"p":{}}` + "\n" + `{"a":1}2}` + "\n" + good, want: are("line 1: ", "line 2: ", good)},
	})
}
