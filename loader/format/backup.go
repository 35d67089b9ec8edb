package format

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/loader/document"
)

// backupReader streams a tree of collections and documents. Each document becomes a plain one, with its key
// as _id and, in a subcollection, its path. It follows its subcollections, as they may stand among its fields.
type backupReader struct {
	kind   backupKind
	wanted Part
	name   string // of the file
	layout Layout
	tokens *tokenStream

	open    []backupLevel
	started bool
	failed  error
	parts   []Part // that have been met
	text    []byte
}

// backupLevel is an object or array that is open.
type backupLevel struct {
	holds levelContent
	path  string // of its collection or document; empty at the top
	root  string // the collection at the top that it is in
	count int    // of the documents so far in an array
	err   error  // why what is in it cannot be placed

	// These are for a document.
	key       string
	line      int64
	fields    []byte // each after a comma
	ownID     []byte // the text of its field _id, or nil
	isKeyless bool   // it is an item of an array, and nothing needs its path
	hasPath   bool   // among its own fields
}

type levelContent uint8

const (
	holdsCollections levelContent = iota
	holdsKeyedDocuments
	holdsListedDocuments
	holdsFields
)

func newBackup(w *window, kind backupKind, options setup) Reader {
	r := &backupReader{kind: kind, wanted: options.Part, name: options.name, layout: newJSONReader(w, options).layout}
	r.layout.Description = "a backup of collections, with subcollections in " + kind.field
	if kind.isCollection {
		r.wanted = Part{All: true}
	}
	r.tokens = newTokenStream(w, r.wanted.Offset)
	return r
}

func (r *backupReader) Layout() *Layout { return &r.layout }

func (r *backupReader) Decode(dst, text []byte, scratch *Scratch) ([]byte, error) {
	return scratch.json.AppendDocument(dst, text)
}

func (r *backupReader) Next() (Record, error) {
	if !r.started {
		r.started, r.failed = true, r.start()
	}
	for r.failed == nil {
		var record Record
		record, r.failed = r.step()
		if record.Text != nil {
			return record, nil
		}
	}
	return Record{}, r.tokens.explain(r.failed)
}

func (r *backupReader) start() error {
	opening := 1
	if r.kind.isWrapped && r.wanted.Offset == 0 {
		opening = len([]string{"{", collectionsField, "{"})
	}
	for range opening {
		if _, err := r.tokens.ReadToken(); err != nil {
			return err
		}
	}
	r.open = []backupLevel{{holds: holdsCollections}}
	if r.kind.isCollection { // whatever it is called here, it moves to the one that is loaded
		r.open[0] = backupLevel{holds: holdsKeyedDocuments, path: "collection"}
	}
	return nil
}

// step reads one member, or the end of what is open. It returns a record if that ends a document.
func (r *backupReader) step() (Record, error) {
	r.tokens.allow(MaxRecordBytes)
	level := &r.open[len(r.open)-1]
	if next := r.tokens.PeekKind(); next == '}' || next == ']' {
		return r.close()
	}
	if level.holds == holdsListedDocuments {
		level.count++
		// Its place stands in for the key that it lacks, so that a rerun finds it again.
		return r.openDocument(fmt.Sprintf("%016x", xxh3.HashString(fmt.Sprint(r.name, "/", level.path, "/", level.count))))
	}
	quoted, err := r.tokens.ReadValue()
	if err != nil {
		return Record{}, err
	}
	if level.holds == holdsFields {
		return Record{}, r.addField(level, quoted)
	}
	name, err := jsontext.AppendUnquote(nil, quoted)
	if err != nil {
		return Record{}, fmt.Errorf("the name %.80q: %w", quoted, document.ErrNotUTF8)
	}
	if level.holds == holdsKeyedDocuments {
		return r.openDocument(string(name))
	}
	return Record{}, r.openCollection(string(name), r.tokens.offset()-int64(len(quoted)))
}

func (r *backupReader) openCollection(name string, offset int64) error {
	parent := r.open[len(r.open)-1]
	level := backupLevel{path: name, root: name, err: parent.err}
	switch {
	case parent.path != "": // one tool names a subcollection by its whole path
		level.path = parent.path + "/" + name[strings.LastIndexByte(name, '/')+1:]
		level.root = parent.root
	case slices.ContainsFunc(r.parts, func(part Part) bool { return part.Name == name }):
		return fmt.Errorf("the collection %q is there twice; join the two", name)
	case !r.wanted.All && name != r.wanted.Name:
		return r.tokens.skipValue()
	default:
		r.parts = append(r.parts, Part{Name: name, Offset: offset})
	}
	switch r.tokens.PeekKind() {
	case '{':
		level.holds = holdsKeyedDocuments
	case '[':
		level.holds = holdsListedDocuments
	default:
		_, err := r.tokens.ReadValue()
		return cmp.Or(err, fmt.Errorf("%q holds no documents, so the file is no backup; name the records with --records", name))
	}
	return r.enter(level)
}

