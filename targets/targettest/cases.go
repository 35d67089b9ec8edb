package targettest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/history"
)

func testRoundTrip(s suite) {
	text := `{"z":1,"_id":"a","long":9007199254740995,"f":-0.0,"nan":{"$numberDouble":"NaN"},"s":"é\u0000","no":null,"t":false,"e":{},"none":[],` +
		`"at":{"$date":"1931-02-03T04:05:06.789123Z"},"b":{"$binary":{"base64":"AQI=","subType":"00"}},"a.b":{"$c":[{"y":1,"x":2}]},"$price":1,` +
		`"p":{"$geoPoint":{"latitude":1.5,"longitude":-2}},"r":{"$reference":"pets/7"},"big":"` +
		strings.Repeat("x", 200_000) + `"}`
	for _, op := range []loader.Op{loader.Create, loader.Replace, loader.Put} {
		s.send(0, s.write(op, text, s.fetch("a").Guard))
		if got := s.fetch("a").Doc; !bytes.Equal(got, s.doc(text)) {
			s.Fatalf("after op %d: got %.600s", op, got)
		}
	}
}

func testCreate(s suite) {
	before, err := s.target.Inspect(s.Context(), true)
	s.ok(err)
	s.send(0, s.write(loader.Create, `{"_id":"a","v":1}`, nil))
	taken := s.write(loader.Create, `{"_id":"a","v":2}`, nil)
	free := s.write(loader.Create, `{"_id":"b","v":2}`, nil)
	s.ok(s.target.Write(s.Context(), []*loader.Write{taken, free}))
	if loader.KindOf(taken.Err) != loader.Conflict || free.Err != nil {
		s.Fatalf("the outcomes are %v and %v", taken.Err, free.Err)
	}
	s.want("a", `{"_id":"a","v":1}`)
	s.want("b", `{"_id":"b","v":2}`)
	after, err := s.target.Inspect(s.Context(), false)
	s.ok(err)
	if !before.Empty || after.Empty || before.ID != after.ID {
		s.Fatalf("the collection was %+v and is %+v", before, after)
	}
	if count, err := s.target.Count(s.Context()); count != 2 {
		s.Fatalf("the count is %d, %v", count, err)
	}
	sample, err := s.target.Sample(s.Context(), document.IDField, []string{"v"})
	s.ok(err)
	if len(sample) < 2 || sample[0].Lookup("v").Type == 0 {
		s.Fatalf("the sample is %v", sample)
	}
}

func testGuards(s suite) {
	s.send(0, s.write(loader.Create, `{"_id":"a","v":1}`, nil))
	stale := s.fetch("a").Guard
	s.send(0, s.write(loader.Replace, `{"_id":"a","v":2}`, stale))
	s.send(loader.Conflict, s.write(loader.Replace, `{"_id":"a","v":3}`, stale))
	s.send(loader.Conflict, s.write(loader.Delete, `{"_id":"a"}`, stale))
	s.want("a", `{"_id":"a","v":2}`)
	current := s.fetch("a").Guard
	s.send(0, s.write(loader.Delete, `{"_id":"a"}`, current))
	s.send(loader.Conflict, s.write(loader.Replace, `{"_id":"a","v":4}`, current))
	s.want("a", "")
}

func testDeleteOfUnchanged(s suite) {
	for _, ids := range [][]string{{"a"}, {"b", "c", "d"}} {
		var deletes []*loader.Write
		for _, id := range ids {
			s.send(0, s.write(loader.Create, `{"_id":"`+id+`","v":"$v"}`, nil))
			s.ok(s.target.Fetch(s.Context(), loader.Lookup{Keys: []bsoncore.Value{document.String(id)}}, func(stored loader.Stored) {
				w := &loader.Write{Op: loader.Delete, ID: document.String(id), Size: len(stored.Doc)}
				w.Guard, w.Before = bytes.Clone(stored.Guard), bytes.Clone(stored.Doc)
				deletes = append(deletes, w)
			}))
		}
		changed := `{"_id":"` + ids[0] + `","v":2}`
		s.send(0, s.write(loader.Put, changed, nil))
		s.ok(s.target.Write(s.Context(), deletes))
		if loader.KindOf(deletes[0].Err) != loader.Conflict {
			s.Fatalf("deleting a document that has changed gave %v", deletes[0].Err)
		}
		s.want(ids[0], changed)
		for _, id := range ids[1:] {
			s.want(id, "")
		}
	}
}

