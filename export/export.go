// Package export streams a collection out as Extended JSON that the loader reads back: to a writer,
// to files, or over HTTP. A file may also be a table.
package export

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"time"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/convert"
	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
	"github.com/docload/docload/loader/shape"
)

// Options say what is exported, and how. Each matches the flag of the same name in docs/settings.md.
type Options struct {
	Canonical    bool
	Array        bool
	Recursive    bool
	RawCells     bool
	DateField    string
	Since, Until string // ISO 8601; Until is not included
	Query        string // Extended JSON
	Select       []string
	Limit        int64
	Retry        loader.Retry

	// Log takes messages for people. Nil discards them.
	Log *slog.Logger

	keepsWidths bool // see extjson.Encoder
}

// Check returns a loader.UsageError for options that have no meaning.
func (o Options) Check() error {
	_, err := o.scan()
	return err
}

func (o Options) scan() (scan loader.Scan, err error) {
	scan = loader.Scan{DateField: o.DateField, Limit: o.Limit, Descendants: o.Recursive}
	if o.DateField == "" && o.Since+o.Until != "" {
		return scan, loader.Usagef("since and until need --date-field, the field that they apply to")
	}
	if scan.Since, err = parseBound("since", o.Since); err != nil {
		return scan, err
	}
	if scan.Until, err = parseBound("until", o.Until); err != nil {
		return scan, err
	}
	if !scan.Until.IsZero() && !scan.Since.Before(scan.Until) {
		return scan, loader.Usagef("until must be later than since, and is not itself included")
	}
	if o.Query != "" {
		if scan.Query, err = extjson.NewDecoder(&document.Values{}).AppendDocument(nil, []byte(o.Query)); err != nil {
			return scan, loader.Usagef("--query: %w", err)
		}
	}
	return scan, nil
}

func parseBound(name, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	date, _ := convert.Parse("date")
	data, kind, err := convert.New(&document.Values{Native: true}).AppendText(nil, date, []byte(text), name)
	bound, ok := document.AsTime(bsoncore.Value{Type: kind, Data: data})
	if err != nil || !ok {
		return bound, loader.Usagef("%s: %q is not a day or time such as 2031-02-03 or 2031-02-03T04:05:06Z", name, text)
	}
	return bound, nil
}

func reach(ctx context.Context, source loader.Target, options Options) error {
	if err := options.Check(); err != nil {
		return err
	}
	if options.Recursive && source.Limits().Path == "" {
		return loader.Usagef("--recursive is for Firestore; the documents of %s have no subcollections, so leave it out", source)
	}
	collection, err := loader.Reach(ctx, source)
	if err == nil && collection.Missing {
		return loader.Usagef("the database has no collection %q; check the name", source.Name())
	}
	return err
}

// eachDocument calls visit with every document as a load would take it back, valid during the call.
func eachDocument(
	ctx context.Context, source loader.Target, options Options, visit func(doc []byte) error,
) (count int64, err error) {
	scan, err := options.scan()
	if err != nil {
		return 0, err
	}
	selection, err := shape.Compile(shape.Options{Select: options.Select}, "", false)
	if err != nil {
		return 0, err
	}
	shaper := selection.NewShaper(&document.Values{})
	root := source.Name()
	if len(source.Limits().Path.Fields()) > 0 { // then all its paths begin at the top
		root = ""
	}
	scanAll := func(ctx context.Context, pass visitor) error {
		return loader.ScanAll(ctx, source, scan, options.Retry, func(stored loader.Stored) error { return pass(stored.Doc) })
	}
	err = relay(ctx, scanAll, func(stored []byte) error {
		doc, err := shaper.Apply(document.AsRecord(stored, root))
		if err != nil {
			return err
		}
		count++
		return visit(doc)
	})
	return count, err
}

// each calls visit with every document as one line of JSON, valid during the call.
func each(ctx context.Context, source loader.Target, options Options, visit func(line []byte) error) (count int64, err error) {
	encoder := extjson.Encoder{Canonical: options.Canonical, KeepsWidths: options.keepsWidths}
	var line []byte
	return eachDocument(ctx, source, options, func(doc []byte) (err error) {
		if line, err = encoder.AppendDocument(line[:0], doc); err != nil {
			return unwritable(doc, err)
		}
		return visit(line)
	})
}

func unwritable(doc []byte, cause error) error {
	id, _ := document.OwnID(doc)
	return fmt.Errorf("the document %s cannot be written as text: %w; leave the field out with --select", extjson.Show(id), cause)
}

// lines lays documents out as NDJSON or as an array. It hands on only whole documents.
type lines struct {
	to      io.Writer
	array   bool
	buffer  []byte
	count   int64
	started bool // something has reached the writer
}

func (l *lines) add(line []byte) error {
	switch {
	case !l.array:
		l.buffer = append(append(l.buffer, line...), '\n')
	case l.count == 0:
		l.buffer = append(append(l.buffer, "[\n"...), line...)
	default:
		l.buffer = append(append(l.buffer, ",\n"...), line...)
	}
	const flushAt = 128 << 10
	l.count++
	if len(l.buffer) < flushAt {
		return nil
	}
	return l.flush()
}

func (l *lines) flush() error {
	_, err := l.to.Write(l.buffer)
	l.buffer, l.started = l.buffer[:0], true
	return err
}

func (l *lines) end() error {
	switch {
	case l.array && l.count == 0:
		l.buffer = append(l.buffer, "[]\n"...)
	case l.array:
		l.buffer = append(l.buffer, "\n]\n"...)
	}
	return l.flush()
}

// failureMark is not valid JSON, so that whatever reads a failed export from a pipe fails too.
const failureMark = `{"docload":"the export failed before this point`

// Write exports to a writer, and returns how many documents it wrote. If it fails it ends its output
// in an unfinished document.
func Write(ctx context.Context, source loader.Target, options Options, to io.Writer) (int64, error) {
	out := &lines{to: to, array: options.Array}
	err := reach(ctx, source, options)
	if err == nil {
		if _, err = each(ctx, source, options, out.add); err == nil {
			return out.count, out.end()
		}
	}
	out.buffer = append(out.buffer, failureMark+"\n"...)
	_ = out.flush() // the writer may be what failed
	return out.count, err
}
