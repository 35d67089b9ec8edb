// Package targettest is the conformance suite that every loader.Target must pass whole.
package targettest

import (
	"bytes"
	"testing"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
)

// Run runs the suite. Each call of open must return an empty collection in a database of its own.
func Run(t *testing.T, open func(*testing.T) loader.Target) {
	for name, test := range map[string]func(suite){
		"a prepared document is fetched as the same bytes":   testRoundTrip,
		"create never overwrites":                            testCreate,
		"a guarded write notices a change":                   testGuards,
		"a delete spares what has changed since it was read": testDeleteOfUnchanged,
		"a patch sets only its fields":                       testPatch,
		"a patch of any width keeps the order of its fields": testPatchOrder,
		"collections on one connection are apart":            testCollections,
		"put and delete need no read":                        testBlindWrites,
		"keys and generated IDs":                             testKeys,
		"a scan continues after any document":                testScan,
		"an ended context is a transient fault":              testDeadline,
		"the history compares and swaps":                     testHistory,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(suite{T: t, target: open(t)})
		})
	}
}

type suite struct {
	*testing.T
	target loader.Target
}

func (s suite) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// doc prepares a record that has an _id.
func (s suite) doc(text string) bsoncore.Document {
	s.Helper()
	values := &document.Values{Native: s.target.Limits().NativeTypes}
	record, err := extjson.NewDecoder(values).AppendDocument(nil, []byte(text))
	s.ok(err)
	id, _ := document.OwnID(record)
	doc, size, err := s.target.Prepare(nil, id, record, values)
	s.ok(err)
	if size <= 0 {
		s.Fatalf("%s has size %d", text, size)
	}
	return doc
}

func (s suite) write(op loader.Op, text string, guard []byte) *loader.Write {
	doc := s.doc(text)
	return &loader.Write{Op: op, ID: document.ID(doc), Doc: doc, Guard: guard}
}

// send checks each write's outcome.
func (s suite) send(want loader.FaultKind, writes ...*loader.Write) {
	s.Helper()
	s.ok(s.target.Write(s.Context(), writes))
	for _, w := range writes {
		if loader.KindOf(w.Err) != want || want == 0 && w.Err != nil {
			s.Fatalf("op %d on %s gave %v; want a fault of kind %d", w.Op, extjson.Show(w.ID), w.Err, want)
		}
	}
}

func (s suite) fetch(id string) (found loader.Stored) {
	s.Helper()
	lookup := loader.Lookup{Keys: []bsoncore.Value{document.String(id), document.String("absent")}, Watch: "v"}
	s.ok(s.target.Fetch(s.Context(), lookup, func(stored loader.Stored) {
		found = loader.Stored{Doc: bytes.Clone(stored.Doc), Guard: bytes.Clone(stored.Guard)}
	}))
	return found
}

func (s suite) want(id, text string) {
	s.Helper()
	got := s.fetch(id).Doc
	if text == "" && got != nil || text != "" && (got == nil || len(document.Diff(got, s.doc(text))) > 0) {
		s.Fatalf("%s is stored as %v; want %s", id, got, text)
	}
}
