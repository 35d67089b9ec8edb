package main

import (
	"cmp"
	"fmt"
	"strings"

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
		humanize.Comma(c.Read), humanize.Comma(c.Written), humanize.Comma(c.Unchanged), humanize.Comma(c.Skipped), humanize.Comma(c.Rejected))
	if c.Pruned > 0 {
		text += "; pruned " + humanize.Comma(c.Pruned)
	}
	return text
}

func (c *console) printSummary(s *loader.Summary, err error) {
	log := c.logger()
	const mostShown = 10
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
	switch {
	case c.json:
		log.Info("summary", "summary", resultOf(s, err))
	case len(s.Files) > 0 || err == nil:
		for _, line := range summaryLines(s) {
			log.Info(line)
		}
	}
}

func summaryLines(s *loader.Summary) []string {
	files := map[string]int{}
	for _, f := range s.Files {
		files[f.Status]++
	}
	first := fmt.Sprintf("%s loaded, %d skipped", plural(files[loader.StatusLoaded], "file"), files[loader.StatusSkipped])
	if n := files[loader.StatusFailed]; n > 0 {
		first += fmt.Sprintf(", %d not finished", n)
	}
	if first += fmt.Sprintf(", in %.1f s", s.Seconds); s.WaitedFor != "" {
		first += fmt.Sprintf(" (%s records/s, mostly waiting for the %s)", humanize.Comma(int64(float64(s.Read)/s.Seconds)), s.WaitedFor)
	}
	lines, billed := []string{first, describeCounts(s.Counts)}, "billable"
	if s.DryRun != nil {
		lines, billed = dryRunLines(s), "would be billable, at most"
	}
	if b := s.Billing; b != nil {
		lines = append(lines, fmt.Sprintf("%s: %s, %s, %s; comparing saved %s",
			billed, plural(b.Reads, "read"), plural(b.Writes, "write"), plural(b.Deletes, "delete"), plural(b.WritesSaved, "write")))
	}
	return lines
}

func dryRunLines(s *loader.Summary) []string {
	lines := []string{fmt.Sprintf("dry run of %s: would add %s, change or delete %s, leave %s, reject %s and prune %s", plural(s.Read, "record"),
		humanize.Comma(s.DryRun.Added), humanize.Comma(s.DryRun.Changed), humanize.Comma(s.Unchanged+s.Skipped), humanize.Comma(s.Rejected), humanize.Comma(s.Pruned))}
	for _, example := range s.DryRun.Examples {
		var changes []string
		for _, f := range example.Fields {
			changes = append(changes, fmt.Sprintf("%s: %s → %s", f.Field, cmp.Or(f.Old, "(absent)"), cmp.Or(f.New, "(absent)")))
		}
		if example.Action == "change" && changes == nil {
			changes = []string{"no value differs; only the fields' order may"}
		}
		lines = append(lines, strings.TrimRight(fmt.Sprintf("  %s %s  %s", example.Action, example.ID, strings.Join(changes, "; ")), " "))
	}
	return lines
}
