package remote

import (
	"errors"
	"maps"
	"net"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/jlaffaye/ftp"

	"github.com/docload/docload/loader/source"
)

// recorder keeps what is written to it between start and stop.
type recorder struct{ text *strings.Builder }

func (r *recorder) Write(p []byte) (int, error) {
	if r.text != nil {
		r.text.Write(p)
	}
	return len(p), nil
}

func (r *recorder) start() { r.text = &strings.Builder{} }

func (r *recorder) stop() string {
	text := r.text.String()
	r.text = nil
	return text
}

type recordedConn struct {
	net.Conn
	recorder *recorder
}

func (c recordedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	_, _ = c.recorder.Write(p[:n])
	return n, err
}

// vsftpd and Pure-FTPd report success for a listing that is not whole, and confess only in the text.
var saysIncomplete = regexp.MustCompile(`(?im)^226.*(failed to open|truncated).*$`)

// fetchLines runs a command that lists, and returns the lines as the server sent them.
func (c *ftpClient) fetchLines(command func() error) ([]string, error) {
	c.traffic.start()
	c.data.start()
	err := command()
	traffic := c.traffic.stop()
	data := c.data.stop()
	if err != nil {
		return nil, err
	}
	if confession := saysIncomplete.FindString(strings.Replace(traffic, data, "", 1)); confession != "" {
		return nil, final("the server did not list the whole folder%s; "+
			"check its rights and the server's limits, or name the files", quoted(confession))
	}
	return strings.FieldsFunc(data, func(r rune) bool { return r == '\r' || r == '\n' }), nil
}

// list returns every entry of a folder, or fails.
func (c *ftpClient) list(dir string) ([]source.Info, error) {
	err := c.ChangeDir(dir) // so that no server expands its name
	if isRefusal(err) {     // servers differ on the code for an absent folder
		return nil, unavailable(err)
	}
	if err != nil {
		return nil, ftpError(err)
	}
	var parsed []*ftp.Entry
	lines, err := c.fetchLines(func() (err error) {
		parsed, err = c.List("")
		return err
	})
	if err != nil && !isEmptyFolder(err) {
		return nil, listingError(err)
	}
	folder := readLIST(lines, parsed)
	if c.IsTimePreciseInList() { // which is how the library says that it sent MLSD
		folder = readMLSD(lines)
	}
	if len(folder.lines) > 0 && len(folder.isDir) == len(folder.lines) {
		return folder.entries(dir), nil
	}
	names, err := c.names("")
	if err != nil && !isRefusal(err) { // without them, each line must have been parsed
		return nil, listingError(err)
	}
	if line, ok := folder.complete(names); !ok {
		return nil, final("the listing has a line that names no known file%s; name the files instead of their folder",
			quoted(line))
	}
	if len(folder.isDir) == 0 && !c.IsTimePreciseInList() {
		return nil, c.checkEmpty()
	}
	return folder.entries(dir), nil
}

// names asks for the bare names. They need no parsing, but some servers leave the folders out.
func (c *ftpClient) names(options string) ([]string, error) {
	return c.fetchLines(func() error {
		_, err := c.NameList(options)
		return err
	})
}

// checkEmpty tells an empty folder from one that ProFTPD may not read, which it lists alike. Only the
// first has the entry ".", and the parent shows whether the server lists that entry at all.
func (c *ftpClient) checkEmpty() error {
	here, err := c.names("-a")
	if err == nil && len(here) == 0 {
		err = c.ChangeDirToParent()
	}
	var above []string
	if err == nil && len(here) == 0 {
		above, err = c.names("-a")
	}
	switch {
	case slices.Contains(above, "."):
		return final("the server lists the folder as empty because it may not read it; check its rights, or name the files")
	case isRefusal(err) || errors.Is(err, source.ErrFinal): // a server need not know the option, nor list the parent
		return nil
	}
	return ftpError(err)
}

