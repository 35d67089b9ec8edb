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
	"sync"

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

var paperwork = regexp.MustCompile(`(?i)^(readme|licen[cs]e|copying|notice)(\.(txt|md|pdf|html))?$`)

// members returns the files in an archive, each named archive/member.
func (l *Listing) members(ctx context.Context, p *place, m match, archive File) ([]*File, error) {
	content := &randomAccess{open: func(offset int64) *transfer { return p.open(ctx, m.Info, offset) }, pool: &l.idle}
	directory, err := zip.NewReader(content, m.Size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // nothing is unpacked, so any name is harmless
		return nil, fmt.Errorf("%s: the zip archive is cut or corrupt (%w); fetch it again", archive.Name, err)
	}
	directory.RegisterDecompressor(zip.Deflate, flate.NewReader)
	var files []*File
	named := map[string]bool{}
	for _, member := range directory.File {
		const encrypted = 1
		switch hidden := strings.HasPrefix(path.Base(member.Name), ".") || strings.HasPrefix(member.Name, "__MACOSX/"); {
		case member.Name == "[Content_Types].xml" || member.Name == "mimetype":
			return nil, fmt.Errorf("%w: %s is a spreadsheet or office document (xlsx, ods), not text; save it as CSV", ErrNoFiles, archive.Name)
		case hidden || member.FileInfo().IsDir() || paperwork.MatchString(path.Base(member.Name)):
			continue
		case member.Flags&encrypted != 0 || named[member.Name]:
			return nil, fmt.Errorf("%w: %s: %s is encrypted or there twice; unpack the archive first", ErrNoFiles, archive.Name, member.Name)
		}
		named[member.Name] = true
		file := archive
		file.Name, file.Identity = archive.Name+"/"+member.Name, archive.Identity+"/"+member.Name
		if archive.Alias != "" {
			file.Alias = archive.Alias + "/" + member.Name
		}
		file.Index, file.Size = cmp.Or(m.index, LastNumber(member.Name), archive.Index), int64(member.UncompressedSize64)
		file.Open = func(context.Context) (io.ReadCloser, error) { return member.Open() }
		files = append(files, &file)
	}
	return files, nil
}

// randomAccess reads a file at any offset. Members are read from start to end, so it leaves each
// transfer open for the read that follows on.
type randomAccess struct {
	open func(offset int64) *transfer
	pool *transferPool
}

func (r *randomAccess) ReadAt(p []byte, offset int64) (int, error) {
	t := r.pool.take(r, offset)
	if t == nil {
		t = r.open(offset)
	}
	defer r.pool.put(r, t)
	n, err := io.ReadFull(t, p)
	if errors.Is(err, io.ErrUnexpectedEOF) && t.ended {
		err = io.EOF
	}
	return n, err
}

type idleTransfer struct {
	*transfer
	owner *randomAccess
}

// transferPool holds the idle transfers of all archives, and closes the oldest.
type transferPool struct {
	mu   sync.Mutex
	idle []idleTransfer
}

func (p *transferPool) take(owner *randomAccess, offset int64) *transfer {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, t := range p.idle {
		if t.owner == owner && t.offset == offset {
			p.idle = slices.Delete(p.idle, i, i+1)
			return t.transfer
		}
	}
	return nil
}

func (p *transferPool) put(owner *randomAccess, t *transfer) {
	const mostIdle = 8
	p.mu.Lock()
	p.idle = append(p.idle, idleTransfer{transfer: t, owner: owner})
	p.mu.Unlock()
	p.trim(mostIdle)
}

func (p *transferPool) trim(keep int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > keep {
		_ = p.idle[0].Close() // it was abandoned in mid-file, which servers report as an error
		p.idle = p.idle[1:]
	}
}
