package main

import (
	"context"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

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
		return printStatus(status)
	})
}

func printStatus(status *loader.Status) error {
	when := func(t time.Time) string {
		if t.IsZero() {
			return "-"
		}
		return t.UTC().Format(time.RFC3339)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FILE\tSTATE\tREAD\tWRITTEN\tUNCHANGED\tSKIPPED\tREJECTED\tSTARTED\tUPDATED\tFIRST REJECT")
	for _, f := range status.Files {
		reject := "-"
		if r := f.FirstReject; r != nil {
			reject = fmt.Sprintf("line %d: %.100v", r.Line, &document.FieldError{Field: r.Field, Reason: r.Reason})
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\t%d\t%s\t%s\t%s\n", escapeControls(f.Name), f.State,
			f.Read, f.Written, f.Unchanged, f.Skipped, f.Rejected, when(f.Started), when(f.Updated), escapeControls(reject))
	}
	return table.Flush()
}
