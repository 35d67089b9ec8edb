package loader

import (
	"fmt"
	"io"
	"strings"
	"sync"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
)

// DryRun is what a run would have done, beyond its counts.
type DryRun struct {
	Added    int64     `json:"added"`
	Changed  int64     `json:"changed"` // or, in ModeDelete, deleted
	Examples []Example `json:"examples"`
}

// Example is one document that would be written. Values are Extended JSON, cut if long.
type Example struct {
	Action string        `json:"action"` // add, change, delete or prune
	ID     string        `json:"id"`
	Fields []FieldChange `json:"fields,omitempty"`
}

// FieldChange is one field that would differ. An empty Old or New means that it is absent.
type FieldChange struct {
	Field string `json:"field"`
	Old   string `json:"old,omitempty"`
	New   string `json:"new,omitempty"`
}

const (
	examplesPerAction = 3
	fieldsPerExample  = 5
	// A dry run remembers this much of what it would have written.
	mostRemembered      = 1_000_000
	mostRememberedBytes = 1 << 30
)

// rehearsal stands in for the writes of a dry run, so that a key that comes again meets the
// document that it would have left.
type rehearsal struct {
	mu        sync.Mutex
	spool     tempFile
	length    int64
	offsets   map[uint64]int32 // by the key's hash; negative for a deletion
	forgetful bool
	examples  []Example
	shown     map[string]int
	usage     Usage
}

// recall returns the document that a key would have by now, if the dry run would have written it.
func (r *rehearsal) recall(hash uint64) (bsoncore.Document, bool) {
	if r == nil {
		return nil, false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	offset, known := r.offsets[hash]
	if !known || offset < 0 {
		return nil, known
	}
	doc, err := bsoncore.NewDocumentFromReader(io.NewSectionReader(r.spool, int64(offset), r.length))
	r.forgetful = r.forgetful || err != nil
	return doc, err == nil
}

func (r *rehearsal) note(g *group, stored, final []byte) {
	if g.write.Op == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case final == nil:
		r.usage.Deletes++
		r.show("delete", g.write.ID, nil, nil)
	case stored == nil:
		r.usage.Writes++
		r.show("add", g.write.ID, nil, nil)
	default:
		r.usage.Writes++
		r.show("change", g.write.ID, stored, final)
	}
	if !g.first.generated {
		r.remember(g.hash, final)
	}
}

func (r *rehearsal) remember(hash uint64, doc []byte) {
	delete(r.offsets, hash)
	if len(r.offsets) >= mostRemembered || r.length >= mostRememberedBytes {
		r.forgetful = true
		return
	}
	if doc == nil {
		r.offsets[hash] = -1
		return
	}
	var err error
	if r.spool.File == nil {
		r.spool, err = newTempFile()
	}
	if err == nil {
		_, err = r.spool.WriteAt(doc, r.length)
	}
	if err != nil {
		r.forgetful = true
		return
	}
	r.offsets[hash], r.length = int32(r.length), r.length+int64(len(doc))
}

func (r *rehearsal) notePruned(id bsoncore.Value) {
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.show("prune", id, nil, nil)
	}
}

func (r *rehearsal) show(action string, id bsoncore.Value, before, after []byte) {
	if r.shown[action]++; r.shown[action] > examplesPerAction {
		return
	}
	brief := func(v bsoncore.Value) string {
		if v.Type == 0 {
			return ""
		}
		return fmt.Sprintf("%.80s", extjson.Show(v))
	}
	example := Example{Action: action, ID: brief(id)}
	if before != nil {
		changes := document.Diff(before, withID(after, before))
		for _, c := range changes[:min(len(changes), fieldsPerExample)] {
			example.Fields = append(example.Fields, FieldChange{Field: strings.Join(c.Path, "."), Old: brief(c.Old), New: brief(c.New)})
		}
	}
	r.examples = append(r.examples, example)
}

// report adds what would have happened to the summary, and ends the rehearsal.
func (r *rehearsal) report(s *Summary, added int64) {
	if r.spool.File != nil {
		r.spool.close()
	}
	s.DryRun = &DryRun{Added: added, Changed: s.Written - added, Examples: append([]Example{}, r.examples...)}
	if r.forgetful {
		s.Warnings = append(s.Warnings, Warning{Count: 1,
			Text: "the dry run could not remember all that it would write, so a key that comes again may be counted as added or changed twice"})
	}
	if s.Billing != nil {
		s.Billing.Writes, s.Billing.Deletes = r.usage.Writes, r.usage.Deletes+s.Pruned
	}
}