func testPatch(s suite) {
	for _, name := range []string{"plain", "a.b", "$c", "with `ticks` and \\\\"} {
		before := fmt.Sprintf(`{"_id":"a","keep":1,"%s":{"%[1]s":1,"keep":1},"n":5}`, name)
		after := fmt.Sprintf(`{"_id":"a","keep":1,"%s":{"%[1]s":["$keep"],"keep":1},"n":{"m":{}},"new":null}`, name)
		s.send(0, s.write(loader.Put, before, nil))
		stored := s.fetch("a")
		s.send(0, &loader.Write{
			Op:      loader.Patch,
			ID:      document.String("a"),
			Changes: document.Diff(stored.Doc, s.doc(after)),
			Guard:   stored.Guard,
		})
		s.want("a", after)
	}
}

func testPatchOrder(s suite) {
	for _, width := range []int{1, 1000} {
		before, patch := `{"_id":"a"`, `{"_id":"a"`
		for i := range width {
			before += fmt.Sprintf(`,"o%d":{"keep":1},"v%[1]d":1`, i)
			patch += fmt.Sprintf(`,"o%d":{"10":1,"9":"$keep"},"v%[1]d":{"z":1},"z%[1]d":1,"b%[1]d":1`, i)
		}
		s.send(0, s.write(loader.Put, before+"}", nil))
		stored := s.fetch("a")
		merged := document.AppendMerged(nil, stored.Doc, s.doc(patch+"}"))
		s.send(0, &loader.Write{
			Op:      loader.Patch,
			ID:      document.String("a"),
			Changes: document.FieldsToSet(stored.Doc, merged),
			Guard:   stored.Guard,
		})
		want, _, err := s.target.Prepare(nil, document.String("a"), merged, &document.Values{})
		s.ok(err)
		if got := s.fetch("a").Doc; !bytes.Equal(got, want) {
			s.Fatalf("got %.600s\nwant %.600s", got, bsoncore.Document(want))
		}
	}
}

func testCollections(s suite) {
	second, err := s.target.Collection("second")
	s.ok(err)
	other := suite{T: s.T, target: second}
	s.send(0, s.write(loader.Create, `{"_id":"a","v":1}`, nil))
	other.send(0, other.write(loader.Create, `{"_id":"a","v":2}`, nil))
	s.want("a", `{"_id":"a","v":1}`)
	other.want("a", `{"_id":"a","v":2}`)
	if second.Name() != "second" || second.ConnectionID() != s.target.ConnectionID() {
		s.Fatalf("the second collection is %s, on the connection %s", second.Name(), second.ConnectionID())
	}
	if _, err := s.target.Collection(history.Collection); err == nil {
		s.Fatal("the history can be opened as a collection")
	}
}

func testBlindWrites(s suite) {
	s.send(0, s.write(loader.Put, `{"_id":"a","v":1}`, nil),
		s.write(loader.Put, `{"_id":"b"}`, nil), s.write(loader.Delete, `{"_id":"c"}`, nil))
	s.send(0, s.write(loader.Put, `{"_id":"a","w":2}`, nil), s.write(loader.Delete, `{"_id":"b"}`, nil))
	s.want("a", `{"_id":"a","w":2}`)
	s.want("b", "")
	s.ok(s.target.Sync(s.Context()))
}

func testKeys(s suite) {
	seen := map[string]bool{}
	add := func(data []byte, kind bsoncore.Type, err error) {
		s.ok(err)
		key, err := s.target.AppendKey(nil, bsoncore.Value{Type: kind, Data: data})
		s.ok(err)
		if seen[string(key)] {
			s.Fatalf("two IDs have the key %q", key)
		}
		seen[string(key)] = true
	}
	for n := range int64(1000) {
		data, kind := s.target.GeneratedID(nil, idbase.Base{}.Plus(n))
		add(data, kind, nil)
	}
	for _, pair := range [][2]string{{"a|b", "c"}, {"a", "b|c"}, {"a%7Cb", "c"}, {"a/b", "c"}, {"ab", "c"}, {"a", "bc"}} {
		add(s.target.JoinID(nil, []string{"x", "y"}, []bsoncore.Value{document.String(pair[0]), document.String(pair[1])}))
	}
	whole, _ := s.target.AppendKey(nil, bsoncore.Value{Type: bsoncore.TypeInt32, Data: bsoncore.AppendInt32(nil, 1)})
	double, _ := s.target.AppendKey(nil, bsoncore.Value{Type: bsoncore.TypeDouble, Data: bsoncore.AppendDouble(nil, 1)})
	if !bytes.Equal(whole, double) {
		s.Fatalf("1 and 1.0 have the keys %q and %q", whole, double)
	}
}

