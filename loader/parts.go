package loader

import (
	"cmp"
	"context"
	"time"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/changes"
	"github.com/docload/docload/loader/internal/claim"
	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/internal/digests"
	"github.com/docload/docload/loader/internal/dryrun"
	"github.com/docload/docload/loader/internal/fields"
	"github.com/docload/docload/loader/internal/flatten"
	"github.com/docload/docload/loader/internal/indexes"
	"github.com/docload/docload/loader/internal/itemstore"
	"github.com/docload/docload/loader/internal/lease"
	"github.com/docload/docload/loader/internal/pipeline"
	"github.com/docload/docload/loader/internal/rejects"
	"github.com/docload/docload/loader/internal/snapshot"
	"github.com/docload/docload/loader/internal/tally"
	"github.com/docload/docload/loader/source"
)

// run is the parts of one Run that can be built before the database has been reached.
type run struct {
	job       *Job
	target    Target
	decoding  pipeline.Decoding
	batchDocs int
	shared    shared
	indexer   Indexer // nil if the target is none

	caller     *client.Caller
	client     *client.Client
	collection client.Collection // the client, within all the wrappers that the job needs
	snapshot   *snapshot.Collection
	changes    *changes.Log       // nil unless they are asked for
	dryRun     *dryrun.Collection // nil unless it is one
	lease      lease.Lease
	items      *itemstore.Store
	rejects    rejects.Saver
	tally      *tally.Tally

	digests *digests.Digests // nil unless the run has some
	indexes *indexes.Plan    // set by the first contact
	// makesMatchIndex says that one of those is for --match, and the user has not asked for it.
	makesMatchIndex bool
	watch           *fields.Watch // set by the claim
	scope           scope
	listing         *source.Listing               // what was found within it
	predecessors    map[*source.File]*source.File // in that; only --group needs them
	matchBase       idbase.Base                   // of the last file's IDs under --match
	isMending       bool                          // the files are mended rejects
	// originalsFilter is the job's before it was adapted to those.
	originalsFilter string
	outcome         outcome
}

// newRun is the one place where a dry run, a run with no history or one that lists its changes is given other parts.
func newRun(stopping context.Context, target Target, job *Job) *run {
	indexer, _ := target.(Indexer)
	target = flatten.Wrap(target)
	r := &run{
		job: job, target: target, indexer: indexer, decoding: job.decoding(target),
		tally:   tally.New(tally.NewRejectBudget(*job.MaxRejects, job.isFeed())),
		listing: &source.Listing{}, matchBase: idbase.New(),
		outcome: outcome{started: time.Now(), billedBefore: target.Billed(), compared: job.Compare},
	}
	if job.part == nil {
		job.Log.Info(job.announcement() + target.String())
		r.shared = job.newShared(target.Limits())
	} else {
		r.shared = job.part.shared
	}
	pacers := r.shared.pacers
	r.batchDocs = pacers.Writes.BatchDocs(min(job.BatchDocs, target.Limits().BatchDocs))
	r.caller = client.NewCaller(stopping, job.Retry, pacers.SlowDown, job.Log)

	r.lease = lease.Unstored(target.String(), job.Retry.Timeout, job.Log)
	r.items = job.historyItems(target, target.Name, r.caller)
	if !job.NoHistory && !job.DryRun {
		r.lease = lease.New(r.items, job.leaseTerms(), job.Log)
	}

	r.client = client.New(target, r.caller, pacers, r.lease, client.Settings{
		BatchBytes: job.BatchBytes,
		ByMatch:    len(job.Match) > 0,
	})
	r.snapshot = snapshot.New(r.client, r.decoding.Keying)
	r.collection = r.snapshot
	r.rejects = rejects.NewStore(job.Rejects)
	list := func(client.Change) {}
	if job.Changes != "" && job.task != checking {
		r.changes = changes.NewLog(job.changesFile())
		r.collection = changes.Logged(r.snapshot, r.changes)
		list = r.changes.Add
	}
	if job.DryRun {
		r.dryRun = dryrun.New(r.snapshot, r.decoding.Keying, list)
		r.collection, r.rejects = r.dryRun, rejects.Discard
	}
	return r
}

// shared is what the runs of one job have in common, so that together they keep to its pace and its memory.
type shared struct {
	pacers client.Pacers
	memory pipeline.Memory
}

func (j *Job) newShared(limits Limits) shared {
	return shared{pacers: client.NewPacers(j.pace(limits), j.Log), memory: pipeline.NewMemory()}
}

// historyItems returns the history of the collection with a name, as far as the job may use it.
func (j *Job) historyItems(target Target, name func() string, caller *client.Caller) *itemstore.Store {
	switch {
	case j.NoHistory:
		return itemstore.New(itemstore.None, "", "")
	case j.DryRun:
		return readOnlyItems(target, name(), caller)
	}
	return itemstore.New(client.History(target, caller), name(), lease.NewRunName(target.ConnectionID()))
}

func (j *Job) announcement() string {
	switch {
	case j.task == verifying:
		return "comparing with "
	case j.DryRun:
		return "dry run: nothing will be written to "
	case j.task == takingBack:
		return "taking changes back in "
	}
	return "loading into "
}

// openChanges must wait for the lease, as the last run may still be writing to the file.
func (r *run) openChanges() error {
	if r.changes == nil {
		return nil
	}
	hadChanges, err := r.changes.Open(r.target.Name(), r.job.DryRun)
	if hadChanges {
		r.job.Log.Info(r.job.changesFile() + " holds earlier changes, and these follow them")
	}
	return err
}

// beginChanges tells the file of changes whose they are.
func (r *run) beginChanges(claimed *claim.Claim) {
	if r.changes == nil {
		return
	}
	origin := changes.Origin{Collection: r.target.Name(), Started: claimed.Started(), IsDry: r.job.DryRun}
	if !r.job.NoHistory {
		origin.Load = claimed.Load()
		origin.Run = claimed.Sequence()
	}
	r.changes.Begin(origin)
}

func readOnlyItems(target Target, name string, caller *client.Caller) *itemstore.Store {
	return itemstore.New(itemstore.ReadOnly(client.History(target, caller)), name, "")
}

func (j *Job) pace(limits Limits) client.Pace {
	pace := client.Pace{Most: j.MaxRate, Shards: j.Shard.Count, ReadsOnly: j.DryRun}
	if !j.NoRamp {
		pace.RampStart = cmp.Or(j.RampStart, limits.RampStart)
	}
	return pace
}

func (j *Job) leaseTerms() lease.Terms {
	deletes := j.Prune || j.Mode == ModeDelete || j.IfChanged == history.Replace || j.task == takingBack
	return lease.Terms{Shared: j.sharesLease(), Deletes: deletes, Timeout: j.Retry.Timeout}
}
