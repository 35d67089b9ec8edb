package firestore

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"math"
	"path"
	"slices"
	"strings"

	apiv1 "cloud.google.com/go/firestore/apiv1"
	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/target"
)

const nameField = "__name__"

func idOf(name string) string { return name[strings.LastIndexByte(name, '/')+1:] }

type fieldReference = pb.StructuredQuery_FieldReference

func ascending(field string) *pb.StructuredQuery_Order {
	return &pb.StructuredQuery_Order{Field: &fieldReference{FieldPath: field}, Direction: pb.StructuredQuery_ASCENDING}
}

func nameValue(name string) *pb.Value {
	return &pb.Value{ValueType: &pb.Value_ReferenceValue{ReferenceValue: name}}
}

// selecting keeps the documents' names and the top-level fields that these paths may mean.
func selecting(paths []string) *pb.StructuredQuery_Projection {
	projection := &pb.StructuredQuery_Projection{Fields: []*fieldReference{{FieldPath: nameField}}}
	selected := map[string]bool{"": true}
	for _, path := range paths {
		top := document.TopField(path)
		for _, name := range []string{top, path} {
			if !selected[name] && !isReserved([]byte(name)) {
				selected[name] = true
				projection.Fields = append(projection.Fields, &fieldReference{FieldPath: fieldPath([]string{name})})
			}
		}
	}
	return projection
}

// parent is the document or the root that every query of the collection names.
func (t *Target) parent() string { return path.Dir(t.root() + "/" + t.collection) }

// Count implements target.Target, for one read in a thousand documents. For a pattern it also counts
// the collections of the same name at other depths.
func (t *Target) Count(ctx context.Context) (int64, error) {
	type aggregation = pb.StructuredAggregationQuery_Aggregation
	all := t.everyDocument(false)
	request := &pb.RunAggregationQueryRequest{
		Parent: t.parent(),
		QueryType: &pb.RunAggregationQueryRequest_StructuredAggregationQuery{StructuredAggregationQuery: &pb.StructuredAggregationQuery{
			QueryType: &pb.StructuredAggregationQuery_StructuredQuery{StructuredQuery: all},
			Aggregations: []*aggregation{{Alias: "n", Operator: &pb.StructuredAggregationQuery_Aggregation_Count_{
				Count: &pb.StructuredAggregationQuery_Aggregation_Count{},
			}}},
		}},
	}
	var result *pb.AggregationResult
	err := t.call(ctx, func(ctx context.Context, client *apiv1.Client) error {
		stream, err := client.RunAggregationQuery(ctx, request)
		for err == nil && result == nil {
			var response *pb.RunAggregationQueryResponse
			response, err = stream.Recv()
			result = response.GetResult()
		}
		return err
	})
	if err != nil {
		return 0, classify(err)
	}
	count := result.GetAggregateFields()["n"].GetIntegerValue()
	t.reads.Add(1 + count/1000)
	return count, nil
}

// query runs one query on the collection, and returns how many documents it visited.
func (t *Target) query(
	ctx context.Context, query *pb.StructuredQuery, visit func(*pb.RunQueryResponse) error,
) (n int64, err error) {
	request := &pb.RunQueryRequest{Parent: t.parent(), QueryType: &pb.RunQueryRequest_StructuredQuery{StructuredQuery: query}}
	var visitErr error
	err = t.call(ctx, func(ctx context.Context, client *apiv1.Client) error {
		stream, err := client.RunQuery(ctx, request)
		for err == nil && visitErr == nil {
			var response *pb.RunQueryResponse
			if response, err = stream.Recv(); response.GetDocument() != nil {
				n++
				t.reads.Add(1)
				visitErr = visit(response)
			}
		}
		return err
	})
	if err != io.EOF {
		return n, cmp.Or(visitErr, classify(err))
	}
	if n == 0 {
		t.reads.Add(1) // the least that a query costs
	}
	return n, nil
}

// Inspect implements target.Target. A collection exists only through its documents.
func (t *Target) Inspect(ctx context.Context, _ bool) (target.Collection, error) {
	sample, err := t.first(ctx, 1, nil)
	return target.Collection{Empty: len(sample) == 0}, err
}

// Sample implements target.Target.
func (t *Target) Sample(ctx context.Context, _ string, fields []string) ([]bsoncore.Document, error) {
	return t.first(ctx, 5, fields)
}

func (t *Target) first(ctx context.Context, count int64, fields []string) (docs []bsoncore.Document, err error) {
	const untilDeadline = math.MaxInt64
	err = t.scan(ctx, target.Scan{Limit: count, Timeout: untilDeadline}, selecting(fields), func(stored target.Stored) error {
		docs = append(docs, bytes.Clone(stored.Doc))
		return nil
	})
	return docs, err
}

// Collections implements target.Lister. It includes those whose documents only have subcollections.
func (d *Database) Collections(ctx context.Context) (names, _ []string, err error) {
	err = d.call(ctx, func(ctx context.Context, client *apiv1.Client) error {
		for name, err := range client.ListCollectionIds(ctx, &pb.ListCollectionIdsRequest{
			Parent:   d.base.root(),
			PageSize: 1000,
		}).All() {
			if err != nil {
				return err
			}
			if name != history.Collection {
				names = append(names, name)
			}
		}
		return nil
	})
	d.reads.Add(1)
	slices.Sort(names)
	return names, nil, classify(err)
}

// Fetch implements target.Target.
func (t *Target) Fetch(ctx context.Context, lookup target.Lookup, visit func(target.Stored)) error {
	request := &pb.BatchGetDocumentsRequest{Database: t.database, Documents: make([]string, len(lookup.Keys))}
	if lookup.KeysOnly {
		request.Mask = &pb.DocumentMask{}
	}
	name := []byte(t.prefix())
	for i, key := range lookup.Keys {
		full, err := t.AppendKey(name, key)
		if err != nil {
			return err
		}
		request.Documents[i] = string(full)
		name = full[:len(name)]
	}
	var doc []byte
	return t.batchGet(ctx, request, func(r *pb.BatchGetDocumentsResponse) {
		doc = t.appendDecoded(doc[:0], r.GetFound())
		visit(target.Stored{Doc: doc, Guard: guardOf(r.GetFound().GetUpdateTime())})
	})
}

// batchGet visits the responses that hold a document.
func (t *Target) batchGet(
	ctx context.Context, request *pb.BatchGetDocumentsRequest, visit func(*pb.BatchGetDocumentsResponse),
) error {
	err := t.call(ctx, func(ctx context.Context, client *apiv1.Client) error {
		stream, err := client.BatchGetDocuments(ctx, request)
		for err == nil {
			var response *pb.BatchGetDocumentsResponse
			if response, err = stream.Recv(); err == nil {
				t.reads.Add(1)
			}
			if response.GetFound() != nil {
				visit(response)
			}
		}
		return err
	})
	if err != io.EOF {
		return classify(err)
	}
	return nil
}
