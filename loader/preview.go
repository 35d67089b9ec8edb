package loader

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/feed"
	"github.com/docload/docload/loader/source"
)

// Preview calls visit with a job's first documents as the model would store them, but for an ID that
// would be generated. It needs no database, and reads only as far as it must. What it finds out, and
// the records that would be rejected, go to the job's Log; rejects also end it in ErrIncomplete.
func Preview(ctx context.Context, model Model, job Job, count int, visit func(doc []byte) error) error {
	if err := job.Check(); err != nil {
		return err
	}
	job = job.withDefaults()
	v := previewer{pipeline: newPipeline(&job, model), left: count, visit: visit}
	v.decoder = newDecoder(&job, v.keying, v.shape)
	listing := &source.Listing{}
	var err error
	if job.isFeed() {
		listing.Files = []source.File{feed.Live(job.Sources[0])}
	} else if listing, err = job.find(ctx, job.days()); err != nil {
		return err
	}
	defer listing.Close()
	for _, f := range listing.Files {
		if v.left > 0 && !v.limitReached() {
			if err := v.previewFile(ctx, f); err != nil {
				return fmt.Errorf("%s: %w", f.Name, err)
			}
		}
	}
	for _, w := range listWarnings(v.tally.warnings) {
		job.Log.Warn(w.String())
	}
	for _, warning := range v.shape.Idle() {
		job.Log.Warn(warning)
	}
	if v.rejected > 0 {
		return fmt.Errorf("%w: %d would be rejected", ErrIncomplete, v.rejected)
	}
	return nil
}

type previewer struct {
	*pipeline
	decoder  *decoder
	left     int
	rejected int
	visit    func(doc []byte) error
}

func (v *previewer) previewFile(ctx context.Context, f source.File) error {
	content := startReadAhead(ctx, f, new(traffic))
	defer content.stop()
	reader, err := v.openRecords(content, f.Name)
	if err != nil {
		return err
	}
	layout := reader.Layout()
	v.job.Log.Info(f.Name + ": " + layout.Description)
	if len(layout.Types) > 0 {
		v.job.Log.Info("types: " + strings.Join(layout.Types, ", "))
	}
	for _, note := range layout.Notes {
		v.job.Log.Warn(note)
	}
	for v.left > 0 && !v.limitReached() {
		cut, err := reader.Next()
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		if v.position++; v.position <= v.job.Skip {
			continue
		}
		c := newChunk(&file{File: f})
		c.reader = reader
		c.add(cut, v.position)
		v.decoder.decodeChunk(c)
		v.tally.warn(c.warnings)
		if err := v.show(f, &c.records[0]); err != nil {
			return err
		}
		c.recycle()
	}
	return nil
}

func (v *previewer) show(f source.File, r *record) error {
	switch r.outcome {
	case skipped:
		return nil
	case rejected:
		v.logReject(f.Name, r)
		if v.rejected++; v.rejected >= max(v.left, 10) {
			v.left = 0 // or a file of nothing but rejects would be read whole
		}
		return nil
	}
	v.left--
	doc := []byte(r.doc)
	if r.madeUpID {
		without, start := document.Open(nil)
		doc = document.Close(append(without, document.Body(doc)...), start)
	}
	return v.visit(doc)
}
