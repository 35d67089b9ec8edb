package firestore

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

// Firestore does not promise that a write is dropped at its deadline, so one that timed out could land
// on top of a later one. A precondition prevents that: once the write has been sent again and applied,
// the late copy fails. Overwrites of unread documents have none, so they go in one atomic commit, in
// which one has been read. That one is their anchor, and its precondition holds for all.

// overwrite applies writes that have no precondition. If none would change its document there can be no
// anchor, as Firestore would keep its update time. By then all have been read, and each has a
// precondition of its own, so they are returned to be sent like any others.
func (t *Target) overwrite(ctx context.Context, writes []encodedWrite) (left []encodedWrite, err error) {
	anchor, err := t.findAnchor(ctx, writes)
	if err != nil {
		return nil, err
	}
	if anchor == nil {
		return writes, nil
	}
	messages := messagesOf(writes)
	for _, message := range messages {
		if message != anchor {
			message.CurrentDocument = nil // more would only be more ways to fail
		}
	}
	_, err = t.commit(ctx, messages)
	if failedCondition(err) {
		return nil, changedMeanwhile(err)
	}
	return nil, classify(err)
}

// findAnchor reads ever more of the documents until a write would change one. It gives each write whose
// document it has read a precondition.
func (t *Target) findAnchor(ctx context.Context, writes []encodedWrite) (*pb.Write, error) {
	// A fixed choice would fail every time on a document that something else keeps changing.
	rand.Shuffle(len(writes), func(i, j int) { writes[i], writes[j] = writes[j], writes[i] })
	for count := 1; len(writes) > 0; count *= 4 {
		sample := writes[:min(count, len(writes))]
		writes = writes[len(sample):]
		changes, err := t.guard(ctx, sample)
		if err != nil {
			return nil, err
		}
		if i := slices.Index(changes, true); i >= 0 {
			return sample[i].message, nil
		}
	}
	return nil, nil
}

// guard reads the writes' documents, and makes each write depend on what it found. It reports for each
// whether it would change its document.
func (t *Target) guard(ctx context.Context, writes []encodedWrite) (changes []bool, err error) {
	lookup := target.Lookup{KeysOnly: true}
	byID := make(map[string]int, len(writes))
	for i, w := range writes {
		lookup.Keys = append(lookup.Keys, w.ID)
		byID[string(w.ID.Data)] = i
		lookup.KeysOnly = lookup.KeysOnly && w.Op == target.Delete
		w.message.CurrentDocument = mustNotExist
		changes = append(changes, w.Op != target.Delete)
	}
	err = t.Fetch(ctx, lookup, func(stored target.Stored) {
		i := byID[string(document.ID(stored.Doc).Data)]
		w := writes[i]
		w.message.CurrentDocument = unchangedSince(stored.Guard)
		changes[i] = wouldChange(w.Write, stored.Doc)
	})
	return changes, err
}

func wouldChange(w *target.Write, stored bsoncore.Document) bool {
	if w.Mask != nil {
		return slices.ContainsFunc(w.Mask, func(path []string) bool {
			return !w.Doc.Lookup(path...).Equal(stored.Lookup(path...))
		})
	}
	return w.Op == target.Delete || !bytes.Equal(document.Body(w.Doc), document.Body(stored))
}

// changedMeanwhile is the failure of a precondition that the loader did not ask for. Nothing was applied.
func changedMeanwhile(err error) error {
	return target.Faultf(target.Throttled, "something else changed a document as it was being overwritten: %w", statusError(err))
}
