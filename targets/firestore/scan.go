package firestore

import (
	"cmp"
	"context"
	"path"
	"strings"
	"time"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

// selector chooses the collection; for a pattern, all that have its last name; or with descendants, all.
func (t *Target) selector(descendants bool) []*pb.StructuredQuery_CollectionSelector {
	if descendants {
		return []*pb.StructuredQuery_CollectionSelector{{AllDescendants: true}}
	}
	return []*pb.StructuredQuery_CollectionSelector{{CollectionId: path.Base(t.Name()), AllDescendants: t.shape != nil}}
}

// everyDocument returns the query for the target's documents. One that reaches into subcollections is kept
// to the names below the collection, as the vendor's clients keep a recursive delete. It needs no index.
func (t *Target) everyDocument(descendants bool) *pb.StructuredQuery {
	query := &pb.StructuredQuery{From: t.selector(descendants)}
	if query.From[0].AllDescendants {
		const lowestID = "__id-9223372036854775808__"
		collection := t.root() + "/" + t.collection
		query.Where = allOf(
			filter(nameField, pb.StructuredQuery_FieldFilter_GREATER_THAN_OR_EQUAL, nameValue(collection+"/"+lowestID)),
			filter(nameField, pb.StructuredQuery_FieldFilter_LESS_THAN, nameValue(collection+"\x00/"+lowestID)))
	}
	return query
}

// Scan implements target.Target, in pages ordered by name, or by the date field and then name.
func (t *Target) Scan(ctx context.Context, scan target.Scan, visit func(target.Stored) error) error {
	switch {
	case scan.Query != nil:
		return unsupported("--query is for MongoDB; on Firestore filter with --date-field, --since and --until")
	case scan.DateField != "" && (scan.Descendants || t.shape != nil):
		return unsupported("--date-field filters one collection, and not subcollections; " +
			"name one with --collection, and leave --recursive out")
	case scan.Descendants && t.shape != nil:
		return unsupported("--recursive needs a collection with no placeholder, such as " + t.collection)
	case scan.KeysOnly:
		return t.scan(ctx, scan, selecting(nil), visit)
	}
	return t.scan(ctx, scan, nil, visit)
}

func (t *Target) scan(
	ctx context.Context, scan target.Scan, fields *pb.StructuredQuery_Projection, visit func(target.Stored) error,
) error {
	const largestPage = 2000
	last := []byte(scan.After)
	var passedOver int64    // documents of other shapes; each makes the pages larger
	const noLimit = 1 << 62 // leaves room to add those
	for left := cmp.Or(scan.Limit, noLimit); left > 0; {
		query := t.pageAfter(scan, last)
		pageSize := min(left+passedOver, largestPage)
		query.Select = fields
		query.Limit = wrapperspb.Int32(int32(pageSize))
		limited, cancel := context.WithTimeout(ctx, cmp.Or(scan.Timeout, target.DefaultTimeout))
		last = nil
		n, err := t.query(limited, query, func(r *pb.RunQueryResponse) error {
			last = t.appendDecoded(last[:0], r.GetDocument())
			if left == 0 || t.shape != nil && !t.hasShape(t.keyOf(r.GetDocument().GetName())) {
				passedOver++
				return nil
			}
			left--
			return visit(target.Stored{Doc: last, Guard: guardOf(r.GetDocument().GetUpdateTime())})
		})
		cancel()
		if err != nil || n < pageSize {
			return err
		}
	}
	return nil
}

func (t *Target) pageAfter(scan target.Scan, last bsoncore.Document) *pb.StructuredQuery {
	query := t.everyDocument(scan.Descendants)
	var position []*pb.Value
	if scan.DateField != "" {
		names := strings.Split(scan.DateField, ".")
		field := fieldPath(names)
		filters := []*pb.StructuredQuery_Filter{filter(field,
			pb.StructuredQuery_FieldFilter_GREATER_THAN_OR_EQUAL, timeValue(scan.Since))}
		if !scan.Until.IsZero() {
			filters = append(filters, filter(field, pb.StructuredQuery_FieldFilter_LESS_THAN, timeValue(scan.Until)))
		}
		query.OrderBy = append(query.OrderBy, ascending(field))
		query.Where = allOf(filters...)
		if last != nil {
			at, _ := document.AsTime(last.Lookup(names...))
			position = append(position, timeValue(at))
		}
	}
	query.OrderBy = append(query.OrderBy, ascending(nameField))
	if last != nil {
		query.StartAt = &pb.Cursor{Values: append(position, nameValue(t.nameOf(document.ID(last))))}
	}
	return query
}

func timeValue(t time.Time) *pb.Value {
	return &pb.Value{ValueType: &pb.Value_TimestampValue{TimestampValue: timestamppb.New(t)}}
}

func filter(field string, operator pb.StructuredQuery_FieldFilter_Operator, bound *pb.Value) *pb.StructuredQuery_Filter {
	return &pb.StructuredQuery_Filter{FilterType: &pb.StructuredQuery_Filter_FieldFilter{
		FieldFilter: &pb.StructuredQuery_FieldFilter{Field: &fieldReference{FieldPath: field}, Op: operator, Value: bound},
	}}
}

func allOf(filters ...*pb.StructuredQuery_Filter) *pb.StructuredQuery_Filter {
	return &pb.StructuredQuery_Filter{FilterType: &pb.StructuredQuery_Filter_CompositeFilter{
		CompositeFilter: &pb.StructuredQuery_CompositeFilter{Op: pb.StructuredQuery_CompositeFilter_AND, Filters: filters},
	}}
}
