// Package testenv starts the real servers that the tests, the demo and the benchmark run against.
// Each listens on loopback, keeps its data in a temporary folder and dies with this process.
package testenv

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Root returns the folder of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "..", "..", "..")
}

// ErrMissing says that a program is not installed and could not be fetched.
var ErrMissing = errors.New("a program is missing")

// Tool returns the path of a program, which it fetches if it must.
func Tool(name string) (string, error) {
	var advice bytes.Buffer
	find := exec.Command(filepath.Join(Root(), "scripts", "tool"), name)
	find.Stderr = &advice
	path, err := find.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s", ErrMissing, strings.TrimSpace(advice.String()))
	}
	return strings.TrimSpace(string(path)), nil
}

// Require ends a test on an error. A missing program skips it, except under CI.
func Require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrMissing) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// OutsideData returns a folder of data that others publish, which is kept beside the checkout.
func OutsideData(t testing.TB, name string) string {
	t.Helper()
	dir := filepath.Join(Root(), "..", "shared", "data", name)
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("the outside data set %s is not beside the checkout; see docs/architecture.md", name)
	}
	return dir
}

// FreeAddress returns a loopback address on which nothing listens.
func FreeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// Server is a process that listens on one address.
type Server struct {
	Address string
	Dir     string

	path   string
	args   []string
	env    []string
	cmd    *exec.Cmd
	exited chan struct{}
}

var (
	mu      sync.Mutex
	servers []*Server
)

// Start runs a program and waits for it to listen. In the arguments and variables, {dir}, {port} and {address} stand for its own.
func Start(tool string, env []string, args ...string) (_ *Server, err error) {
	s := &Server{Address: FreeAddress()}
	if s.path, err = Tool(tool); err != nil {
		return nil, err
	}
	if s.Dir, err = os.MkdirTemp("", "docload-"+tool+"-"); err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(s.Address)
	own := strings.NewReplacer("{dir}", s.Dir, "{port}", port, "{address}", s.Address)
	for _, arg := range args {
		s.args = append(s.args, own.Replace(arg))
	}
	for _, variable := range env {
		s.env = append(s.env, own.Replace(variable))
	}
	mu.Lock()
	servers = append(servers, s)
	mu.Unlock()
	return s, s.Restart()
}

// Restart runs a server that has been killed again, on the same address and data.
func (s *Server) Restart() error {
	log, err := os.Create(s.Dir + ".log")
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(s.path, s.args...)
	exited := make(chan struct{})
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.Env = append(os.Environ(), s.env...)
	cmd.SysProcAttr = DieWithParent()
	if err := cmd.Start(); err != nil {
		return err
	}
	s.cmd, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	return Eventually(time.Minute, func(ctx context.Context) error {
		select {
		case <-exited:
			output, _ := os.ReadFile(log.Name())
			return fmt.Errorf("%w: %s ended: %s", errHopeless, s.path, output[max(len(output)-2000, 0):])
		default:
		}
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// Kill ends the server as a crash would.
func (s *Server) Kill() {
	if s.cmd == nil {
		return
	}
	signal := syscall.SIGKILL
	if script, _ := os.Stat(s.path); script.Size() < 1000 {
		signal = syscall.SIGTERM // a wrapper of Docker must pass it on
	}
	_ = s.cmd.Process.Signal(signal)
	<-s.exited
}

// PID returns the server's process ID.
func (s *Server) PID() string { return strconv.Itoa(s.cmd.Process.Pid) }

// Stop kills the server and deletes its data.
func (s *Server) Stop() {
	s.Kill()
	_ = os.RemoveAll(s.Dir)
	_ = os.Remove(s.Dir + ".log")
}

// StopAll stops every server that this process started.
func StopAll() {
	mu.Lock()
	defer mu.Unlock()
	for _, s := range servers {
		s.Stop()
	}
	servers = nil
}

// Main runs a package's tests, and then stops their servers.
func Main(m *testing.M) int {
	Isolate()
	defer StopAll()
	return m.Run()
}

// Isolate keeps the cloud clients of this process and its children from looking for credentials.
func Isolate() {
	for name, value := range map[string]string{
		"GOOGLE_APPLICATION_CREDENTIALS": "/nonexistent",
		"METADATA_SERVER_DETECTION":      "none",
		"AWS_EC2_METADATA_DISABLED":      "true",
		"AWS_ACCESS_KEY_ID":              "dummy",
		"AWS_SECRET_ACCESS_KEY":          "dummy",
		"AWS_CONFIG_FILE":                "/nonexistent",
		"SSH_AUTH_SOCK":                  "",
	} {
		_ = os.Setenv(name, value)
	}
}

var errHopeless = errors.New("giving up")

// Eventually calls check until it returns nil, or returns its last error.
func Eventually(limit time.Duration, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil || ctx.Err() != nil || errors.Is(err, errHopeless) {
			return err
		}
		time.Sleep(25 * time.Millisecond)
	}
}

// Build compiles the command into a folder, and returns its path.
func Build(dir string) (string, error) { return buildFrom(Root(), dir) }

// ErrNoCommit says that the source tree has come without its history.
var ErrNoCommit = errors.New("this tree lacks the commit; clone the repository whole")

// BuildCommit is Build for the command as it was at a commit.
func BuildCommit(commit, dir string) (string, error) {
	archive, err := exec.Command("git", "-C", Root(), "archive", "--format=zip", commit).Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s", ErrNoCommit, commit)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err == nil {
		err = os.CopyFS(dir, files)
	}
	if err != nil {
		return "", err
	}
	return buildFrom(dir, dir, "-buildvcs=false")
}

func buildFrom(root, dir string, flags ...string) (string, error) {
	path := filepath.Join(dir, "docload")
	build := exec.Command("go", slices.Concat([]string{"build", "-o", path}, flags, []string{"./cmd/docload"})...)
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return path, nil
}
