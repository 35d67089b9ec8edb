package shape

import (
	"errors"
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
	"github.com/docload/docload/loader/source"
)

// addConstants merges one prepared document over each record.
func (s *Shape) addConstants(assignments []string, nativeTypes bool) error {
	if len(assignments) == 0 {
		return nil
	}
	constants := bsoncore.BuildDocument(nil)
	var dotted []string
	for _, text := range assignments {
		path, written, err := assignment("--set", text, "PATH=VALUE")
		if err != nil {
			return err
		}
		value, err := constant(path, written, nativeTypes)
		if err != nil {
			return err
		}
		constants = document.AppendMerged(nil, constants, document.Nested(strings.Split(path, "."), value))
		if strings.Contains(path, ".") {
			dotted = append(dotted, path)
		}
	}
	s.steps = append(s.steps, func(_ *Shaper, dst, doc []byte) ([]byte, error) {
		for _, path := range dotted {
			_, literal := document.Get(doc, path)
			if kind := nonObjectOnPath(doc, path); literal || kind != 0 && kind != bsoncore.TypeNull {
				return dst, document.Errorf(path, "--set cannot put it there, as an array, "+
					"a plain value or a name with a dot is in its way; --omit that field or choose another path")
			}
		}
		return document.AppendMerged(dst, doc, constants), nil
	})
	return nil
}

// constant reads the value of a --set: JSON, or else text. Text that was probably meant as something
// else is refused, since it would go into every document.
func constant(path, written string, nativeTypes bool) (bsoncore.Value, error) {
	data, kind, err := extjson.NewDecoder(&document.Values{Native: nativeTypes}).AppendValue(nil, []byte(written))
	switch {
	case err == nil:
		return bsoncore.Value{Type: kind, Data: data}, nil
	case source.HasDate(written) || strings.Contains(written, source.IndexToken):
		err = errors.New("{date} and {index} are not replaced in a value, so write the day or the number itself")
	case !strings.HasPrefix(written, "{"):
		return document.String(written), nil
	}
	quoted := path + "=" + extjson.Show(document.String(written))
	forShell := strings.ReplaceAll(quoted, "'", `'\''`)
	return bsoncore.Value{}, fmt.Errorf("--set %s: %w; to store this very text, write it as a JSON string: --set '%s'",
		path, err, forShell)
}
