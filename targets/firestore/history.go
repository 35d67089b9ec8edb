package firestore

import (
	"context"
	"fmt"
	"slices"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/target"
)

// historyStore keeps each item as a document of the item's own fields.
type historyStore struct{ *Target }

// History implements target.Database.
func (d *Database) History() history.Store {
	return historyStore{&Target{database: d.base.database, collection: history.Collection, Database: d}}
}

func (s historyStore) name(id string) string { return s.prefix() + id }

func historyError(err error) error {
	if target.KindOf(err) == target.Denied {
		return fmt.Errorf("the history in %s may not be used: %w", history.Collection, err)
	}
	return err
}

func (s historyStore) List(ctx context.Context, prefix string) (items []history.Item, err error) {
	_, err = s.query(ctx, &pb.StructuredQuery{
		From:    s.selector(false),
		OrderBy: []*pb.StructuredQuery_Order{ascending(nameField)},
		StartAt: &pb.Cursor{Values: []*pb.Value{nameValue(s.name(prefix))}, Before: true},
		EndAt:   &pb.Cursor{Values: []*pb.Value{nameValue(s.name(prefix + "~"))}},
	}, func(r *pb.RunQueryResponse) error {
		items = append(items, s.itemOf(r.GetDocument(), r.GetReadTime()))
		return nil
	})
	return items, historyError(err)
}

func (s historyStore) Get(ctx context.Context, ids []string) (items []history.Item, err error) {
	request := &pb.BatchGetDocumentsRequest{Database: s.database}
	for _, id := range ids {
		request.Documents = append(request.Documents, s.name(id))
	}
	err = s.batchGet(ctx, request, func(r *pb.BatchGetDocumentsResponse) {
		items = append(items, s.itemOf(r.GetFound(), r.GetReadTime()))
	})
	return items, historyError(err)
}

func (s historyStore) itemOf(doc *pb.Document, readTime *timestamppb.Timestamp) history.Item {
	return history.Item{
		ID:       idOf(doc.GetName()),
		Body:     bsoncore.BuildDocument(nil, s.appendDecodedFields(nil, doc.GetFields())),
		Revision: string(guardOf(doc.GetUpdateTime())),
		Age:      readTime.AsTime().Sub(doc.GetUpdateTime().AsTime()),
	}
}

func (s historyStore) Put(ctx context.Context, items []history.Item) error {
	var writes []*pb.Write
	for _, item := range items {
		write := &pb.Write{Operation: &pb.Write_Delete{Delete: s.name(item.ID)}, CurrentDocument: mustNotExist}
		if item.Body != nil {
			write.Operation = &pb.Write_Update{Update: s.encode(s.name(item.ID), document.Elements(item.Body))}
		}
		if item.Revision != "" {
			write.CurrentDocument = unchangedSince([]byte(item.Revision))
		}
		writes = append(writes, write)
	}
	response, err := s.commit(ctx, writes)
	if failedCondition(err) {
		return s.explainFailure(ctx, items, err)
	}
	for i, result := range response.GetWriteResults() {
		items[i].Revision = string(guardOf(result.GetUpdateTime()))
	}
	return historyError(classify(err))
}

// explainFailure returns ErrConflict, unless the items are as they were read. Firestore gives the same
// codes when it is the database that is missing, or in no state to be written.
func (s historyStore) explainFailure(ctx context.Context, items []history.Item, failure error) error {
	if status.Code(failure) == codes.AlreadyExists {
		return history.ErrConflict // reading could miss it, as the item may have gone again
	}
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = item.ID
	}
	found, err := s.Get(ctx, ids)
	if err != nil {
		return err
	}
	revisions := map[string]string{}
	for _, stored := range found {
		revisions[stored.ID] = stored.Revision
	}
	if slices.ContainsFunc(items, func(item history.Item) bool { return revisions[item.ID] != item.Revision }) {
		return history.ErrConflict
	}
	return classify(failure)
}

// Idle is never sure: Firestore does not show requests that are under way.
func (historyStore) Idle(context.Context, string) bool { return false }
