package config

import (
	"fmt"
	"iter"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/docload/docload/loader"
)

const variablePrefix = "DOCLOAD_"

// serviceLink matches what Kubernetes sets in every pod beside a Service whose name starts with docload.
var serviceLink = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_\w+)?)$`)

func (s Setting) variable() string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(s.Name, "-", "_"))
}

func (s Setting) isList() bool { return s.value.isList }

func (s *Settings) all() iter.Seq[Setting] {
	return func(yield func(Setting) bool) {
		for _, group := range s.groups {
			for _, setting := range group.Settings {
				if !yield(setting) {
					return
				}
			}
		}
	}
}

// givenFlag is kept, so that each job of a job file can be given it too.
type givenFlag struct{ name, value string }

// Bind adds a command's settings to its flags.
func (s *Settings) Bind(command Command, flags *pflag.FlagSet) {
	for setting := range s.all() {
		if setting.Commands&command != 0 {
			noting := setter{set: func(text string) error {
				s.given = append(s.given, givenFlag{name: setting.Name, value: text})
				return setting.value.Set(text)
			}}
			if flag := flags.VarPF(noting, setting.Name, setting.Short, setting.Usage); setting.Argument == "" {
				flag.NoOptDefVal = "true"
			}
		}
	}
}

// Resolve fills the settings that no flag gave from the environment, and the rest from the job file.
// A setting of another command is passed over, so that one job file serves them all.
func (s *Settings) Resolve(command Command, flags *pflag.FlagSet, sources []string) error {
	open, err := s.readEnvironment(command, flags, sources)
	if err == nil {
		err = s.checkVariables()
	}
	switch {
	case err != nil:
		return err
	case s.Config != "":
		err = s.applyJobFile(open, func(job *Settings) (map[string]Setting, error) {
			return job.readEnvironment(command, flags, sources)
		})
		if err != nil {
			return &loader.UsageError{Err: fmt.Errorf("%s: %w", s.Config, err)}
		}
	}
	if len(s.chosenJobs) > 0 && s.Jobs == nil {
		return loader.Usagef("--job needs a job file with a list of jobs; name one with --config")
	}
	if len(sources) > 0 && len(s.Jobs) > 1 && command&WithSources != 0 {
		return loader.Usagef("these sources would replace those of every job; pick one with --job")
	}
	for _, one := range append([]*Settings{s}, s.Jobs...) {
		one.Job.Feed.LogEvery = one.LogEvery
		one.Export.Select = one.Job.Shape.Select
		one.Export.Limit = one.Job.Limit
		one.Export.Retry = one.Job.Retry
	}
	return nil
}

// readEnvironment follows the flags. It returns the settings that the job file may still set.
func (s *Settings) readEnvironment(command Command, flags *pflag.FlagSet, sources []string) (map[string]Setting, error) {
	open := map[string]Setting{}
	s.Job.Sources = slices.Clone(sources)
	if command&WithSources != 0 && len(sources) == 0 {
		open[sourcesKey] = Setting{Name: sourcesKey, value: repeated(&s.Job.Sources, nil)}
	}
	for setting := range s.all() {
		if setting.Commands&command == 0 {
			continue
		}
		hasFlag := flags.Changed(setting.Name)
		variable := os.Getenv(setting.variable())
		if !hasFlag && variable != "" {
			if err := setting.setFromVariable(variable); err != nil {
				return nil, loader.Usagef("%s: %w", setting.variable(), err)
			}
		}
		switch {
		case !hasFlag && variable == "":
			open[setting.Name] = setting
		case setting.value.assignments != nil:
			setting.value = setting.value.mergingWithGiven()
			open[setting.Name] = setting
		}
	}
	return open, nil
}

func (s Setting) setFromVariable(text string) error {
	if !s.isList() {
		return s.value.Set(text)
	}
	for value := range strings.SplitSeq(strings.TrimSpace(text), "\n") {
		if err := s.value.Set(value); err != nil {
			return err
		}
	}
	return nil
}

func (s *Settings) checkVariables() error {
	known := map[string]bool{}
	for setting := range s.all() {
		known[setting.variable()] = true
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, variablePrefix) && !known[name] && !serviceLink.MatchString(name) && !s.jobFileUses(name) {
			return loader.Usagef("the variable %s is not a setting; check its spelling or unset it", name)
		}
	}
	return nil
}
