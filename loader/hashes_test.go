package loader

import (
	"testing"

	"github.com/docload/docload/loader/shape"
)

// A fingerprint that changes has every file loaded again.
func TestFingerprintsAreAsStored(t *testing.T) {
	for setting, want := range map[string]string{
		"a=plain":              "fcc776589f062b0fb7ad881f",
		"a=<é\u2028\"\\\t>":    "bb09124500c0fed95cdb4be7",
		"a=caf\xe9":            "75c8f8f43b97b1a093219089",
		"a=\uFFFD\xff\xe2\x82": "f0be3c58ce787e5b4f34064d",
	} {
		job := Job{Shape: shape.Options{Set: []string{setting}}}
		if got := job.fingerprint(); got != want {
			t.Errorf("%q has the fingerprint %s", setting, got)
		}
	}
}
