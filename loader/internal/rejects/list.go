package rejects

import (
	"bufio"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"strings"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/history"
)

const listExtension = ".reasons"

// IsList reports whether a file's name is that of a list of reasons, which holds no records.
func IsList(name string) bool { return strings.HasSuffix(name, listExtension) }

// HasList reports whether a local file is one of rejects.
func HasList(name string) bool {
	_, err := os.Stat(name + listExtension)
	return err == nil
}

// Link leads from a reject to the delivery that had it.
type Link struct {
	Delivery int64  `json:"delivery"`
	IDBase   string `json:"id_base"` // tells it from the delivery with that number in another history
	Content  int64  `json:"content"` // see ledger.Delivery
	Run      int64  `json:"run"`
}

// LinkBase returns a base as a Link has it.
func LinkBase(base idbase.Base) string { return hex.EncodeToString(base[:]) }

type listLine struct {
	File string `json:"file"`
	history.Reject
	Record     int64  `json:"record"`
	Hash       string `json:"hash"`
	Day        string `json:"day,omitempty"`
	Collection string `json:"collection,omitempty"`
	Quoting    string `json:"quoting,omitempty"` // see format.Layout
	Original   Link   `json:"original,omitzero"`
	IsUnsaved  bool   `json:"unsaved,omitempty"` // the record was too long to keep
	IsPart     bool   `json:"part,omitempty"`
}

func newListLine(origin Origin, reject Reject, hash string) listLine {
	_, isPart := errors.AsType[*format.PartError](reject.Cause)
	return listLine{
		File:       origin.Name,
		Reject:     reject.Reject,
		Record:     reject.Record,
		Hash:       hash,
		Day:        origin.Day,
		Collection: origin.Collection,
		Quoting:    origin.Layout.Quoting,
		Original:   origin.Link,
		IsUnsaved:  reject.Data == nil,
		IsPart:     isPart,
	}
}

// readList passes over a last line that a crash has cut.
func readList(path string, visit func(listLine)) error {
	list, err := os.Open(path)
	if err != nil {
		return err
	}
	defer list.Close()
	for lines := json.NewDecoder(bufio.NewReader(list)); ; {
		var line listLine
		if lines.Decode(&line) != nil {
			return nil
		}
		visit(line)
	}
}

// ReadList returns the delivery that a file of rejects came from, and the numbers that its records had
// there. It returns no numbers if the history did not know the file.
func ReadList(name string) (original Link, records []int64, err error) {
	err = readList(name+listExtension, func(line listLine) {
		if line.Original != (Link{}) && !line.IsUnsaved {
			original = line.Original
			records = append(records, line.Record)
		}
	})
	return original, records, err
}

// Provenance is what the list of a file of rejects says of where its records came from.
type Provenance struct {
	File, Day, Collection string
	Quoting               string // see format.Layout
	Lines, Records        []int64
	HasParts              bool // see format.PartError
}

// ReadProvenance says nothing if the list cannot be read.
func ReadProvenance(name string) (from Provenance) {
	_ = readList(name+listExtension, func(line listLine) {
		if from.File == "" {
			from.File = line.File
			from.Day = line.Day
			from.Collection = line.Collection
			from.Quoting = line.Quoting
		}
		if line.File == from.File && !line.IsUnsaved { // later loads of the rejects themselves add lines too
			from.Lines = append(from.Lines, line.Line)
			from.Records = append(from.Records, line.Record)
		}
		from.HasParts = from.HasParts || line.IsPart
	})
	return from
}
