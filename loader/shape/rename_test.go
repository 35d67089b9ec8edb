package shape_test

import (
	"strings"
	"testing"

	"github.com/docload/docload/loader/shape"
)

func TestRenameUnderADottedName(t *testing.T) {
	const refused = "across an array"
	for _, c := range []struct{ record, rename, want string }{
		{`{"a.b":[{"x":1}]}`, "a.b.x=y", refused},
		{`{"a.b":[{"x":1},{"x":2}]}`, "a.b.x=y", refused},
		{`{"a.b":[{"x":1},{"z":2}]}`, "a.b.x=y", refused},
		{`{"a.b":{"l":[{"x":1}]}}`, "a.b.l.x=y", refused},
		{`{"o":{"a.b":[{"x":1}]}}`, "o.a.b.x=o.y", refused},
		{`{"a.b":[{"x":1}]}`, "a.b.x=a.y", refused},
		{`{"a.b":[{"x":1}]}`, "a.b.x=a.b.y", `{"a.b":[{"y":1}]}`},
		{`{"a.b":[{"x":1},{"x":2}]}`, "a.b.x=a.b.y", `{"a.b":[{"y":1},{"y":2}]}`},
		{`{"a.b":{"x":[1]}}`, "a.b.x=y", `{"a.b":{},"y":[1]}`},
		{`{"a":[1],"ab":{"x":1}}`, "ab.x=y", `{"a":[1],"ab":{},"y":1}`},
	} {
		got := applyTo(t, c.record, shape.Options{Rename: []string{c.rename}})
		if !strings.Contains(got, c.want) {
			t.Errorf("%s on %s gave %s, want %s", c.rename, c.record, got, c.want)
		}
	}
}
