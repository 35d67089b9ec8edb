package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"

	"github.com/docload/docload/loader/document"
)

// xmlReader cuts out the elements that are records.
type xmlReader struct {
	sampler
	w       *window
	layout  Layout
	records xmlSelection
	// usualName is that of the records, which is not stored. It is empty if every record keeps its name.
	usualName string
	open      []string          // the elements around the place that is read
	entities  map[string]string // those that the file itself declares as plain text
	doctype   string
	arrays    *xmlPath
	sawRoot   bool
	found     bool
	passedBy  []string       // the first names met while looking for a record
	passes    map[string]int // how often each of those was
}

var (
	xmlEncoding = regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"'>]+)["']`)
	// A declaration that could be read is not in UTF-16, whatever it says.
	readsAsUTF8 = regexp.MustCompile(`(?i)^(utf|(us-)?ascii)`)
	xmlComment  = regexp.MustCompile(`(?s)<!--.*?-->`)
	xmlEntity   = regexp.MustCompile(`<!ENTITY\s+([^\s%]+)\s+(?:"([^"<]*)"|'([^'<]*)')`)
)

func newXML(w *window, options setup) (Reader, error) {
	w.find(0, '>')
	if found := xmlEncoding.FindSubmatch(w.data); found != nil && !w.encodingKnown && !readsAsUTF8.Match(found[1]) {
		encoding, err := htmlindex.Get(string(found[1]))
		if err != nil {
			return nil, fmt.Errorf("line 1: the declared encoding, %q, is not known; give --encoding", found[1])
		}
		w = newWindow(transform.NewReader(io.MultiReader(bytes.NewReader(w.data), w.source),
			strictDecoder{encoding.NewDecoder()}))
	}
	r := &xmlReader{w: w, arrays: &xmlPath{}, passes: map[string]int{}}
	r.layout = Layout{Description: "XML", Extension: ".xml", Separator: "\n", Tail: "\n"}
	var err error
	if r.records, err = r.selectRecords(options); err != nil {
		return nil, err
	}
	r.cut = r.nextElement
	r.fill()
	if err := r.askAboutEmptyFeed(); err != nil {
		return nil, err
	}
	names, counts := r.sampledNames()
	if isDefault := options.Records == "" && r.records.depth == 1 && !options.Verbatim && !options.IsRejects; isDefault {
		if err := r.askAboutFields(names, counts); err != nil {
			return nil, err
		}
	}
	r.layout.Head = options.byteOrderMark() + r.doctype
	if options.Records != WholeFile {
		r.layout.Head = r.layout.Head + "<" + rejectsRoot + ">\n"
		r.layout.Tail = "\n</" + rejectsRoot + ">\n"
	}
	return r, r.inferTypes(options, names)
}

func (r *xmlReader) Layout() *Layout { return &r.layout }

// inferTypes finds the elements that repeat in any sampled record, and whether the records keep their names.
func (r *xmlReader) inferTypes(options setup, names []string) error {
	inferred := map[string]string{}
	var tree xmlTree
	for _, record := range r.ahead {
		if record.Err == nil && tree.parse(record.Text, r.entities) == nil {
			tree.noteRepeats(0, make([]byte, 0, 256), inferred)
		}
	}
	for _, path := range options.Arrays {
		inferred[path] = typeArray
	}
	if len(names) > 1 && r.records.depth == 1 {
		inferred[nameField] = typeElementName
	}
	agreed, err := options.agree(inferred)
	for _, path := range slices.Sorted(maps.Keys(agreed)) {
		if agreed[path] == typeArray {
			r.arrays.mark(path)
			r.layout.Types = append(r.layout.Types, path+": array")
		}
	}
	switch {
	case len(r.records.names) > 1, r.records.depth == 1 && agreed[nameField] == typeElementName:
		r.layout.note("the records have several names, so each keeps its own in %s; --records NAME loads only one kind", nameField)
	case len(names) > 0:
		r.usualName = names[0]
		r.layout.addToFingerprint("%q %d", r.usualName, len(r.records.names))
	}
	return err
}

func (r *xmlReader) isRecord(name []byte) bool {
	if r.records.names == nil {
		return len(r.open) == r.records.depth
	}
	withoutPrefix := name[bytes.IndexByte(name, ':')+1:]
	return slices.ContainsFunc(r.records.names, func(sought string) bool {
		return string(name) == sought || string(withoutPrefix) == sought
	})
}

