package source

import (
	"context"
	"errors"
	"io"
	"net/url"
	"strings"
	"testing"
	"time"
)

// oneFile is a server whose folder /in holds one file.
type oneFile struct{}

const onlyFile = "/in/my file.csv"

func (oneFile) List(context.Context, string, string, string) (Page, error) {
	return Page{Entries: []Info{{Path: onlyFile}}}, nil
}

func (oneFile) Stat(_ context.Context, path string) (Info, error) {
	return Info{Path: path, IsDir: !strings.HasSuffix(path, ".csv")}, nil
}

func (oneFile) Open(context.Context, Info, int64) (io.ReadCloser, int64, error) {
	return nil, 0, errors.ErrUnsupported
}

func (oneFile) Close() error { return nil }

func TestNamesHaveWhatTheirSourceFinds(t *testing.T) {
	dial := func(context.Context, *url.URL) (FileSystem, error) { return oneFile{}, nil }
	options := Options{Dialers: map[string]Dialer{"sftp": dial, "s3": dial}, Timeout: time.Minute}
	sources := []string{"s3://b/in/my%20file.csv", "sftp://ann@HOST/in", "sftp://bo@host/x/../in/*.csv", "s3://b/in/?endpoint=e"}
	for _, source := range sources {
		listing, err := Discover(t.Context(), []string{source}, options)
		if err != nil {
			t.Fatal(err)
		}
		for _, named := range sources {
			names, err := NamesOf([]string{named}, nil)
			if has := names.Has(listing.Files[0].Identity); err != nil || has != (named == source) {
				t.Errorf("%s has the file of %s: %v, %v", named, source, has, err)
			}
		}
	}
}

func TestDateLayouts(t *testing.T) {
	day := time.Date(2031, 2, 3, 0, 0, 0, 0, time.UTC)
	if got := WithDate("{date} {date:YYMMDD} {date:yyMMdd} {date:yyyy} {date:%y%m%d}", day); got != "2031-02-03 310203 310203 2031 310203" {
		t.Error(got)
	}
}
