package dryrun

import (
	"bytes"
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
	"github.com/docload/docload/loader/internal/client"
)

// Report is what a dry run would have sent.
type Report struct {
	Writes, Deletes int64
	Examples        []Example
	Forgot          bool // it could not remember all that it would have written
	Net             Differences
	Err             error // the differences are incomplete
}

// Differences counts the documents that would not end as they are stored.
type Differences struct {
	Missing int64 `json:"missing"`
	Differs int64 `json:"differs"`
	Surplus int64 `json:"surplus"`
}

// addNet counts and lists what all the changes to one document come to.
func (c *Collection) addNet(change client.Change) {
	switch net := &c.report.Net; {
	case change.Before == nil && change.After == nil:
		return
	case change.Before == nil:
		net.Missing++
	case change.After == nil:
		net.Surplus++
	case bytes.Equal(change.Before, change.After):
		return
	default:
		net.Differs++
	}
	c.list(change)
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
)

func (c *Collection) addExample(change client.Change) {
	action := change.Op()
	if change.IsStale {
		action = "prune"
	}
	if c.shown[action] == examplesPerAction {
		return
	}
	c.shown[action]++
	example := Example{Action: action, ID: brief(change.ID)}
	if change.Before != nil && change.After != nil {
		fields := document.Diff(change.Before, change.After)
		for _, field := range fields[:min(len(fields), fieldsPerExample)] {
			example.Fields = append(example.Fields, FieldChange{
				Field: strings.Join(field.Path, "."),
				Old:   brief(field.Old),
				New:   brief(field.New),
			})
		}
	}
	c.report.Examples = append(c.report.Examples, example)
}

func brief(v bsoncore.Value) string {
	if v.Type == 0 {
		return ""
	}
	return fmt.Sprintf("%.80s", extjson.Show(v))
}
