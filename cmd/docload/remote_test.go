package main

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/docload/docload/internal/sample"
	"github.com/docload/docload/internal/testenv"
)

// serve offers the folder "served" by a real server, and returns the URL of "served/in" with a place for the rest.
func (u *user) serve(scheme string) (url string, proxy *testenv.Proxy) {
	login, protocol, query := []string{"--user", "me", "--pass", "s3cret"}, scheme, ""
	u.loopbackCertificate()
	switch scheme {
	case "https", "ftps":
		login, protocol = append(login, "--cert", u.path("cert.pem"), "--key", u.path("both.pem")), strings.TrimSuffix(scheme, "s")
		if u.env = append(u.env, "SSL_CERT_FILE="+u.path("cert.pem")); scheme == "ftps" {
			query = "?tls=implicit"
		}
	case "s3":
		login = []string{"--auth-key", "dummy,dummy"}
	case "sftp":
		_, key, _ := ed25519.GenerateKey(nil)
		block, _ := ssh.MarshalPrivateKey(key, "")
		signer, _ := ssh.NewSignerFromKey(key)
		u.writeBytes("host_key", pem.EncodeToMemory(block))
		login = append(login, "--key", u.path("host_key"))
		defer func() { u.write(".ssh/known_hosts", knownhosts.Line([]string{proxy.Address}, signer.PublicKey())) }()
	}
	u.ok(os.MkdirAll(u.path("served/in"), 0o755))
	server, err := testenv.Serve(protocol, u.path("served"), login...)
	u.ok(err)
	u.Cleanup(server.Stop)
	if proxy = u.proxyTo(server.Address); scheme == "s3" {
		return "s3://in/%s?endpoint=http://" + proxy.Address, proxy
	}
	return scheme + "://me:s3cret@" + proxy.Address + "/in/%s" + query, proxy
}

func noisyRecords(count int) (lines []string) {
	for n := range count {
		lines = append(lines, fmt.Sprintf(`{"n":%d,"noise":"%x"}`, n, sample.Random(n).Perm(40)))
	}
	return lines
}

func TestRealServers(t *testing.T) {
	lines := noisyRecords(9000)
	for _, scheme := range []string{"http", "https", "ftp", "ftps", "sftp", "s3"} {
		t.Run(scheme, func(t *testing.T) {
			u := onMongo(t)
			url, proxy := u.serve(scheme)
			at := func(name string) string { return fmt.Sprintf(url, name) }
			u.write("served/in/p_01.json", lines[:8000]...)
			u.write("served/in/p_02.json.gz", lines[8000:8500]...)
			u.write("served/in/p_04.json", lines[8500:8999]...)
			u.writeBytes("served/in/sub dir/z.zip", zipOf("a.json", lines[8999]))

			proxy.CutAfter.Store(500_000)
			p := u.load(exitIncomplete, at("p_{index}.json")).statuses("loaded loaded").says("p_2-3.json").hides("s3cret")
			if !strings.HasPrefix(scheme, "ftp") { // whose data does not pass the proxy
				p.says("continuing from byte")
			}
			u.load(exitOK, at("p_02.json.gz"), at("sub%20dir/z.zip")).statuses("loaded loaded")
			u.db.Want(lines...)
			if strings.HasPrefix(scheme, "http") {
				u.load(exitUsage, at("*.json")).says("cannot be listed")
			} else {
				u.load(exitOK, at("")).statuses("skipped skipped skipped skipped")
				u.load(exitOK, at("*.json"), "--index", "4").statuses("skipped")
			}
			u.load(exitUsage, at("absent.json")).says("nothing matches").hides("s3cret")
			u.contains(u.run(exitOK, "preview", at("p_01.json"), "-n", "1").stdout.String(), `{"n":0,`)
			if history := fmt.Sprint(u.db.Dump("_docload")); strings.Contains(history, "s3cret") {
				t.Error(history)
			}
			if scheme != "s3" {
				u.load(exitFailed, strings.Replace(at("p_01.json"), "s3cret", "wr0ng", 1)).hides("wr0ng").hides("--retry-for")
			}
			u.env = nil
			u.write(".ssh/known_hosts")
			if remedy := map[string]string{"https": "SSL_CERT_FILE", "ftps": "SSL_CERT_FILE", "sftp": "ssh-keyscan"}[scheme]; remedy != "" {
				u.load(exitFailed, at("p_01.json")).says(remedy)
			}
		})
	}
}

