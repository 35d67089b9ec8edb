package loader

import (
	"crypto/sha256"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/shape"
)

// filterHash covers the settings that leave records out. It is empty if there are none. Like the
// fingerprint, it is a stored format.
func (j *Job) filterHash() string {
	if !j.isSubset() {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%d %d %s", j.Skip, j.Limit, j.Shape.Where)))
}

// fingerprint covers every setting that changes what a record writes. A new setting
// must be left out while it has its default.
func (j *Job) fingerprint() string {
	settings, _ := jsonv2.Marshal(struct { // plain strings cannot fail
		Mode    Mode           `json:"mode"`
		ID      []string       `json:"id,omitempty"`
		Match   []string       `json:"match,omitempty"`
		NewerBy string         `json:"newer_by,omitempty"`
		Format  format.Options `json:"format"`
		Shape   shape.Options  `json:"shape"`
		Path    []string       `json:"path,omitempty"`
	}{j.Mode, j.ID, j.Match, j.NewerBy, j.Format, j.Shape, j.pathFields},
		json.DefaultOptionsV1(), jsonv2.WithMarshalers(jsonv2.MarshalFunc(quoteSetting)))
	return fmt.Sprintf("%.12x", sha256.Sum256(settings))
}

// quoteSetting writes an escape for each byte that is not UTF-8, as stored fingerprints have it. The library would not.
func quoteSetting(text string) ([]byte, error) {
	quoted := []byte{'"'}
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], string(r)) {
			quoted = append(quoted, `\ufffd`...)
			continue
		}
		one, _ := json.Marshal(string(r))
		quoted = append(quoted, one[1:len(one)-1]...)
	}
	return append(quoted, '"'), nil
}

// selectionHash says which of a file's records are its records. It is a stored format. The answers that
// only confirm a default are no other selection, so that giving one doubles nothing.
func (j *Job) selectionHash() string {
	records := j.Format.Records
	if records == format.WholeFile || records == format.EveryMember {
		records = ""
	}
	if j.Format.Sheet != "" {
		records += "\n" + strings.ToLower(j.Format.Sheet)
	}
	return fmt.Sprintf("%.4x", sha256.Sum256([]byte(records)))
}

// fieldsHash covers the settings that decide which fields a record has.
func (j Job) fieldsHash() string {
	j.Mode = ""
	j.NewerBy = ""
	j.Shape.Set = slices.Clone(j.Shape.Set)
	for i, assignment := range j.Shape.Set {
		j.Shape.Set[i], _, _ = strings.Cut(assignment, "=")
	}
	return j.fingerprint()
}

// digestsHash covers the program too, as another version may read the same text as another document.
func (j *Job) digestsHash() string {
	all := fmt.Appendf(nil, "%s %q %q %q %v %s", j.fingerprint(), j.Keep, j.CreatedAt, j.UpdatedAt, j.isModeImplied, ownVersion())
	return fmt.Sprintf("%.12x", sha256.Sum256(all))
}

// ownVersion returns that of this module, which for a build from a clone names its commit.
func ownVersion() string {
	const module = "github.com/docload/docload"
	info, isKnown := debug.ReadBuildInfo()
	if !isKnown {
		return ""
	}
	if at := slices.IndexFunc(info.Deps, func(m *debug.Module) bool { return m.Path == module }); at >= 0 {
		return info.Deps[at].Version
	}
	return info.Main.Version
}
