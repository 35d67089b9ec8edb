package loader

import (
	"fmt"
	"slices"
	"strings"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/source"
)

// rule is one thing that a job's settings must not be.
type rule struct {
	isBroken bool
	message  string
}

func isOneOf[T comparable](value T, allowed ...T) bool { return slices.Contains(allowed, value) }

func areDifferentNames(fields []string) bool {
	distinct := slices.Compact(slices.Sorted(slices.Values(fields)))
	return len(distinct) == len(fields) && !slices.Contains(fields, "")
}

// valueRules are for the settings that have no meaning by themselves.
func (j *Job) valueRules() []rule {
	keys := j.keyFields()
	stdinAt := slices.Index(j.Sources, "-")
	return []rule{
		{len(j.Sources) == 0, "no source: name a file, a folder, a pattern or a URL, or - for standard input"},
		{stdinAt >= 0 && slices.Contains(j.Sources[stdinAt+1:], "-"), "standard input, -, can be read only once"},
		{
			!isOneOf(j.Mode, Modes()...),
			fmt.Sprintf("--mode %q is not one of insert, insert-new, upsert, merge and delete", j.Mode),
		},
		{
			!isOneOf(j.Compare, CompareAuto, CompareAlways, CompareNever, CompareDigest),
			fmt.Sprintf("--compare %q is not one of auto, always, never and digest", j.Compare),
		},
		{
			!isOneOf(j.IfChanged, "", history.Replace, history.Append),
			fmt.Sprintf("--if-changed %q is neither replace nor append", j.IfChanged),
		},
		{!isOneOf(j.IfSeen, "", history.Skip, history.Load), fmt.Sprintf("--if-seen %q is neither skip nor load", j.IfSeen)},
		{
			len(j.ID) > 0 && len(j.Match) > 0,
			"--id makes the document's ID and --match keeps the stored one; give one of them",
		},
		{
			!areDifferentNames(keys) || strings.ContainsRune(strings.Join(keys, "")+j.NewerBy, 0),
			"--id and --match take a list of different field names",
		},
		{
			min(j.BatchDocs, j.BatchBytes, j.Workers, j.ParallelFiles) < 0,
			"--batch-docs, --batch-bytes, --workers and --parallel-files must be positive",
		},
		{max(j.Workers, j.ParallelFiles) > 256, "--workers and --parallel-files go up to 256"},
		{
			min(j.Skip, j.Limit) < 0 || min(j.MaxRate, j.RampStart) < 0,
			"--skip, --limit, --max-rate and --ramp-start cannot be negative",
		},
		{j.Shard != Shard{} && (j.Shard.Index < 0 || j.Shard.Index >= j.Shard.Count), "--shard I/N needs I from 0 to N-1"},
		{
			strings.ContainsAny(j.Marker, `/\*`),
			"--marker takes the name of one file, as in _SUCCESS, with no folder or wildcard",
		},
	}
}

// combinationRules are for the settings that need or contradict others. given is the job without its defaults.
func (j *Job) combinationRules(given *Job) []rule {
	hasDated := slices.ContainsFunc(j.Sources, source.HasDate)
	hasUndated := slices.ContainsFunc(j.Sources, func(s string) bool { return !source.HasDate(s) })
	return []rule{
		{j.NewerBy != "" && !j.overwrites(), "--newer-by needs --mode upsert or merge, which --id and --match imply"},
		{j.NoRamp && j.RampStart > 0, "--no-ramp contradicts --ramp-start"},
		{given.Lookback != 0 && !hasDated, "--lookback needs a source with {date} in it"},
		{
			j.NoHistory && j.IfChanged+j.IfSeen != "",
			"--if-changed and --if-seen need the history, which --no-history turns off",
		},
		{j.Date != "" && !hasDated && !source.HasDate(j.Collection), "--date needs a source with {date} in it"},
		{j.groupsRows() && len(j.keyFields()) == 0, "--group needs --id or --match, to say which rows are one document"},
		{source.HasDate(j.Marker) && hasUndated, "{date} in --marker needs {date} in every source"},
		{
			len(j.ownFields()) > 0 && j.Mode == ModeDelete,
			"--keep, --created-at and --updated-at have no meaning in --mode delete",
		},
		{j.isSharded() && j.Prune, "--prune cannot go with --shard: no worker sees all the keys"},
		{
			j.isSharded() && !j.AnyOrder,
			"--shard needs --any-order: workers load different files at the same time, " +
				"so a key that occurs in two files could end with the older value",
		},
		{j.isSharded() && j.catchesUp(), "--shard needs --date, as the days to catch up on depend on when a run starts"},
	}
}

func (j *Job) pruneRules(given *Job) []rule {
	return []rule{
		{
			given.MaxPrune != nil && !j.Prune && j.IfChanged != history.Replace,
			"--max-prune needs --prune or --if-changed replace",
		},
		{
			j.Prune && (len(j.Index) > 0 || j.isSubset()),
			"--prune would delete all that --index, --where, --skip or --limit leaves out; load everything",
		},
		{j.Prune && j.Mode == ModeDelete, "--prune contradicts --mode delete"},
		{j.Prune && j.IfChanged == history.Append, "--prune implies --if-changed replace"},
		{j.Prune && j.Compare == CompareNever, "--prune compares everything, so it contradicts --compare never"},
	}
}

// streamRules are for standard input and feeds, which can be read only once.
func (j *Job) streamRules() []rule {
	isFeed := j.isFeed()
	hasStream := isFeed || slices.Contains(j.Sources, "-")
	return []rule{
		{hasStream && j.Prune, "--prune cannot tell that standard input or a feed is complete; load from files"},
		{hasStream && j.Marker != "", "--marker needs folders, which standard input and a feed lack"},
		{
			j.isSharded() && (hasStream || j.Skip > 0 || j.Limit > 0),
			"--shard splits a job by file, so it cannot go with standard input, a feed, --skip or --limit",
		},
		{isFeed && j.groupsRows(), "--group cannot tell where a feed's groups end; load from files"},
		{
			isFeed && (len(j.Sources) > 1 || len(j.Index) > 0),
			"a feed never ends, so it must be the only source, with no --index",
		},
		{isFeed && !isOneOf(j.Format.Format, "", "json", "ndjson"), "a feed is NDJSON; leave --format out"},
		{
			isFeed && (j.DryRun || j.Skip > 0 || j.Limit > 0),
			"a feed cannot be replayed, so --dry-run, --skip and --limit would lose records; try docload preview",
		},
	}
}
