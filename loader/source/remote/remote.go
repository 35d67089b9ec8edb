// Package remote reads files over HTTP, FTP, SFTP, S3 and Google Cloud Storage. Retrying and
// continuing a transfer are not here: package source does both for every scheme.
package remote

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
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

// settingChoices has the values of those settings that do not take just any.
var settingChoices = map[string][]string{"anonymous": {"true", "false"}, "tls": {"implicit", "explicit"}}

// settingsOf returns a URL's query, which may hold only the known names.
func settingsOf(server *url.URL, known ...string) (url.Values, error) {
	settings := server.Query()
	for name := range settings {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%w: %s:// takes no setting %q after the ?, only %q; write a ? in a name as %%3F",
				source.ErrNoFiles, server.Scheme, name, known)
		}
		if choices := settingChoices[name]; choices != nil && !slices.Contains(choices, settings.Get(name)) {
			return nil, fmt.Errorf("%w: ?%s= takes %s", source.ErrNoFiles, name, strings.Join(choices, " or "))
		}
	}
	return settings, nil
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
	return source.Stamp{
		Version:  version,
		Delivery: version,
		Modified: modified.Unix() * int64(time.Second),
		Trusted:  time.Since(modified) > 2*time.Second,
	}
}

func rangeFrom(offset int64) string { return fmt.Sprintf("bytes=%d-", offset) }

// rangeOf returns the header that asks for a file from an offset on, or "" for all of it.
func rangeOf(file source.Info, offset int64) string {
	switch {
	case file.End > 0:
		return fmt.Sprint(rangeFrom(offset), file.End-1)
	case offset > 0:
		return rangeFrom(offset)
	}
	return ""
}