func TestPagedListing(t *testing.T) {
	u := onMongo(t)
	url, _ := u.serve("s3")
	for _, n := range records("%d", 1, 1050) {
		u.write("served/in/"+n+".json", `{"n":`+n+`}`)
	}
	u.load(exitOK, fmt.Sprintf(url, "{index}.json"), "--index", "1,999,1050").counts(3, 0, 0, 0)
}

func (u *user) handle(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	u.Cleanup(server.Close)
	return server.URL
}

func TestStreamedHTTPExport(t *testing.T) {
	u, lines := onMongo(t), noisyRecords(3000)
	text := strings.Join(lines, "\n")
	var requests, leaks atomic.Int64
	elsewhere := u.handle(func(w http.ResponseWriter, r *http.Request) {
		leaks.Add(int64(len(r.Header.Get("X-Token") + r.Header.Get("Referer"))))
		switch requests.Add(1) {
		case 1:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		case 3:
			_, _ = io.WriteString(w, text[:len(text)/2])
			panic(http.ErrAbortHandler)
		case 4:
			_, _ = io.WriteString(w, text[:len(text)*3/4])
			<-r.Context().Done()
		default:
			_, _ = io.WriteString(w, text)
		}
	})
	url := u.handle(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Token") == "t0ken" {
			http.Redirect(w, r, elsewhere, http.StatusFound)
		}
	})
	u.load(exitOK, url+"/export?day=1&signature=s1gned", "-H", "X-Token: t0ken", "--timeout", "2s").says("sent nothing for 2s").hides("s1gned").hides("t0ken")
	u.load(exitOK, url+"/export?day=1&signature=other", "-H", "X-Token: t0ken").statuses("skipped")
	if u.db.Want(lines...); leaks.Load() > 0 {
		t.Error("a secret followed the redirect")
	}
}

func TestHTTPAddressesAreSentAsTyped(t *testing.T) {
	u := onMongo(t)
	url := u.handle(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, `{"asked":%q}`, r.RequestURI) })
	u.load(exitOK, url+"/o/dir%2Fa%5B1%5D.json#top", url+"/b.json?page=1")
	u.db.Want(`{"asked":"/o/dir%2Fa%5B1%5D.json"}`, `{"asked":"/b.json?page=1"}`)
	u.load(exitUsage, url+"/c.json?token=A", url+"/c.json?token=B").says("named twice")
	u.load(exitUsage, url+"/c.json?page={index}")
}

