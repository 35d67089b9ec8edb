package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// place is a FileSystem with the retries and names that go with it.
type place struct {
	files     FileSystem
	origin    string // scheme://host; empty for this machine
	query     string // see identityQuery
	timeout   time.Duration
	retryFor  time.Duration
	transfers sync.Map // those that are connected, as keys
	rawQuery  string
	notify    func(message string)
	reached   bool // an answer has come, so the address is right and an outage is worth riding out
}

func (p *place) isLocal() bool { return p.origin == "" }

func (p *place) name(path string) string { return p.origin + path }

func (p *place) identity(name string) (string, error) {
	if p.isLocal() {
		return realPath(name)
	}
	return p.unresolvedIdentity(name), nil
}

// unresolvedIdentity is the identity, but with no link followed.
func (p *place) unresolvedIdentity(name string) string {
	if p.isLocal() {
		return absolute(name)
	}
	if !p.isBucket() {
		name = path.Clean("/" + name)
	}
	return p.origin + name + querySuffix(p.query)
}

// isBucket says that names are keys, so that a//b is not a spelling of a/b but another object.
func (p *place) isBucket() bool {
	return strings.HasPrefix(p.origin, "s3://") || strings.HasPrefix(p.origin, "gs://")
}

// locate splits a source into the place that holds it and the pattern within that place.
func (l *Listing) locate(ctx context.Context, source string, options *Options) (*place, string, error) {
	parts := urlParts.FindStringSubmatch(source)
	if parts == nil {
		return &place{files: localFiles{}}, filepath.ToSlash(source), nil
	}
	if strings.Contains(parts[4], IndexToken) {
		return nil, "", fmt.Errorf("%w: %s: {index} works only before the ?; name each address instead",
			ErrNoFiles, Redact(source))
	}
	server, pattern, err := splitURL(source)
	if err != nil {
		return nil, "", err
	}
	address := server.String()
	if known, ok := l.places[address]; ok {
		return known, pattern, nil
	}
	dial, ok := options.Dialers[server.Scheme]
	if options.Dialers == nil {
		return nil, "", fmt.Errorf("%w: %s: to read URLs, set Dialers to remote.Dialers(nil)", ErrNoFiles, Redact(source))
	}
	if !ok {
		return nil, "", fmt.Errorf("%w: %s: files cannot be read from %s://", ErrNoFiles, Redact(source), server.Scheme)
	}
	files, err := dial(ctx, server)
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", Redact(source), err)
	}
	p := placeOf(server)
	p.files = files
	p.timeout = options.Timeout
	p.retryFor = options.RetryFor
	p.notify = options.Notify
	l.places[address] = p
	return p, pattern, nil
}

// placeOf returns a place that can name a server's files, but not yet reach them.
func placeOf(server *url.URL) *place {
	return &place{
		origin:   server.Scheme + "://" + strings.ToLower(server.Host),
		query:    identityQuery(server),
		rawQuery: server.RawQuery,
	}
}

func (p *place) stat(ctx context.Context, path string) (Info, error) {
	return call(ctx, p, path, func(ctx context.Context) (Info, error) { return p.files.Stat(ctx, path) })
}

// list returns all of a folder's entries, or none.
func (p *place) list(ctx context.Context, dir, prefix string) ([]Info, error) {
	var entries []Info
	asked := map[string]bool{}
	for token := ""; !asked[token]; {
		asked[token] = true
		page, err := call(ctx, p, dir, func(ctx context.Context) (Page, error) { return p.files.List(ctx, dir, prefix, token) })
		if err != nil && token != "" && errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("the listing broke off: %v", err) //nolint:errorlint // must not pass for an absent folder
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, page.Entries...)
		token = page.Next
		if token == "" {
			return entries, nil
		}
	}
	return nil, fmt.Errorf("%s: the server lists the same page again and again; name the files instead", p.name(dir))
}
