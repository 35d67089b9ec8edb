package loader

import (
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/internal/commit"
	"github.com/docload/docload/loader/internal/pipeline"
)

// definition returns what a dump says of the job's collection.
func (j *Job) definition() format.Definition {
	if j.part == nil {
		return format.Definition{}
	}
	return j.part.held.Definition
}

// creation returns the options of Create, or else those of a dump, or nil.
func (j *Job) creation() (bsoncore.Document, error) {
	if j.Create == "" {
		return j.definition().Options, nil
	}
	options, err := extjson.NewDecoder(&document.Values{}).AppendDocument(nil, []byte(j.Create))
	if err != nil {
		return nil, fmt.Errorf("--create takes a JSON object of the collection's options: %w", err)
	}
	return options, nil
}

// checkFor is Check for a run. It returns the target with the options of Create, or after an error as it was.
func (j *Job) checkFor(target Target) (Target, error) {
	j.pathFields = target.Limits().Path.Fields()
	if _, hasIndexes := target.(Indexer); !hasIndexes && len(j.EnsureIndex) > 0 {
		return target, Usagef("--ensure-index is for MongoDB; %s cannot make indexes, so leave it out", target)
	}
	if err := j.Check(); err != nil {
		return target, err
	}
	options, _ := j.creation() // Check has read them
	creator, hasOptions := target.(Creator)
	switch {
	case !hasOptions && j.Create != "":
		return target, Usagef("--create is for MongoDB; the collections of %s have no options, so leave it out", target)
	case !hasOptions || options == nil:
		return target, nil
	}
	withOptions, err := creator.WithOptions(options)
	if err != nil {
		return target, err
	}
	return withOptions, nil
}

// checkKind refuses a job that could not keep its promises in this kind of collection.
func (j *Job) checkKind(target Target, found Collection) error {
	const onlyAdded = "%s is a time series, which has no index to find a document by, so records can only be added to it; %s"
	switch {
	case !found.NoIDs:
		return nil
	case found.TimeField == "":
		return Usagef("%s is a view, or a time series whose options this user may not list; "+
			"load into a collection, or grant listCollections", target.Name())
	case j.task == verifying || j.task == takingBack:
		return Usagef(onlyAdded, target.Name(), "it cannot be verified, and nothing can be taken back")
	case j.Changes != "" || len(j.ownFields()) > 0:
		return Usagef(onlyAdded, target.Name(), "leave --changes, --keep, --created-at and --updated-at out")
	case j.Prune:
		return Usagef(onlyAdded, target.Name(), "leave --prune out")
	case len(j.Match) > 0:
		return Usagef(onlyAdded, target.Name(), "leave --match out")
	case j.Mode != ModeInsert:
		return Usagef(onlyAdded, target.Name(), fmt.Sprintf("give --mode insert, not %s", j.Mode))
	}
	return nil
}

// ordering is how much may be in flight at once without changing the result.
type ordering struct {
	workers int  // 0 to follow the latency
	inOrder bool // see commit.Settings
	repeats pipeline.Repeats
}

// ordering tells the user if it slows the run down. With hasKeys unset, all IDs are expected to be generated.
func (j *Job) ordering(found Collection, hasKeys bool) ordering {
	order := ordering{workers: j.Workers}
	var reason string
	switch index := commit.ClashingIndex(found, j.keyFields(), j.Mode); {
	case j.Workers > 1:
	case index != nil:
		order.inOrder = true
		reason = "the earlier record wins a clash in the unique index on " + strings.Join(index, ",")
	case found.Collate != nil && hasKeys:
		reason = "the right record wins where the collection's collation takes two keys for one"
	case found.IsCapped:
		reason = "the capped collection keeps the file's order"
	}
	if reason != "" {
		order.workers = 1
		j.Log.Info("committing one batch at a time, so that " + reason + "; --workers N is faster and gives that up")
	}
	switch {
	case order.inOrder || found.Collate != nil:
		order.repeats = pipeline.RepeatsApart
	case found.MayRefuse != nil || found.TimeField != "":
		order.repeats = pipeline.RepeatsCount
	}
	return order
}
