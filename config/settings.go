// Package config declares each of the command's settings once, and fills it from a flag, a DOCLOAD_*
// variable or a job file, in that precedence.
package config

import (
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/docload/docload/export"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/feed"
)

// Command is a set of the commands that take a setting.
type Command uint8

// The commands.
const (
	Load Command = 1 << iota
	Preview
	Status
	Export
	Serve
	Verify
	Undo
	Unload

	loading    = Load | Verify // verify takes a load's flags, so that the same command line serves
	reading    = loading | Preview
	writing    = loading | Undo | Unload
	connecting = writing | Status | Export | Serve
	every      = connecting | Preview

	// WithSources are the commands that take sources.
	WithSources = reading | Unload
)

var commandNames = []string{"load", "preview", "status", "export", "serve", "verify", "undo", "unload"}

// Settings holds the value of every setting.
type Settings struct {
	Job     loader.Job
	Export  export.Options
	To      string
	From    string
	Headers []string
	// Collections has one name for every command but serve.
	Collections []string

	Count      int
	Output     string
	Split      int64
	Listen     string
	Token      string
	MaxExports int

	Config        string
	JSON          bool
	All           bool
	Quiet         bool
	LogFormat     string
	LogEvery      time.Duration
	MetricsFile   string
	MetricsListen string

	// Jobs has the settings of each job that is chosen from a job file's list, or is nil if there is none.
	Jobs []*Settings
	Name string // of one of those

	chosenJobs []string
	given      []givenFlag
	groups     []Group
}

// processGroup has the settings that all the jobs of a job file share.
const processGroup = "Job file and output"

// Group is a heading of the help and of the reference.
type Group struct {
	Title    string
	Settings []Setting
}

// Setting is one flag, variable and job-file key.
type Setting struct {
	Name, Short string
	Argument    string // what the help calls its value; empty for a switch
	Default     string // as the help shows it
	Commands    Command
	Usage       string
	value       pflag.Value
}

