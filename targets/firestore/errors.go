package firestore

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/docload/docload/loader/target"
)

func unsupported(message string) error {
	return &target.Fault{Kind: target.Unsupported, Err: errors.New(message)}
}

// classify marks the error of a whole call.
func classify(err error) error {
	if err == nil {
		return nil
	}
	s := status.Convert(err)
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		s = status.FromContextError(err)
	}
	plain := fmt.Errorf("%s (%s)", s.Message(), s.Code())
	fault := func(kind target.FaultKind, format string) error {
		return &target.Fault{Kind: kind, Err: fmt.Errorf(format, plain)}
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
	case code == codes.Unauthenticated:
		return fmt.Errorf("authentication failed; check the application default credentials: %w", plain)
	}
	return plain
}

// isAboutSize has only the text to go by: size shares its codes with quota and with bad documents.
func isAboutSize(message string) bool {
	for _, phrase := range []string{"message exceeds maximum size", "larger than max", "payload size exceeds", "Transaction too big"} {
		if strings.Contains(message, phrase) {
			return true
		}
	}
	return false
}
