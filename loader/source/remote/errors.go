package remote

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/docload/docload/loader/source"
)

// classified is an error that matches only its class, which is one that package source knows. It has no Unwrap
// on purpose: a cause such as fs.ErrNotExist must not make a final error pass for an absent file.
type classified struct {
	error
	class error
}

func (c classified) Is(target error) bool { return target == c.class }

func final(format string, args ...any) error {
	return classified{error: fmt.Errorf(format, args...), class: source.ErrFinal}
}

var saysFull = regexp.MustCompile(`(?i)\b(max|maximum|too many)\b.{0,30}\b(clients|connections|hosts|sessions|users)\b|\b(client|connection|session|user)s? limit\b`)

// isFull says that a login was refused for the number of others. Neither FTP nor SSH servers keep to a code for that.
func isFull(err error) bool { return saysFull.MatchString(err.Error()) }

func serverFull(refusal error) error {
	return &source.BusyError{Err: fmt.Errorf("the server takes no more logins now: %w", refusal)}
}

// statusError classifies a refusal by a server that speaks HTTP.
func statusError(code int, header http.Header, text string) error {
	err := fmt.Errorf("the server answered %d %s%s", code, http.StatusText(code), quoted(text))
	switch code {
	case http.StatusNotFound, http.StatusGone:
		return classified{error: err, class: fs.ErrNotExist}
	case http.StatusUnauthorized, http.StatusForbidden:
		return classified{error: fmt.Errorf("%w; check the credentials", err), class: fs.ErrPermission}
	case http.StatusPreconditionFailed, http.StatusRequestedRangeNotSatisfiable:
		return fmt.Errorf("%w: %w", err, source.ErrChanged)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		busy := &source.BusyError{Err: err}
		if seconds, err := strconv.ParseUint(header.Get("Retry-After"), 10, 31); err == nil {
			busy.Wait = time.Duration(seconds) * time.Second
		} else if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
			busy.Wait = time.Until(at)
		}
		return busy
	}
	if code < http.StatusInternalServerError && code != http.StatusRequestTimeout {
		return final("%w", err)
	}
	return err
}

// networkError drops the URL, whose query may be a secret, and gives up on an untrusted certificate.
func networkError(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if err != nil && strings.Contains(err.Error(), "Location header") { // which the error quotes
		return final("the server redirects to a malformed address")
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return final("%w; name a private authority's certificate in SSL_CERT_FILE", err)
	}
	return err
}
