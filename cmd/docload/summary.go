package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/docload/docload/loader"
)

// result is what --json prints.
type result struct {
	*loader.Summary
	Exit  int    `json:"exit"`
	Error string `json:"error,omitempty"`
}

func resultOf(summary *loader.Summary, err error) result {
	r := result{Summary: cmp.Or(summary, &loader.Summary{Files: []*loader.FileSummary{}}), Exit: exitCode(err)}
	if err != nil {
		r.Error = err.Error()
	}
	return r
}

func plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func describeCounts(c loader.Counts) string {
	text := fmt.Sprintf("read %s: written %s, unchanged %s, skipped %s, rejected %s",
		humanize.Comma(c.Read), humanize.Comma(c.Written), humanize.Comma(c.Unchanged),
		humanize.Comma(c.Skipped), humanize.Comma(c.Rejected))
	if c.Pruned > 0 {
		text += "; pruned " + humanize.Comma(c.Pruned)
	}
	return text
}

// summaryLines words the summary of one command.
type summaryLines func(*loader.Summary) []string

// mostShown is how many lines a list of warnings, files or documents takes.
const mostShown = 10

func (c *console) printSummary(s *loader.Summary, err error, lines summaryLines) {
	log := c.logger()
	for i, warning := range s.Warnings {
		if i == mostShown {
			log.Warn(fmt.Sprintf("and %d more kinds, which --json lists", len(s.Warnings)-i))
			break
		}
		log.Warn(warning.String())
	}
	if n := len(s.RejectFiles); n > 0 {
		where := s.RejectFiles[0]
		if n > 1 {
			where += " and " + plural(n-1, "more file")
		}
		log.Warn("the rejects are in " + where + "; beside each file, its .reasons says why")
	}
	for i, left := range s.Left {
		if i == mostShown {
			log.Warn(fmt.Sprintf("and %d more; --json lists up to a thousand", s.Skipped-mostShown))
			break
		}
		log.Warn(fmt.Sprintf("the document %.80s is left alone: %s", left.ID, left.Reason))
	}
	switch {
	case c.json:
		log.Info("summary", "summary", resultOf(s, err))
	case len(s.Files) > 0 || s.Read > 0 || err == nil:
		for _, line := range slices.Concat(collectionLines(s), lines(s)) {
			log.Info(line)
		}
	}
}

func collectionLines(s *loader.Summary) (lines []string) {
	width := 0
	for _, c := range s.Collections {
		width = max(width, utf8.RuneCountInString(c.Name))
	}
	for _, c := range s.Collections {
		text := describeCounts(c.Counts)
		if c.Differences != nil {
			text = describeDifferences(*c.Differences, c.Rejected)
		}
		if c.Error != "" {
			first, _, _ := strings.Cut(c.Error, "\n")
			text += "; " + first
		}
		lines = append(lines, fmt.Sprintf("  %-*s  %s", width, c.Name, text))
	}
	return lines
}

// describeDifferences names a surplus only if there is one, as without --prune none is looked for.
func describeDifferences(d loader.Differences, rejected int64) string {
	text := fmt.Sprintf("missing %s, differs %s", humanize.Comma(d.Missing), humanize.Comma(d.Differs))
	if d.Surplus > 0 {
		text += ", surplus " + humanize.Comma(d.Surplus)
	}
	return text + ", rejected " + humanize.Comma(rejected)
}