func (r *xmlReader) nextElement() (Record, error) {
	w := r.w
	for {
		start := w.find(0, '<')
		if start < 0 {
			return Record{}, w.failure(r.end())
		}
		w.skip(start)
		kind, end := scanTag(w, 0)
		if end < 0 {
			return Record{}, w.failure(fmt.Errorf("line %d: the markup that opens here is never closed; "+
				"was the file cut short?", w.line))
		}
		switch name := xmlName(w.data[1:end]); kind {
		case tagStart, tagEmpty:
			if r.sawRoot && len(r.open) == 0 && r.records.depth == 1 {
				return Record{}, fmt.Errorf("line %d: <%s> is a second root element; "+
					"if these are the records, give --records %[2]s", w.line, name)
			}
			r.sawRoot = true
			if r.isRecord(name) {
				r.found = true
				return r.cutRecord(string(name))
			}
			r.passBy(string(name))
			if len(r.open) > document.MaxDepth {
				return Record{}, fmt.Errorf("line %d: %w", w.line, document.ErrTooDeep)
			}
			if kind == tagStart {
				r.open = append(r.open, string(name))
			}
		case tagEnd:
			name = xmlName(w.data[2:end])
			if len(r.open) == 0 || r.open[len(r.open)-1] != string(name) {
				return Record{}, fmt.Errorf("line %d: </%s> closes no open element; mend the file", w.line, name)
			}
			r.open = r.open[:len(r.open)-1]
		case tagOther:
			r.sawRoot = r.sawRoot && (len(r.open) > 0 || string(name) != "?xml") // files may have been joined
		case tagDoctype:
			if !r.sawRoot && !r.found {
				r.declare(w.data[:end])
			} else if r.contradicts(w.data[:end]) {
				return Record{}, fmt.Errorf("line %d: a second DOCTYPE gives an entity another value; "+
					"were files joined? Load them one by one", w.line)
			}
		}
		w.skip(end)
	}
}

func (r *xmlReader) passBy(name string) {
	if r.passes[name] == 0 && len(r.passedBy) == outlineFields {
		return
	}
	r.passes[name]++
	if r.passes[name] == 1 {
		r.passedBy = append(r.passedBy, name)
	}
}

func (r *xmlReader) declare(doctype []byte) {
	r.doctype = string(doctype) + "\n"
	r.layout.Preamble = bytes.Clone(doctype)
	r.entities = entitiesOf(doctype)
}

func (r *xmlReader) contradicts(doctype []byte) bool {
	for name, text := range entitiesOf(doctype) {
		if earlier, known := r.entities[name]; known && earlier != text {
			return true
		}
	}
	return false
}

func entitiesOf(doctype []byte) map[string]string {
	entities := map[string]string{}
	for _, entity := range slices.Backward(xmlEntity.FindAllStringSubmatch(xmlComment.ReplaceAllString(string(doctype), ""),
		-1)) { // the first counts
		delete(entities, entity[1])
		// One that refers to others is left undeclared, so that nothing can multiply.
		if text, err := appendXMLText(nil, []byte(cmp.Or(entity[2], entity[3])), nil); err == nil && utf8.Valid(text) {
			entities[entity[1]] = string(text)
		}
	}
	return entities
}

// end says how a file that has no more markup ends.
func (r *xmlReader) end() error {
	switch {
	case r.w.full():
		return fmt.Errorf("line %d: more than %d MiB of text stands outside the records; check --records and --format",
			r.w.line, MaxRecordBytes>>20)
	case len(r.open) > 0:
		return fmt.Errorf("line %d: the file ends inside <%s>; was it cut short? Fetch it again",
			r.w.line, strings.Join(r.open, "><"))
	case !r.sawRoot:
		return errors.New("the file holds no XML element; check --format")
	case !r.found && r.records.names != nil && !r.records.mayBeNone && len(r.passedBy) > 1:
		return fmt.Errorf("--records %s names no element in the file; its elements include %q",
			strings.Join(r.records.names, ","), r.passedBy[:min(len(r.passedBy), mostListed)])
	}
	return io.EOF
}

// cutRecord counts only the tags of the record's own name, so that a fault within it costs only itself.
func (r *xmlReader) cutRecord(name string) (Record, error) {
	w := r.w
	line, passed := w.line, 0
	for at, depth := 0, 0; ; {
		start := w.find(at, '<')
		end := -1
		kind := tagOther
		if start >= 0 {
			kind, end = scanTag(w, start)
		}
		if end < 0 {
			if !w.full() || start == 0 {
				return Record{}, w.failure(fmt.Errorf("line %d: the <%s> that opens here is never closed; "+
					"was the file cut short?", line, name))
			}
			if start < 0 {
				start = len(w.data)
			}
			if err := w.passOver(start, &passed, line); err != nil {
				return Record{}, err
			}
			at = 0
			continue
		}
		at = end
		if kind == tagStart && string(xmlName(w.data[start+1:end])) == name {
			depth++
		} else if kind == tagEnd && string(xmlName(w.data[start+2:end])) == name {
			depth--
		}
		if depth == 0 {
			if record := w.take(end); passed == 0 {
				return record, nil
			}
			return Record{Line: line, Err: errTooLong}, nil
		}
	}
}
