package source

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const successMarker = "_SUCCESS"

// markerNames are what Spark, Hadoop, Windows and Office leave beside data, and the notes that come with it.
var markerNames = regexp.MustCompile(`^(_(SUCCESS|FAILED|FAILURE|READY|DONE)(\..*)?|_(committed|started)_\w+|_(common_)?metadata|_temporary|_delta_log|_spark_metadata|_logs|` +
	`~\$.*|Thumbs\.db|desktop\.ini|__MACOSX|(?i:readme(\.(txt|md|pdf|html))?))$`)

var markerEndings = []string{".crc", ".md5", ".sha1", ".sha256", ".sha512", "_$folder$"}

// isMarker reports whether a file or folder of this name holds no data.
func isMarker(name string) bool {
	return markerNames.MatchString(name) ||
		slices.ContainsFunc(markerEndings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// dropMarkers leaves out those that a shell's wildcard has named, one by one, beside the data.
func (l *Listing) dropMarkers() {
	isNamedMarker := func(f *File) bool {
		return f.Dated == nil && f.Numbered == nil && isMarker(path.Base(filepath.ToSlash(f.Name)))
	}
	if l.sources > 1 && slices.ContainsFunc(l.Files, func(f *File) bool { return !isNamedMarker(f) }) {
		l.Files = slices.DeleteFunc(l.Files, isNamedMarker)
	}
}
