//go:build interop

package testinterop

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"google.golang.org/api/option"
	"google.golang.org/api/storage/v1"

	"github.com/docload/docload/internal/testenv"
)

func freePort() string {
	_, port, _ := net.SplitHostPort(testenv.FreeAddress())
	return port
}

// seaweed knows the keys "admin", "reader", and "guest", which may read and list only what is under in/.
func (u *user) seaweed() store {
	identity := func(name, actions string) string {
		return fmt.Sprintf(`{"name":%q,"credentials":[{"accessKey":%[1]q,"secretKey":%q}],"actions":[%s]}`, name, password, actions)
	}
	identities := u.write("s3.json", `{"identities":[`, identity("admin", `"Admin"`), ",", identity("reader", `"Read","List"`), ",",
		identity("guest", `"Read:data/in/*","List:data/in/*"`), "]}")
	args := []string{
		"server", "-ip=127.0.0.1", "-dir={dir}", "-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=100",
		"-s3", "-s3.port={port}", "-s3.port.iceberg=0", "-s3.config=" + identities, "-s3.localSocket={dir}/s3.sock", "-filer.localSocket={dir}/filer.sock",
	}
	for port := range strings.FieldsSeq("master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc s3.port.grpc") {
		args = append(args, "-"+port+"="+freePort())
	}
	server := u.start("weed", nil, args...)
	client := s3.New(s3.Options{
		BaseEndpoint: new("http://" + server.Address), Region: "us-east-1", UsePathStyle: true,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "admin", SecretAccessKey: password}, nil
		}),
	})
	u.ok(testenv.Eventually(time.Minute, func(ctx context.Context) error {
		_, err := client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new("data")})
		return err
	}))
	u.env = append(u.env, "AWS_ACCESS_KEY_ID=reader", "AWS_SECRET_ACCESS_KEY="+password)
	return store{server: server, base: "s3://data/", query: "?endpoint=http://" + server.Address, put: func(name, content string) {
		_, err := client.PutObject(u.Context(), &s3.PutObjectInput{Bucket: new("data"), Key: &name, Body: strings.NewReader(content)})
		u.ok(err)
	}}
}

func TestSeaweedFS(t *testing.T) { bucketChecks.run(t, (*user).seaweed) }

func TestSeaweedFSRights(t *testing.T) {
	u := newUser(t)
	s := u.seaweed()
	s.put("in/a.json", `{"n":1}`)
	s.put("private/b.json", `{"n":2}`)
	u.load(2, strings.Replace(s.at("in"), "data", "absent", 1)).says("NoSuchBucket")
	u.env = append(u.env, "AWS_ACCESS_KEY_ID=guest")
	u.load(0, s.at("in"))
	u.load(1, s.at("private/b.json")).says("AccessDenied")
	u.db.Want(`{"n":1}`)
	u.env = append(u.env, "AWS_SECRET_ACCESS_KEY=wrong")
	u.load(1, s.at("in/a.json")).says("SignatureDoesNotMatch")
}

func (u *user) fakeGCS() (store, *storage.ObjectsService) {
	server := u.start("fake-gcs-server", nil, "-scheme", "http", "-host", "127.0.0.1", "-port", "{port}", "-backend", "memory", "-log-level", "error")
	service, err := storage.NewService(u.Context(), option.WithHTTPClient(&http.Client{}), option.WithEndpoint("http://"+server.Address+"/storage/v1/"))
	u.ok(err)
	_, err = service.Buckets.Insert("project", &storage.Bucket{Name: "data"}).Do()
	u.ok(err)
	u.env = append(u.env, "STORAGE_EMULATOR_HOST="+server.Address)
	return store{server: server, base: "gs://data/", put: func(name, content string) {
		_, err := service.Objects.Insert("data", &storage.Object{Name: name}).Media(strings.NewReader(content)).Do()
		u.ok(err)
	}}, service.Objects
}

func TestFakeGCS(t *testing.T) {
	bucketChecks.run(t, func(u *user) store {
		s, _ := u.fakeGCS()
		return s
	})
}

func TestFakeGCSOddObjects(t *testing.T) {
	u := newUser(t)
	s, objects := u.fakeGCS()
	var want []string
	for _, name := range []string{"in/a.json", "in//a.json", "in///a.json", "in/sub//b.json", "/in/a.json"} {
		want = append(want, bulk(name, 1)...)
		s.put(name, bulk(name, 1)[0])
	}
	s.put("in/marked folder/", "")
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := io.WriteString(packer, `{"stored":"as gzip"}`)
	u.ok(errors.Join(err, packer.Close()))
	_, err = objects.Insert("data", &storage.Object{Name: "in/packed.json", ContentEncoding: "gzip"}).Media(&packed).Do()
	u.ok(err)
	u.load(0, s.at(""))
	u.db.Want(append(want, `{"stored":"as gzip"}`)...)
	u.load(2, "gs://absent/in").says("404", "bucket's name")
}
