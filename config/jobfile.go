package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

const sourcesKey = "sources"

// readJobFile sets those of the open settings that the file has.
func readJobFile(path string, open map[string]Setting, known map[string]bool) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("the job file cannot be read: %w", errors.Unwrap(err))
	}
	defer file.Close()
	var root yaml.Node
	decoder := yaml.NewDecoder(file)
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%w; put quotes around a value that holds { } * or \": \"", err)
	}
	job := root.Content[0]
	if job.Kind != yaml.MappingNode || !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF) {
		return fmt.Errorf("line %d: a job file is one set of lines of the form setting: value", job.Line)
	}
	seen := map[string]bool{}
	var faults []error // all are named, and the sound settings still say where to report them
	for i := 0; i < len(job.Content); i += 2 {
		key := job.Content[i]
		name := strings.ReplaceAll(key.Value, "_", "-")
		switch setting, isOpen := open[name]; {
		case !known[name]:
			faults = append(faults, fmt.Errorf("line %d: %q is not a setting; the keys are sources and the flags' names", key.Line, key.Value))
		case seen[name]:
			faults = append(faults, fmt.Errorf("line %d: %s is set twice; for several values write a list", key.Line, name))
		case isOpen:
			faults = append(faults, setFromNode(setting, job.Content[i+1], "", true))
		}
		seen[name] = true
	}
	return errors.Join(faults...)
}

// setFromNode takes a value or, for a list, a sequence of them or a mapping, as in type: {born: date}.
func setFromNode(setting Setting, node *yaml.Node, prefix string, mayNest bool) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	var err error
	switch mayNest = mayNest && setting.isList(); {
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
			if err := setFromNode(setting, item, "", false); err != nil {
				return err
			}
		}
	case node.Kind == yaml.MappingNode && mayNest && strings.ContainsAny(setting.Argument, "=:"):
		joint := string(setting.Argument[strings.IndexAny(setting.Argument, "=:")])
		for i := 0; i < len(node.Content); i += 2 {
			if err := setFromNode(setting, node.Content[i+1], node.Content[i].Value+joint, false); err != nil {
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
