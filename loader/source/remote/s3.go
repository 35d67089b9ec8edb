package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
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
	client *s3.Client
	bucket *string
	region atomic.Pointer[string] // corrected if the server names another
}

func dialS3(ctx context.Context, server *url.URL) (source.FileSystem, error) {
	settings, err := settingsOf(server, "endpoint", "region", "anonymous")
	if err != nil {
		return nil, err
	}
	options := []func(*config.LoadOptions) error{config.WithRetryMaxAttempts(1), config.WithBaseEndpoint(settings.Get("endpoint"))}
	anonymous := settings.Get("anonymous") == "true"
	if anonymous {
		options = append(options, config.WithCredentialsProvider(aws.AnonymousCredentials{}))
	}
	shared, err := config.LoadDefaultConfig(ctx, options...)
	if err == nil && !anonymous {
		_, err = shared.Credentials.Retrieve(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("no AWS credentials; set AWS_PROFILE or AWS_ACCESS_KEY_ID, or add ?anonymous=true for a public bucket: %w", err)
	}
	f := &s3Files{bucket: &server.Host, client: s3.NewFromConfig(shared, func(o *s3.Options) {
		o.UsePathStyle = o.BaseEndpoint != nil // other servers seldom have a name for each bucket
		o.DisableLogOutputChecksumValidationSkipped = true
	})}
	f.region.Store(new(cmp.Or(settings.Get("region"), shared.Region, "us-east-1")))
	return f, nil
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
	detail := ""
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		detail = " (" + api.ErrorCode() + ")"
	}
	return statusError(refusal.HTTPStatusCode(), refusal.Response.Header, detail)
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
	return statInBucket(ctx, f, path, func() (source.Info, error) {
		head, err := f.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: f.bucket, Key: new(keyOf(path))}, f.inRegion)
		if err != nil {
			return source.Info{}, f.explain(err)
		}
		return s3Info(keyOf(path), head.ContentLength, head.ETag, head.LastModified), nil
	})
}

func (f *s3Files) List(ctx context.Context, dir, prefix, token string) (page source.Page, err error) {
	request := &s3.ListObjectsV2Input{Bucket: f.bucket, Prefix: new(keyPrefix(dir, prefix)), Delimiter: new("/")}
	if token != "" {
		request.ContinuationToken = &token
	}
	listed, err := f.client.ListObjectsV2(ctx, request, f.inRegion)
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
	}
	return page, nil
}

func (f *s3Files) Open(ctx context.Context, file source.Info, offset int64) (io.ReadCloser, int64, error) {
	request := &s3.GetObjectInput{Bucket: f.bucket, Key: new(keyOf(file.Path))}
	if offset > 0 {
		request.Range = new(rangeFrom(offset))
	}
	object, err := f.client.GetObject(ctx, request, f.inRegion)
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

func (f *s3Files) Close() error { return nil }
