package shape

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// The variables that say where a record comes from.
const (
	FileVariable   = "$file"
	DayVariable    = "$day"
	LineVariable   = "$line"
	RecordVariable = "$record"
)

// Origin is where a record comes from.
type Origin struct {
	File         string    // without its folder
	Day          time.Time // zero if it has none
	Line, Record int64
}

// computation is one --compute.
type computation struct {
	*expression
	text, path string
	inputs     []*watchedPath
}

func (s *Shape) compileComputations(assignments []string, nativeTypes bool) error {
	for _, text := range assignments {
		path, source, err := assignment("--compute", text, "PATH=EXPR")
		if err != nil {
			return err
		}
		c := &computation{text: text, path: strings.TrimSpace(path)}
		c.expression, err = compileExpression(source, exactOptions(nativeTypes)...)
		if err == nil {
			err = c.check()
		}
		if err != nil {
			return fmt.Errorf("--compute %s: %w", c.path, err)
		}
		for _, name := range slices.Sorted(maps.Keys(c.names)) {
			if !isVariable(name) && !slices.Contains(c.declared, name) {
				c.inputs = append(c.inputs, s.newWatch("--compute", name))
			}
		}
		s.computations = append(s.computations, c)
	}
	return nil
}

func isVariable(name string) bool {
	return name == FileVariable || name == DayVariable || name == LineVariable || name == RecordVariable
}

func (c *computation) check() error {
	switch {
	case slices.Contains(strings.Split(c.path, "."), ""):
		return errors.New("name the field that gets the result, as in total=qty * price")
	case slices.Contains(c.functions, "now"), slices.Contains(c.functions, "Local"):
		return errors.New("the time and the machine's zone are not offered, as a rerun must give the same documents; " +
			"use $day, or --updated-at")
	case len(c.unknownFunctions) > 0:
		return fmt.Errorf("there is no function %s", c.unknownFunctions[0])
	}
	for name := range c.names {
		if strings.HasPrefix(name, "$") && !isVariable(name) {
			return fmt.Errorf("there is no variable %s; there are $file, $day, $record and $line", name)
		}
	}
	return nil
}

// Uses reports whether a --compute has one of the variables.
func (s *Shape) Uses(variables ...string) bool {
	return slices.ContainsFunc(s.computations, func(c *computation) bool {
		return slices.ContainsFunc(variables, func(name string) bool { return c.names[name] })
	})
}

func (c *computation) step(s *Shaper, dst, doc []byte) ([]byte, error) {
	clear(s.exact.objects)
	s.evaluator.take(c.expression, doc, s.exact.read)
	for _, input := range c.inputs {
		if s.evaluator.fields[input.path] != nil {
			input.note()
		}
	}
	c.addOrigin(s.evaluator.fields, s.origin)
	result, err := s.evaluator.machine.Run(c.program, s.evaluator.fields)
	if err != nil {
		return nil, document.Errorf(c.path, "--compute %q failed: %s; give a field a type with --type, or a default with ??",
			c.text, firstLine(err))
	}
	var kind bsoncore.Type
	if s.result, kind, err = s.exact.append(s.result[:0], result, c.path, 0); err != nil {
		return nil, document.Errorf(c.path, "--compute %q gives %v", c.text, err)
	}
	dst, isSet := appendAt(dst, doc, c.path, bsoncore.Value{Type: kind, Data: s.result})
	if !isSet {
		return nil, document.Errorf(c.path,
			"--compute %q cannot put it there, as an array or a plain value is in its way; choose another path", c.text)
	}
	return dst, nil
}

func (c *computation) addOrigin(fields map[string]any, origin Origin) {
	if c.names[FileVariable] {
		fields[FileVariable] = origin.File
	}
	if c.names[LineVariable] {
		fields[LineVariable] = int(origin.Line)
	}
	if c.names[RecordVariable] {
		fields[RecordVariable] = int(origin.Record)
	}
	if c.names[DayVariable] && !origin.Day.IsZero() {
		fields[DayVariable] = origin.Day
	}
}

// appendAt appends an object with a value at a path, in place of any that is there.
func appendAt(dst, object []byte, path string, value bsoncore.Value) (_ []byte, isSet bool) {
	name, rest, isDotted := strings.Cut(path, ".")
	if !isDotted {
		return document.AppendWith(dst, object, path, value), true
	}
	if _, isLiteral := document.Get(object, path); isLiteral {
		return document.AppendWith(dst, object, path, value), true
	}
	inner, _ := document.Get(object, name)
	switch inner.Type {
	case 0, bsoncore.TypeNull:
		inner = bsoncore.BuildDocumentValue()
	case bsoncore.TypeEmbeddedDocument:
	default:
		return dst, false
	}
	inner.Data, isSet = appendAt(nil, inner.Data, rest, value)
	return document.AppendWith(dst, object, name, inner), isSet
}
