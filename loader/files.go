package loader

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/internal/claim"
	"github.com/docload/docload/loader/internal/guard"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/ledger"
	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/internal/plan"
	"github.com/docload/docload/loader/internal/settle"
	"github.com/docload/docload/loader/internal/sweep"
	"github.com/docload/docload/loader/internal/tally"
	"github.com/docload/docload/loader/source"
)

// claim plans the run, and stores the plan.
func (r *run) claim(ctx context.Context, found discovery, order ordering) (claimed *claim.Claim, err error) {
	opener := r.job.opener(r.decoding.Shape, nil)
	marks := func(file source.File, visit func(input.Mark) bool) error { return opener.Marks(ctx, file, visit) }
	makeClaim := func() error {
		if claimed, err = r.claimer.Claim(ctx, found.own, r.job.forPlan(len(found.listing.Files), order), marks); err != nil {
			return err
		}
		return r.noteVanished(ctx, claimed.Unnamed(found.listing.Files))
	}
	switch {
	case found.catchUp == nil:
		err = makeClaim()
	case r.job.AllowGaps:
		err = found.catchUp.Around(ctx, "", makeClaim)
	default:
		err = found.catchUp.Around(ctx, found.listing.FirstGapDay, makeClaim)
	}
	return claimed, err
}

func (j *Job) forPlan(filesNamed int, order ordering) plan.Job {
	isSelection := len(j.Index) > 0
	if isSelection {
		filesNamed = 0
	}
	return plan.Job{
		Run: ledger.Run{
			Started: time.Now(), Sources: j.sourcesHash(), Settings: j.fingerprint(), FilesNamed: filesNamed, IsSubset: j.isSubset(),
			InFlight: int64(pipeline.MostUnsettled(order.workers) * j.BatchDocs),
			Keyed:    slices.ContainsFunc(j.keyFields(), func(field string) bool { return field != document.IDField }),
		},
		IDBase: idbase.New(), IfChanged: j.IfChanged, Force: j.Force, Prune: j.Prune, AnyOrder: j.AnyOrder,
		Overwrites: j.overwrites() && j.NewerBy == "", GeneratesIDs: j.generatesIDs(), IsSelection: isSelection,
	}
}

// noteVanished counts as gaps the files that this job set out to load, and that are gone.
func (r *run) noteVanished(ctx context.Context, unnamed []*ledger.Entry) error {
	if len(r.job.Index) > 0 {
		return nil
	}
	var days *source.Days
	if r.job.Date != "" {
		days = new(r.job.days())
	}
	vanished := claim.Vanished(unnamed, r.job.sourcesHash(), days)
	for _, e := range vanished {
		r.noteGap(e.File, ", which an earlier run did not finish")
	}
	if !r.job.AllowGaps {
		return nil
	}
	return r.claimer.Waive(ctx, vanished)
}

// fileToLoad is a step that loads its file.
type fileToLoad struct {
	step   *plan.Step
	counts *tally.File
}

func (r *run) loadFiles(ctx, stopping context.Context, carrier *pipeline.Pipeline, keyGuard *guard.Guard, claimed *claim.Claim, found discovery) error {
	files := r.announce(claimed.Steps)
	if err := r.tally.CheckRejects(false); err != nil { // earlier runs may have spent the budget
		return err
	}
	deleter := sweep.NewDeleter(r.collection, r.batchDocs)
	load := func(sweeper sweep.Sweeper) error {
		if err := r.stream(ctx, stopping, carrier, r.forPipeline(files, keyGuard, sweeper)); err != nil {
			return r.withNextStep(err, slices.ContainsFunc(found.own, isStream))
		}
		if len(files) == 0 {
			return nil
		}
		return r.claimer.CheckSameCollection(ctx, claimed)
	}
	if !r.job.Prune && r.job.generatesIDs() {
		return load(sweep.NewReplacer(deleter, r.target))
	}
	if !r.job.Prune {
		return load(sweep.Nothing)
	}

	pruner := sweep.NewPruner(deleter, r.decoding.Keying, r.ledger, claimed.Pruning, r.tally, sweep.PruneSettings{
		Most: *r.job.MaxPrune, Workers: pipeline.MostWorkers(r.job.Workers),
	})
	if err := pruner.Begin(stopping, claimed.Steps[0].Entry.Sequence); err != nil {
		return cmp.Or(context.Cause(stopping), err)
	}
	if err := load(pruner); err != nil {
		return err
	}
	if r.tally.Progress().Rejected > 0 || len(r.outcome.gaps) > 0 {
		return fmt.Errorf("%w: nothing was pruned, as there were rejects or missing files", ErrIncomplete)
	}
	return pruner.Prune(ctx, stopping, claimed.Unnamed(found.listing.Files), r.accounts.Checkpoint)
}

// announce tells the user and the summary of the plan, and returns the files to load.
func (r *run) announce(steps []*plan.Step) (files []fileToLoad) {
	nothingToLoad := !slices.ContainsFunc(steps, func(step *plan.Step) bool { return step.Load })
	for _, step := range steps {
		name, earlier := step.File.Name, step.Entry.Counts
		row := fileOutcome{summary: &FileSummary{Name: name, Index: step.File.Index, Status: StatusSkipped, Reason: step.Reason, EarlierRejects: earlier.Rejected}}
		if step.Load || step.RejectsCount || nothingToLoad {
			r.outcome.earlierRejects += earlier.Rejected
		}
		if step.Load {
			row.counts = r.tally.AddFile(name, step.File.Size, earlier)
			files = append(files, fileToLoad{step: step, counts: row.counts})
		}
		r.outcome.files = append(r.outcome.files, row)
		if !step.Load {
			r.job.Log.Info(name + ": skipped: " + step.Reason)
		} else if step.Reason != "" {
			r.job.Log.Info(name + ": " + step.Reason)
		}
	}
	return files
}

// forPipeline gives each file its parts when its turn comes.
func (r *run) forPipeline(files []fileToLoad, keyGuard *guard.Guard, sweeper sweep.Sweeper) pipeline.Files {
	matchBase := idbase.New()
	build := func(i int) *pipeline.File {
		step, counts := files[i].step, files[i].counts
		e, name := step.Entry, step.File.Name
		base, sweeper := e.IDBase, sweeper
		if len(r.job.Match) > 0 { // such an ID belongs to a key, not to a place in the file
			base = matchBase.ForFile(i)
		}
		if !step.Save { // nothing would remember what was deleted
			sweeper = sweep.Nothing
		}
		return &pipeline.File{
			Source: step.File, Resume: e.Watermark, IDBase: base, Traffic: &counts.Traffic, Check: keyGuard.ForFile(name),
			Settler: r.accounts.ForFile(settle.File{
				Name: name, Attempt: fmt.Sprintf("%08x", uint32(xxh3.HashString(fmt.Sprint(e.File, e.IDBase, e.Started.UnixMilli())))),
				Entry: e, IsStored: step.Save, IsWhole: r.job.Skip == 0 && r.job.Limit == 0,
				Tally: counts, Sweeper: sweeper.ForFile(name, e, counts),
			}),
		}
	}
	return func(context.Context) iter.Seq[*pipeline.File] {
		return func(yield func(*pipeline.File) bool) {
			for i := 0; i < len(files) && yield(build(i)); {
				i++
			}
		}
	}
}