// New returns the settings with their defaults.
func New() *Settings {
	s := &Settings{Count: 10, Listen: "127.0.0.1:8080", LogFormat: "text", LogEvery: feed.DefaultLogEvery}
	job, n := &s.Job, strconv.Itoa
	s.groups = []Group{
		{"Database", []Setting{
			{"to", "", "URL", "", writing | Preview | Status, "mongodb://HOST/DATABASE, mongodb+srv://HOST/DATABASE or firestore://PROJECT[/DATABASE]", text(&s.To)},
			{"from", "", "URL", "", Export | Serve, "the database to read, written as for --to", text(&s.From)},
			{"collection", "c", "NAME", "", every, "the collection, or on Firestore its path. {name} is each file's name, {date} its day, and {FIELD} in a document's place that field. serve takes several", repeated(&s.Collections, nil)},
			{"create", "", "JSON", "", loading, "MongoDB: the options to make the collection with if it is missing, as in '{\"timeseries\":{\"timeField\":\"at\"}}'", text(&job.Create)},
			{"ensure-index", "", "INDEX", "", loading, "MongoDB: make this index if it is missing, as in 'sku unique' or 'shop,-day'; may be repeated", repeated(&job.EnsureIndex, nil)},
			{"timeout", "", "DURATION", loader.DefaultTimeout.String() + "; 2m for export and serve", every, "the deadline of each call to a server", duration(&job.Retry.Timeout)},
			{"retry-for", "", "DURATION", "5m; 10s for serve; for ever for a feed", every, "how long an outage is ridden out; 0 for not at all", patience(&job.Retry.For)},
		}},
		{"Identity and changes", []Setting{
			{"id", "", "FIELDS", "", reading, "the fields whose values are the document's ID", names(&job.ID)},
			{"match", "", "FIELDS", "", reading, "MongoDB: find documents by these indexed fields, and keep their _id", names(&job.Match)},
			{"mode", "", "MODE", "upsert with --id or --match, else insert", reading, "insert, insert-new, upsert, merge or delete", choice(&job.Mode, loader.Modes()...)},
			{"newer-by", "", "FIELD", "", reading, "never replace a document whose FIELD is greater", text(&job.NewerBy)},
			{"compare", "", "WHEN", "auto", loading, "read stored documents to write only changes: auto, always or never; or digest, only for the records whose text is new", text(&job.Compare)},
			{"mixed-ids", "", "", "", loading, "load although the stored documents have other IDs, or keys of another type", toggle(&job.MixedIDs)},
			{"prune", "", "", "", loading, "check all the files first; then load them, and delete the documents that are in none", toggle(&job.Prune)},
			{"max-prune", "", "N|N%", n(loader.DefaultMaxPrune) + "%", loading, "write nothing if --prune, or replacing a file, would delete more", threshold(&job.MaxPrune)},
			{"dry-run", "", "", "", writing, "write nothing, and report what would be written", toggle(&job.DryRun)},
		}},
		{"Fields and the way back", []Setting{
			{"keep", "", "FIELDS", "", loading, "another program's fields, which stay when a document is replaced", names(&job.Keep)},
			{"created-at", "", "FIELD", "", loading, "stamp a document with the time when it is added", text(&job.CreatedAt)},
			{"updated-at", "", "FIELD", "", loading, "stamp a document with the time when it is added or changed", text(&job.UpdatedAt)},
			{"accept-fields", "", "", "", loading, "load although a field that nearly every record had is gone, or has another type", toggle(&job.AcceptFields)},
			{"changes", "", "FILE", "", loading, "save each change here before it is made, for undo; compressed if named .gz or .zst; {date} is today, and {name} the collection", text(&job.Changes)},
			{"loads", "", "WHICH", "", Undo, "for a file that holds several loads: last or all", choice(&job.UndoLoads, loader.UndoLast, loader.UndoAll)},
		}},
		{"Files", []Setting{
			{"index", "", "LIST", "", WithSources, "only the files with these indexes, as in 7 or 3-9,12", selection(&job.Index)},
			{"allow-gaps", "", "", "", loading, "exit 0 although a series lacks files or days", toggle(&job.AllowGaps)},
			{"marker", "", "NAME", "", reading, "a folder counts as delivered only once it holds this file, as in _SUCCESS", text(&job.Marker)},
			{"date", "", "DAYS", "the days that are due; with --prune the newest", WithSources, "what {date} stands for: today, yesterday, a day or FROM..TO", text(&job.Date)},
			{"lookback", "", "DAYS", n(loader.DefaultLookback), loading, "without --date, how many past days are looked at again for late and corrected files", days(&job.Lookback)},
			{"timezone", "", "ZONE", "UTC", WithSources, "where today is, as in Europe/Berlin", zone(&job.Timezone)},
			{"header", "H", "'NAME: VALUE'", "", reading, "a header for HTTP sources; may be repeated", repeated(&s.Headers, nil)},
		}},
		{"History", []Setting{
			{"force", "", "", "", loading, "load the files from their start, loaded or not", toggle(&job.Force)},
			{"if-changed", "", "CHOICE", "", loading, "for a changed file of records without IDs: replace or append", text(&job.IfChanged)},
			{"if-seen", "", "CHOICE", "", loading, "for a known content under a new name: skip or load", text(&job.IfSeen)},
			{"any-order", "", "", "", loading, "no key occurs in two files, so files are loaded and skipped independently", toggle(&job.AnyOrder)},
			{"shard", "", "I/N|auto", "", loading, "load share I, from 0, of N; auto reads Kubernetes', Cloud Run's or AWS Batch's index", shard(&job.Shard)},
			{"no-history", "", "", "", loading | Undo, "use no _docload collection: no skipping, resuming or lease", toggle(&job.NoHistory)},
		}},
		{"Formats", []Setting{
			{"format", "", "FORMAT", "by name and content", reading, "for text: json, ndjson, csv, tsv, xml or backup", text(&job.Format.Format)},
			{"encoding", "", "NAME", "UTF-8, or as a byte order mark says", reading, "the text's encoding, as in windows-1252", text(&job.Format.Encoding)},
			{"records", "", "PATH", "", reading, "where the records are. JSON: the path to their array or object, or . for the whole file. XML: their elements. mongodump: DATABASE or DATABASE.COLLECTION", text(&job.Format.Records)},
			{"sheet", "", "NAME", "the one that has data", reading, "xlsx: the sheet to load", text(&job.Format.Sheet)},
			{"fields", "", "NAMES", "", reading, "CSV: the columns of a file with no header; with --header-line, in place of that line's", names(&job.Format.Fields)},
			{"delimiter", "", "CHAR", "by content", reading, "CSV: what parts the cells: a character, or tab", text(&job.Format.Delimiter)},
			{"header-line", "", "N", "by content", reading, "CSV: the line that names the columns", positive(&job.Format.HeaderLine)},
			{"empty", "", "CHOICE", "omit", reading, "CSV: what an empty cell becomes: omit, null or text", text(&job.Format.Empty)},
			{"quoting", "", "CHOICE", "rfc; for TSV by content", reading, "CSV: how a cell holds a quote or a delimiter: rfc, none or backslash", text(&job.Format.Quoting)},
			{"comment", "", "TEXT", "#, where the line is no row", reading, "CSV: what starts a line that is passed over, or none", text(&job.Format.Comment)},
			{"null", "", "LIST", `\N; among numbers also NULL, NA and the like`, reading, "CSV: the cells that are empty, in every column; '' for none", markers(&job.Format.Null)},
			{"odd-rows", "", "CHOICE", "reject", reading, "CSV: what becomes of a row of totals or units: reject, skip or load", text(&job.Format.OddRows)},
			{"flat-names", "", "", "", reading, "CSV: a.b and a[0] are plain names, and do not nest", toggle(&job.Format.FlatNames)},
			{"mixed-columns", "", "", "", loading, "CSV: load tables with unlike columns into one collection", toggle(&job.MixedColumns)},
			{"decimal-mark", "", "CHAR", "by content", reading, "the . or , that parts a number's fraction off", text(&job.Format.DecimalMark)},
		}},
		{"Shaping", []Setting{
			{"type", "", "PATH=TYPE", "", reading, "string, int, double, decimal, bool, date, objectid, binary, json, array, geopoint, reference or vector; may be repeated", repeated(&job.Shape.Types, splitAssignments)},
			{"group", "", "NAME=COLUMNS", "", reading, "make one document of the rows that follow one another with one key, and an array of these columns; may be repeated", repeated(&job.Shape.Group, nil)},
			{"compute", "", "PATH=EXPR", "", reading, "set a field to this, as in 'total=sum(lines, .qty * .price)'; may be repeated", repeated(&job.Shape.Compute, nil)},
			{"where", "", "EXPR", "", reading, "only the records for which this is true, as in 'age > 3 && kind == \"cat\"'", text(&job.Shape.Where)},
			{"select", "", "PATHS", "", reading | Export | Serve, "keep only these fields, and _id", names(&job.Shape.Select)},
			{"omit", "", "PATHS", "", reading, "leave these fields out", names(&job.Shape.Omit)},
			{"rename", "", "OLD=NEW", "", reading, "rename or move a field; may be repeated", repeated(&job.Shape.Rename, splitAssignments)},
			{"set", "", "PATH=VALUE", "", reading, "give every document this JSON value, or text; may be repeated", repeated(&job.Shape.Set, nil)},
			{"nested-arrays", "", "", "", reading, `store an array within an array as {"values":[…]}, for Firestore`, toggle(&job.Shape.NestedArrays)},
			{"skip", "", "N", "", reading, "pass over the first N records", count(&job.Skip)},
			{"limit", "", "N", "", reading | Export, "stop after N records", positive(&job.Limit)},
			{"count", "n", "N", n(s.Count), Preview, "how many documents to print", positive(&s.Count)},
		}},
		{"Rejects", []Setting{
			{"rejects", "", "DIR", loader.DefaultRejects, loading, "where refused records are saved", text(&job.Rejects)},
			{"max-rejects", "", "N|N%", n(loader.DefaultMaxRejects), loading, "stop after more rejects than this", threshold(&job.MaxRejects)},
		}},
		{"Pace", []Setting{
			{"batch-docs", "", "N", n(loader.DefaultBatchDocs), writing, "the most documents in a batch", positive(&job.BatchDocs)},
			{"batch-bytes", "", "SIZE", "10MB", writing, "the most bytes in a batch", size(&job.BatchBytes)},
			{"workers", "", "N", "2 to 16, by latency and throughput", loading, "batches in flight", positive(&job.Workers)},
			{"parallel-files", "", "N", n(loader.DefaultParallelFiles), loading, "files open at once", positive(&job.ParallelFiles)},
			{"max-rate", "", "N", "", writing, "the most writes per second, for all shards together", rate(&job.MaxRate)},
			{"ramp-start", "", "N", "500 on Firestore", writing, "start at N writes and N reads per second, and rise 50% every 5 minutes", rate(&job.RampStart)},
			{"no-ramp", "", "", "", writing, "start at full speed, as a collection that is used to traffic can", toggle(&job.NoRamp)},
		}},
		{"Feeds", []Setting{
			{"spool", "", "DIR", feed.DefaultSpool, loading, "where received records wait for the database", text(&job.Feed.Spool)},
			{"spool-size", "", "SIZE", "1GiB", loading, "stop reading while the spool holds this much", size(&job.Feed.SpoolBytes)},
			{"idle-timeout", "", "DURATION", "5m", loading, "reconnect after this long a silence", duration(&job.Feed.IdleTimeout)},
		}},
		{"Export", []Setting{
			{"output", "o", "FILE", "standard output", Export, "the file to write: a table if named .csv or .tsv, else JSON; compressed if named .gz, .zst or .zz; with {name} and no --collection, one for each collection", text(&s.Output)},
			{"recursive", "", "", "", Export, "Firestore: the documents of all subcollections too, each with its __path__", toggle(&s.Export.Recursive)},
			{"split", "", "N", "", Export, "write files of N documents, numbered where the output's name has {index}", positive(&s.Split)},
			{"array", "", "", "", Export, "write one JSON array, not a document a line", toggle(&s.Export.Array)},
			{"raw-cells", "", "", "", Export, "CSV: put no ' before text that a spreadsheet would take for a formula", toggle(&s.Export.RawCells)},
			{"canonical", "", "", "", Export | Serve, "write canonical Extended JSON, which keeps the width of integers", toggle(&s.Export.Canonical)},
			{"date-field", "", "FIELD", "", Export | Serve, "the date that since and until apply to", text(&s.Export.DateField)},
			{"since", "", "TIME", "", Export, "only documents dated at or after this day or time, in UTC unless it says otherwise", text(&s.Export.Since)},
			{"until", "", "TIME", "", Export, "only documents dated before this", text(&s.Export.Until)},
			{"query", "", "JSON", "", Export, "MongoDB: only documents that match this filter", text(&s.Export.Query)},
			{"listen", "", "HOST:PORT", s.Listen, Serve, "the address to serve on", text(&s.Listen)},
			{"token", "", "TOKEN", "", Serve, "the bearer token that clients must send; best given as DOCLOAD_TOKEN", text(&s.Token)},
			{"max-exports", "", "N", n(export.DefaultMaxExports), Serve, "exports that run at once", positive(&s.MaxExports)},
		}},
		{processGroup, []Setting{
			{"config", "", "FILE", "", every, "a YAML job file of sources and settings", text(&s.Config)},
			{"job", "", "NAMES", "all", every, "only these of the job file's jobs", names(&s.chosenJobs)},
			{"all", "", "", "", Status, "list every file, not only those that need attention", toggle(&s.All)},
			{"json", "", "", "", writing | Status, "print the result as one JSON object on standard output", toggle(&s.JSON)},
			{"quiet", "q", "", "", every, "print only warnings and errors", toggle(&s.Quiet)},
			{"log-format", "", "FORMAT", s.LogFormat, every, "text or json", choice(&s.LogFormat, "text", "json")},
			{"log-every", "", "DURATION", s.LogEvery.String(), loading, "how often progress is logged where there is no terminal", duration(&s.LogEvery)},
			{"metrics-file", "", "FILE", "", loading, "write Prometheus metrics here when the run ends", text(&s.MetricsFile)},
			{"metrics-listen", "", "HOST:PORT", "", loading, "serve Prometheus metrics at /metrics during the run", text(&s.MetricsListen)},
		}},
	}
	return s
}
