package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// listJobs makes the Jobs of a list. Each has its own entries, and for the rest those above the list.
func (s *Settings) listJobs(list entry, above []entry, fromEnvironment func(*Settings) (map[string]Setting, error)) (err error) {
	isNoJob := func(node *yaml.Node) bool { return node.Kind != yaml.MappingNode }
	if list.value.Kind != yaml.SequenceNode || len(list.value.Content) == 0 || slices.ContainsFunc(list.value.Content, isNoJob) {
		return fmt.Errorf("line %d: jobs takes a list, and each of its entries settings, as in - collection: pets", list.line)
	}
	var names []string
	for i, mapping := range list.value.Content {
		own, fault := s.entriesOf(mapping, nameKey)
		job := New()
		s.passFlagsTo(job)
		open, _ := fromEnvironment(job) // it has been read once
		setFault := setEntries(overlaid(own, above), open)
		job.Name = cmp.Or(valueOf(own, nameKey), valueOf(own, "collection"), fmt.Sprint(i+1))
		names = append(names, job.Name)
		if len(s.chosenJobs) > 0 && !slices.Contains(s.chosenJobs, job.Name) {
			setFault = nil // its variables need not be set
		} else {
			s.Jobs = append(s.Jobs, job)
		}
		err = errors.Join(err, fault, setFault, s.checkOwn(own))
	}
	for _, name := range s.chosenJobs {
		if !slices.Contains(names, name) {
			err = errors.Join(err, fmt.Errorf("--job %s: there is no such job; there are %s", name, strings.Join(names, ", ")))
		}
	}
	return err
}

func overlaid(own, above []entry) []entry {
	return slices.Concat(own, slices.DeleteFunc(slices.Clone(above), func(e entry) bool { return hasEntry(own, e.name) }))
}

func valueOf(entries []entry, name string) string {
	at := slices.IndexFunc(entries, func(e entry) bool { return e.name == name })
	if at < 0 {
		return ""
	}
	return entries[at].value.Value
}

func (s *Settings) passFlagsTo(job *Settings) {
	for setting := range job.all() {
		for _, flag := range s.given {
			if flag.name == setting.Name {
				_ = setting.value.Set(flag.value) // it has been taken once
			}
		}
	}
}

// checkOwn refuses the settings that a job cannot have for itself.
func (s *Settings) checkOwn(own []entry) (err error) {
	shared := s.groups[slices.IndexFunc(s.groups, func(g Group) bool { return g.Title == processGroup })]
	for _, e := range own {
		switch {
		case e.name == "job":
			err = errors.Join(err, fmt.Errorf("line %d: a job's name is its key name", e.line))
		case slices.ContainsFunc(shared.Settings, func(setting Setting) bool { return setting.Name == e.name }):
			err = errors.Join(err, fmt.Errorf("line %d: %s is for all the jobs together; move it above jobs", e.line, e.name))
		}
	}
	return err
}
