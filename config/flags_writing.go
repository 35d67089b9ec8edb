package config

import (
	"strconv"

	"github.com/docload/docload/loader"
)

func (s *Settings) databaseSettings() []Setting {
	return []Setting{
		{
			Name: "to", Argument: "URL", Commands: writing | Preview | Status, value: text(&s.To),
			Usage: "mongodb://HOST/DATABASE, mongodb+srv://HOST/DATABASE or firestore://PROJECT[/DATABASE]",
		},
		{
			Name: "from", Argument: "URL", Commands: Export | Serve, value: text(&s.From),
			Usage: "the database to read, written as for --to",
		},
		{
			Name: "collection", Short: "c", Argument: "NAME", Commands: every, value: repeated(&s.Collections, nil),
			Usage: "the collection, or on Firestore its path. " +
				"{name} is each file's name, {date} its day, and {FIELD} in a document's place that field. serve takes several",
		},
		{
			Name: "create", Argument: "JSON", Commands: loading, value: text(&s.Job.Create),
			Usage: "MongoDB: the options to make the collection with if it is missing, " +
				"as in '{\"timeseries\":{\"timeField\":\"at\"}}'",
		},
		{
			Name: "ensure-index", Argument: "INDEX", Commands: loading, value: repeated(&s.Job.EnsureIndex, nil),
			Usage: "MongoDB: make this index if it is missing, as in 'sku unique' or 'shop,-day'; may be repeated",
		},
		{
			Name: "timeout", Argument: "DURATION", Commands: every, value: duration(&s.Job.Retry.Timeout),
			Default: loader.DefaultTimeout.String() + "; 2m for export and serve",
			Usage:   "the deadline of each call to a server",
		},
		{
			Name: "retry-for", Argument: "DURATION", Commands: every, value: patience(&s.Job.Retry.For),
			Default: "5m; 10s for serve; for ever for a feed",
			Usage:   "how long an outage is ridden out; 0 for not at all",
		},
	}
}

func (s *Settings) identitySettings() []Setting {
	return []Setting{
		{
			Name: "id", Argument: "FIELDS", Commands: reading, value: names(&s.Job.ID),
			Usage: "the fields whose values are the document's ID",
		},
		{
			Name: "match", Argument: "FIELDS", Commands: reading, value: names(&s.Job.Match),
			Usage: "MongoDB: find documents by these indexed fields, and keep their _id",
		},
		{
			Name: "mode", Argument: "MODE", Commands: reading, value: choice(&s.Job.Mode, loader.Modes()...),
			Default: "upsert with --id or --match, else insert",
			Usage:   "insert, insert-new, upsert, merge or delete",
		},
		{
			Name: "newer-by", Argument: "FIELD", Commands: reading, value: text(&s.Job.NewerBy),
			Usage: "never replace a document whose FIELD is greater",
		},
		{
			Name: "compare", Argument: "WHEN", Commands: loading, value: text(&s.Job.Compare),
			Default: "auto",
			Usage: "read stored documents to write only changes: auto, always or never; " +
				"or digest, only for the records whose text is new",
		},
		{
			Name: "mixed-ids", Commands: loading, value: toggle(&s.Job.MixedIDs),
			Usage: "load although the stored documents have other IDs, or keys of another type",
		},
		{
			Name: "prune", Commands: loading, value: toggle(&s.Job.Prune),
			Usage: "check all the files first; then load them, and delete the documents that are in none",
		},
		{
			Name: "max-prune", Argument: "N|N%", Commands: loading, value: threshold(&s.Job.MaxPrune),
			Default: strconv.Itoa(loader.DefaultMaxPrune) + "%",
			Usage:   "write nothing if --prune, or replacing a file, would delete more",
		},
		{
			Name: "dry-run", Commands: writing, value: toggle(&s.Job.DryRun),
			Usage: "write nothing, and report what would be written",
		},
	}
}

