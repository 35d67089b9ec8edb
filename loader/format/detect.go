package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

var notText = []struct {
	at            int
	magic, remedy string
}{
	{257, "ustar", "a tar archive; unpack it, or pipe it through tar -xO"},
	{0, "PAR1\x15", "a Parquet file; leave --format out"},
	{0, "Obj\x01", "an Avro file; convert it to NDJSON or CSV"},
	{0, "\xd0\xcf\x11\xe0",
		"an Office document in the old format, or one with a password; save it as xlsx without one, or as CSV"},
	{0, "PK\x03\x04", "a zip archive or xlsx workbook; leave --format out"},
	{0, "%PDF-", "a PDF; export its data as CSV"},
	{0, "SQLite format 3\x00", "an SQLite database; export its tables as CSV"},
	{0, "7z\xbc\xaf", "a 7z archive; unpack it"},
	{0, "\x04\x22\x4d\x18", "compressed with lz4; pipe it through lz4 -dc"},
	{0, "\x1f\x8b", "compressed twice; pipe it through gzip -dc"},
}

func detect(w *window, options setup) (string, error) {
	extension := options.extension
	if extension == "tab" {
		extension = "tsv"
	}
	if options.Format == "ndjson" {
		return options.Format, nil
	}
	for len(bytes.TrimLeft(w.data, spaces)) == 0 && len(w.data) < 1<<16 && w.more() {
	}
	for _, kind := range notText {
		if len(w.data) > kind.at && bytes.HasPrefix(w.data[kind.at:], []byte(kind.magic)) &&
			(kind.at == 0 || w.data[kind.at-1] == 0) {
			return "", fmt.Errorf("the file is not text but %s", kind.remedy)
		}
	}
	if head := w.data[:min(len(w.data), 64)]; bytes.Count(head, []byte{0}) > 1 {
		return "", errors.New("the file is not text; " +
			"if it is UTF-16 with no byte order mark, give --encoding utf-16le, and if it is a mongodump, leave --format out")
	}
	text := bytes.TrimLeft(w.data, spaces)
	startsWith := func(prefix string) bool {
		return len(text) >= len(prefix) && strings.EqualFold(string(text[:len(prefix)]), prefix)
	}
	_, named := formats[extension]
	isTable := extension == "csv" || extension == "tsv"
	switch {
	case options.Format != "":
		return options.Format, nil
	case startsWith("<html"), startsWith("<!doctype html"):
		return "", errors.New("the file is a web page, perhaps a server's error message; fetch it again")
	case startsWith("<?xml") && named && extension != "xml":
		return "", fmt.Errorf("the file is named .%s but holds XML, perhaps a server's error message; "+
			"fetch it again, or give --format xml", extension)
	case len(text) == 0, startsWith(`{"`), startsWith("[{"), !isTable && (text[0] == '{' || text[0] == '['):
		return "json", nil
	case !isTable && text[0] == '/' && isCommentedJSON(w):
		return "json", nil
	case named:
		return extension, nil
	case text[0] == '<':
		return "xml", nil
	case len(options.Fields) > 0, options.Delimiter != "", looksLikeTable(w, options):
		return "csv", nil
	}
	return "", w.failure(errors.New("neither its name nor its content tells the file's format; give --format, or leave the file out"))
}

// isCommentedJSON reports whether a bracket follows the comments at a text's start.
func isCommentedJSON(w *window) bool {
	w.has(surveyBytes)
	first := newJSONReader(&window{data: w.data, newline: '\n', err: io.EOF}, setup{}).firstByte()
	return first == '{' || first == '['
}
