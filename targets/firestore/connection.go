package firestore

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"

	apiv1 "cloud.google.com/go/firestore/apiv1"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/docload/docload/internal/usage"
)

// dial prepares a client, of the emulator if its address is given. It connects on the first call.
func dial(ctx context.Context, emulator string, forEmulator ...grpc.DialOption) (*apiv1.Client, error) {
	anySize := grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32))
	const connections = 4 // each carries up to 100 calls, but one TCP window
	settings := []option.ClientOption{option.WithGRPCDialOption(anySize),
		option.WithGRPCConnectionPool(connections), option.WithTelemetryDisabled()}
	if emulator != "" { // which apiv1 does not honour by itself
		plain := []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), anySize}
		conn, err := grpc.NewClient("passthrough:///"+strings.TrimPrefix(emulator, "http://"), append(plain, forEmulator...)...)
		if err != nil {
			return nil, usage.Errorf("FIRESTORE_EMULATOR_HOST: %w", err)
		}
		settings = []option.ClientOption{option.WithGRPCConn(conn)}
	}
	client, err := apiv1.NewClient(ctx, settings...)
	if err != nil {
		return nil, fmt.Errorf("no credentials for Firestore; "+
			"set GOOGLE_APPLICATION_CREDENTIALS or run gcloud auth application-default login: %w", err)
	}
	*client.CallOptions = apiv1.CallOptions{} // its own retries would report a spent quota as a time-out
	return client, nil
}

// connection is a client that is replaced when a call runs out its deadline. gRPC keeps using a socket
// that has fallen silent, as behind a NAT, and pings that would show it in time are too frequent for a
// server to allow. All its sockets go together, since what silences one seldom spares the others. If the
// server was only slow, the cost is a few handshakes.
type connection struct {
	dial func() (*apiv1.Client, error)

	mu       sync.Mutex
	current  *sharedClient
	isClosed bool
}

type sharedClient struct {
	*apiv1.Client
	calls sync.WaitGroup // are added only while it is current
}

func newConnection(dial func() (*apiv1.Client, error)) (*connection, error) {
	client, err := dial()
	if err != nil {
		return nil, err
	}
	return &connection{dial: dial, current: &sharedClient{Client: client}}, nil
}

// use makes one call, which must have ended when it returns.
func (c *connection) use(call func(*apiv1.Client) error) error {
	c.mu.Lock()
	client := c.current
	client.calls.Add(1)
	c.mu.Unlock()
	defer client.calls.Done()

	err := call(client.Client)
	if statusOf(err).Code() == codes.DeadlineExceeded {
		c.replace(client)
	}
	return err
}

// replace leaves the old client open for the calls that are under way, which may yet be answered.
func (c *connection) replace(old *sharedClient) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != old || c.isClosed {
		return
	}
	fresh, err := c.dial()
	if err != nil {
		return // the old one may recover, and the next time-out tries again
	}
	c.current = &sharedClient{Client: fresh}
	go func() {
		old.calls.Wait()
		_ = old.Close()
	}()
}

func (c *connection) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isClosed = true
	return c.current.Close()
}
