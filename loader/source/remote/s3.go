package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/docload/docload/loader/source"
)

type s3Files struct {
	renewable[*s3.Client]
	bucket         *string
	region         atomic.Pointer[string] // corrected if the server names another
	hadCredentials atomic.Bool
}

func dialS3(ctx context.Context, server *url.URL) (source.FileSystem, error) {
	settings, err := settingsOf(server, "endpoint", "region", "anonymous")
	if err != nil {
		return nil, err
	}
	options := []func(*config.LoadOptions) error{
		config.WithRetryMaxAttempts(1), config.WithBaseEndpoint(settings.Get("endpoint")),
		config.WithRegion(settings.Get("region")), config.WithDefaultRegion("us-east-1"), // STS needs one to give a role
	}
	if settings.Get("anonymous") == "true" {
		options = append(options, config.WithCredentialsProvider(aws.AnonymousCredentials{}))
	}
	f := &s3Files{bucket: &server.Host}
	f.connect = func(life context.Context) (*s3.Client, error) {
		shared, err := config.LoadDefaultConfig(life, options...)
		if err != nil {
			return nil, noAWSCredentials(err)
		}
		f.region.CompareAndSwap(nil, &shared.Region)
		return s3.NewFromConfig(shared, func(o *s3.Options) {
			o.UsePathStyle = o.BaseEndpoint != nil // other servers seldom have a name for each bucket
			o.DisableLogOutputChecksumValidationSkipped = true
		}), nil
	}
	return f, f.start(ctx)
}

func noAWSCredentials(cause error) error {
	return final("no AWS credentials; set AWS_PROFILE or AWS_ACCESS_KEY_ID, or add ?anonymous=true for a public bucket: %w", cause)
}

// signedIn returns the client once it has credentials. They are fetched here, within a request's deadline.
func (f *s3Files) signedIn(ctx context.Context) (*s3.Client, error) {
	client, err := f.client()
	if err != nil {
		return nil, err
	}
	credentials := client.Options().Credentials
	if credentials == nil { // anonymous
		return client, nil
	}
	_, err = credentials.Retrieve(ctx)
	switch {
	case err == nil:
		f.hadCredentials.Store(true)
		return client, nil
	case f.hadCredentials.Load():
		return nil, fmt.Errorf("the AWS credentials could not be renewed: %v", err) //nolint:errorlint // an absent token file must not pass for an absent key
	}
	return nil, noAWSCredentials(err)
}

func (f *s3Files) inRegion(o *s3.Options) { o.Region = *f.region.Load() }

func (f *s3Files) explain(err error) error {
	refusal, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || refusal.HTTPStatusCode() < http.StatusMultipleChoices {
		return networkError(err)
	}
	if region := refusal.Response.Header.Get("X-Amz-Bucket-Region"); region != "" && region != *f.region.Load() {
		f.region.Store(&region)
		return &source.BusyError{Err: fmt.Errorf("the bucket is in %s", region)}
	}
	api, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return statusError(refusal.HTTPStatusCode(), refusal.Response.Header, "")
	}
	text := api.ErrorCode()
	if api.ErrorMessage() != text && api.ErrorMessage() != "" {
		text += ": " + api.ErrorMessage()
	}
	err = statusError(refusal.HTTPStatusCode(), refusal.Response.Header, text)
	if api.ErrorCode() == "NoSuchBucket" {
		return noBucket(err)
	}
	return err
}

// bare drops the quotes, which servers do not put around an ETag in every reply.
func bare(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

func s3Info(key string, size *int64, etag *string, modified *time.Time) source.Info {
	stamp := stampByTime(aws.ToInt64(size), aws.ToTime(modified))
	if version := bare(etag); version != "" {
		stamp.Version, stamp.Trusted = version, true
	}
	return source.Info{Path: "/" + key, Size: aws.ToInt64(size), Stamp: stamp, Pinned: true}
}

func (f *s3Files) Stat(ctx context.Context, path string) (source.Info, error) {
	return statInBucket(ctx, f, path, func() (source.Info, error) { return f.head(ctx, keyOf(path)) })
}

func (f *s3Files) head(ctx context.Context, key string) (source.Info, error) {
	client, err := f.signedIn(ctx)
	if err != nil {
		return source.Info{}, err
	}
	head, err := client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: f.bucket, Key: &key}, f.inRegion)
	if err == nil {
		return s3Info(key, head.ContentLength, head.ETag, head.LastModified), nil
	}
	err = f.explain(err)
	if !errors.Is(err, fs.ErrPermission) && !errors.Is(err, source.ErrFinal) {
		return source.Info{}, err
	}
	// The reply to HEAD has no body, so only a GET can tell the reason.
	object, reason := client.GetObject(ctx, &s3.GetObjectInput{Bucket: f.bucket, Key: &key, Range: new("bytes=0-0")}, f.inRegion)
	if reason != nil {
		return source.Info{}, f.explain(reason)
	}
	_ = object.Body.Close()
	return source.Info{}, err
}

func (f *s3Files) List(ctx context.Context, dir, prefix, token string) (page source.Page, err error) {
	client, err := f.signedIn(ctx)
	if err != nil {
		return page, err
	}
	request := &s3.ListObjectsV2Input{Bucket: f.bucket, Prefix: new(keyPrefix(dir, prefix)), Delimiter: new("/")}
	if token != "" {
		request.ContinuationToken = &token
	}
	listed, err := client.ListObjectsV2(ctx, request, f.inRegion)
	if err != nil {
		return page, f.explain(err)
	}
	for _, folder := range listed.CommonPrefixes {
		page.Entries = append(page.Entries, folderAt(aws.ToString(folder.Prefix)))
	}
	for _, object := range listed.Contents {
		info := s3Info(aws.ToString(object.Key), object.Size, object.ETag, object.LastModified)
		info.NeedsStat = bare(object.ETag) == ""
		addObject(&page, info)
	}
	if aws.ToBool(listed.IsTruncated) {
		page.Next = aws.ToString(listed.NextContinuationToken)
		if page.Next == "" {
			return source.Page{}, final("the server cut the listing short and gave no token for the rest; " +
				"narrow the pattern, or name the files")
		}
	}
	return page, nil
}

func (f *s3Files) Open(ctx context.Context, file source.Info, offset int64) (io.ReadCloser, int64, error) {
	client, err := f.signedIn(ctx)
	if err != nil {
		return nil, 0, err
	}
	request := &s3.GetObjectInput{Bucket: f.bucket, Key: new(keyOf(file.Path))}
	if wanted := rangeOf(file, offset); wanted != "" {
		request.Range = &wanted
	}
	object, err := client.GetObject(ctx, request, f.inRegion)
	if err != nil {
		return nil, 0, f.explain(err)
	}
	if s3Info("", &file.Size, object.ETag, object.LastModified).Stamp.Version != file.Stamp.Version {
		return nil, 0, errors.Join(source.ErrChanged, object.Body.Close())
	}
	if object.ContentRange == nil {
		offset = 0
	}
	return object.Body, offset, nil
}
