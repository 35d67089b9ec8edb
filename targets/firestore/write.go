package firestore

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	apiv1 "cloud.google.com/go/firestore/apiv1"
	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/target"
)

// encodedWrite is a write with the message that is sent for it.
type encodedWrite struct {
	*target.Write
	message  *pb.Write
	isUnread bool // the loader set no condition, so it takes no Conflict
}

func messagesOf(writes []encodedWrite) []*pb.Write {
	messages := make([]*pb.Write, len(writes))
	for i, w := range writes {
		messages[i] = w.message
	}
	return messages
}

// Write implements target.Target. It sends no request that lacks a precondition; see overwrite.
func (t *Target) Write(ctx context.Context, writes []*target.Write) error {
	var guarded, unread []encodedWrite
	for _, w := range writes {
		message := t.writeOf(t.nameOf(w.ID), w)
		if message.GetCurrentDocument() == nil {
			unread = append(unread, encodedWrite{Write: w, message: message, isUnread: true})
		} else {
			guarded = append(guarded, encodedWrite{Write: w, message: message})
		}
	}
	left, err := t.overwrite(ctx, unread)
	if err != nil {
		return err
	}
	return t.batchWrite(ctx, append(guarded, left...))
}

// batchWrite is not atomic, and gives each write its outcome.
func (t *Target) batchWrite(ctx context.Context, writes []encodedWrite) error {
	if len(writes) == 0 {
		return nil
	}
	var response *pb.BatchWriteResponse
	err := t.call(ctx, func(ctx context.Context, client *apiv1.Client) (err error) {
		response, err = client.BatchWrite(ctx, &pb.BatchWriteRequest{Database: t.database, Writes: messagesOf(writes)})
		return err
	})
	if err != nil {
		return classify(err)
	}
	if len(response.GetStatus()) != len(writes) {
		return target.Faultf(target.Transient, "the server gave %d outcomes for %d writes",
			len(response.GetStatus()), len(writes))
	}
	for i, outcome := range response.GetStatus() {
		w := writes[i]
		switch err := status.ErrorProto(outcome); {
		case err == nil:
			t.bill(w.message)
		case failedCondition(err):
			t.reads.Add(1)
			w.Err = &target.Fault{Kind: target.Conflict, Err: errors.New(outcome.GetMessage())}
			if w.isUnread {
				w.Err = changedMeanwhile(err)
			}
		default:
			w.Err = classify(err)
			if target.KindOf(w.Err) == target.TooLarge {
				w.Err = &target.Fault{Kind: target.Refused, Err: w.Err}
			}
		}
	}
	return nil
}

// commit applies all the writes or none. It returns the server's error as it is.
func (t *Target) commit(ctx context.Context, messages []*pb.Write) (response *pb.CommitResponse, err error) {
	err = t.call(ctx, func(ctx context.Context, client *apiv1.Client) (err error) {
		response, err = client.Commit(ctx, &pb.CommitRequest{Database: t.database, Writes: messages})
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, message := range messages {
		t.bill(message)
	}
	return response, nil
}

func (t *Target) bill(write *pb.Write) {
	if write.GetDelete() != "" {
		t.deletes.Add(1)
	} else {
		t.writes.Add(1)
	}
}

func failedCondition(err error) bool {
	code := status.Code(err)
	return code == codes.AlreadyExists || code == codes.FailedPrecondition || code == codes.NotFound
}

var mustNotExist = &pb.Precondition{ConditionType: &pb.Precondition_Exists{Exists: false}}

// A guard, like a revision of the history, is the time at which the document was last written.
func guardOf(updated *timestamppb.Timestamp) []byte {
	return updated.AsTime().AppendFormat(nil, time.RFC3339Nano)
}

func unchangedSince(guard []byte) *pb.Precondition {
	var updated time.Time
	if updated.UnmarshalText(guard) != nil {
		return nil
	}
	return &pb.Precondition{ConditionType: &pb.Precondition_UpdateTime{UpdateTime: timestamppb.New(updated)}}
}

func (t *Target) writeOf(name string, w *target.Write) *pb.Write {
	write := &pb.Write{CurrentDocument: mustNotExist}
	if w.Op != target.Create {
		write.CurrentDocument = unchangedSince(w.Guard)
	}
	switch w.Op {
	case target.Delete:
		write.Operation = &pb.Write_Delete{Delete: name}
	case target.Patch:
		write.Operation = &pb.Write_Update{Update: t.encode(name, appendChanges(nil, w.Changes, 0))}
		write.UpdateMask = &pb.DocumentMask{}
		for _, change := range w.Changes {
			write.UpdateMask.FieldPaths = append(write.UpdateMask.FieldPaths, fieldPath(change.Path))
		}
	default:
		write.Operation = &pb.Write_Update{Update: t.encode(name, document.Body(w.Doc))}
	}
	if w.Mask != nil {
		write.UpdateMask = &pb.DocumentMask{}
		for _, path := range w.Mask {
			write.UpdateMask.FieldPaths = append(write.UpdateMask.FieldPaths, fieldPath(path))
		}
	}
	return write
}

// appendChanges appends the elements of a document that holds only the changes.
func appendChanges(dst []byte, changes []document.Change, depth int) []byte {
	for _, branch := range document.Branches(changes, depth) {
		if path := branch[0].Path; len(path) == depth+1 {
			dst = bsoncore.AppendValueElement(dst, path[depth], branch[0].New)
		} else {
			dst = bsoncore.BuildDocumentElement(dst, path[depth], appendChanges(nil, branch, depth+1))
		}
	}
	return dst
}

var (
	simpleName  = regexp.MustCompile(`^[A-Za-z_][A-Za-z_0-9]*$`)
	nameEscapes = strings.NewReplacer("`", "\\`", `\`, `\\`)
)

// fieldPath returns a path as the server knows it. It quotes each name that would otherwise be read as syntax.
func fieldPath(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		switch {
		case name == document.InnerIDField:
			quoted[i] = document.IDField
		case simpleName.MatchString(name):
			quoted[i] = name
		default:
			quoted[i] = "`" + nameEscapes.Replace(name) + "`"
		}
	}
	return strings.Join(quoted, ".")
}