// isEmptyFolder says that a listing was refused as "no files found".
func isEmptyFolder(err error) bool { return isRefusal(err) && saysAbsent.MatchString(err.Error()) }

// listingError never says that the folder is absent, as it has been entered.
func listingError(err error) error {
	if replyCode(err) >= 500 || isRefusal(err) && isForbidden(err) {
		return final("the server refused to list the folder: %w", err)
	}
	return ftpError(err)
}

// ftpFolder is a listing, with the names that are known to be in it.
type ftpFolder struct {
	lines []string
	isDir map[string]bool // by name; false where only a stat can tell
}

// Pipes, sockets and devices hold no records.
var specialFile = regexp.MustCompile(`^[pscb]([-r][-w][-xsStT]){3}`)

// readLIST takes the library's reading of lines that are meant for people, and so have no fixed form.
func readLIST(lines []string, parsed []*ftp.Entry) ftpFolder {
	folder := ftpFolder{lines: lines, isDir: map[string]bool{}}
	for _, entry := range parsed {
		folder.isDir[path.Base(entry.Name)] = entry.Type == ftp.EntryTypeFolder
	}
	return folder
}

// readMLSD reads lines of the form "fact=value;fact=value; name". Only the type matters here, so no
// other fact can spoil a line.
func readMLSD(lines []string) ftpFolder {
	folder := ftpFolder{isDir: map[string]bool{}}
	for _, line := range lines {
		facts, name, _ := strings.Cut(line, " ")
		if before, after, ok := strings.Cut(line, "; "); ok && facts != "" { // a fact may hold a space, as a group's name does
			facts, name = before, after
		}
		has := func(fact string) bool { return slices.Contains(strings.Split(strings.ToLower(facts), ";"), fact) }
		if has("type=cdir") || has("type=pdir") { // the folder itself and its parent, under any name
			continue
		}
		folder.lines = append(folder.lines, line)
		if name != "" && (facts == "" || strings.Contains(facts, "=")) {
			folder.isDir[path.Base(name)] = has("type=dir")
		}
	}
	return folder
}

var (
	totalLine  = regexp.MustCompile(`^\S+ [0-9][0-9.,]*[A-Za-z]?$`) // "total 12", in any language
	folderLine = regexp.MustCompile(`^d[-r][-w]|\s<DIR>\s`)
)

// complete adds the bare names, and checks that each line has a name of its own. If not, it returns the line.
func (f ftpFolder) complete(names []string) (unknown string, ok bool) {
	unclaimed := map[string]bool{".": true, "..": true}
	for _, name := range names {
		name = path.Base(name)
		if _, known := f.isDir[name]; !known {
			f.isDir[name] = false
		}
	}
	for name := range f.isDir {
		unclaimed[name] = true
	}
	for i, line := range f.lines {
		if i == 0 && totalLine.MatchString(line) {
			continue
		}
		name := nameIn(line, unclaimed)
		delete(unclaimed, name)
		switch {
		case specialFile.MatchString(line):
			delete(f.isDir, name)
		case name == "":
			return line, false
		case folderLine.MatchString(line):
			f.isDir[name] = true
		}
	}
	return "", true
}

// nameIn returns the longest of the names that ends a line, or stands before a link's arrow.
func nameIn(line string, names map[string]bool) string {
	if strings.HasPrefix(line, "l") {
		line, _, _ = strings.Cut(line, " -> ")
	}
	for !names[line] {
		space := strings.IndexAny(line, " \t")
		if space < 0 {
			return ""
		}
		line = line[space+1:]
	}
	return line
}

func (f ftpFolder) entries(dir string) (entries []source.Info) {
	for _, name := range slices.Sorted(maps.Keys(f.isDir)) {
		if name != "." && name != ".." && name != "/" {
			entries = append(entries, source.Info{Path: path.Join(dir, name), IsDir: f.isDir[name], NeedsStat: !f.isDir[name]})
		}
	}
	return entries
}
