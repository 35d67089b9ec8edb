// Package undo puts back the documents that a file of changes has from before them.
package undo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"golang.org/x/sync/errgroup"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
	"github.com/docload/docload/loader/internal/changes"
	"github.com/docload/docload/loader/internal/client"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/internal/spool"
	"github.com/docload/docload/loader/target"
)

// Plan is a file's changes, by document. It holds 16 bytes for each, and must be closed.
type Plan struct {
	// Runs are those that made the changes.
	Runs []changes.Origin
	// Loads is how many the file holds, whether or not the Plan has them all.
	Loads int
	IsCut bool

	keying  *record.Keying
	changes spool.Spool
	index   spool.Index
}

// Read reads a whole file, so that a fault in it is found before anything is written. With onlyLast it
// takes only the changes of the last load.
func Read(name, collection string, model target.Model, onlyLast bool) (*Plan, error) {
	p := &Plan{keying: record.NewKeying(model, nil, nil)}
	var err error
	var hasDry bool
	p.IsCut, err = changes.Read(name, model.Limits().NativeTypes, func(change client.Change, origin changes.Origin) error {
		switch {
		case origin.IsDry:
			hasDry = true
			return nil
		case origin.Collection != collection:
			return fmt.Errorf("the changes are to the collection %q, not to %q", origin.Collection, collection)
		case len(p.Runs) == 0 || p.Runs[len(p.Runs)-1].Load != origin.Load:
			p.Loads++
			if onlyLast {
				p.Runs, p.index = nil, spool.Index{}
			}
			fallthrough
		case p.Runs[len(p.Runs)-1] != origin:
			p.Runs = append(p.Runs, origin)
		}
		key, err := model.AppendKey(nil, change.ID)
		if err != nil {
			return err
		}
		offset, err := p.changes.Append(key, change.Before, change.After)
		p.index.Add(p.keying.Hash(key), offset)
		return err
	})
	if err == nil && hasDry && len(p.Runs) == 0 {
		err = errors.New("the changes are those of a dry run or of verify, and were never made")
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	p.index.Sort()
	return p, nil
}

// Close removes the Plan's temporary file.
func (p *Plan) Close() { p.changes.Close() }

// Result counts documents.
type Result struct {
	Restored int64 // to what they were, which may be by deleting them
	Already  int64 // were that already
	Left     int64 // have changed since, or the server refuses what they were
}

// applier is one Apply.
type applier struct {
	plan       *Plan
	collection client.Collection
	leave      func(id, reason string)

	mu      sync.Mutex
	result  Result
	refused []refusal
}

type refusal struct {
	places []spool.Place
	id     string
	err    error
}

// Apply restores the documents, and calls leave for each that it leaves alone, never twice at once. When
// stopping ends, it sends no more requests.
func (p *Plan) Apply(
	ctx, stopping context.Context, collection client.Collection, batchDocs int, leave func(id, reason string),
) (Result, error) {
	a := &applier{plan: p, collection: collection, leave: leave}
	// A unique index may refuse a document until another has been restored, so those are tried again.
	for groups := p.index.Groups(); ; {
		restored := a.result.Restored
		a.refused = nil
		if err := a.round(ctx, stopping, groups, batchDocs); err != nil {
			return a.result, err
		}
		if len(a.refused) == 0 || a.result.Restored == restored {
			break
		}
		var again [][]spool.Place
		for _, r := range a.refused {
			again = append(again, r.places)
		}
		groups = slices.Values(again)
	}
	for _, r := range a.refused {
		a.result.Left++
		leave(r.id, r.err.Error())
	}
	return a.result, nil
}

func (a *applier) round(ctx, stopping context.Context, groups iter.Seq[[]spool.Place], batchDocs int) error {
	const batchesAtOnce, mostBatchBytes = 4, 2 << 20
	working, ctx := errgroup.WithContext(ctx)
	working.SetLimit(batchesAtOnce)
	var batch []*history
	size := 0
	send := func() {
		full := batch
		batch, size = nil, 0
		working.Go(func() error { return a.restore(ctx, full) })
	}
	for places := range groups {
		histories, err := a.plan.historiesAt(places)
		if err = cmp.Or(err, context.Cause(stopping), context.Cause(ctx)); err != nil {
			return cmp.Or(working.Wait(), err)
		}
		for _, h := range histories {
			batch = append(batch, h)
			size += h.size
		}
		if len(batch) >= batchDocs || size >= mostBatchBytes {
			send()
		}
	}
	send()
	return working.Wait()
}

// restore reads the documents again for as long as their writes meet others'.
func (a *applier) restore(ctx context.Context, batch []*history) error {
	const mostTries = 5
	for try := 1; len(batch) > 0; try++ {
		writes, err := a.decide(ctx, batch)
		if err == nil {
			err = a.collection.Write(ctx, writes, new(client.Doubt))
		}
		if err != nil {
			return err
		}
		batch = slices.DeleteFunc(batch, func(h *history) bool {
			isFinal := target.KindOf(h.write.Err) != target.Conflict || try == mostTries
			if isFinal {
				a.count(h)
			}
			return isFinal
		})
	}
	return nil
}

func (a *applier) decide(ctx context.Context, batch []*history) (writes []*target.Write, err error) {
	var lookup target.Lookup
	unread := map[string]*history{}
	for _, h := range batch {
		lookup.Keys = append(lookup.Keys, h.id)
		unread[string(h.key)] = h
	}
	err = a.collection.Fetch(ctx, lookup, func(stored target.Stored) {
		key, _ := a.plan.keying.AppendKey(nil, document.ID(stored.Doc)) // with no key it is nobody's
		if h := unread[string(key)]; h != nil {
			h.decide(stored)
			delete(unread, string(key))
		}
	})
	for _, h := range unread {
		h.decide(target.Stored{})
	}
	for _, h := range batch {
		if h.write.Op != 0 {
			writes = append(writes, &h.write)
		}
	}
	return writes, err
}

func (a *applier) count(h *history) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case h.write.Err != nil:
		a.refused = append(a.refused, refusal{places: h.places, id: extjson.Show(h.id), err: h.write.Err})
	case h.hasChangedSince:
		a.result.Left++
		a.leave(extjson.Show(h.id), "it has changed since")
	case h.wasWritten:
		a.result.Restored++
	default:
		a.result.Already++
	}
}

