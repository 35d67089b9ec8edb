package format_test

import (
	"archive/zip"
	"bytes"
	"hash/crc64"
	"io"
	"slices"
	"testing"

	writer "github.com/parquet-go/parquet-go"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/format/mongodump"
	"github.com/docload/docload/loader/format/parquet"
	"github.com/docload/docload/loader/format/xlsx"
)

type content struct {
	*bytes.Reader
	*testing.T
}

func (c content) RandomAccess() (*io.SectionReader, error) {
	return io.NewSectionReader(c, 0, c.Size()), nil
}

func (c content) Head() []byte {
	head := make([]byte, format.HeadBytes)
	n, _ := c.ReadAt(head, 0)
	return head[:n]
}

func (c content) OnClose(tidy func()) { c.Cleanup(tidy) }

// readBinary checks that each record is a valid document or can be saved, and returns how many were documents.
func readBinary(t *testing.T, kind format.Binary, file []byte) (documents int) {
	reader, err := kind.Open(content{bytes.NewReader(file), t}, format.Options{}, format.Hints{Part: format.Part{All: true}})
	const enough = 10_000
	for count := 0; err == nil && count < enough; count++ {
		var record format.Record
		if record, err = reader.Next(); err != nil || record.Text == nil {
			continue
		}
		if saved := reader.Layout().AsSaved(record.Text, nil); bytes.ContainsRune(saved, '\n') {
			t.Fatalf("the reject %q is not one line", saved)
		}
		if record.Err != nil {
			continue
		}
		if doc, err := reader.Decode(nil, record.Text, format.NewScratch(&document.Values{})); err == nil {
			if documents++; bson.Raw(doc).Validate() != nil || document.Validate(doc) != nil {
				t.Fatalf("%x is no document", doc)
			}
		}
	}
	return documents
}

// fuzzBinary starts from a seed of two records.
func fuzzBinary(f *testing.F, kind format.Binary, seed []byte, wrap func([]byte) []byte) {
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if documents := readBinary(t, kind, wrap(data)); documents != 2 && bytes.Equal(data, seed) {
			t.Fatalf("the seed has %d documents", documents)
		}
	})
}

func FuzzParquet(f *testing.F) {
	type row struct {
		Name  string           `parquet:"name,dict,snappy"`
		Count *int64           `parquet:"count,optional"`
		Grid  [][]int32        `parquet:"grid,list"`
		By    map[string]int64 `parquet:"by"`
	}
	var seed bytes.Buffer
	if err := writer.Write(&seed, []row{{Name: "a", Grid: [][]int32{{1}, {}}}, {Count: new(int64(2)), By: map[string]int64{"k": 1}}}); err != nil {
		f.Fatal(err)
	}
	fuzzBinary(f, parquet.Format, seed.Bytes(), bytes.Clone)
}

func marshal(fields bson.M) []byte {
	doc, _ := bson.Marshal(fields)
	return doc
}

var twoDocuments = slices.Concat(
	marshal(bson.M{"a": bson.A{"x", 1.5, bson.Regex{Pattern: "a"}, bson.Binary{Subtype: 2, Data: []byte{1}}}}),
	marshal(bson.M{"b": bson.CodeWithScope{Code: "f", Scope: bson.M{"n": nil}}}))

func FuzzBSON(f *testing.F) { fuzzBinary(f, mongodump.BSON, twoDocuments, bytes.Clone) }

func FuzzArchive(f *testing.F) {
	end, sum := []byte{0xff, 0xff, 0xff, 0xff}, int64(crc64.Checksum(twoDocuments, crc64.MakeTable(crc64.ECMA)))
	fuzzBinary(f, mongodump.Archive, slices.Concat(
		[]byte{0x6d, 0xe2, 0x99, 0x81}, marshal(bson.M{"version": "0.1"}), marshal(bson.M{"db": "d", "collection": "c", "metadata": `{"indexes":[]}`}), end,
		marshal(bson.M{"db": "d", "collection": "c", "EOF": false}), twoDocuments, end,
		marshal(bson.M{"db": "d", "collection": "c", "EOF": true, "CRC": sum}), end), bytes.Clone)
}

// FuzzWorkbook takes the members' texts, parted by zeros, so that the archive's checksums hold.
func FuzzWorkbook(f *testing.F) {
	const seed = `<sheetData><row r="1"><c r="B1" t="s"><v>0</v></c></row><row><c r="B2" s="0"><f>1</f><v>45000.5</v></c></row>` +
		`<row><c r="B3" t="inlineStr"><is><r><t><![CDATA[a]]>_x000A_&amp;</t></r></is></c></row></sheetData>` +
		"\x00<sst><si><t>name</t></si></sst>" +
		"\x00<numFmts><numFmt numFmtId='164' formatCode='yy h'/></numFmts><cellXfs><xf numFmtId='164'/></cellXfs>" +
		"\x00<workbookPr date1904='1'/><sheet name='a' r:id='1'/>" +
		"\x00<Relationship Id='1' Type='worksheet' Target='sheet.xml'/><Relationship Type='sharedStrings' Target='strings.xml'/><Relationship Type='styles' Target='styles.xml'/>" +
		"\x00<Relationship Type='officeDocument' Target='xl/book.xml'/>\x00"
	names := []string{"xl/sheet.xml", "xl/strings.xml", "xl/styles.xml", "xl/book.xml", "xl/_rels/book.xml.rels", "_rels/.rels", "[Content_Types].xml"}
	fuzzBinary(f, xlsx.Format, []byte(seed), func(data []byte) []byte {
		var file bytes.Buffer
		archive := zip.NewWriter(&file)
		for i, text := range bytes.SplitN(data, []byte{0}, len(names)) {
			member, _ := archive.CreateHeader(&zip.FileHeader{Name: names[i]})
			_, _ = member.Write(text)
		}
		_ = archive.Close()
		return file.Bytes()
	})
}
