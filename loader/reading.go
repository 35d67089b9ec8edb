package loader

import (
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/rejects"
	"github.com/docload/docload/loader/shape"
	"github.com/docload/docload/loader/source"
)

func (j *Job) decoding(model Model) pipeline.Decoding {
	compiled, _ := shape.Compile(j.Shape, j.Format.DecimalMark, model.Limits().NativeTypes) // Check has compiled it
	return pipeline.Decoding{
		Model: model, Keying: record.NewKeying(model, j.ID, j.Match), Shape: compiled,
		NewerBy: j.NewerBy, Deletes: j.Mode == ModeDelete, Overwrites: j.overwrites(),
	}
}

// opener takes what is to be format.Hints.Agree.
func (j *Job) opener(decoding pipeline.Decoding, agree func(map[string]string) (map[string]string, error)) *input.Opener {
	options, compiled := j.Format, decoding.Shape
	if j.isFeed() {
		options.Format = "ndjson"
	}
	hints := format.Hints{
		Typed:   compiled.Typed,
		NonText: compiled.NonText,
		Arrays:  compiled.Arrays,
		Needed:  compiled.Needed(),
		Agree:   agree,
	}
	for _, field := range j.keyFields() {
		hints.Key = append(hints.Key, compiled.Original(field))
	}
	if id := compiled.Original(document.IDField); id != document.IDField && len(hints.Key) == 0 {
		hints.Key = []string{id}
	}
	for _, field := range j.pathFields { // like a key, it must stay as it is written
		hints.Typed = append(slices.Clip(hints.Typed), compiled.Original(field))
	}
	if j.part != nil {
		hints.Part = j.part.held
	}
	perFile := input.PerFile{Origin: originOf}
	if j.groupsRows() {
		perFile.RowKey = j.rowKey(decoding)
	}
	return input.NewOpener(options, hints, perFile)
}

func originOf(file *source.File) input.Origin {
	from := rejects.Provenance{File: file.Name, Day: file.Day}
	if file.IsRejects {
		from = rejects.ReadProvenance(file.Name)
	}
	day, _ := time.Parse(time.DateOnly, from.Day) // with none it is zero
	return input.Origin{
		Name:    path.Base(filepath.ToSlash(from.File)),
		Day:     day,
		Quoting: from.Quoting,
		Lines:   from.Lines,
		Numbers: from.Records,
	}
}

func (j *Job) rowKey(decoding pipeline.Decoding) func(input.Origin) format.RowKey {
	options, inputs, _ := decoding.Shape.ForKey(slices.Concat(j.keyFields(), j.pathFields)) // Check has done both
	decoding.Shape, _ = shape.Compile(options, j.Format.DecimalMark, decoding.Model.Limits().NativeTypes)
	return func(origin input.Origin) format.RowKey { return pipeline.NewRowKey(decoding, inputs, origin) }
}
