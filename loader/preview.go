package loader

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/feed"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/internal/groups"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/naming"
	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/settle"
	"github.com/docload/docload/loader/internal/tally"
	"github.com/docload/docload/loader/source"
)

// Preview calls visit with a job's first documents as the model would store them, but for an ID that
// would be generated. It needs no database, and reads only as far as it must. What it finds out, and
// the records that would be rejected, go to the job's Log; rejects also end it in ErrIncomplete.
func Preview(ctx context.Context, model Model, job Job, count int, visit func(doc []byte) error) error {
	job.pathFields = model.Limits().Path.Fields()
	template, err := naming.Parse(job.Collection, model.Limits().Path != "")
	if err != nil {
		return err
	}
	if template.HasName() {
		job.part = &part{held: format.Part{All: true}}
	}
	if err := job.Check(); err != nil {
		return err
	}
	job = job.withDefaults()
	decoding := job.decoding(model)
	v := previewer{
		opener: job.opener(decoding, nil), subset: input.NewSubset(job.Skip, job.Limit), decoder: pipeline.NewDecoder(decoding),
		log: job.Log, visit: visit, left: count,
	}
	v.groups = groups.NewWatch(v.opener, job.hasVersions())
	defer v.groups.Close()
	listing := &listed{Listing: &source.Listing{}}
	if job.isFeed() {
		listing.Files = []*source.File{feed.Live(job.Sources[0])}
	} else if listing, err = job.find(ctx, job.scope()); err != nil {
		return err
	}
	defer listing.Close()
	for _, f := range listing.Files {
		if v.wantsMore() {
			if err := v.previewFile(ctx, f); err != nil {
				return usage.About(f.Name, err)
			}
		}
	}
	for _, w := range tally.ListWarnings(v.decoder.TakeWarnings()) {
		job.Log.Warn(w.String())
	}
	for _, warning := range decoding.Shape.UnmatchedPaths() {
		job.Log.Warn(warning)
	}
	if v.rejected > 0 {
		return fmt.Errorf("%w: %d would be rejected", ErrIncomplete, v.rejected)
	}
	return nil
}

type previewer struct {
	opener  *input.Opener
	subset  *input.Subset
	decoder *pipeline.Decoder
	groups  *groups.Watch
	log     *slog.Logger
	visit   func(doc []byte) error

	left     int
	rejected int
}

func (v *previewer) wantsMore() bool { return v.left > 0 && !v.subset.IsFull() }

func (v *previewer) previewFile(ctx context.Context, f *source.File) error {
	prefetch := v.opener.Prefetch(ctx, f, new(input.Traffic))
	defer prefetch.Close()
	reader, err := prefetch.Open(nil)
	if err != nil {
		return err
	}
	v.describe(f.Name, reader.Layout())
	checkGroups := v.groups.ForFile(ctx, groups.File{File: f})
	for v.wantsMore() {
		item, err := reader.Next()
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		if !v.subset.Takes() {
			continue
		}
		decoded := []record.Record{*v.decoder.DecodeAlone(reader, item)}
		if err := cmp.Or(checkGroups(decoded), v.show(f.Name, &decoded[0])); err != nil {
			return err
		}
	}
	return nil
}

func (v *previewer) describe(name string, layout *format.Layout) {
	v.log.Info(name + ": " + layout.Description)
	if len(layout.Types) > 0 {
		v.log.Info("types: " + strings.Join(layout.Types, ", "))
	}
	for _, note := range layout.Notes {
		v.log.Warn(note)
	}
}

func (v *previewer) show(file string, r *record.Record) error {
	switch {
	case r.Err != nil:
		settle.LogReject(v.log, file, r)
		v.rejected++
		if v.rejected >= max(v.left, 10) {
			v.left = 0 // or a file of nothing but rejects would be read whole
		}
		return nil
	case r.Outcome == record.Skipped:
		return nil
	}
	v.left--
	doc := r.Doc
	path, isBelow := document.AsPath(document.ID(doc))
	switch {
	case isBelow && r.HasGeneratedID:
		collection := string(path[:bytes.LastIndexByte(path, '/')+1])
		doc = bsoncore.BuildDocument(nil, bsoncore.AppendStringElement(nil, document.PathField, collection), document.Body(doc))
	case isBelow:
		doc = document.AsRecord(doc, "")
	case r.HasGeneratedID:
		doc = bsoncore.BuildDocument(nil, document.Body(doc))
	}
	return v.visit(doc)
}
