// Package xlsx reads the sheets of Excel workbooks. It streams one as a table of text, which package format
// reads as it does CSV; see format.OpenSheet.
package xlsx

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/format"
)

// Format is the wiring of this package.
var Format = format.Binary{
	Matches:          matches,
	Open:             open,
	Survey:           survey,
	Separate:         separate,
	FewestToSeparate: 8,
	Extension:        "xlsx",
}

func matches(head []byte, extension string) bool {
	const zipMagic = "PK\x03\x04"
	isCut := extension == "xlsx" && len(head) < len(zipMagic)
	return bytes.HasPrefix(head, []byte(zipMagic)) || string(head) == separatedMagic || isCut
}

// mostUnpacked bounds all of a workbook's parts together. The archive's reader holds each to its stated size.
const mostUnpacked = 4 << 30

type workbook struct {
	members map[string]*zip.File // by their names in lower case
	sheets  []sheet
	is1904  bool
	// isUncalculated says that its writer leaves the formulas to the reader. Some put 0 for each.
	isUncalculated bool
	// These name members, or are empty.
	strings, styles string
}

type sheet struct {
	name, member string
	isHidden     bool
}

func readWorkbook(content format.Content) (*workbook, error) {
	file, err := content.RandomAccess()
	if err != nil {
		return nil, err
	}
	return workbookIn(file)
}

func workbookIn(file *io.SectionReader) (*workbook, error) {
	archive, err := zip.NewReader(file, file.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // nothing is unpacked, so any name is harmless
		return nil, damaged(err)
	}
	archive.RegisterDecompressor(zip.Deflate, func(packed io.Reader) io.ReadCloser {
		return flate.NewReader(bufio.NewReaderSize(packed, 256<<10))
	})
	w := &workbook{members: map[string]*zip.File{}}
	var unpacked uint64
	for _, member := range archive.File {
		w.members[strings.ToLower(strings.ReplaceAll(member.Name, `\`, "/"))] = member
		unpacked += min(member.UncompressedSize64, mostUnpacked+1)
		if unpacked > mostUnpacked {
			return nil, fmt.Errorf("the workbook unpacks to more than %d GiB; save its data as CSV", mostUnpacked>>30)
		}
	}
	return w, w.readSheets()
}

func damaged(cause error) error {
	if _, isOfSystem := errors.AsType[*fs.PathError](cause); isOfSystem {
		return cause
	}
	return fmt.Errorf("the workbook is cut or damaged (%w); fetch it again", cause)
}

func (w *workbook) tokensOf(name string) (*format.XMLTokens, error) {
	member := w.members[strings.ToLower(name)]
	if member == nil {
		return nil, fmt.Errorf("it lacks %s", name)
	}
	content, err := member.Open() // closing it would only give memory back
	if err != nil {
		return nil, err
	}
	return format.NewXMLTokens(content)
}

// eachTag is for the members that describe the workbook, of which all is kept in memory.
func (w *workbook) eachTag(name string, visit func(*format.XMLTokens)) error {
	const mostTags = 2_000_000
	tokens, err := w.tokensOf(name)
	for count := 0; err == nil; count++ {
		if count == mostTags {
			return fmt.Errorf("%s has more than %d tags; save the data as CSV", name, mostTags)
		}
		if err = tokens.Next(); err == nil {
			visit(tokens)
		}
	}
	if err != io.EOF {
		return damaged(err)
	}
	return nil
}

// link leads from one member to another.
type link struct{ id, kind, member string }

func (w *workbook) linksOf(name string) (links []link, err error) {
	folder, base := path.Split(name)
	err = w.eachTag(folder+"_rels/"+base+".rels", func(tag *format.XMLTokens) {
		if !tag.Is("Relationship") {
			return
		}
		member, isAbsolute := strings.CutPrefix(tag.Attribute("Target"), "/")
		if !isAbsolute {
			member = path.Join(folder, member)
		}
		links = append(links, link{id: tag.Attribute("Id"), kind: path.Base(tag.Attribute("Type")), member: member})
	})
	return links, err
}

func memberOf(links []link, kind, id string) string {
	at := slices.IndexFunc(links, func(l link) bool { return l.kind == kind && (id == "" || l.id == id) })
	if at < 0 {
		return ""
	}
	return links[at].member
}

func (w *workbook) readSheets() error {
	if w.members["[content_types].xml"] == nil {
		return errors.New("the file is a zip archive, which is read only from a file of its own, named .zip if it is remote")
	}
	links, err := w.linksOf("")
	if err != nil {
		return err
	}
	main := memberOf(links, "officeDocument", "")
	if !strings.HasPrefix(main, "xl/") || path.Ext(main) != ".xml" {
		return errors.New("the file is an Office document, but no xlsx workbook; save it as one, or as CSV")
	}
	if links, err = w.linksOf(main); err != nil {
		return err
	}
	w.strings = memberOf(links, "sharedStrings", "")
	w.styles = memberOf(links, "styles", "")
	return w.eachTag(main, func(tag *format.XMLTokens) {
		isSet := func(name string) bool { return tag.Attribute(name) == "1" || tag.Attribute(name) == "true" }
		w.is1904 = w.is1904 || tag.Is("workbookPr") && isSet("date1904")
		w.isUncalculated = w.isUncalculated || tag.Is("calcPr") && isSet("fullCalcOnLoad")
		if !tag.Is("sheet") {
			return
		}
		if member := memberOf(links, "worksheet", tag.Attribute("id")); member != "" { // and not a chart
			w.sheets = append(w.sheets, sheet{
				name:     tag.Attribute("name"),
				member:   member,
				isHidden: strings.HasSuffix(tag.Attribute("state"), "idden"),
			})
		}
	})
}

func open(content format.Content, options format.Options, hints format.Hints) (format.Reader, error) {
	if string(content.Head()) == separatedMagic {
		return openSeparated(content, options, hints)
	}
	w, err := readWorkbook(content)
	if err != nil {
		return nil, err
	}
	shown, hidden, err := w.chosen(cmp.Or(hints.Part.Name, options.Sheet))
	switch {
	case err != nil:
		return nil, err
	case len(shown) == 0:
		return format.OpenSheet(strings.NewReader(""), "an empty workbook", options, hints)
	case len(shown) > 1 && !hints.Part.All:
		return nil, askWhichSheet(fmt.Sprintf("%d sheets have data",
			len(shown)), shown, usage.Choice{Flag: "--collection '{name}'", Effect: "load each under its own name"})
	}
	const textsInMemory = 4 << 20
	common, err := w.openCommon(textsInMemory)
	if err != nil {
		return nil, err
	}
	content.OnClose(common.strings.close)
	table, err := w.openTable(shown[0], common)
	if err != nil {
		return nil, err
	}
	reader, err := format.OpenSheet(table, describeSheet(shown[0].name), options, hints)
	if err == nil && len(shown) > 1 {
		reader.Layout().Notes = append(reader.Layout().Notes,
			fmt.Sprintf("this is the first of %d sheets; --sheet shows another", len(shown)))
	}
	if err == nil && hidden != nil {
		reader.Layout().Notes = append(reader.Layout().Notes, "left out: "+strings.Join(describeHidden(hidden), ", "))
	}
	return reader, err
}

func describeSheet(name string) string { return fmt.Sprintf("xlsx, sheet %q", name) }
