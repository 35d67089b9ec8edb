package firestore

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/docload/docload/internal/backoff"
	"github.com/docload/docload/loader/target"
)

func unsupported(message string) error {
	return &target.Fault{Kind: target.Unsupported, Err: errors.New(message)}
}

func statusOf(err error) *status.Status {
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return status.FromContextError(err)
	}
	return status.Convert(err)
}

// statusError returns the server's own text, with the name of its code.
func statusError(err error) error {
	s := statusOf(err)
	return fmt.Errorf("%s (%s)", s.Message(), s.Code())
}

// classify marks the error of a whole call.
func classify(err error) error {
	if err == nil {
		return nil
	}
	s, plain := statusOf(err), statusError(err)
	fault := func(kind target.FaultKind, format string) error {
		return target.Faultf(kind, format, plain)
	}
	switch code := s.Code(); {
	case (code == codes.ResourceExhausted || code == codes.InvalidArgument) && isAboutSize(s.Message()):
		return fault(target.TooLarge, "the request is too large: %w")
	case code == codes.ResourceExhausted:
		return fault(target.Throttled, "the project's Firestore quota is spent, or the load is too fast: %w; "+
			"the free daily quota resets at midnight Pacific time, and --max-rate slows the load")
	case code == codes.Aborted:
		return fault(target.Throttled, "too much contention, as from sequential IDs or an indexed field that only rises: %w")
	case code == codes.DeadlineExceeded:
		return fault(target.Transient, "the server did not answer in time (--timeout): %w")
	case code == codes.Unavailable, code == codes.Internal, code == codes.Unknown, code == codes.Canceled:
		return fault(target.Transient, "%w")
	case code == codes.InvalidArgument:
		return fault(target.Refused, "the server refused it: %w")
	case code == codes.PermissionDenied:
		return fault(target.Denied, "%w; grant the role roles/datastore.user")
	case code == codes.Unauthenticated && isTokenOutage(s.Message()):
		return fault(target.Transient, "no access token could be fetched: %w")
	case code == codes.Unauthenticated:
		refusal := fault(target.Transient, "authentication failed; check the application default credentials: %w")
		return &backoff.Brief{Err: refusal, For: refusalPatience}
	}
	return plain
}

// refusalPatience is how long refused credentials are tried again. A token may have expired on its way.
const refusalPatience = 5 * time.Second

// tokenRefusal matches how Google's auth library reports that a token server has refused the credentials:
// by an error code of OAuth (RFC 6749), or by the HTTP status.
var tokenRefusal = regexp.MustCompile(`\b(invalid_(grant|client|scope|request)|unauthorized_client|access_denied)\b|(fetch token:|status code|Received) 40[0134]\b`)

// isTokenOutage reports whether a request was never sent, because a token server could not be asked or
// could not answer. gRPC gives that the code of wrong credentials, and keeps only the text of its cause.
func isTokenOutage(message string) bool {
	return strings.Contains(message, "per-RPC creds failed") && !tokenRefusal.MatchString(message)
}

// isAboutSize has only the text to go by: size shares its codes with quota and with bad documents.
func isAboutSize(message string) bool {
	for _, phrase := range []string{"message exceeds maximum size",
		"larger than max", "payload size exceeds", "Transaction too big"} {
		if strings.Contains(message, phrase) {
			return true
		}
	}
	return false
}
