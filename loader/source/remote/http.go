package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/docload/docload/loader/source"
)

type httpFiles struct {
	renewable[*http.Client]
	server  url.URL
	headers http.Header
}

func dialHTTP(headers http.Header) source.Dialer {
	return func(ctx context.Context, server *url.URL) (source.FileSystem, error) {
		h := &httpFiles{server: *server, headers: headers.Clone()}
		h.server.User = nil
		if h.headers == nil {
			h.headers = http.Header{}
		}
		if user, password := login(server); user != "" && h.headers.Get("Authorization") == "" {
			(&http.Request{Header: h.headers}).SetBasicAuth(user, password)
		}
		h.connect = func(life context.Context) (*http.Client, error) {
			transport := newTransport(life)
			transport.DisableCompression = true // offsets must be those of the stored bytes
			return &http.Client{Transport: transport, CheckRedirect: h.redirect}, nil
		}
		return h, h.start(ctx)
	}
}

// redirect keeps the user's headers, and the address with its query, from any other server.
func (h *httpFiles) redirect(next *http.Request, via []*http.Request) error {
	next.Header.Del("Referer")
	isUpgrade := next.URL.Scheme == "https" && h.server.Scheme == "http" && next.URL.Port() == "" && h.server.Port() == ""
	if next.URL.Host != h.server.Host || next.URL.Scheme != h.server.Scheme && !isUpgrade {
		for name := range h.headers {
			next.Header.Del(name)
		}
	}
	if len(via) >= 10 {
		return final("the server redirects without end")
	}
	return nil
}

func (h *httpFiles) get(ctx context.Context, path, byteRange string) (*http.Response, error) {
	address := h.server
	var err error
	if address.Path, err = url.PathUnescape(path); err != nil {
		address.Path = path // a bare % means itself
	}
	address.RawPath = path
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, final("%w", networkError(err))
	}
	request.Header = h.headers.Clone()
	if byteRange != "" {
		request.Header.Set("Range", byteRange)
	}
	client, err := h.client()
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, networkError(err)
	}
	if code := response.StatusCode; code != http.StatusOK && code != http.StatusPartialContent && code != http.StatusNoContent {
		return nil, statusError(code, response.Header, refusalText(response, secretsOf(request, response.Request)))
	}
	return response, nil
}

func (h *httpFiles) describe(path string, response *http.Response) source.Info {
	info := source.Info{Path: path, Size: response.ContentLength, Pinned: true}
	header := response.Header
	ranged := response.StatusCode == http.StatusPartialContent
	if _, total, _ := strings.Cut(header.Get("Content-Range"), "/"); ranged {
		var err error
		if info.Size, err = strconv.ParseInt(total, 10, 64); err != nil {
			info.Size = -1
		}
	}
	etag := header.Get("ETag")
	modified, _ := http.ParseTime(header.Get("Last-Modified"))
	switch now, _ := http.ParseTime(header.Get("Date")); {
	case strings.HasPrefix(etag, `"`):
		info.Stamp = source.Stamp{Version: etag, Trusted: true}
	case info.Size >= 0 && (ranged || modified.Before(now)): // a generated reply is always modified just now
		info.Stamp = stampByTime(info.Size, modified)
		info.Stamp.Trusted = info.Stamp.Trusted && h.server.RawQuery == "" // a token may name another file
	}
	if info.Stamp.Version == "" && !ranged {
		info.Size = -1 // the next reply may differ
	}
	info.Stamp.Delivery = etag + header.Get("Last-Modified")
	return info
}

// Stat asks for one byte: a signed address is good only for GET.
func (h *httpFiles) Stat(ctx context.Context, path string) (source.Info, error) {
	response, err := h.get(ctx, path, "bytes=0-0")
	if errors.Is(err, source.ErrChanged) { // an empty file has no first byte
		response, err = h.get(ctx, path, "")
	}
	if err != nil {
		return source.Info{}, err
	}
	defer response.Body.Close()
	if response.ContentLength == 1 {
		_, _ = io.Copy(io.Discard, response.Body) // which lets the connection be used again
	}
	return h.describe(path, response), nil
}

func (h *httpFiles) Open(ctx context.Context, file source.Info, offset int64) (io.ReadCloser, int64, error) {
	response, err := h.get(ctx, file.Path, rangeOf(file, offset))
	if err != nil {
		return nil, 0, err
	}
	now := cmp.Or(h.describe(file.Path, response).Stamp.Version, file.Stamp.Version)
	switch {
	case file.Stamp.Version != "" && now != file.Stamp.Version:
		err = source.ErrChanged
	case response.StatusCode != http.StatusPartialContent:
		return response.Body, 0, nil
	case strings.HasPrefix(response.Header.Get("Content-Range"), "bytes "+strconv.FormatInt(offset, 10)+"-"):
		return response.Body, offset, nil
	default:
		err = final("the server sent another range than was asked for")
	}
	_ = response.Body.Close()
	return nil, 0, err
}

func (h *httpFiles) List(context.Context, string, string, string) (source.Page, error) {
	return source.Page{}, errors.ErrUnsupported
}
