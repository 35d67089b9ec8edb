package dryrun

import (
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

func actionOf(change client.Change) string {
	switch {
	case change.IsStale:
		return "prune"
	case change.After == nil:
		return "delete"
	case change.Before == nil:
		return "add"
	}
	return "change"
}

func (c *Collection) addExample(change client.Change) {
	action := actionOf(change)
	if c.shown[action] == examplesPerAction {
		return
	}
	c.shown[action]++
	example := Example{Action: action, ID: brief(change.ID)}
	if change.Before != nil && change.After != nil {
		fields := document.Diff(change.Before, change.After)
		for _, field := range fields[:min(len(fields), fieldsPerExample)] {
			example.Fields = append(example.Fields, FieldChange{Field: strings.Join(field.Path, "."), Old: brief(field.Old), New: brief(field.New)})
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
