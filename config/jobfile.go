package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The keys of a job file that are no flags.
const (
	sourcesKey = "sources"
	jobsKey    = "jobs"
	nameKey    = "name"
)

// entry is one line of the form setting: value.
type entry struct {
	name  string
	line  int
	value *yaml.Node
}

// readJobFile returns nil for an empty file.
func readJobFile(path string) (*yaml.Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("the job file cannot be read: %w", errors.Unwrap(err))
	}
	defer file.Close()
	var root yaml.Node
	decoder := yaml.NewDecoder(file)
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%w; put quotes around a value that holds { } * or \": \"", err)
	}
	job := root.Content[0]
	if job.Kind != yaml.MappingNode || !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF) {
		return nil, fmt.Errorf("line %d: a job file is one set of lines of the form setting: value", job.Line)
	}
	return job, nil
}

// entriesOf names all the faults, and still returns the sound entries, which may say where to report those.
// A mapping may have the settings, and one more key.
func (s *Settings) entriesOf(mapping *yaml.Node, otherKey string) (entries []entry, err error) {
	known := map[string]bool{sourcesKey: true, otherKey: true}
	for setting := range s.all() {
		known[setting.Name] = setting.Name != "config"
	}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		name := strings.ReplaceAll(key.Value, "_", "-")
		switch {
		case !known[name]:
			err = errors.Join(err, fmt.Errorf("line %d: %q is not a setting; the keys are sources, %s and the flags' names",
				key.Line, key.Value, otherKey))
		case hasEntry(entries, name):
			err = errors.Join(err, fmt.Errorf("line %d: %s is set twice; for several values write a list", key.Line, name))
		default:
			entries = append(entries, entry{name: name, line: key.Line, value: mapping.Content[i+1]})
		}
	}
	return entries, err
}

func hasEntry(entries []entry, name string) bool {
	return slices.ContainsFunc(entries, func(e entry) bool { return e.name == name })
}

// setEntries sets those of the open settings that have one.
func setEntries(entries []entry, open map[string]Setting) (err error) {
	for _, e := range entries {
		if setting, isOpen := open[e.name]; isOpen {
			err = errors.Join(err, setFromNode(setting, e.value, "", true))
		}
	}
	return err
}

// applyJobFile sets those of the open settings that the file has, and makes its Jobs. fromEnvironment
// is readEnvironment for one of those.
func (s *Settings) applyJobFile(open map[string]Setting, fromEnvironment func(*Settings) (map[string]Setting, error)) error {
	mapping, err := readJobFile(s.Config)
	if mapping == nil {
		return err
	}
	entries, err := s.entriesOf(mapping, jobsKey)
	err = errors.Join(err, setEntries(entries, open))
	at := slices.IndexFunc(entries, func(e entry) bool { return e.name == jobsKey })
	if err != nil || at < 0 {
		return err
	}
	return s.listJobs(entries[at], entries, fromEnvironment)
}

// setFromNode takes a value or, for a list, a sequence of them or a mapping, as in type: {born: date}.
func setFromNode(setting Setting, node *yaml.Node, prefix string, mayNest bool) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	var err error
	mayNest = mayNest && setting.isList()
	switch {
	case node.Tag == "!!null" && prefix == "" && (setting.Name != "empty" || node.Value != "null"):
		err = errEmpty
	case node.Kind == yaml.ScalarNode:
		var value string
		if value, err = expand(node.Value); err == nil {
			if setting.Name == "set" && prefix != "" && node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
				quoted, _ := json.Marshal(value) // quotes mean text, as they do on the command line
				value = string(quoted)
			}
			err = setting.value.Set(prefix + value)
		}
	case node.Kind == yaml.SequenceNode && mayNest:
		for _, item := range node.Content {
			if err := setFromNode(setting, item, prefix, false); err != nil {
				return err
			}
		}
	case node.Kind == yaml.MappingNode && mayNest && prefix == "" && strings.ContainsAny(setting.Argument, "=:"):
		joint := string(setting.Argument[strings.IndexAny(setting.Argument, "=:")])
		for i := 0; i < len(node.Content); i += 2 {
			if err := setFromNode(setting, node.Content[i+1], node.Content[i].Value+joint, setting.Name == "group"); err != nil {
				return err
			}
		}
	default:
		err = errors.New("a plain value is needed here; put quotes around one that holds { } or \": \"")
	}
	if err != nil {
		return fmt.Errorf("line %d: %s: %w", node.Line, setting.Name, err)
	}
	return nil
}

var reference = regexp.MustCompile(`\$?\$\{[^}]*\}`)

// expand replaces ${NAME} after parsing, so that no value can change the file's structure. $${ is a plain ${.
func expand(text string) (_ string, err error) {
	text = reference.ReplaceAllStringFunc(text, func(found string) string {
		if strings.HasPrefix(found, "$$") {
			return found[1:]
		}
		value, isSet := os.LookupEnv(found[2 : len(found)-1])
		if !isSet {
			err = fmt.Errorf("the variable %s is not set", found)
		}
		return value
	})
	return text, err
}

// jobFileUses reports whether the job file refers to a variable, which then is no misspelt setting.
func (s *Settings) jobFileUses(variable string) bool {
	text, _ := os.ReadFile(s.Config)
	return strings.Contains(string(text), "${"+variable+"}")
}
