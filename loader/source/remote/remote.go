// Package remote reads files over HTTP, FTP, SFTP, S3 and Google Cloud Storage. Retrying and
// continuing a transfer are not here: package source does both for every scheme.
package remote

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jdx/go-netrc"

	"github.com/docload/docload/loader/source"
)

// Dialers returns a dialer for each scheme, for loader.Job.Dialers. The headers go with HTTP requests.
func Dialers(headers http.Header) map[string]source.Dialer {
	return map[string]source.Dialer{
		"http": dialHTTP(headers), "https": dialHTTP(headers),
		"ftp": dialFTP, "ftps": dialFTP,
		"sftp": dialSFTP,
		"s3":   dialS3,
		"gs":   dialGCS,
	}
}

// classified is an error with a message of its own that also matches one that package source knows.
type classified struct {
	error
	class error
}

func (c classified) Is(target error) bool { return target == c.class }

func final(format string, args ...any) error {
	return classified{error: fmt.Errorf(format, args...), class: source.ErrFinal}
}

// settingsOf returns a URL's query, which may hold only the known names.
func settingsOf(server *url.URL, known ...string) (url.Values, error) {
	for name := range server.Query() {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%w: %s:// takes no setting %q after the ?, only %q; write a ? in a name as %%3F", source.ErrNoFiles, server.Scheme, name, known)
		}
	}
	return server.Query(), nil
}

// login returns the user and password in the URL, or else those in the netrc file.
func login(server *url.URL) (user, password string) {
	user = server.User.Username()
	password, given := server.User.Password()
	path := os.Getenv("NETRC")
	if home, err := os.UserHomeDir(); path == "" && err == nil {
		path = filepath.Join(home, ".netrc")
	}
	if file, err := netrc.Parse(path); err == nil && !given {
		if machine := file.Machine(server.Hostname()); machine != nil && (user == "" || user == machine.Get("login")) {
			return machine.Get("login"), machine.Get("password")
		}
	}
	return user, password
}

// stampByTime is for servers that tell only a size and a time, in whole seconds.
func stampByTime(size int64, modified time.Time) source.Stamp {
	if modified.IsZero() {
		return source.Stamp{}
	}
	version := fmt.Sprintf("size %d, mtime %d", size, modified.Unix())
	return source.Stamp{Version: version, Delivery: version, Modified: modified.Unix() * int64(time.Second), Trusted: time.Since(modified) > 2*time.Second}
}

// statusError classifies a refusal by a server that speaks HTTP.
func statusError(code int, header http.Header, detail string) error {
	err := fmt.Errorf("the server answered %d %s%s", code, http.StatusText(code), detail)
	switch code {
	case http.StatusNotFound, http.StatusGone:
		return classified{error: err, class: fs.ErrNotExist}
	case http.StatusUnauthorized, http.StatusForbidden:
		return classified{error: fmt.Errorf("%w; check the credentials", err), class: fs.ErrPermission}
	case http.StatusPreconditionFailed, http.StatusRequestedRangeNotSatisfiable:
		return source.ErrChanged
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

func rangeFrom(offset int64) string { return fmt.Sprintf("bytes=%d-", offset) }
