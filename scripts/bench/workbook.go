package main

import (
	"archive/zip"
	"bufio"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/docload/docload/internal/sample"
)

var workbookFrame = map[string]string{
	"[Content_Types].xml": `<Types/>`,
	"_rels/.rels":         `<Relationships><Relationship Id="1" Type="officeDocument" Target="xl/workbook.xml"/></Relationships>`,
	"xl/workbook.xml":     `<workbook><sheets><sheet name="Pets" r:id="1"/></sheets></workbook>`,
	"xl/_rels/workbook.xml.rels": `<Relationships><Relationship Id="1" Type="worksheet" Target="sheet.xml"/>` +
		`<Relationship Id="2" Type="sharedStrings" Target="strings.xml"/></Relationships>`,
}

// petsWorkbook has the rows of petsCSV, with each text stored once, as Excel does it.
func petsWorkbook(count int) input {
	return input{"pets.xlsx", func(path string) error {
		file := must(os.Create(path))
		archive := zip.NewWriter(file)
		archive.RegisterCompressor(zip.Deflate, func(to io.Writer) (io.WriteCloser, error) {
			return flate.NewWriter(to, flate.DefaultCompression)
		})
		for name, text := range workbookFrame {
			must(io.WriteString(must(archive.Create(name)), text))
		}
		out := bufio.NewWriter(must(archive.Create("xl/sheet.xml")))
		texts := writeSheet(out, count)
		check(out.Flush())
		out.Reset(must(archive.Create("xl/strings.xml")))
		must(out.WriteString("<sst>"))
		for _, text := range texts {
			must(out.WriteString("<si><t>" + text + "</t></si>"))
		}
		must(out.WriteString("</sst>"))
		return cmp.Or(out.Flush(), archive.Close(), file.Close())
	}}
}

// writeSheet returns the texts that its cells refer to.
func writeSheet(out *bufio.Writer, count int) (texts []string) {
	places := map[string]int{}
	must(out.WriteString("<worksheet><sheetData>"))
	for row, line := 1, sample.CSVHeader; row <= count+1; row, line = row+1, sample.NewPet(row).CSV() {
		must(fmt.Fprintf(out, `<row r="%d">`, row))
		for column, cell := range must(csv.NewReader(strings.NewReader(line)).Read()) {
			kind := ""
			if _, err := strconv.ParseFloat(cell, 64); err != nil {
				if _, isKnown := places[cell]; !isKnown {
					places[cell] = len(texts)
					texts = append(texts, cell)
				}
				kind = ` t="s"`
				cell = strconv.Itoa(places[cell])
			}
			must(fmt.Fprintf(out, `<c r="%c%d"%s><v>%s</v></c>`, 'A'+column, row, kind, cell))
		}
		must(out.WriteString("</row>"))
	}
	must(out.WriteString("</sheetData></worksheet>"))
	return texts
}
