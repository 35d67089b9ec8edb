package loader

import (
	"context"
	"slices"

	"github.com/docload/docload/loader/internal/claim"
	"github.com/docload/docload/loader/internal/fields"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/internal/plan"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/source"
)

// checkLostFields returns a question if a file that these settings have not loaded has lost a field.
func (r *run) checkLostFields(ctx context.Context, claimer *claim.Claimer, steps []*plan.Step) error {
	r.watch = fields.NewWatch(claimer.Ledger(), r.job.fieldsHash(), r.job.AcceptFields)
	if !r.job.overwrites() || r.job.NoHistory || r.job.task == verifying {
		return nil
	}
	read := r.documentReader(ctx, claimer.Ledger())
	settings := r.job.fingerprint()
	for _, step := range steps {
		if !step.Loads() || isStream(step.File) || step.File.IsRejects {
			continue
		}
		series := claimer.SeriesKey(step.File)
		err := r.watch.Open(ctx, series)
		if err == nil && (step.HasNewContent() || step.Found.Settings != settings) {
			err = r.watch.Check(series, step.File.Name, len(steps), func(visit func([]byte) bool) { read(step.File, visit) })
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// recordReader returns a function that calls visit with a file's records until that returns false. It
// passes over a file that cannot be read, which the load itself will report.
func (r *run) recordReader(ctx context.Context, history *ledger.Ledger) func(_ *source.File, visit func(*record.Record) bool) {
	opener := r.job.opener(r.decoding, history.TypeReader(ctx))
	decoder := pipeline.NewDecoder(r.decoding)
	return func(file *source.File, visit func(*record.Record) bool) {
		_ = opener.Each(ctx, file, func(reader *input.Reader, item input.Item, _ input.Mark) bool {
			return visit(decoder.DecodeAlone(reader, item))
		})
	}
}

// documentReader is recordReader for the documents of those that would be loaded.
func (r *run) documentReader(ctx context.Context, history *ledger.Ledger) func(_ *source.File, visit func(doc []byte) bool) {
	read := r.recordReader(ctx, history)
	return func(file *source.File, visit func(doc []byte) bool) {
		read(file, func(decoded *record.Record) bool { return decoded.Outcome != record.Undecided || visit(decoded.Doc) })
	}
}

// knownFields reads the names that the collection's files have had. It returns nil for a run with nothing to load.
func (r *run) knownFields(ctx context.Context, claimer *claim.Claimer, claimed *claim.Claim) (*fields.Known, error) {
	if !r.job.isFeed() && !r.isMending && !slices.ContainsFunc(claimed.Steps, (*plan.Step).Loads) {
		return nil, nil
	}
	history := claimer.Ledger()
	found := claimer.Collection()
	mustLearn := history.HadUnnamedRuns() && !found.Empty && found.TimeField == ""
	return fields.Open(ctx, history, r.collection, mustLearn, func(visit func(doc []byte)) {
		read := r.documentReader(ctx, history)
		for _, file := range slices.DeleteFunc(slices.Clone(r.listing.Files), isStream) {
			read(file, func(doc []byte) bool {
				visit(doc)
				return true
			})
		}
	})
}

// sampling returns a Check that adds one file's records to a sample.
func sampling(sample *fields.Sample, file int) func([]record.Record) error {
	return func(records []record.Record) error {
		for i := range records {
			if r := &records[i]; r.Key != nil && r.SampleWeight() > 0 {
				sample.Add(r.Doc, r.SampleWeight(), file)
			}
		}
		return nil
	}
}
