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
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/jlaffaye/ftp"

	"github.com/docload/docload/loader/source"
)

type ftpFiles struct{ sessions[*ftpClient] }

type ftpClient struct {
	*ftp.ServerConn
	// The library drops the lines of a listing that it cannot parse, and the text of a reply that is no error.
	traffic recorder // commands, replies and listings
	data    recorder // what the data connection alone carried
}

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
	var hasLoggedIn atomic.Bool
	f := &ftpFiles{}
	f.login = func(s *sockets) (*ftpClient, error) {
		client := &ftpClient{}
		// Servers want the data connection to resume the control connection's TLS session.
		security := &tls.Config{ServerName: server.Hostname(), ClientSessionCache: tls.NewLRUClientSessionCache(1)}
		var control net.Conn
		options := []ftp.DialOption{ftp.DialWithDebugOutput(&client.traffic),
			ftp.DialWithDialFunc(func(_, address string) (net.Conn, error) {
				isData := control != nil
				if isData { // only the port is the server's to choose
					host, _, _ := net.SplitHostPort(control.RemoteAddr().String())
					_, port, _ := net.SplitHostPort(address)
					address = net.JoinHostPort(host, port)
				}
				conn, err := s.dial(address)
				if err != nil {
					return nil, err
				}
				if secure && (isData || implicit) {
					conn = tls.Client(conn, security)
				}
				if isData {
					return recordedConn{Conn: conn, recorder: &client.data}, nil
				}
				control = conn
				return conn, nil
			})}
		if secure && implicit {
			options = append(options, ftp.DialWithTLS(security))
		} else if secure {
			options = append(options, ftp.DialWithExplicitTLS(security))
		}
		var err error
		client.traffic.start()
		client.ServerConn, err = ftp.Dial(net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), port)), options...)
		greeting := client.traffic.stop()
		if replyCode(err) >= 500 && !isFull(err) && strings.Contains(greeting, "AUTH TLS\r\n") {
			return nil, final("the server refused to encrypt (%w); if it has no TLS, only ftp:// works", err)
		}
		if err == nil {
			err = client.Login(cmp.Or(user, "anonymous"), cmp.Or(password, "anonymous"))
		}
		// With TLS from the first byte, a server may refuse to be told to encrypt the data, as it always does.
		if err == nil || implicit && client.ServerConn != nil && replyCode(err) == ftp.StatusFileUnavailable {
			hasLoggedIn.Store(true)
			return client, nil
		}
		return nil, loginError(err, hasLoggedIn.Load())
	}
	return f, nil
}

// replyCode is 0 for an error that is not the server's reply.
func replyCode(err error) int {
	if reply, ok := errors.AsType[*textproto.Error](err); ok {
		return reply.Code
	}
	return 0
}

// loginError tells a server that is full from a wrong password, for which FTP has the same code. A
// password that has worked is not wrong, whatever words the server has been given for being full.
func loginError(err error, hasLoggedIn bool) error {
	switch code := replyCode(err); {
	case isFull(err) || code == ftp.StatusNotAvailable || code == ftp.StatusNotLoggedIn && hasLoggedIn:
		return serverFull(err)
	case code == ftp.StatusNotLoggedIn:
		return final("the server refused the login (%w); give USER:PASSWORD@ in the address or in ~/.netrc", err)
	case code >= 500:
		return final("the server refused the login: %w", err)
	}
	return networkError(err)
}

// Code 550 stands for absent and forbidden alike, and only its text may say which.
var (
	saysAbsent    = regexp.MustCompile(`(?i)no such|not found|not exist|no files`)
	saysForbidden = regexp.MustCompile(`(?i)(permission|access)( is)? denied|not permitted`)
)

func isForbidden(err error) bool {
	return saysForbidden.MatchString(err.Error()) && !saysAbsent.MatchString(err.Error())
}

func ftpError(err error) error {
	switch code := replyCode(err); {
	case errors.Is(err, ftp.ErrInvalidCommand):
		return final("a name with a line break cannot be sent to an FTP server")
	case code < 500:
		return networkError(err)
	case code != ftp.StatusFileUnavailable:
		return final("%w", err)
	}
	return unavailable(err)
}

// isTemporary says that a refusal may pass. Some servers also use such codes for what is absent or forbidden.
func isTemporary(err error) bool {
	return replyCode(err)/100 == 4 && !saysAbsent.MatchString(err.Error()) && !isForbidden(err)
}

// unavailable classifies the refusal of a name.
func unavailable(refusal error) error {
	if isTemporary(refusal) {
		return networkError(refusal)
	}
	if isForbidden(refusal) {
		return classified{error: refusal, class: fs.ErrPermission}
	}
	return classified{error: refusal, class: fs.ErrNotExist}
}

// isRefusal says that a command was refused in a session that goes on.
func isRefusal(err error) bool {
	code := replyCode(err)
	return code != 0 && code != ftp.StatusNotAvailable && code != ftp.StatusNotLoggedIn
}

// stat asks for each part by itself, as the times in a listing may be only to the minute.
func (c *ftpClient) stat(name string) (source.Info, error) {
	size, sizeErr := c.FileSize(name)
	if sizeErr != nil && !isRefusal(sizeErr) {
		return source.Info{}, ftpError(sizeErr)
	}
	err := c.ChangeDir(name)
	switch code := replyCode(sizeErr); {
	case err == nil: // some servers give a folder a size
		return source.Info{Path: name, IsDir: true}, nil
	case !isRefusal(err), sizeErr != nil && isTemporary(err): // it may yet be a folder
		return source.Info{}, ftpError(err)
	case code == ftp.StatusBadCommand || code == ftp.StatusNotImplemented:
		return source.Info{Path: name, Size: -1}, nil
	case sizeErr != nil: // servers differ on the code for an absent file
		return source.Info{}, unavailable(sizeErr)
	}
	if !c.IsGetTimeSupported() {
		return source.Info{Path: name, Size: size}, nil
	}
	modified, err := c.GetTime(name)
	if replyCode(err) >= 500 && isRefusal(err) { // it has a size, so it is there
		return source.Info{Path: name, Size: size}, nil
	}
	return source.Info{Path: name, Size: size, Stamp: stampByTime(size, modified)}, ftpError(err)
}

func (f *ftpFiles) Stat(ctx context.Context, name string) (info source.Info, err error) {
	err = f.use(ctx, func(client *ftpClient) (err error) {
		info, err = client.stat(name)
		return err
	})
	return info, err
}

func (f *ftpFiles) List(ctx context.Context, dir, _, _ string) (page source.Page, err error) {
	err = f.use(ctx, func(client *ftpClient) (err error) {
		page.Entries, err = client.list(dir)
		return err
	})
	return page, err
}

func (f *ftpFiles) Open(ctx context.Context, file source.Info, offset int64) (io.ReadCloser, int64, error) {
	content, err := f.stream(ctx, func(client *ftpClient) (io.ReadCloser, error) {
		content, err := client.RetrFrom(file.Path, uint64(offset))
		if offset > 0 && replyCode(err) >= 500 { // it cannot seek
			offset = 0
			content, err = client.Retr(file.Path)
		}
		return content, ftpError(err)
	})
	return content, offset, err
}
