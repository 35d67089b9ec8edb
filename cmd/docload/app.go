package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/docload/docload/config"
	"github.com/docload/docload/loader"
)

// version is set by the release build.
var version string

// app is one run of the program.
type app struct {
	settings *config.Settings
	console  *console
	stopping context.Context // ended by the first signal
	summary  *loader.Summary
	jobs     []jobResult // of a job file's list
	metrics  *metrics
}

func newApp(stopping context.Context) *app {
	return &app{settings: config.New(), console: newConsole(os.Stderr), stopping: stopping}
}

type command struct {
	kind                config.Command
	use, short, example string
	run                 func(*app, context.Context) error
}

var commands = []command{
	{config.Load, "load SOURCE...", "Load files, URLs or a feed into a collection", `
  docload load 'data/pets_{index}.json.gz' --to mongodb://localhost/shelter \
      --collection pets --id animalID
  docload load 'data/pets_{index}.json.gz' --to firestore://my-project \
      --collection pets --id animalID --index 7
  docload load 's3://feeds/{date}/*.csv.gz' --date 2026-11-01..2026-11-30 \
      --config job.yaml
  docload load seed/ --to mongodb://localhost/shop --collection '{name}'
  docload load tcp://feed.example.com:9000 --to mongodb://localhost/live -c events`, (*app).load},
	{config.Preview, "preview SOURCE...", "Print the first documents as they would be stored; needs no database", `
  docload preview ftp://files.example.com/big.csv.gz -n 5
  docload preview pets.xml --records pet --type born=date`, (*app).preview},
	{config.Verify, "verify SOURCE...", "Compare a collection with its files, and write nothing to it", `
  docload verify pets.json --to mongodb://localhost/shelter -c pets --id animalID
  docload verify --config job.yaml --changes differences.ndjson`, (*app).verify},
	{config.Undo, "undo FILE", "Put back what a load with --changes FILE has changed", `
  docload undo changes.ndjson.zst --to mongodb://localhost/shelter -c pets`, (*app).undo},
	{config.Unload, "unload SOURCE...", "Delete the documents of files whose records have no IDs", `
  docload unload 'events/{date}.json' --date 2026-11-03 --dry-run \
      --to mongodb://localhost/shelter -c events`, (*app).unload},
	{config.Status, "status", "Show what has been loaded, and what needs attention", `
  docload status --to mongodb://localhost/shelter --collection pets`, (*app).status},
	{config.Export, "export", "Write a collection, or all of them, out as JSON or CSV", `
  docload export --from mongodb://localhost/shelter -c pets -o pets.ndjson.zst
  docload export --from firestore://my-project -o 'dump/{name}.ndjson.zst'
  docload export --from firestore://my-project -c pets |
      docload load - --to mongodb://localhost/shelter -c pets`, (*app).export},
	{config.Serve, "serve", "Offer exports over HTTP as GET /export/NAME?since=…&until=…", `
  DOCLOAD_TOKEN=… docload serve --from mongodb://localhost/shelter -c pets \
      --date-field updated`, (*app).serve},
}

const exitCodesHelp = `
Each flag is also a DOCLOAD_* variable and a key of the job file.

Exit codes: 0 all in; 1 failed, and the same command resumes; 2 wrong usage,
nothing written; 3 finished, but with rejects, missing files or differences;
4 another run holds the collection; 130 stopped by a signal.
`