func (s *Settings) fieldSettings() []Setting {
	return []Setting{
		{
			Name: "keep", Argument: "FIELDS", Commands: loading, value: names(&s.Job.Keep),
			Usage: "another program's fields, which stay when a document is replaced",
		},
		{
			Name: "created-at", Argument: "FIELD", Commands: loading, value: text(&s.Job.CreatedAt),
			Usage: "stamp a document with the time when it is added",
		},
		{
			Name: "updated-at", Argument: "FIELD", Commands: loading, value: text(&s.Job.UpdatedAt),
			Usage: "stamp a document with the time when it is added or changed",
		},
		{
			Name: "accept-fields", Commands: loading, value: toggle(&s.Job.AcceptFields),
			Usage: "load although a field that nearly every record had is gone, or has another type",
		},
		{
			Name: "changes", Argument: "FILE", Commands: loading, value: text(&s.Job.Changes),
			Usage: "save each change here before it is made, for undo; compressed if named .gz or .zst; " +
				"{date} is today, and {name} the collection",
		},
		{
			Name: "loads", Argument: "WHICH", Commands: Undo, value: choice(&s.Job.UndoLoads, loader.UndoLast, loader.UndoAll),
			Usage: "for a file that holds several loads: last or all",
		},
	}
}

func (s *Settings) historySettings() []Setting {
	return []Setting{
		{
			Name: "force", Commands: loading, value: toggle(&s.Job.Force),
			Usage: "load the files from their start, loaded or not",
		},
		{
			Name: "if-changed", Argument: "CHOICE", Commands: loading, value: text(&s.Job.IfChanged),
			Usage: "for a changed file of records without IDs: replace or append",
		},
		{
			Name: "if-seen", Argument: "CHOICE", Commands: loading, value: text(&s.Job.IfSeen),
			Usage: "for a known content under a new name: skip or load",
		},
		{
			Name: "any-order", Commands: loading, value: toggle(&s.Job.AnyOrder),
			Usage: "no key occurs in two files, so files are loaded and skipped independently",
		},
		{
			Name: "shard", Argument: "I/N|auto", Commands: loading, value: shard(&s.Job.Shard),
			Usage: "load share I, from 0, of N; auto reads Kubernetes', Cloud Run's or AWS Batch's index",
		},
		{
			Name: "no-history", Commands: loading | Undo, value: toggle(&s.Job.NoHistory),
			Usage: "use no _docload collection: no skipping, resuming or lease",
		},
	}
}

func (s *Settings) rejectSettings() []Setting {
	return []Setting{
		{
			Name: "rejects", Argument: "DIR", Commands: loading, value: text(&s.Job.Rejects),
			Default: loader.DefaultRejects,
			Usage:   "where refused records are saved",
		},
		{
			Name: "max-rejects", Argument: "N|N%", Commands: loading, value: threshold(&s.Job.MaxRejects),
			Default: strconv.Itoa(loader.DefaultMaxRejects),
			Usage:   "stop after more rejects than this",
		},
	}
}

func (s *Settings) paceSettings() []Setting {
	return []Setting{
		{
			Name: "batch-docs", Argument: "N", Commands: writing, value: positive(&s.Job.BatchDocs),
			Default: strconv.Itoa(loader.DefaultBatchDocs),
			Usage:   "the most documents in a batch",
		},
		{
			Name: "batch-bytes", Argument: "SIZE", Commands: writing, value: size(&s.Job.BatchBytes),
			Default: "10MB",
			Usage:   "the most bytes in a batch",
		},
		{
			Name: "workers", Argument: "N", Commands: loading, value: positive(&s.Job.Workers),
			Default: "2 to 16, by latency and throughput",
			Usage:   "batches in flight",
		},
		{
			Name: "parallel-files", Argument: "N", Commands: loading, value: positive(&s.Job.ParallelFiles),
			Default: strconv.Itoa(loader.DefaultParallelFiles),
			Usage:   "files open at once",
		},
		{
			Name: "max-rate", Argument: "N", Commands: writing, value: rate(&s.Job.MaxRate),
			Usage: "the most writes per second, for all shards together",
		},
		{
			Name: "ramp-start", Argument: "N", Commands: writing, value: rate(&s.Job.RampStart),
			Default: "500 on Firestore",
			Usage:   "start at N writes and N reads per second, and rise 50% every 5 minutes",
		},
		{
			Name: "no-ramp", Commands: writing, value: toggle(&s.Job.NoRamp),
			Usage: "start at full speed, as a collection that is used to traffic can",
		},
	}
}
