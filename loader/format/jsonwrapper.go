package format

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"strings"
)

// jsonWrapper is the way through the objects around the records.
type jsonWrapper struct {
	path string
	// open has, for each object that is open, what is left of the path below it.
	open     []string
	isFound  bool     // so later wrappers must agree with the first
	isKeyed  bool     // the records are an object's members
	passedBy []string // names met while looking for the records
}

// enter has the records cut from the array or object at a path. It moves up to the first of them, as
// the layout depends on which of the two it is.
func (r *jsonReader) enter(path string) {
	r.wrapper = &jsonWrapper{path: path}
	for r.failed == nil && r.arrayLine == 0 && r.skipSeparators() {
		r.failed = r.seekRecords()
	}
}

// within returns the reader of the records that --records names.
func (r *jsonReader) within(path string, options setup) Reader {
	r.enter(path)
	head, tail := "[\n", "\n]"
	r.layout.Description = "JSON array"
	if r.wrapper.isKeyed {
		head, tail = "{\n", "\n}"
		r.layout.Description = "JSON object, keyed by ID"
	}
	path = strings.TrimSuffix(path, "."+EveryMember)
	if path != EveryMember {
		quoted, _ := jsontext.AppendQuote(nil, path)
		head = "{" + strings.ReplaceAll(string(quoted), ".", `":{"`) + ":" + head
		tail += strings.Repeat("}", 1+strings.Count(path, "."))
	}
	r.layout.Head += head
	r.layout.Separator = ",\n"
	r.layout.Tail = tail + "\n"
	if r.wrapper.isKeyed {
		return &keyedReader{jsonReader: r, keyFields: options.Key}
	}
	return r
}

// seekRecords takes one step through the objects around the records.
func (r *jsonReader) seekRecords() error {
	wrapper := r.wrapper
	switch c := r.data[0]; {
	case len(wrapper.open) == 0 && c == '{' && wrapper.path == EveryMember:
		r.openRecords()
		return nil
	case len(wrapper.open) == 0 && c == '{':
		r.skip(1)
		wrapper.open = append(wrapper.open, wrapper.path)
		wrapper.passedBy = nil
		r.sawArray = false
		return nil
	case len(wrapper.open) > 0 && c == '}':
		r.skip(1)
		wrapper.open = wrapper.open[:len(wrapper.open)-1]
		if len(wrapper.open) == 0 && !r.sawArray {
			return fmt.Errorf("line %d: --records %s names no array, and no object keyed by ID, in the object that ends here; "+
				"its fields include %q", r.line, wrapper.path, wrapper.passedBy)
		}
		return nil
	case len(wrapper.open) == 0 || c != '"':
		return fmt.Errorf("line %d: --records %s needs an object here; "+
			"remove any text around the JSON, or leave --records out for a plain array", r.line, wrapper.path)
	}
	quoted, err := r.value(false)
	if err != nil {
		return err
	}
	name, _ := jsontext.AppendUnquote(nil, quoted.Text) // a malformed name is not the one sought
	if !r.skipSeparators() || r.skip(1)[0] != ':' || !r.skipSeparators() {
		return fmt.Errorf("line %d: invalid JSON around the records: a name lacks its value; mend the file or fetch it again", r.line)
	}
	return r.visitMember(string(name))
}

// visitMember opens the value that follows a name, or passes over it. A name may hold dots itself.
func (r *jsonReader) visitMember(name string) error {
	wrapper := r.wrapper
	sought := wrapper.open[len(wrapper.open)-1]
	below, isOnPath := strings.CutPrefix(sought+".", name+".")
	below = strings.TrimSuffix(below, ".")
	isObject := r.data[0] == '{'
	isSought := isOnPath && (below == "" || below == EveryMember)
	switch {
	case isSought && r.data[0] == '[' && !wrapper.isKeyed:
		r.openRecords()
	case isSought && isObject && (wrapper.isKeyed || !wrapper.isFound && (below == EveryMember || r.isKeyedByID())):
		r.openRecords()
	case isOnPath && isObject:
		r.skip(1)
		wrapper.open = append(wrapper.open, below)
	default:
		if len(wrapper.passedBy) < mostListed {
			above := strings.TrimSuffix(wrapper.path+".", strings.TrimPrefix(sought+".", "."))
			wrapper.passedBy = append(wrapper.passedBy, above+name)
		}
		r.indent = -1
		_, err := r.value(false)
		return err
	}
	return nil
}

func (r *jsonReader) openRecords() {
	r.wrapper.isFound = true
	r.wrapper.isKeyed = r.data[0] == '{'
	r.openArray()
}

// isKeyedByID reports whether most members of the next object are objects. What follows it must fit
// too, as the first record of an array that has lost its bracket could pass for one.
func (r *jsonReader) isKeyedByID() bool {
	object, end := outlineJSON(r.window, glanceBytes)
	records := 0
	for _, member := range object.children {
		if member.kind == objectKind {
			records++
		}
	}
	next, _ := r.peek(end, spaces+",")
	return 2*records >= len(object.children) && (end == 0 || next != '{' && next != ']')
}

// pastName returns the offset past the quoted name at an offset, and past its colon.
func (r *jsonReader) pastName(at int) int {
	name := jsonScan{window: r.window, at: at + 1}
	name.endString('"')
	next, colon := r.peek(name.at, spaces)
	if next != ':' {
		return name.at
	}
	return colon + 1
}

// member consumes a member of the object of records, with its name.
func (r *jsonReader) member() (Record, error) {
	at := r.pastName(0)
	if r.data[0] != '"' || r.data[at-1] != ':' {
		return Record{}, r.failure(fmt.Errorf("line %d: invalid JSON: a record's key is expected here; "+
			"look for a lost quote or bracket", r.line))
	}
	scan := jsonScan{window: r.window, indent: -1}
	_, scan.at = r.peek(at, spaces)
	end, ended := scan.run()
	if !ended && r.full() {
		return Record{}, fmt.Errorf("line %d: the record that starts here has no end within %d MiB; check --records",
			r.line, MaxRecordBytes>>20)
	}
	if !ended {
		return Record{}, r.failure(r.cutShort())
	}
	record := r.take(end)
	record.Text = bytes.TrimRight(record.Text, spaces)
	return record, nil
}
