package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/document"
)

func (a *app) status(ctx context.Context) error {
	return a.withTarget(ctx, "--to", a.settings.To, func(target loader.Target) error {
		status, err := loader.ReadStatus(ctx, target, a.settings.Job.Retry)
		if err != nil {
			return err
		}
		if a.settings.JSON {
			return printJSON(status)
		}
		for _, run := range status.Running {
			a.console.logger().Info("loading now: " + run)
		}
		if len(status.Files) == 0 {
			a.console.logger().Info("no file has been loaded into " + status.Target)
			return nil
		}
		return printStatus(status, a.settings.All)
	})
}

// printStatus gives the totals, and then the files that need attention. A short history is listed whole.
func printStatus(status *loader.Status, all bool) error {
	const mostListed = 20
	var states []string
	for _, state := range slices.Sorted(maps.Keys(status.States)) {
		states = append(states, humanize.Comma(int64(status.States[state]))+" "+state)
	}
	fmt.Printf("%s: %s\n%s\n",
		plural(len(status.Files), "file"), strings.Join(states, ", "), describeCounts(loader.Counts{Counts: status.Totals}))
	if all || len(status.Files) <= mostListed {
		fmt.Println()
		return printFiles(status.Files)
	}
	files := slices.DeleteFunc(status.Files, func(f loader.FileStatus) bool { return !f.NeedsAttention() })
	if len(files) == 0 {
		fmt.Println("none needs attention; --all lists them")
		return nil
	}
	fmt.Printf("\nunfinished or with rejects: %s; --all lists every file\n", plural(len(files), "file"))
	return printFiles(files[:min(len(files), mostListed)])
}

func printFiles(files []loader.FileStatus) error {
	when := func(t time.Time) string {
		if t.IsZero() {
			return "-"
		}
		return t.UTC().Format(time.RFC3339)
	}
	var here string
	if folder, err := os.Getwd(); err == nil {
		here = folder + string(filepath.Separator)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FILE\tSTATE\tREAD\tWRITTEN\tUNCHANGED\tSKIPPED\tREJECTED\tSTARTED\tUPDATED\tFIRST REJECT")
	for _, f := range files {
		reject := "-"
		if f.Rejected > 0 && f.Mended == f.Rejected {
			reject = "all mended"
		} else if r := f.FirstReject; r != nil {
			reject = fmt.Sprintf("line %d: %.100v", r.Line, &document.FieldError{Field: r.Field, Reason: r.Reason})
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\t%d\t%s\t%s\t%s\n", escapeControls(strings.TrimPrefix(f.Name, here)), f.State,
			f.Read, f.Written, f.Unchanged, f.Skipped, f.Rejected, when(f.Started), when(f.Updated), escapeControls(reject))
	}
	return table.Flush()
}
