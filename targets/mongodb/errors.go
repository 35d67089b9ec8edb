package mongodb

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/auth"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/docload/docload/loader/target"
)

const (
	codeOverflow             = 15
	codeInvalidBSON          = 22
	codeNamespaceExists      = 48
	codeIndexOptionsConflict = 85
	codeIndexKeysConflict    = 86
	codeNotOnView            = 166
	codeAtlas                = 8000
	codeDuplicateKey         = 11000
)

// kinds classifies the server's error codes. Those not here end the run, so that no failure of the
// server is ever blamed on a record.
var kinds = map[target.FaultKind][]int{
	target.Transient: {
		6, 7, 89, 9001, 202, 317, 384, 91331, // a host is unreachable, or a connection between servers failed
		24, 46, 50, 262, 407, 112, 365, 402, // lock and time limits, write conflict, a passing lack of resources
		43, 175, 237, // a cursor was lost or killed
		64,                                               // the write concern was not met in time
		91, 189, 11600, 11601, 11602, 279, 358, 10045600, // shutdown, step-down, interruption, upgrade
		10107, 13435, 13436, 133, 134, // no primary
		63, 150, 13388, 249, 117, 82, 406, 412, 453, // stale routing, migrations, resharding
	},
	target.Throttled: {433, 449, 450, 462, 16500},
	target.TooLarge:  {10334, 17419, 17420},
	target.Refused: {
		2, 9, 14, 15, 22, 28, 40, 52, 53, 55, 56, 57, 61, 66, // bad values, names, paths and IDs
		121,                           // validation
		171, 201, 16755, 16756, 16766, // values that an index cannot hold
		13026, 13027, 13068, 16746, 16804, 40400, 17261, 17262, 17280, 10003, 7246301,
		codeDuplicateKey,
	},
	target.Denied: {13},
}

// Atlas has one code for all that its own front refuses, a full quota included. Only the text tells a lack of permission.
var atlasDenial = regexp.MustCompile(`(?i)not.allowed|disallowed|not authorized|unauthorized`)

func kindOf(code int, message string) target.FaultKind {
	if code == codeAtlas && atlasDenial.MatchString(message) {
		return target.Denied
	}
	for kind, codes := range kinds {
		if slices.Contains(codes, code) {
			return kind
		}
	}
	return 0
}

func fault(kind target.FaultKind, err error) error {
	if kind == 0 {
		return err
	}
	return &target.Fault{Kind: kind, Err: err}
}

// classify marks the error of a whole command.
func classify(err error) error {
	if err == nil {
		return nil
	}
	if selection, ok := errors.AsType[topology.ServerSelectionError](err); ok {
		return fault(target.Transient, noServer(selection))
	}
	if _, ok := errors.AsType[*auth.Error](err); ok && !isNetworkCause(err) {
		return fmt.Errorf("authentication failed; check the user, the password and authSource: %w", innermost(err))
	}
	if write, ok := errors.AsType[mongo.WriteException](err); ok {
		if write.WriteConcernError != nil {
			return concernError(write.WriteConcernError)
		}
		return writeError(write.WriteErrors[0])
	}
	command, isCommand := errors.AsType[mongo.CommandError](err)
	var labeled mongo.LabeledError
	switch kind := kindOf(int(command.Code), command.Message); {
	case isCommand && command.HasErrorLabel("SystemOverloadedError") && command.Code != 0:
		return fault(target.Throttled, err)
	case isCommand && kind == target.Refused && command.Code != codeOverflow && command.Code != codeInvalidBSON:
		// The server reports a document's fault as that write's own, unless it cannot even parse the command.
		return fault(target.Invalid, fmt.Errorf("the server refused the command: %w", err))
	case isCommand && kind != 0:
		return fault(kind, err)
	case mongo.IsTimeout(err):
		return fault(target.Transient, fmt.Errorf("the server did not answer in time (--timeout): %w", innermost(err)))
	case isNetworkCause(err), errors.Is(err, context.Canceled),
		errors.As(err, &labeled) &&
			(labeled.HasErrorLabel("RetryableWriteError") || labeled.HasErrorLabel("TransientTransactionError")):
		return fault(target.Transient, err)
	}
	return err
}

// isDeclined reports whether a server has answered a command with an error that no retry would mend.
func isDeclined(err error) bool {
	_, isAnswer := errors.AsType[mongo.CommandError](err)
	kind := target.KindOf(classify(err))
	return isAnswer && kind != target.Transient && kind != target.Throttled
}

func isNetworkCause(err error) bool {
	if _, isAuth := errors.AsType[*auth.Error](err); isAuth {
		_, broken := errors.AsType[interface {
			error
			Timeout() bool
		}](err)
		return broken || strings.HasSuffix(innermost(err).Error(), "EOF")
	}
	_, connecting := errors.AsType[topology.ConnectionError](err)
	_, cleared := errors.AsType[interface {
		error
		Retryable() bool
	}](err)
	return connecting || cleared || mongo.IsNetworkError(err)
}

func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// noServer gives the causes, where the driver gives a dump of its topology.
func noServer(selection topology.ServerSelectionError) error {
	var causes []string
	for _, server := range selection.Desc.Servers {
		cause := "not a primary"
		if server.LastError != nil {
			cause = innermost(server.LastError).Error()
		} else if server.Kind == 0 {
			cause = "no answer"
		}
		causes = append(causes, server.Addr.String()+": "+cause)
	}
	return fmt.Errorf("no primary can be reached (%s); check that the server is running, and the address, tls and replicaSet",
		strings.Join(causes, "; "))
}

// concernError is for writes that were applied but may not last.
func concernError(e *mongo.WriteConcernError) error {
	err := fmt.Errorf("the write concern was not met: %s (code %d)", e.Message, e.Code)
	if kindOf(e.Code, e.Message) == target.Transient {
		return fault(target.Transient, err)
	}
	return err
}

// writeError marks the error of one write. Its message may be empty, as in a reply with very many.
func writeError(e mongo.WriteError) error {
	err := fmt.Errorf("the server refused it: %s (code %d)", e.Message, e.Code)
	if len(e.Details) > 0 {
		err = fmt.Errorf("%w: %.600s", err, e.Details.Lookup("details").String())
	}
	kind := kindOf(e.Code, e.Message)
	if kind == target.TooLarge {
		kind = target.Refused
	}
	return fault(kind, err)
}
