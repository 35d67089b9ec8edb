package codec_test

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/docload/docload/internal/codec"
)

const text = "one\ntwo\n"

func decompress(data []byte, name string) (string, error) {
	reader, err := codec.NewReader(bytes.NewReader(data), name)
	if err != nil {
		return "", err
	}
	defer reader.Close()
	content, err := io.ReadAll(reader)
	return string(content), err
}

func TestOnlyAWholeStreamEndsCleanly(t *testing.T) {
	for _, name := range []string{"text.gz", "text.zz", "text.zst", "text.bz2", "text.xz"} {
		data, err := os.ReadFile("testdata/" + name)
		if err != nil {
			var out bytes.Buffer
			writer, _ := codec.NewWriter(&out, name)
			_, _ = io.WriteString(writer, text)
			_ = writer.Close()
			data = out.Bytes()
		}
		if got, err := decompress(slices.Concat(data, data), "misnamed.json"); got != text+text || err != nil {
			t.Errorf("two of %s gave %q, %v", name, got, err)
		}
		for length := range data {
			if got, err := decompress(data[:length], name); err == nil {
				t.Errorf("%d of the %d bytes of %s gave %q", length, len(data), name, got)
			}
			if got, err := decompress(slices.Concat(data, data[:length]), name); err == nil && length > 0 {
				t.Errorf("%s and %d bytes of another gave %q", name, length, got)
			}
		}
	}
}

func TestWindowIsCapped(t *testing.T) {
	xz, _ := os.ReadFile("testdata/huge-window.xz")
	for _, data := range [][]byte{xz, []byte("\x28\xb5\x2f\xfd\x00\xa0\x09\x00\x00x")} {
		if _, err := decompress(data, ""); err == nil || !strings.Contains(err.Error(), "smaller window") {
			t.Errorf("%x gave %v", data, err)
		}
	}
}
