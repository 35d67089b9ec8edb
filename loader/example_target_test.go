package loader_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
	"github.com/docload/docload/targets/mongodb"
)

// inMap is the least that a target needs for inserts and upserts without a history. A real one
// implements the rest of loader.Target too, and passes targettest.Run, as package memory does.
type inMap struct {
	loader.Target // the methods that such a job does not call
	model         mongodb.Model

	mu   sync.Mutex
	docs map[string][]byte // by key
}

func (m *inMap) String() string        { return "memory" }
func (m *inMap) Billed() *loader.Usage { return nil }
func (m *inMap) Limits() loader.Limits { return m.model.Limits() }

func (m *inMap) AppendKey(dst []byte, id bsoncore.Value) ([]byte, error) {
	return m.model.AppendKey(dst, id)
}

func (m *inMap) Prepare(dst []byte, id bsoncore.Value, record []byte, values *document.Values) ([]byte, int, error) {
	return m.model.Prepare(dst, id, record, values)
}

func (m *inMap) Inspect(context.Context, bool) (loader.Collection, error) {
	return loader.Collection{Empty: len(m.docs) == 0}, nil
}

func (m *inMap) Fetch(_ context.Context, lookup loader.Lookup, visit func(loader.Stored)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, id := range lookup.Keys {
		if key, _ := m.AppendKey(nil, id); m.docs[string(key)] != nil {
			visit(loader.Stored{Doc: m.docs[string(key)]})
		}
	}
	return nil
}

func (m *inMap) Write(_ context.Context, writes []*loader.Write) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range writes {
		if key, _ := m.AppendKey(nil, w.ID); w.Op == loader.Create && m.docs[string(key)] != nil {
			w.Err = &loader.Fault{Kind: loader.Conflict, Err: fmt.Errorf("%s exists", extjson.Show(w.ID))}
		} else {
			m.docs[string(key)] = bytes.Clone(w.Doc) // the loader reuses its memory
		}
	}
	return nil
}

// Add a target. The loader brings order, batching, comparing, retries and counting.
func ExampleTarget() {
	target := &inMap{docs: map[string][]byte{}}
	records := strings.NewReader(`{"_id":1,"v":"a"} {"_id":1,"v":"a"} {"_id":1,"v":"b"}`)
	job := loader.Job{Sources: []string{"-"}, Stdin: records, Mode: loader.ModeUpsert, NoHistory: true, BatchDocs: 1}
	summary, err := loader.Run(context.Background(), target, job)
	fmt.Println(summary.Written, "written,", summary.Unchanged, "unchanged,", len(target.docs), "stored,", err)
	// Output: 2 written, 1 unchanged, 1 stored, <nil>
}
