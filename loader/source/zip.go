package source

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"
)

// isZip goes by content for a local file. For a remote one that would cost a request, so it goes by name.
func (p *place) isZip(file Info) bool {
	if !p.isLocal() {
		return strings.EqualFold(path.Ext(file.Path), ".zip") && file.Size > 0
	}
	content, err := os.Open(file.Path)
	if err != nil {
		return false // reading it will say why
	}
	defer content.Close()
	var magic [4]byte
	_, _ = io.ReadFull(content, magic[:])
	return string(magic[:]) == "PK\x03\x04" || string(magic[:]) == "PK\x05\x06"
}

var intoArchive = regexp.MustCompile(`(?is)^(.*?\.zip)/(.+)$`)

// findArchives returns the archives that a pattern leads into. It returns none if there is a doubt, as a
// folder may have such a name too, and the search for the whole pattern then finds it or says what is wrong.
func findArchives(ctx context.Context, p *place, pattern string, options *Options) []match {
	parts := intoArchive.FindStringSubmatch(pattern)
	if parts == nil {
		return nil
	}
	s := search{place: p, options: options, keepsFolders: true}
	if s.run(ctx, parts[1]) != nil || slices.ContainsFunc(s.found, func(m match) bool { return m.IsDir }) {
		return nil
	}
	for i := range s.found {
		s.found[i].members = strings.TrimSuffix(parts[2], "/")
	}
	return s.found
}

var licence = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)(\.(txt|md|pdf|html))?$`)

// isData reports whether a member is loaded without being named in full.
func isData(member string) bool {
	return !slices.ContainsFunc(strings.Split(member, "/"), isMarker) &&
		!strings.HasPrefix(path.Base(member), ".") && !licence.MatchString(path.Base(member))
}

// members returns the files in an archive, each named archive/member.
func (l *Listing) members(ctx context.Context, p *place, m match, itself foundFile) ([]foundFile, error) {
	archive := *itself.File
	content := &randomAccess{open: func(offset int64) *transfer { return p.open(ctx, m.Info, offset) }, pool: &l.idle}
	directory, err := zip.NewReader(content, m.Size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // nothing is unpacked, so any name is harmless
		return nil, fmt.Errorf("%s: the zip archive is cut or corrupt (%w); fetch it again", archive.Name, err)
	}
	if slices.ContainsFunc(directory.File, func(member *zip.File) bool { return member.Name == "[Content_Types].xml" }) {
		return []foundFile{itself}, nil // an Office document is one file, which its format reads or refuses
	}
	directory.RegisterDecompressor(zip.Deflate, flate.NewReader)
	pattern, err := compilePattern(cmp.Or(m.members, "**/*"))
	if err != nil {
		return nil, err
	}
	var files []foundFile
	named := map[string]bool{}
	for _, member := range directory.File {
		const encrypted = 1
		at := pattern.FindStringSubmatchIndex(member.Name)
		switch isNamed := member.Name == m.members; {
		case member.Name == "mimetype":
			return nil, fmt.Errorf("%w: %s is an OpenDocument file; save it as xlsx or CSV", ErrNoFiles, archive.Name)
		case member.FileInfo().IsDir(), !isNamed && (at == nil || !isData(member.Name)):
			continue
		case member.Flags&encrypted != 0 || named[member.Name]:
			return nil, fmt.Errorf("%w: %s: %s is encrypted or there twice; unpack the archive first",
				ErrNoFiles, archive.Name, member.Name)
		}
		named[member.Name] = true
		file := archive
		file.ReadAt = nil
		file.Name = archive.Name + "/" + member.Name
		file.Identity = archive.Identity + "/" + member.Name
		if archive.Alias != "" {
			file.Alias = archive.Alias + "/" + member.Name
		}
		file.Index = cmp.Or(m.index, LastNumber(member.Name), archive.Index)
		file.Size = int64(member.UncompressedSize64)
		file.Open = func(context.Context) (io.ReadCloser, error) { return member.Open() }
		found := foundFile{File: &file}
		switch {
		case m.index != nil:
			found.series = m.series
		case len(at) > 2:
			file.Index = parseIndex(member.Name[at[2]:at[3]])
			found.series = m.Path + "/" + member.Name[:at[2]] + IndexToken + member.Name[at[3]:]
		}
		files = append(files, found)
	}
	return files, nil
}