func TestServerThatAllowsOneTransfer(t *testing.T) {
	u := onMongo(t)
	text := strings.Repeat(`{"s":"`+strings.Repeat("x", 100_000)+"\"}\n", 200)
	var busy atomic.Bool
	url := u.handle(func(w http.ResponseWriter, r *http.Request) {
		if isProbe := r.Header.Get("Range") == "bytes=0-0"; !isProbe {
			if r.URL.Path == "/1.json" {
				time.Sleep(100 * time.Millisecond) // so that a later file takes the place
			}
			if busy.Swap(true) {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			defer busy.Store(false)
		}
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
	})
	u.load(exitOK, url+"/{index}.json", "--index", "1-2", "--retry-for", "30s").counts(400, 0, 0, 0)
}

func TestTransferNeverMixesVersions(t *testing.T) {
	for name, versioned := range map[string]bool{"with an ETag": true, "with no version": false} {
		t.Run(name, func(t *testing.T) {
			u := onMongo(t)
			var requests atomic.Int64
			url := u.handle(func(w http.ResponseWriter, _ *http.Request) {
				version := min(requests.Add(1)/4, 1) // the listing, the look at its start and the first transfer get the old one
				if versioned {
					w.Header().Set("ETag", fmt.Sprintf(`"%d"`, version))
				}
				_, _ = io.WriteString(w, strings.Repeat(fmt.Sprintf("{\"v\":%d}\n", version), 1000<<version))
				if version == 0 {
					_ = http.NewResponseController(w).Flush()
					panic(http.ErrAbortHandler)
				}
			})
			u.load(exitFailed, url+"/a.json").statuses("failed").says("changed while")
			u.db.Want(slices.Repeat([]string{`{"v":0}`}, 1000)...)
		})
	}
}

// scriptedFTP serves one file, tells neither its size nor its time, cannot seek, and cuts its first transfer.
func scriptedFTP(control net.Conn, content string, transfers *atomic.Int64) {
	defer control.Close()
	data, _ := net.Listen("tcp", "127.0.0.1:0")
	defer data.Close()
	fmt.Fprint(control, "220 ready\r\n")
	for commands := bufio.NewScanner(control); commands.Scan(); {
		reply := "502 no"
		switch verb, _, _ := strings.Cut(commands.Text(), " "); verb {
		case "USER":
			reply = "230 in"
		case "TYPE":
			reply = "200 fine"
		case "EPSV":
			reply = fmt.Sprintf("229 (|||%d|)", data.Addr().(*net.TCPAddr).Port)
		case "REST":
			refused, _ := data.Accept()
			_ = refused.Close()
		case "RETR":
			fmt.Fprint(control, "150 here it comes\r\n")
			conn, _ := data.Accept()
			sent := content
			if reply = "226 done"; transfers.Add(1) == 1 {
				sent, reply = content[:strings.IndexByte(content, '\n')+1], "426 aborted"
			}
			_, _ = io.WriteString(conn, sent)
			_ = conn.Close()
		}
		fmt.Fprint(control, reply+"\r\n")
	}
}

func TestFTPReply426IsNotTheEnd(t *testing.T) {
	u, lines := onMongo(t), records(`{"n":%d}`, 1, 3)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	u.ok(err)
	defer listener.Close()
	var transfers atomic.Int64
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go scriptedFTP(conn, strings.Join(lines, "\n"), &transfers)
		}
	}()
	u.load(exitOK, "ftp://"+listener.Addr().String()+"/a.json").says("426")
	u.db.Want(lines...)
}

// No real Cloud Storage server runs on loopback, so this one speaks the few calls that are used.
func TestCloudStorageProtocol(t *testing.T) {
	u, lines := onMongo(t), noisyRecords(3000)
	objects := map[string]string{"in/1.json": strings.Join(lines[1:], "\n"), "in/2.json": lines[0]}
	describe := func(name string) map[string]string {
		return map[string]string{"name": name, "size": strconv.Itoa(len(objects[name])), "generation": "7"}
	}
	server := u.handle(func(w http.ResponseWriter, r *http.Request) {
		switch name, isObject := strings.CutPrefix(r.URL.Path, "/storage/v1/b/bucket/o/"); {
		case !isObject && r.FormValue("pageToken") == "":
			_ = json.NewEncoder(w).Encode(map[string]any{"items": []any{describe("in/1.json")}, "nextPageToken": "more"})
		case !isObject:
			_ = json.NewEncoder(w).Encode(map[string]any{"items": []any{describe("in/2.json")}})
		case objects[name] == "":
			http.NotFound(w, r)
		case r.FormValue("alt") == "media" && r.FormValue("ifGenerationMatch") == "7":
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader([]byte(objects[name])))
		default:
			_ = json.NewEncoder(w).Encode(describe(name))
		}
	})
	proxy := u.proxyTo(strings.TrimPrefix(server, "http://"))
	proxy.CutAfter.Store(150_000)
	u.env = []string{"STORAGE_EMULATOR_HOST=" + proxy.Address}
	u.load(exitOK, "gs://bucket/in").statuses("loaded loaded").says("continuing from byte")
	u.load(exitOK, "gs://bucket/in/2.json").statuses("skipped")
	u.db.Want(lines...)
}