// run returns the exit code.
func (a *app) run(ctx context.Context, args []string) int {
	root := &cobra.Command{
		Use: "docload", Version: versionText(), SilenceErrors: true, SilenceUsage: true,
		Short: "docload streams big, indexed, compressed files into MongoDB or Firestore.",
	}
	root.SetArgs(args)
	root.SetUsageTemplate(usageTemplate(root))
	started := false
	for _, c := range commands {
		sub := &cobra.Command{Use: c.use, Short: c.short, RunE: func(sub *cobra.Command, args []string) error {
			started = true
			return a.start(ctx, c, sub.Flags(), args)
		}}
		sub.SetHelpFunc(func(*cobra.Command, []string) {
			fmt.Printf("%s.\n\nExamples:%s\n\nUsage:\n  docload %s [flags]\n%s%s",
				c.short, c.example, c.use, a.settings.Help(c.kind), exitCodesHelp)
		})
		a.settings.Bind(c.kind, sub.Flags())
		root.AddCommand(sub)
	}
	chosen, err := root.ExecuteC()
	if err != nil && !started {
		a.console.configure(a.settings.LogFormat == "json", false)
		err = explainUsage(err, chosen)
	}
	if s := a.settings; s.MetricsFile != "" && !s.Job.DryRun && (err != nil || a.summary != nil) {
		err = cmp.Or(err, cmp.Or(a.metrics, newMetrics(s.Collections)).writeFile(s.MetricsFile, a.summary, err))
	}
	wantsJSON := a.settings.JSON || !started && slices.Contains(args, "--json")
	if wantsJSON && (err != nil || a.summary != nil) {
		err = errors.Join(err, printJSON(listResult{result: resultOf(a.summary, err), Jobs: a.jobs}))
	}
	if err != nil {
		a.console.printError(err)
	}
	return exitCode(err)
}

// usageTemplate is for the program itself and the commands that the library adds. Their flags are all
// switches, which the library would show as --help[=true|false].
func usageTemplate(root *cobra.Command) string {
	cobra.AddTemplateFunc("plainSwitches", strings.NewReplacer("[=true|false]", "").Replace)
	template := strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages", ".FlagUsages | plainSwitches")
	return "Examples:" + commands[0].example + "\n\n" + template
}

// explainUsage words an error of the command-line library as one line. The library lists the commands
// that may have been meant on lines of their own.
func explainUsage(err error, chosen *cobra.Command) error {
	cause, suggestions, hasSuggestions := strings.Cut(err.Error(), "\n\nDid you mean this?\n")
	cause = echoedValue.ReplaceAllString(cause, "$1$2$3")
	if !hasSuggestions {
		return loader.Usagef("%s; see %s --help", cause, chosen.CommandPath())
	}
	names := strings.Join(strings.Fields(suggestions), " or ")
	return loader.Usagef("%s; did you mean %s? See %s --help", cause, names, chosen.CommandPath())
}

// echoedValue finds where the flag library repeats what was typed, which may hold a password.
var echoedValue = regexp.MustCompile(`(?s)^invalid argument ".*" for "(?:-., )?(--[a-z-]+)" flag|^(unknown shorthand flag: '.') in .*|^(unknown command) ".*://.*"`)

func (a *app) start(ctx context.Context, c command, flags *pflag.FlagSet, args []string) error {
	if c.kind == config.Serve && flags.Changed("collection") { // --collection NAME…
		a.settings.Collections = append(a.settings.Collections, args...)
		args = nil
	}
	if len(args) > 0 && c.kind&(config.WithSources|config.Undo) == 0 {
		return loader.Usagef("%s takes only flags; see docload %[1]s --help", c.use)
	}
	err := a.settings.Resolve(c.kind, flags, args)
	a.console.configure(a.settings.LogFormat == "json", a.settings.Quiet)
	if err != nil {
		return err
	}
	if c.kind == config.Verify { // the file tells of the job's loads
		a.settings.MetricsFile = ""
	}
	for _, s := range append([]*config.Settings{a.settings}, a.settings.Jobs...) {
		if onlyLooks := c.kind == config.Verify || s.Job.DryRun; onlyLooks && !flags.Changed("changes") { // likewise
			s.Job.Changes = ""
		}
	}
	if err := a.chooseJob(c); err != nil {
		return err
	}
	tuneCollector()
	if c.kind&(config.Load|config.Verify|config.Undo|config.Unload|config.Serve) == 0 { // only those have anything to drain
		ctx = a.stopping
	}
	return c.run(a, ctx)
}

type interrupted struct{}

func (interrupted) Error() string        { return "stopped by a signal" }
func (interrupted) Is(target error) bool { return target == loader.ErrStopped }

var errInterrupted error = interrupted{}

func versionText() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

func printJSON[T any](value T) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
