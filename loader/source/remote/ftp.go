package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/textproto"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/jlaffaye/ftp"

	"github.com/docload/docload/loader/source"
)

type ftpFiles struct{ sessions[*ftp.ServerConn] }

// dialFTP takes ftps:// for AUTH TLS, or for TLS from the first byte on port 990 or with ?tls=implicit.
func dialFTP(_ context.Context, server *url.URL) (source.FileSystem, error) {
	settings, err := settingsOf(server, "tls")
	if err != nil {
		return nil, err
	}
	secure, port := server.Scheme == "ftps", "21"
	implicit := settings.Get("tls") == "implicit" || server.Port() == "990" && settings.Get("tls") != "explicit"
	if !secure && settings.Has("tls") {
		return nil, final("ftp:// is not encrypted; write ftps://")
	}
	if implicit {
		port = "990"
	}
	user, password := login(server)
	f := &ftpFiles{}
	f.login = func(s *sockets) (*ftp.ServerConn, error) {
		// Servers want the data connection to resume the control connection's TLS session.
		security := &tls.Config{ServerName: server.Hostname(), ClientSessionCache: tls.NewLRUClientSessionCache(1)}
		var control net.Conn
		options := []ftp.DialOption{ftp.DialWithDialFunc(func(_, address string) (net.Conn, error) {
			isData := control != nil
			if isData { // only the port is the server's to choose
				host, _, _ := net.SplitHostPort(control.RemoteAddr().String())
				_, port, _ := net.SplitHostPort(address)
				address = net.JoinHostPort(host, port)
			}
			conn, err := s.dial(address)
			if control = cmp.Or(control, conn); err == nil && secure && (isData || implicit) {
				return tls.Client(conn, security), nil
			}
			return conn, err
		})}
		if secure && implicit {
			options = append(options, ftp.DialWithTLS(security))
		} else if secure {
			options = append(options, ftp.DialWithExplicitTLS(security))
		}
		client, err := ftp.Dial(net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), port)), options...)
		if reply, ok := errors.AsType[*textproto.Error](err); ok && secure && reply.Code >= 500 {
			return nil, final("the server refused to encrypt (%w); if it has no TLS, only ftp:// works", err)
		}
		if err == nil {
			err = client.Login(cmp.Or(user, "anonymous"), cmp.Or(password, "anonymous"))
		}
		if err = ftpError(err); !errors.Is(err, fs.ErrNotExist) {
			return client, err
		}
		if implicit && client != nil {
			return client, nil // it refuses to be told to encrypt the data, as it always does
		}
		return nil, final("the server refused the login: %v", err)
	}
	return f, nil
}

func ftpError(err error) error {
	reply, ok := errors.AsType[*textproto.Error](err)
	switch {
	case !ok || reply.Code < 500:
		return networkError(err)
	case reply.Code == ftp.StatusFileUnavailable:
		return classified{error: err, class: fs.ErrNotExist}
	case reply.Code == ftp.StatusNotLoggedIn:
		return final("the server refused the login (%w); give USER:PASSWORD@ in the address or in ~/.netrc", err)
	}
	return final("%w", err)
}

// ftpStat asks for each part by itself, as the times in a listing may be only to the minute.
func ftpStat(client *ftp.ServerConn, name string) (source.Info, error) {
	if strings.ContainsAny(name, "\r\n") {
		return source.Info{}, final("a name with a line break cannot be sent to an FTP server")
	}
	size, err := client.FileSize(name)
	reply, refused := errors.AsType[*textproto.Error](err)
	switch {
	case err != nil && !refused:
		return source.Info{}, err
	case client.ChangeDir(name) == nil: // some servers give a folder a size
		return source.Info{Path: name, IsDir: true}, nil
	case refused && (reply.Code == ftp.StatusBadCommand || reply.Code == ftp.StatusNotImplemented):
		return source.Info{Path: name, Size: -1}, nil
	case refused && reply.Code != ftp.StatusNotAvailable: // servers differ on the code for an absent file
		return source.Info{}, classified{error: err, class: fs.ErrNotExist}
	case refused:
		return source.Info{}, err
	}
	var modified time.Time
	if client.IsGetTimeSupported() {
		modified, err = client.GetTime(name)
	}
	return source.Info{Path: name, Size: size, Stamp: stampByTime(size, modified)}, ftpError(err)
}

func (f *ftpFiles) Stat(ctx context.Context, name string) (info source.Info, err error) {
	err = f.use(ctx, func(client *ftp.ServerConn) (err error) {
		info, err = ftpStat(client, name)
		return err
	})
	return info, err
}

func (f *ftpFiles) List(ctx context.Context, dir, _, _ string) (page source.Page, err error) {
	err = f.use(ctx, func(client *ftp.ServerConn) error {
		if _, err := ftpStat(client, dir); err != nil { // which also enters it, so that no server expands its name
			return err
		}
		entries, err := client.List("")
		for _, entry := range entries {
			if name := path.Base(entry.Name); name != "." && name != ".." && name != "/" {
				page.Entries = append(page.Entries, source.Info{Path: path.Join(dir, name), IsDir: entry.Type == ftp.EntryTypeFolder, NeedsStat: entry.Type != ftp.EntryTypeFolder})
			}
		}
		return ftpError(err)
	})
	return page, err
}

func (f *ftpFiles) Open(ctx context.Context, file source.Info, offset int64) (io.ReadCloser, int64, error) {
	content, err := f.stream(ctx, func(client *ftp.ServerConn) (io.ReadCloser, error) {
		content, err := client.RetrFrom(file.Path, uint64(offset))
		if reply, ok := errors.AsType[*textproto.Error](err); ok && offset > 0 && reply.Code >= 500 { // it cannot seek
			offset = 0
			content, err = client.Retr(file.Path)
		}
		return content, ftpError(err)
	})
	return content, offset, err
}