// history is the changes to one document, oldest first. A line is saved before its write is sent, so
// some may be there twice, and some may never have been made.
type history struct {
	key     []byte
	id      bsoncore.Value
	places  []spool.Place
	changes []client.Change
	size    int

	write           target.Write
	wasWritten      bool
	hasChangedSince bool
}

// historiesAt returns one history, unless two keys have one hash.
func (p *Plan) historiesAt(places []spool.Place) (histories []*history, err error) {
	for _, place := range places {
		parts, err := p.changes.At(place.Offset)
		if err != nil {
			return nil, err
		}
		change := client.Change{Before: parts[1], After: parts[2]}
		if change.Before == nil && change.After == nil {
			continue
		}
		at := slices.IndexFunc(histories, func(h *history) bool { return bytes.Equal(h.key, parts[0]) })
		if at < 0 {
			some := slices.Concat(change.Before, change.After)
			at = len(histories)
			histories = append(histories, &history{key: parts[0], id: document.Clone(document.ID(some))})
		}
		h := histories[at]
		h.places = append(h.places, place)
		h.changes = append(h.changes, change)
		h.size = h.size + len(change.Before) + len(change.After)
	}
	return histories, nil
}

// decide walks back from the stored document through the changes that led to it.
func (h *history) decide(stored target.Stored) {
	wanted, isKnown := stored.Doc, false
	for _, change := range slices.Backward(h.changes) {
		switch {
		case document.SameFields(wanted, change.After):
			wanted, isKnown = change.Before, true
		case document.SameFields(wanted, change.Before):
			isKnown = true
		}
	}
	h.hasChangedSince = !isKnown
	h.write = target.Write{
		ID:     h.id,
		Doc:    wanted,
		Guard:  bytes.Clone(stored.Guard),
		Before: bytes.Clone(stored.Doc),
		Size:   len(wanted) + len(stored.Doc) + client.WriteOverhead,
	}
	switch {
	case !isKnown, (wanted == nil) == (stored.Doc == nil) &&
		(wanted == nil || bytes.Equal(document.Body(wanted), document.Body(stored.Doc))):
		h.write = target.Write{}
	case wanted == nil:
		h.write.Op = target.Delete
	case stored.Doc == nil:
		h.write.Op = target.Create
	default:
		h.write.Op = target.Replace
	}
	h.wasWritten = h.wasWritten || h.write.Op != 0
}
