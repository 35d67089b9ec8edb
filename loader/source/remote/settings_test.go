package remote

import (
	"net/url"
	"strings"
	"testing"
)

func TestAWrongSettingInAURLIsNamed(t *testing.T) {
	for address, want := range map[string]string{
		"s3://bucket?anonymous=1":                "anonymous=",
		"ftps://127.0.0.1?tls=implict":           "tls=",
		"sftp://127.0.0.1?known_hosts=/no/where": "/no/where",
	} {
		server, _ := url.Parse(address)
		if _, err := Dialers(nil)[server.Scheme](t.Context(), server); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", address, err)
		}
	}
}
