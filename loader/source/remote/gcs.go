package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"golang.org/x/oauth2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	"google.golang.org/api/storage/v1"
	transport "google.golang.org/api/transport/http"

	"github.com/docload/docload/loader/source"
)

type gcsFiles struct {
	renewable[*storage.ObjectsService]
	bucket string
}

func dialGCS(ctx context.Context, server *url.URL) (source.FileSystem, error) {
	settings, err := settingsOf(server, "anonymous")
	if err != nil {
		return nil, err
	}
	f := &gcsFiles{bucket: server.Host}
	f.connect = func(life context.Context) (*storage.ObjectsService, error) {
		return connectGCS(life, settings.Get("anonymous") == "true")
	}
	return f, f.start(ctx)
}

func connectGCS(life context.Context, anonymous bool) (_ *storage.ObjectsService, err error) {
	plain := newTransport(life)
	emulator := os.Getenv("STORAGE_EMULATOR_HOST")
	client := &http.Client{Transport: plain}
	if emulator == "" && !anonymous {
		withTokenClient := context.WithValue(life, oauth2.HTTPClient, &http.Client{Transport: endingWith{life, plain}})
		client, _, err = transport.NewClient(withTokenClient,
			option.WithScopes(storage.DevstorageReadOnlyScope), option.WithTelemetryDisabled())
		if err != nil {
			return nil, final("no Google credentials; "+
				"set GOOGLE_APPLICATION_CREDENTIALS, or add ?anonymous=true for a public bucket: %w", err)
		}
	}
	client.Transport = storedBytes{client.Transport}
	options := []option.ClientOption{option.WithHTTPClient(client)}
	if emulator != "" {
		if !strings.Contains(emulator, "://") {
			emulator = "http://" + emulator
		}
		options = append(options, option.WithEndpoint(emulator+"/storage/v1/"))
	}
	service, err := storage.NewService(life, options...)
	if err != nil {
		return nil, err
	}
	return service.Objects, nil
}

// endingWith gives each request a context. The OAuth library asks for tokens without one, so a request that
// hangs would block all others.
type endingWith struct {
	ctx context.Context
	http.RoundTripper
}

func (e endingWith) RoundTrip(request *http.Request) (*http.Response, error) {
	return e.RoundTripper.RoundTrip(request.WithContext(e.ctx))
}

// storedBytes keeps an object that is stored as gzip from being inflated on the way, which would
// lose its offsets.
type storedBytes struct{ http.RoundTripper }

func (s storedBytes) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Query().Get("alt") == "media" {
		request = request.Clone(request.Context())
		request.Header.Set("Accept-Encoding", "gzip")
	}
	return s.RoundTripper.RoundTrip(request)
}

func gcsError(err error) error {
	if refusal, ok := errors.AsType[*googleapi.Error](err); ok {
		return statusError(refusal.Code, refusal.Header, cmp.Or(refusal.Message, plainText(refusal.Body)))
	}
	return networkError(err)
}

// A generation names one content of an object for good.
func gcsInfo(object *storage.Object) source.Info {
	generation := strconv.FormatInt(object.Generation, 10)
	return source.Info{
		Path:   "/" + object.Name,
		Size:   int64(object.Size),
		Pinned: true,
		Stamp:  source.Stamp{Version: generation, Delivery: generation, Trusted: true},
	}
}

func (f *gcsFiles) Stat(ctx context.Context, path string) (source.Info, error) {
	return statInBucket(ctx, f, path, func() (source.Info, error) {
		objects, err := f.client()
		if err != nil {
			return source.Info{}, err
		}
		object, err := objects.Get(f.bucket, keyOf(path)).Context(ctx).Do()
		if err != nil {
			return source.Info{}, gcsError(err)
		}
		return gcsInfo(object), nil
	})
}

func (f *gcsFiles) List(ctx context.Context, dir, prefix, token string) (page source.Page, err error) {
	objects, err := f.client()
	if err != nil {
		return page, err
	}
	listed, err := objects.List(f.bucket).Prefix(keyPrefix(dir, prefix)).Delimiter("/").PageToken(token).Context(ctx).Do()
	err = gcsError(err)
	if errors.Is(err, fs.ErrNotExist) { // an absent folder is listed as empty
		return page, noBucket(err)
	}
	if err != nil {
		return page, err
	}
	for _, folder := range listed.Prefixes {
		page.Entries = append(page.Entries, folderAt(folder))
	}
	for _, object := range listed.Items {
		addObject(&page, gcsInfo(object))
	}
	page.Next = listed.NextPageToken
	return page, nil
}

func (f *gcsFiles) Open(ctx context.Context, file source.Info, offset int64) (io.ReadCloser, int64, error) {
	objects, err := f.client()
	if err != nil {
		return nil, 0, err
	}
	generation, _ := strconv.ParseInt(file.Stamp.Version, 10, 64)
	request := objects.Get(f.bucket, keyOf(file.Path)).IfGenerationMatch(generation).Context(ctx)
	if wanted := rangeOf(file, offset); wanted != "" {
		request.Header().Set("Range", wanted)
	}
	response, err := request.Download()
	if err != nil {
		return nil, 0, gcsError(err)
	}
	if response.StatusCode != http.StatusPartialContent {
		offset = 0
	}
	return response.Body, offset, nil
}