func loadLines(s *loader.Summary) []string {
	files := map[string]int{}
	for _, f := range s.Files {
		files[f.Status]++
	}
	first := fmt.Sprintf("%s loaded, %d skipped", plural(files[loader.StatusLoaded], "file"), files[loader.StatusSkipped])
	if n := files[loader.StatusFailed]; n > 0 {
		first += fmt.Sprintf(", %d not finished", n)
	}
	first += fmt.Sprintf(", in %.1f s", s.Seconds)
	if s.WaitedFor != "" {
		first += fmt.Sprintf(" (%s records/s, mostly waiting for the %s)",
			humanize.Comma(int64(float64(s.Read)/s.Seconds)), s.WaitedFor)
	}
	lines := []string{first, describeCounts(s.Counts)}
	billed := "billable"
	if s.Changed > 0 {
		lines = append(lines, fmt.Sprintf("of those written, %s added a document and %s changed one",
			humanize.Comma(s.Added), humanize.Comma(s.Changed)))
	}
	if s.DryRun != nil {
		lines = dryRunLines(s)
		billed = "would be billable, at most"
	}
	if s.Repeated > 0 {
		lines = append(lines, plural(s.Repeated, "record")+" repeated the key of an earlier one in this run, and overwrote it")
	}
	if b := s.Billing; b != nil {
		lines = append(lines, fmt.Sprintf("%s: %s, %s, %s; comparing saved %s",
			billed, plural(b.Reads, "read"), plural(b.Writes, "write"),
			plural(b.Deletes, "delete"), plural(b.WritesSaved, "write")))
	}
	return lines
}

func verifyLines(s *loader.Summary) []string {
	if s.Differences == nil {
		return nil
	}
	lines := []string{fmt.Sprintf("compared %s in %.1f s: %s",
		plural(s.Read, "record"), s.Seconds, describeDifferences(*s.Differences, s.Rejected))}
	if *s.Differences == (loader.Differences{}) {
		return lines
	}
	return slices.Concat(lines, []string{"a load would, for example:"}, exampleLines(s))
}

func undoLines(s *loader.Summary) []string {
	return append(withdrawnLines(s), fmt.Sprintf("%sput back %s; %s as before already, %s left alone",
		wouldOr(s), plural(s.Written, "document"), humanize.Comma(s.Unchanged), humanize.Comma(s.Skipped)))
}

func unloadLines(s *loader.Summary) []string {
	verb := "deleted "
	if s.DryRun != nil {
		verb = "delete "
	}
	return append(withdrawnLines(s), wouldOr(s)+verb+plural(s.Pruned, "document")+" of "+plural(len(s.Files), "file"))
}

func wouldOr(s *loader.Summary) string {
	if s.DryRun != nil {
		return "dry run: would "
	}
	return ""
}

func withdrawnLines(s *loader.Summary) (lines []string) {
	state := "withdrawn"
	if s.DryRun != nil {
		state = "would be withdrawn"
	}
	for i, f := range s.Files {
		if i == mostShown {
			return append(lines, "and "+plural(len(s.Files)-i, "more file"))
		}
		lines = append(lines, f.Name+": "+state+"; a load skips it until it changes, or has --force")
	}
	return lines
}

func dryRunLines(s *loader.Summary) []string {
	lines := []string{fmt.Sprintf("dry run of %s: would add %s, change or delete %s, leave %s, reject %s and prune %s",
		plural(s.Read, "record"),
		humanize.Comma(s.DryRun.Added), humanize.Comma(s.DryRun.Changed),
		humanize.Comma(s.Unchanged+s.Skipped), humanize.Comma(s.Rejected), humanize.Comma(s.Pruned))}
	return append(lines, exampleLines(s)...)
}

func exampleLines(s *loader.Summary) (lines []string) {
	for _, example := range s.DryRun.Examples {
		var changes []string
		for _, f := range example.Fields {
			changes = append(changes, fmt.Sprintf("%s: %s → %s", f.Field, cmp.Or(f.Old, "(absent)"), cmp.Or(f.New, "(absent)")))
		}
		if example.Action == "change" && changes == nil {
			changes = []string{"no value differs; only the fields' order may"}
		}
		lines = append(lines, strings.TrimRight(fmt.Sprintf("  %s %s  %s",
			example.Action, example.ID, strings.Join(changes, "; ")), " "))
	}
	return lines
}