func testScan(s suite) {
	for i, id := range []string{`1`, `2.5`, `"a"`, `"b"`, `{"$oid":"59a47286cfa9a3a73e51e72c"}`, `true`} {
		s.send(0, s.write(loader.Create, fmt.Sprintf(`{"_id":%s,"at":{"$date":"2031-01-0%dT00:00:00Z"}}`, id, 6-i/2*2), nil))
	}
	scan := func(scan loader.Scan) (docs []string) {
		s.ok(s.target.Scan(s.Context(), scan, func(stored loader.Stored) error {
			docs = append(docs, string(stored.Doc))
			return nil
		}))
		return docs
	}
	day := func(n int) time.Time { return time.Date(2031, 1, n, 0, 0, 0, 0, time.UTC) }
	for count, whole := range map[int]loader.Scan{6: {}, 4: {DateField: "at", Since: day(2), Until: day(6)}} {
		all := scan(whole)
		if len(all) != count {
			s.Fatalf("%+v gave %d documents, want %d", whole, len(all), count)
		}
		for i := range all {
			whole.After, whole.Limit = []byte(all[i]), 2
			if got := scan(whole); !slices.Equal(got, all[i+1:min(i+3, count)]) {
				s.Fatalf("after document %d came %q", i, got)
			}
		}
	}
}

func testDeadline(s suite) {
	ctx, cancel := context.WithTimeout(s.Context(), -time.Second)
	defer cancel()
	err := s.target.Write(ctx, []*loader.Write{s.write(loader.Create, `{"_id":"a"}`, nil)})
	if loader.KindOf(err) != loader.Transient {
		s.Fatalf("got %v", err)
	}
	s.want("a", "")
}

func testHistory(s suite) {
	store := s.target.History()
	body := func(n int64) bson.Raw { return bsoncore.BuildDocument(nil, bsoncore.AppendInt64Element(nil, "n", n)) }
	put := func(want error, item history.Item) history.Item {
		s.Helper()
		items := []history.Item{item}
		if err := store.Put(s.Context(), items); !errors.Is(err, want) {
			s.Fatalf("putting %+v gave %v, want %v", item, err, want)
		}
		return items[0]
	}
	first := put(nil, history.Item{ID: "x.a", Body: body(1)})
	put(nil, history.Item{ID: "y.a", Body: body(1)})
	put(history.ErrConflict, history.Item{ID: "x.a", Body: body(2)})
	second := put(nil, history.Item{ID: "x.a", Body: body(3), Revision: first.Revision})
	put(history.ErrConflict, history.Item{ID: "x.a", Body: body(4), Revision: first.Revision})
	put(history.ErrConflict, history.Item{ID: "x.a", Revision: first.Revision})
	time.Sleep(60 * time.Millisecond)
	items, err := store.List(s.Context(), "x.")
	s.ok(err)
	if len(items) != 1 || !bytes.Equal(items[0].Body, body(3)) ||
		items[0].Revision != second.Revision || items[0].Age < 50*time.Millisecond {
		s.Fatalf("the history has %+v", items)
	}
	got, err := store.Get(s.Context(), []string{"x.absent", "x.a", "x."})
	s.ok(err)
	if len(got) != 1 || got[0].ID != "x.a" || !bytes.Equal(got[0].Body, body(3)) || got[0].Revision != second.Revision {
		s.Fatalf("getting by ID gave %+v", got)
	}
	put(nil, history.Item{ID: "x.a", Revision: second.Revision})
	put(history.ErrConflict, second) // a deleted lease must not come back
	if store.Idle(s.Context(), s.target.ConnectionID()) {
		s.Fatal("a connection that is open is taken for idle")
	}
}
