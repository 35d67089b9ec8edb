// Package testfront stands between a client and the Firestore emulator, on loopback. It counts the
// documents that pass, can be given a capacity, and lets a test interfere with requests.
package testfront

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"sync"
	"testing"
	"time"

	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/docload/docload/internal/backoff"
	"github.com/docload/docload/internal/testenv"
)

// Front serves the calls that docload makes. Its methods may be called at once.
type Front struct {
	// Address is for FIRESTORE_EMULATOR_HOST.
	Address string

	emulator pb.FirestoreClient

	mu        sync.Mutex
	counts    map[string]Counts // by collection
	capacity  float64
	freeAt    time.Time // when the queue will be empty
	intercept func(context.Context, proto.Message) error
}

// Start puts a Front before the emulator at an address, until the test ends. Like any gRPC server, it
// closes a connection that pings too often.
func Start(t testing.TB, emulator string) *Front {
	f, stop, err := Listen(emulator)
	testenv.Require(t, err)
	t.Cleanup(stop)
	return f
}

// Listen is Start outside a test.
func Listen(emulator string) (_ *Front, stop func(), err error) {
	conn, err := grpc.NewClient("passthrough:///"+emulator, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, errors.Join(err, conn.Close())
	}
	f := &Front{Address: listener.Addr().String(), emulator: pb.NewFirestoreClient(conn), counts: map[string]Counts{}}
	server := grpc.NewServer(grpc.MaxRecvMsgSize(math.MaxInt32))
	pb.RegisterFirestoreServer(server, service{front: f})
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	return f, func() {
		server.Stop()
		_ = conn.Close()
	}, nil
}

// SetCapacity has requests queue, and be served one by one at so many writes or deletes a second. A read
// of a document by name is a third of one. A request that times out in the queue is not applied, but
// still takes its time. Zero sets no limit.
func (f *Front) SetCapacity(writesPerSecond float64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.capacity = writesPerSecond
}

// Intercept has each request put to a function, once it has been counted and before it is queued. The
// function may block, and its error is the reply. Nil ends that.
func (f *Front) Intercept(intercept func(ctx context.Context, request proto.Message) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.intercept = intercept
}

// Deliver takes a BatchWrite or a Commit straight to the emulator, as if it had been held up until now.
func (f *Front) Deliver(ctx context.Context, request proto.Message) (err error) {
	if commit, isCommit := request.(*pb.CommitRequest); isCommit {
		_, err = f.emulator.Commit(asOwner(ctx), commit)
	} else {
		_, err = f.emulator.BatchWrite(asOwner(ctx), request.(*pb.BatchWriteRequest))
	}
	return err
}

func asOwner(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer owner")
}

// admit returns when the request may go on to the emulator.
func (f *Front) admit(ctx context.Context, request proto.Message) error {
	work, intercept := f.arrive(request)
	if intercept != nil {
		if err := intercept(ctx, request); err != nil {
			return err
		}
	}
	return status.FromContextError(backoff.Sleep(ctx, f.enqueue(work))).Err()
}

// enqueue returns how long it will be until the work is done.
func (f *Front) enqueue(work float64) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.capacity == 0 {
		return 0
	}
	now := time.Now()
	wait := max(f.freeAt.Sub(now), 0) + time.Duration(work/f.capacity*float64(time.Second))
	f.freeAt = now.Add(wait)
	return wait
}

type service struct {
	pb.UnimplementedFirestoreServer
	front *Front
}

func (s service) BatchWrite(ctx context.Context, request *pb.BatchWriteRequest) (*pb.BatchWriteResponse, error) {
	if err := s.front.admit(ctx, request); err != nil {
		return nil, err
	}
	return s.front.emulator.BatchWrite(asOwner(ctx), request)
}

func (s service) Commit(ctx context.Context, request *pb.CommitRequest) (*pb.CommitResponse, error) {
	if err := s.front.admit(ctx, request); err != nil {
		return nil, err
	}
	return s.front.emulator.Commit(asOwner(ctx), request)
}

func (s service) BatchGetDocuments(request *pb.BatchGetDocumentsRequest, to pb.Firestore_BatchGetDocumentsServer) error {
	return relay(to.Context(), s.front, request, s.front.emulator.BatchGetDocuments, to.Send)
}

func (s service) RunQuery(request *pb.RunQueryRequest, to pb.Firestore_RunQueryServer) error {
	return relay(to.Context(), s.front, request, s.front.emulator.RunQuery, func(response *pb.RunQueryResponse) error {
		s.front.found(response.GetDocument())
		return to.Send(response)
	})
}

func (s service) RunAggregationQuery(request *pb.RunAggregationQueryRequest, to pb.Firestore_RunAggregationQueryServer) error {
	return relay(to.Context(), s.front, request, s.front.emulator.RunAggregationQuery,
		func(response *pb.RunAggregationQueryResponse) error {
			s.front.counted(response.GetResult())
			return to.Send(response)
		})
}

// relay passes on a call whose reply is a stream.
func relay[Request proto.Message, Response any, Stream interface{ Recv() (Response, error) }](
	ctx context.Context, f *Front, request Request, call func(context.Context, Request, ...grpc.CallOption) (Stream, error), send func(Response) error,
) error {
	if err := f.admit(ctx, request); err != nil {
		return err
	}
	from, err := call(asOwner(ctx), request)
	for err == nil {
		var response Response
		if response, err = from.Recv(); err == nil {
			err = send(response)
		}
	}
	if err == io.EOF {
		return nil
	}
	return err
}
