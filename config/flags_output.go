package config

import (
	"strconv"

	"github.com/docload/docload/export"
)

func (s *Settings) exportSettings() []Setting {
	return []Setting{
		{
			Name: "output", Short: "o", Argument: "FILE", Commands: Export, value: text(&s.Output),
			Default: "standard output",
			Usage: "the file to write: a table if named .csv or .tsv, else JSON; compressed if named .gz, .zst or .zz; " +
				"with {name} and no --collection, one for each collection",
		},
		{
			Name: "recursive", Commands: Export, value: toggle(&s.Export.Recursive),
			Usage: "Firestore: the documents of all subcollections too, each with its __path__",
		},
		{
			Name: "split", Argument: "N", Commands: Export, value: positive(&s.Split),
			Usage: "write files of N documents, numbered where the output's name has {index}",
		},
		{
			Name: "array", Commands: Export, value: toggle(&s.Export.Array),
			Usage: "write one JSON array, not a document a line",
		},
		{
			Name: "raw-cells", Commands: Export, value: toggle(&s.Export.RawCells),
			Usage: "CSV: put no ' before text that a spreadsheet would take for a formula",
		},
		{
			Name: "canonical", Commands: Export | Serve, value: toggle(&s.Export.Canonical),
			Usage: "write canonical Extended JSON, which keeps the width of integers",
		},
		{
			Name: "date-field", Argument: "FIELD", Commands: Export | Serve, value: text(&s.Export.DateField),
			Usage: "the date that since and until apply to",
		},
		{
			Name: "since", Argument: "TIME", Commands: Export, value: text(&s.Export.Since),
			Usage: "only documents dated at or after this day or time, in UTC unless it says otherwise",
		},
		{
			Name: "until", Argument: "TIME", Commands: Export, value: text(&s.Export.Until),
			Usage: "only documents dated before this",
		},
		{
			Name: "query", Argument: "JSON", Commands: Export, value: text(&s.Export.Query),
			Usage: "MongoDB: only documents that match this filter",
		},
		{
			Name: "listen", Argument: "HOST:PORT", Commands: Serve, value: text(&s.Listen),
			Default: s.Listen,
			Usage:   "the address to serve on",
		},
		{
			Name: "token", Argument: "TOKEN", Commands: Serve, value: text(&s.Token),
			Usage: "the bearer token that clients must send; best given as DOCLOAD_TOKEN",
		},
		{
			Name: "max-exports", Argument: "N", Commands: Serve, value: positive(&s.MaxExports),
			Default: strconv.Itoa(export.DefaultMaxExports),
			Usage:   "exports that run at once",
		},
	}
}

func (s *Settings) processSettings() []Setting {
	return []Setting{
		{
			Name: "config", Argument: "FILE", Commands: every, value: text(&s.Config),
			Usage: "a YAML job file of sources and settings",
		},
		{
			Name: "job", Argument: "NAMES", Commands: every, value: names(&s.chosenJobs),
			Default: "all",
			Usage:   "only these of the job file's jobs",
		},
		{
			Name: "all", Commands: Status, value: toggle(&s.All),
			Usage: "list every file, not only those that need attention",
		},
		{
			Name: "json", Commands: writing | Status, value: toggle(&s.JSON),
			Usage: "print the result as one JSON object on standard output",
		},
		{
			Name: "quiet", Short: "q", Commands: every, value: toggle(&s.Quiet),
			Usage: "print only warnings and errors",
		},
		{
			Name: "log-format", Argument: "FORMAT", Commands: every, value: choice(&s.LogFormat, "text", "json"),
			Default: s.LogFormat,
			Usage:   "text or json",
		},
		{
			Name: "log-every", Argument: "DURATION", Commands: loading, value: duration(&s.LogEvery),
			Default: s.LogEvery.String(),
			Usage:   "how often progress is logged where there is no terminal",
		},
		{
			Name: "metrics-file", Argument: "FILE", Commands: loading, value: text(&s.MetricsFile),
			Usage: "write Prometheus metrics here when the run ends",
		},
		{
			Name: "metrics-listen", Argument: "HOST:PORT", Commands: loading, value: text(&s.MetricsListen),
			Usage: "serve Prometheus metrics at /metrics during the run",
		},
	}
}