func (r *backupReader) enter(level backupLevel) error {
	const levelsOfCollection, deepestCollection = 3, 100
	if len(r.open) > levelsOfCollection*deepestCollection {
		return fmt.Errorf("subcollections are nested more than %d deep, which no database stores", deepestCollection)
	}
	r.open = append(r.open, level)
	_, err := r.tokens.ReadToken()
	return err
}

func (r *backupReader) openDocument(key string) (Record, error) {
	parent := r.open[len(r.open)-1]
	level := backupLevel{holds: holdsFields, key: key, path: parent.path + "/" + key, root: parent.root, err: parent.err}
	level.isKeyless = parent.holds == holdsListedDocuments && parent.path == parent.root
	if strings.Contains(key, "/") { // its path is left without it, so that it leads nowhere else
		level.path = parent.path + "/"
		level.err = fmt.Errorf("the key %.80q has a slash, so no path leads through it; change the key", key)
	}
	isObject := r.tokens.PeekKind() == '{'
	level.line = r.tokens.line()
	if isObject {
		return Record{}, r.enter(level)
	}
	value, err := r.tokens.ReadValue()
	if err != nil {
		return Record{}, err
	}
	level.fields = append([]byte(`,"value":`), value...)
	record := r.recordOf(level, parent)
	record.Err = errors.New("a document of a backup must be an object; it is saved as one with the field value")
	return record, nil
}

func (r *backupReader) addField(level *backupLevel, quoted jsontext.Value) error {
	name := string(quoted[1 : len(quoted)-1])
	start := len(level.fields)
	level.fields = append(append(append(level.fields, ','), quoted...), ':')
	if name == r.kind.field && r.tokens.PeekKind() == '{' {
		level.fields = level.fields[:start]
		err := r.enter(backupLevel{holds: holdsCollections, path: level.path, root: level.root, err: level.err})
		if r.tokens.PeekKind() != '}' {
			r.open[len(r.open)-2].isKeyless = false
		}
		return err
	}
	value, err := r.tokens.ReadValue()
	if err != nil {
		return err
	}
	level.fields = append(level.fields, value...)
	level.hasPath = level.hasPath || name == document.PathField
	if name == document.IDField {
		level.ownID = slices.Clone(value)
		level.fields = level.fields[:start]
	}
	if len(level.fields) > MaxRecordBytes {
		return errValueTooLong
	}
	return nil
}

func (r *backupReader) close() (Record, error) {
	level := r.open[len(r.open)-1]
	r.open = r.open[:len(r.open)-1]
	_, err := r.tokens.ReadToken()
	switch {
	case err != nil:
		return Record{}, err
	case level.holds == holdsFields:
		return r.recordOf(level, r.open[len(r.open)-1]), nil
	case len(r.open) == 1 && r.wanted.Offset > 0: // the rest was checked when that was found
		return Record{}, io.EOF
	case len(r.open) == 0:
		return Record{}, r.end()
	}
	return Record{}, nil
}

// end returns io.EOF if nothing follows the collections.
func (r *backupReader) end() error {
	if r.kind.isWrapped && r.tokens.PeekKind() == '}' {
		_, _ = r.tokens.ReadToken() // it has been seen
	}
	if _, err := r.tokens.ReadToken(); err != nil {
		return err
	}
	return errors.New("more follows the backup's collections; give each backup a file of its own, with nothing else in it")
}

func (r *backupReader) recordOf(level, collection backupLevel) Record {
	text := r.text[:0]
	add := func(name, value string) {
		text, _ = jsontext.AppendQuote(append(append(append(text, `,"`...), name...), `":`...), value) // it was unquoted
	}
	ownName := document.IDField
	isBelow := len(r.open) > 2 || r.kind.isCollection && len(r.open) > 1
	if !level.isKeyless {
		add(document.IDField, level.key)
		ownName = document.InnerIDField
	}
	if level.ownID != nil {
		text = append(append(append(append(text, `,"`...), ownName...), `":`...), level.ownID...)
	}
	if isBelow && !level.hasPath {
		add(document.PathField, level.path)
	}
	if isBelow && strings.Contains(collection.root, "/") {
		add(document.RootField, collection.root)
	}
	text = append(text, level.fields...)
	if len(text) == 0 {
		text = append(text, ',')
	}
	text[0] = '{' // in place of the first comma
	r.text = append(text, '}')
	record := Record{Text: r.text, Line: level.line}
	if isBelow {
		record.Err = level.err
	}
	return record
}
