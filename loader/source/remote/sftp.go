package remote

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/user"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/sftp"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/docload/docload/loader/source"
)

type sftpFiles struct{ sessions[*sftp.Client] }

func dialSFTP(_ context.Context, server *url.URL) (source.FileSystem, error) {
	settings, err := settingsOf(server, "identity", "known_hosts")
	if err != nil {
		return nil, err
	}
	home, _ := os.UserHomeDir()
	usualFiles := slices.DeleteFunc([]string{filepath.Join(home, ".ssh", "known_hosts"), "/etc/ssh/ssh_known_hosts"},
		func(name string) bool {
			_, err := os.Stat(name)
			return err != nil
		})
	hosts, err := knownhosts.NewDB(append(settings["known_hosts"], usualFiles...)...)
	if err != nil {
		return nil, err
	}
	keys, err := privateKeys(settings.Get("identity"), home)
	if err != nil {
		return nil, err
	}
	address := net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "22"))
	name, password := login(server)
	if current, err := user.Current(); name == "" && err == nil {
		name = current.Username
	}
	f := &sftpFiles{}
	f.login = func(s *sockets) (*sftp.Client, error) {
		dialogue := &sshDialogue{password: password}
		config := &ssh.ClientConfig{
			User: name, BannerCallback: dialogue.hear,
			HostKeyCallback: hosts.HostKeyCallback(), HostKeyAlgorithms: hosts.HostKeyAlgorithms(address),
		}
		if password != "" { // before the keys, of which an agent may hold more than the server allows tries
			config.Auth = append(config.Auth, ssh.Password(password), ssh.KeyboardInteractive(dialogue.answer))
		}
		signers := keys
		if socket, err := new(net.Dialer).DialContext(s.ctx, "unix", os.Getenv("SSH_AUTH_SOCK")); err == nil {
			defer socket.Close()
			held, _ := agent.NewClient(socket).Signers()
			signers = slices.Concat(keys, held)
		}
		config.Auth = append(config.Auth, ssh.PublicKeys(signers...))
		return connectSFTP(s, address, config, dialogue)
	}
	return f, nil
}

// privateKeys reads the named key, or else the usual ones that need no passphrase.
func privateKeys(named, home string) (keys []ssh.Signer, err error) {
	paths := []string{named}
	if named == "" {
		paths, _ = filepath.Glob(filepath.Join(home, ".ssh", "id_*"))
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		key, parseErr := ssh.ParsePrivateKey(text)
		if err = cmp.Or(err, parseErr); err == nil {
			keys = append(keys, key)
		} else if named != "" {
			return nil, final("the identity file: %w; a key with a passphrase must be in ssh-agent", err)
		}
	}
	return keys, nil
}

func connectSFTP(s *sockets, address string, config *ssh.ClientConfig, dialogue *sshDialogue) (*sftp.Client, error) {
	conn, err := s.dial(address)
	if err != nil {
		return nil, err
	}
	secured, channels, requests, err := ssh.NewClientConn(conn, address, config)
	switch host, port, _ := net.SplitHostPort(address); {
	case knownhosts.IsHostUnknown(err):
		return nil, final("the server's host key is not known; "+
			"check it and add it with ssh-keyscan -p %s %s >> ~/.ssh/known_hosts", port, host)
	case knownhosts.IsHostKeyChanged(err):
		return nil, final("the server's host key is not the one in known_hosts; if the server really changed, replace it there")
	case err != nil:
		return nil, dialogue.explain(err)
	}
	return sftp.NewClient(ssh.NewClient(secured, channels, requests))
}

func sftpInfo(name string, stat fs.FileInfo) source.Info {
	return source.Info{
		Path: name, IsDir: stat.IsDir(), Size: stat.Size(), Stamp: stampByTime(stat.Size(), stat.ModTime()),
		NeedsStat: stat.Mode()&fs.ModeSymlink != 0,
	}
}

// fromHome makes /~/name relative, and so a path under the user's home.
func fromHome(name string) string {
	if name == "/~" || strings.HasPrefix(name, "/~/") {
		return "." + name[2:]
	}
	return name
}

func (f *sftpFiles) Stat(ctx context.Context, name string) (info source.Info, err error) {
	err = f.use(ctx, func(client *sftp.Client) error {
		stat, err := client.Stat(fromHome(name))
		if err == nil {
			info = sftpInfo(name, stat)
		}
		return err
	})
	return info, err
}

func (f *sftpFiles) List(ctx context.Context, dir, _, _ string) (page source.Page, err error) {
	err = f.use(ctx, func(client *sftp.Client) error {
		entries, err := client.ReadDir(fromHome(dir))
		if err == nil && len(entries) == 0 {
			// OpenSSH lists a folder that may be read but not entered as empty.
			if _, err := client.Stat(fromHome(dir) + "/."); errors.Is(err, fs.ErrPermission) {
				return err
			}
		}
		for _, entry := range entries {
			if entry.Mode()&(fs.ModeNamedPipe|fs.ModeSocket|fs.ModeDevice) == 0 {
				page.Entries = append(page.Entries, sftpInfo(path.Join(dir, entry.Name()), entry))
			}
		}
		return err
	})
	return page, err
}

func (f *sftpFiles) Open(ctx context.Context, file source.Info, offset int64) (io.ReadCloser, int64, error) {
	content, err := f.stream(ctx, func(client *sftp.Client) (io.ReadCloser, error) {
		content, err := client.Open(fromHome(file.Path))
		if err != nil {
			return nil, err
		}
		if _, err := content.Seek(offset, io.SeekStart); err != nil {
			return nil, errors.Join(err, content.Close())
		}
		const window = 1 << 20 // a large read becomes many requests at once, which hides the round trip
		return struct {
			io.Reader
			io.Closer
		}{bufio.NewReaderSize(content, window), content}, nil
	})
	return content, offset, err
}
