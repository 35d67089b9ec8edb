package config

import (
	"strconv"

	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/feed"
)

func (s *Settings) fileSettings() []Setting {
	return []Setting{
		{
			Name: "index", Argument: "LIST", Commands: WithSources, value: selection(&s.Job.Index),
			Usage: "only the files with these indexes, as in 7 or 3-9,12",
		},
		{
			Name: "allow-gaps", Commands: loading, value: toggle(&s.Job.AllowGaps),
			Usage: "exit 0 although a series lacks files or days",
		},
		{
			Name: "marker", Argument: "NAME", Commands: reading, value: text(&s.Job.Marker),
			Usage: "a folder counts as delivered only once it holds this file, as in _SUCCESS",
		},
		{
			Name: "date", Argument: "DAYS", Commands: WithSources, value: text(&s.Job.Date),
			Default: "the days that are due; with --prune the newest",
			Usage:   "what {date} stands for: today, yesterday, a day or FROM..TO",
		},
		{
			Name: "lookback", Argument: "DAYS", Commands: loading, value: days(&s.Job.Lookback),
			Default: strconv.Itoa(loader.DefaultLookback),
			Usage:   "without --date, how many past days are looked at again for late and corrected files",
		},
		{
			Name: "timezone", Argument: "ZONE", Commands: WithSources, value: zone(&s.Job.Timezone),
			Default: "UTC",
			Usage:   "where today is, as in Europe/Berlin",
		},
		{
			Name: "header", Short: "H", Argument: "'NAME: VALUE'", Commands: reading, value: repeated(&s.Headers, nil),
			Usage: "a header for HTTP sources; may be repeated",
		},
	}
}

func (s *Settings) formatSettings() []Setting {
	return []Setting{
		{
			Name: "format", Argument: "FORMAT", Commands: reading, value: text(&s.Job.Format.Format),
			Default: "by name and content",
			Usage:   "for text: json, ndjson, csv, tsv, xml or backup",
		},
		{
			Name: "encoding", Argument: "NAME", Commands: reading, value: text(&s.Job.Format.Encoding),
			Default: "UTF-8, or as a byte order mark says",
			Usage:   "the text's encoding, as in windows-1252",
		},
		{
			Name: "records", Argument: "PATH", Commands: reading, value: text(&s.Job.Format.Records),
			Usage: "where the records are. JSON: the path to their array or object, or . for the whole file. " +
				"XML: their elements. mongodump: DATABASE or DATABASE.COLLECTION",
		},
		{
			Name: "sheet", Argument: "NAME", Commands: reading, value: text(&s.Job.Format.Sheet),
			Default: "the one that has data",
			Usage:   "xlsx: the sheet to load",
		},
		{
			Name: "fields", Argument: "NAMES", Commands: reading, value: names(&s.Job.Format.Fields),
			Usage: "CSV and xlsx: the columns of a file with no header; with --header-line, in place of that line's",
		},
		{
			Name: "delimiter", Argument: "CHAR", Commands: reading, value: text(&s.Job.Format.Delimiter),
			Default: "by content",
			Usage:   "CSV: the separator between cells: a character, tab or spaces",
		},
		{
			Name: "header-line", Argument: "N", Commands: reading, value: positive(&s.Job.Format.HeaderLine),
			Default: "by content",
			Usage:   "CSV and xlsx: the line that names the columns",
		},
		{
			Name: "empty", Argument: "CHOICE", Commands: reading, value: text(&s.Job.Format.Empty),
			Default: "omit",
			Usage:   "CSV and xlsx: what an empty cell becomes: omit, null or text",
		},
		{
			Name: "quoting", Argument: "CHOICE", Commands: reading, value: text(&s.Job.Format.Quoting),
			Default: "rfc; for TSV by content",
			Usage:   "CSV: how a cell holds a quote or a delimiter: rfc, none or backslash",
		},
		{
			Name: "comment", Argument: "TEXT", Commands: reading, value: text(&s.Job.Format.Comment),
			Default: "#, where the line is no row",
			Usage:   "CSV: what starts a line that is passed over, or none",
		},
		{
			Name: "null", Argument: "LIST", Commands: reading, value: markers(&s.Job.Format.Null),
			Default: `\N; among numbers also NULL, NA and the like`,
			Usage:   "CSV: the cells that are empty, in every column; '' for none",
		},
		{
			Name: "odd-rows", Argument: "CHOICE", Commands: reading, value: text(&s.Job.Format.OddRows),
			Default: "reject",
			Usage:   "CSV and xlsx: what becomes of a row of totals or units: reject, skip or load",
		},
		{
			Name: "flat-names", Commands: reading, value: toggle(&s.Job.Format.FlatNames),
			Usage: "CSV and xlsx: a.b and a[0] are plain names, and do not nest",
		},
		{
			Name: "mixed-columns", Commands: loading, value: toggle(&s.Job.MixedColumns),
			Usage: "CSV: load tables with unlike columns into one collection",
		},
		{
			Name: "decimal-mark", Argument: "CHAR", Commands: reading, value: text(&s.Job.Format.DecimalMark),
			Default: "by content",
			Usage:   "the decimal separator of numbers: . or ,",
		},
	}
}

