package format

import (
	"regexp"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/source"
)

// folderReader adds the fields of key=value folders to the records that lack them.
type folderReader struct {
	Reader
	fields []byte // a document
}

// isNullFolder reports whether a folder has the records without a value, as Spark or DuckDB names it.
func isNullFolder(value string) bool { return value == "__HIVE_DEFAULT_PARTITION__" || value == "NULL" }

// folderInteger allows the one leading zero of a month, a day or an hour. More are a code's.
var folderInteger = regexp.MustCompile(`^(0?[0-9]|-?[1-9][0-9]{0,17})$`)

func withFolderFields(reader Reader, name string, hints Hints) (Reader, error) {
	partitions := source.PartitionsOf(name)
	if len(partitions) == 0 {
		return reader, nil
	}
	inferred := map[string]string{}
	for _, p := range partitions {
		switch {
		case isNullFolder(p.Value) || hints.isUninferred(p.Key):
		case folderInteger.MatchString(p.Value):
			inferred[p.Key] = typeInt
		default:
			inferred[p.Key] = typeString
		}
	}
	agreed, err := hints.agree(inferred)
	fields, start := document.Open(nil)
	for _, p := range partitions {
		value := document.String(p.Value)
		switch {
		case isNullFolder(p.Value):
			value = bsoncore.Value{Type: bsoncore.TypeNull}
		case inferred[p.Key] == typeInt && agreed[p.Key] != typeString:
			n, _ := strconv.ParseInt(p.Value, 10, 64)
			value.Data, value.Type = document.AppendInt(nil, n)
		}
		fields = document.AppendField(fields, []byte(p.Key), value)
		if layout := reader.Layout(); !slices.Contains(layout.Columns, p.Key) {
			layout.Types = append(layout.Types, p.Key+": from the folder "+p.Folder)
		}
	}
	reader.Layout().addToFingerprint("%q", fields)
	return folderReader{Reader: reader, fields: document.Close(fields, start)}, err
}

func (r folderReader) Decode(dst, text []byte, scratch *Scratch) ([]byte, error) {
	start := len(dst)
	dst, err := r.Reader.Decode(dst, text, scratch)
	if err != nil {
		return dst, err
	}
	for field := range document.Fields(r.fields) {
		if _, has := document.Get(dst[start:], string(field.Name)); !has {
			dst = document.Close(append(dst[:len(dst)-1], field.Raw...), start)
		}
	}
	return dst, nil
}
