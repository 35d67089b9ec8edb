package format

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/docload/docload/loader/document"
)

func backupTexts(text string, part Part) (texts []string, err error) {
	reader, err := Open(iotest.HalfReader(strings.NewReader(text)), "backup.json", Options{}, Hints{Part: part})
	for err == nil {
		var record Record
		if record, err = reader.Next(); err == nil {
			_, _ = reader.Decode(nil, record.Text, NewScratch(&document.Values{}))
			texts = append(texts, fmt.Sprintf("%d:%s", record.Line, record.Text))
			if record.Err != nil {
				texts[len(texts)-1] += "!"
			}
		}
	}
	if err == io.EOF {
		err = nil
	}
	return texts, err
}

func TestBackupLayouts(t *testing.T) {
	for text, want := range map[string]string{
		`{"a":{"1":{"_id":"1"},"2":{"_id":7}}}`:             `1:{"_id":"1","__id__":"1"} 1:{"_id":"2","__id__":7}`,
		"\n {\"a\":\n[{},\n{\"_id\":7}]}":                   `3:{} 4:{"_id":7}`,
		`{"u":{"n":1,"__collections__":{"b":{"v":{}}}}}`:    `1:{"_id":"v","__path__":"collection/u/b/v"} 1:{"_id":"u","n":1}`,
		`{"a/b/c":{"1":{"subCollection":{"d":{"2":{}}}}}}`:  `1:{"_id":"2","__path__":"a/b/c/1/d/2","__root__":"a/b/c"} 1:{"_id":"1"}`,
		`{"a":{"x/y/z":{"subCollection":{"d":{"2":{}}}}}}`:  `1:{"_id":"2","__path__":"a//d/2"}! 1:{"_id":"x/y/z"}`,
		`{"__collections__":{"a":{"1":5}}}`:                 `1:{"_id":"1","value":5}!`,
		`{"__collections__":{"a":{},"a":{}}}`:               `there twice`,
		`{"__collections__":{"a":{"1":{"v":tru}}}}`:         `line 1: invalid JSON`,
		`{"__collections__":{"a":5}}`:                       `holds no documents`,
		`{"data":[{"a":1},{"a":2}]}`:                        `--records data`,
		`{"u1":{"home":{"zip":1}},"u2":{"home":{"zip":2}}}`: `--records '*'`,
		`{"ann":{"home":{"zip":1}}}`:                        `--format backup`,
		`{"2024":{"jan":{}},"users":{"u1":{}}}`:             `1:{"_id":"jan"} 1:{"_id":"u1"}`,
		`{"a":[{"subCollection":{"b":[{"v":1}]}}]}`:         `"__path__":"a/`,
		"{\"a\":{\"1\":{}}}\n{\"a\":{\"2\":{}}}":            `1:{"a":{"1":{}}} 2:{"a":{"2":{}}}`,
	} {
		texts, err := backupTexts(text, Part{All: true})
		if got := fmt.Sprint(strings.Join(texts, " "), err); !strings.Contains(got, want) {
			t.Errorf("%s gave\n%s, want\n%s", text, got, want)
		}
	}
}

// randomCollections also notes each document's value by its path.
func randomCollections(random *rand.Rand, parent string, values map[string]float64) map[string]any {
	collections := map[string]any{}
	for c := range random.IntN(max(4-strings.Count(parent, "/")/2, 1)) {
		name, docs := fmt.Sprint("c\"é", c), map[string]any{}
		for d := range random.IntN(4) {
			path := fmt.Sprint(parent, name, "/d", d)
			values[path] = random.Float64()
			docs[fmt.Sprint("d", d)] = map[string]any{"V": values[path], "z": strings.Repeat("x", random.IntN(3000)), collectionsField: randomCollections(random, path+"/", values)}
		}
		collections[name] = docs
	}
	return collections
}

func TestEachPartOfABackupHasItsOwnDocuments(t *testing.T) {
	for seed := range uint64(50) {
		want, got := map[string]float64{}, map[string]float64{}
		text, _ := json.MarshalIndent(map[string]any{collectionsField: randomCollections(rand.New(rand.NewPCG(seed, 0)), "", want)}, "", " ")
		parts, err := SurveyBackup(strings.NewReader("\ufeff\n"+string(text)), "backup.json", Options{}, nil)
		if err != nil || parts == nil {
			t.Fatal(seed, err)
		}
		for _, part := range parts {
			texts, err := backupTexts("\ufeff\n"+string(text), part)
			byName, _ := backupTexts("\ufeff\n"+string(text), Part{Name: part.Name})
			if err != nil || fmt.Sprint(texts) != fmt.Sprint(byName) {
				t.Fatalf("seed %d: %s differs by its offset and by its name (%v)", seed, part.Name, err)
			}
			for _, text := range texts {
				var doc struct {
					ID   string `json:"_id"`
					Path string `json:"__path__"`
					V    float64
				}
				_, text, _ = strings.Cut(text, ":")
				if err := json.Unmarshal([]byte(text), &doc); err != nil {
					t.Fatal(err)
				}
				if doc.Path == "" {
					doc.Path = part.Name + "/" + doc.ID
				}
				got[doc.Path] = doc.V
			}
		}
		if !maps.Equal(got, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

func FuzzBackup(f *testing.F) {
	f.Add(`{"__collections__":{"a":{"1":{"_id":2,"__collections__":{"b":[{"v":1}]}}},"c":{}}}`)
	f.Add(`{"a":[{"subCollection":{"a/1/b":{"2":{"__path__":"x"}}}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		parts, err := SurveyBackup(strings.NewReader(text), "backup.json", Options{}, nil)
		if err != nil || parts == nil {
			return
		}
		all, _ := backupTexts(text, Part{All: true})
		var joined []string
		for _, part := range parts {
			texts, err := backupTexts(text, part)
			if err != nil {
				t.Fatalf("%q has passed the survey, but: %v", part.Name, err)
			}
			joined = append(joined, texts...)
		}
		if fmt.Sprint(joined) != fmt.Sprint(all) {
			t.Fatalf("the parts have %q, and the whole %q", joined, all)
		}
	})
}
