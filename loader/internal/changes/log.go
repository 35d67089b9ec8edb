package changes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/docload/docload/internal/codec"
	"github.com/docload/docload/internal/durable"
	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/target"
)

// Log is a file of changes that is being written. Each flush is a compressed stream of its own, so the
// file is whole after every one. Its methods may be called at once.
type Log struct {
	name string

	mu      sync.Mutex
	end     []byte // of each line
	pending []byte
	failure error

	flushing   sync.Mutex // guards the rest, and is taken before mu
	file       *os.File
	compressor codec.Writer
}

// NewLog returns a Log that has not touched its file yet.
func NewLog(name string) *Log { return &Log{name: name} }

// Open makes the file, or has a real run add to it if its changes are to the same collection. It reports
// whether some of those were made. The caller must hold the collection's lease.
func (l *Log) Open(collection string, isDry bool) (hadChanges bool, err error) {
	name := l.name
	isCut, err := eachLine(name, func(_ []byte, earlier line) error {
		hadChanges = hadChanges || !earlier.IsDry
		if isDry || earlier.Collection != collection {
			return errors.New("it holds the changes of an earlier run")
		}
		return nil
	})
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return false, usage.Errorf("--changes %s exists, and cannot be added to: %w; name another file", name, err)
	case isCut:
		if err := repair(name); err != nil {
			return false, l.explained(err)
		}
	}
	if err := l.open(os.O_APPEND); err != nil {
		return false, &usage.Error{Err: l.explained(err)}
	}
	return hadChanges, nil
}

func (l *Log) open(flag int) (err error) {
	if l.compressor, err = codec.NewWriter(io.Discard, l.name); err != nil {
		return err
	}
	if l.file, err = os.OpenFile(l.name, os.O_WRONLY|os.O_CREATE|flag, 0o600); err != nil {
		return err
	}
	if stat, err := l.file.Stat(); err != nil || stat.Size() > 0 {
		return err
	}
	return errors.Join(l.file.Chmod(0o600), l.write(nil), durable.SyncDir(filepath.Dir(l.name)))
}

// repair replaces a file that breaks off by its whole lines.
func repair(name string) error {
	whole := &Log{name: filepath.Join(filepath.Dir(name), ".mending-"+filepath.Base(name))}
	if err := whole.open(os.O_TRUNC); err != nil {
		return err
	}
	_, err := eachLine(name, func(text []byte, _ line) error {
		whole.pending = append(whole.pending, text...)
		return whole.flushIfLarge()
	})
	if err = errors.Join(err, whole.Close()); err != nil {
		return err
	}
	return errors.Join(os.Rename(whole.name, name), durable.SyncDir(filepath.Dir(name)))
}

func (l *Log) explained(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("--changes: %w", err)
}

// Begin says whose the changes are. It must come before the first.
func (l *Log) Begin(origin Origin) {
	origin.Started = origin.Started.UTC()
	end, _ := json.Marshal(origin) // plain values cannot fail
	l.end = end[1:]
}

// Add notes a change, which is durable after the next Flush. A failure is returned by that.
func (l *Log) Add(change client.Change) {
	text, err := appendLine(nil, change, l.end)
	l.mu.Lock()
	l.pending = append(l.pending, text...)
	l.failure = cmp.Or(l.failure, err)
	l.mu.Unlock()
	_ = l.flushIfLarge() // it is kept as the failure
}

func (l *Log) flushIfLarge() error {
	const mostPending = 2 << 20
	l.mu.Lock()
	isLarge := len(l.pending) > mostPending
	l.mu.Unlock()
	if !isLarge {
		return nil
	}
	return l.Flush()
}

// Flush makes every change durable that has been added. Once one has failed, all do.
func (l *Log) Flush() error {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	l.mu.Lock()
	lines, err := l.pending, l.failure
	l.pending = nil
	l.mu.Unlock()
	if err == nil && len(lines) > 0 {
		err = l.write(lines)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failure = cmp.Or(l.failure, err)
	return l.explained(l.failure)
}

func (l *Log) write(lines []byte) error {
	var stream bytes.Buffer
	l.compressor.Reset(&stream)
	_, err := l.compressor.Write(lines)
	if err = errors.Join(err, l.compressor.Close()); err != nil {
		return err
	}
	if _, err := l.file.Write(stream.Bytes()); err != nil {
		return err
	}
	return l.file.Sync()
}

// Close flushes the file and closes it, if it has been opened.
func (l *Log) Close() error {
	if l.file == nil {
		return nil
	}
	return cmp.Or(l.Flush(), l.explained(l.file.Close()))
}

// Logged returns a collection whose changes are in the Log before they are sent. The run must read every
// document before it writes.
func Logged(wrapped client.Collection, log *Log) client.Collection {
	return logged{Collection: wrapped, log: log}
}

type logged struct {
	client.Collection
	log *Log
}

func (c logged) Stage(change client.Change) { c.log.Add(change) }

func (c logged) Write(ctx context.Context, writes []*target.Write, doubt *client.Doubt) error {
	if err := c.log.Flush(); err != nil {
		return err
	}
	return c.Collection.Write(ctx, writes, doubt)
}