func (s *Settings) shapingSettings() []Setting {
	return []Setting{
		{
			Name: "type", Argument: "PATH=TYPE", Commands: reading, value: assignments(&s.Job.Shape.Types, splitAssignments),
			Usage: "string, int, double, decimal, bool, date, objectid, binary, json, array, geopoint, reference or vector; " +
				"may be repeated",
		},
		{
			Name: "group", Argument: "NAME=COLUMNS", Commands: reading, value: repeated(&s.Job.Shape.Group, nil),
			Usage: "make one document of the rows that follow one another with one key, and an array of these columns; " +
				"may be repeated",
		},
		{
			Name: "compute", Argument: "PATH=EXPR", Commands: reading, value: assignments(&s.Job.Shape.Compute, nil),
			Usage: "set a field to this, as in 'total=sum(lines, .qty * .price)'; may be repeated",
		},
		{
			Name: "where", Argument: "EXPR", Commands: reading, value: text(&s.Job.Shape.Where),
			Usage: "only the records for which this is true, as in 'age > 3 && kind == \"cat\"'",
		},
		{
			Name: "select", Argument: "PATHS", Commands: reading | Export | Serve, value: names(&s.Job.Shape.Select),
			Usage: "keep only these fields, and _id",
		},
		{
			Name: "omit", Argument: "PATHS", Commands: reading, value: names(&s.Job.Shape.Omit),
			Usage: "leave these fields out",
		},
		{
			Name: "rename", Argument: "OLD=NEW", Commands: reading, value: assignments(&s.Job.Shape.Rename, splitAssignments),
			Usage: "rename or move a field; may be repeated",
		},
		{
			Name: "set", Argument: "PATH=VALUE", Commands: reading, value: assignments(&s.Job.Shape.Set, nil),
			Usage: "give every document this JSON value, or text; may be repeated",
		},
		{
			Name: "nested-arrays", Commands: reading, value: toggle(&s.Job.Shape.NestedArrays),
			Usage: `store an array within an array as {"values":[…]}, for Firestore`,
		},
		{
			Name: "skip", Argument: "N", Commands: reading, value: count(&s.Job.Skip),
			Usage: "pass over the first N records",
		},
		{
			Name: "limit", Argument: "N", Commands: reading | Export, value: positive(&s.Job.Limit),
			Usage: "stop after N records",
		},
		{
			Name: "count", Short: "n", Argument: "N", Commands: Preview, value: positive(&s.Count),
			Default: strconv.Itoa(s.Count),
			Usage:   "how many documents to print",
		},
	}
}

func (s *Settings) feedSettings() []Setting {
	return []Setting{
		{
			Name: "spool", Argument: "DIR", Commands: loading, value: text(&s.Job.Feed.Spool),
			Default: feed.DefaultSpool,
			Usage:   "where received records wait for the database",
		},
		{
			Name: "spool-size", Argument: "SIZE", Commands: loading, value: size(&s.Job.Feed.SpoolBytes),
			Default: "1GiB",
			Usage:   "stop reading while the spool holds this much",
		},
		{
			Name: "idle-timeout", Argument: "DURATION", Commands: loading, value: duration(&s.Job.Feed.IdleTimeout),
			Default: "5m",
			Usage:   "reconnect after this long a silence",
		},
	}
}
