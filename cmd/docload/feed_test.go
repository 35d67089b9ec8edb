package main

import (
	"compress/gzip"
	"compress/zlib"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

type provider struct {
	*user
	listener net.Listener
	url      string
}

func (u *user) provide() provider {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	u.ok(err)
	u.ok(listener.(*net.TCPListener).SetDeadline(time.Now().Add(2 * time.Minute)))
	u.Cleanup(func() { _ = listener.Close() })
	return provider{user: u, listener: listener, url: "tcp://" + listener.Addr().String()}
}

// accept returns a connection, and a function that sends text and flushes it, as a live feed does.
func (p provider) accept(compression string) (net.Conn, func(text string)) {
	conn, err := p.listener.Accept()
	p.ok(err)
	p.Cleanup(func() { _ = conn.Close() })
	var out io.Writer = conn
	switch compression {
	case "zlib":
		out = zlib.NewWriter(conn)
	case "gzip":
		out = gzip.NewWriter(conn)
	}
	return conn, func(text string) {
		p.ok(errorOf(io.WriteString(out, text)))
		if compressor, ok := out.(interface{ Flush() error }); ok {
			p.ok(compressor.Flush())
		}
	}
}

func TestFeed(t *testing.T) {
	onBoth(t, func(u *user) {
		feed := u.provide()
		p := u.startLoad(feed.url, "--idle-timeout", "5s", "--log-every", "200ms", "--metrics-listen", "127.0.0.1:0")
		conn, send := feed.accept("zlib")
		send("{}\n{\"s\":\"\xc3")
		u.awaitCount(1)
		send("\xa9\"}\n{\"cut\":")
		u.awaitCount(2)
		u.ok(conn.Close())

		_, send = feed.accept("gzip")
		send("\x00\x00[\n{\"n\":1}\n")
		u.awaitCount(3)
		_, send = feed.accept("") // after the silence
		u.run(exitHeld, "load", feed.url, "--to", u.db.URL, "-c", "pets").says("spool")

		response, err := http.Get(regexp.MustCompile(`http://\S+/metrics`).FindString(p.stderr.String()))
		u.ok(err)
		defer response.Body.Close()
		metrics, _ := io.ReadAll(response.Body)
		u.contains(string(metrics), `docload_records_total{collection="pets",outcome="written"} 3`)

		send("{\"n\":2}\n")
		p.signal(syscall.SIGTERM).exits(exitStopped).counts(4, 0, 0, 2).says("--idle-timeout", "compressed_bytes=", "records=")
		u.db.Want(`{}`, `{"s":"é"}`, `{"n":1}`, `{"n":2}`)
		if u.contains(u.read("docload-rejects/*.json"), `{"cut":`); u.read("docload-spool/*/*.ndjson") != "" {
			u.Error("the spool is not empty")
		}
	})
}

func TestFeedSurvivesOutageAndKill(t *testing.T) {
	u, lines := onMongo(t), records(padded, 1, 6000)
	database, feed := u.proxied(), u.provide()
	p := u.startLoad(feed.url, "--spool-size", "100KB", "--timeout", "2s")
	_, send := feed.accept("zlib")
	send(strings.Join(lines[:1000], "\n") + "\n")
	u.awaitCount(1000)
	database.StallLarge.Store(true)
	send(strings.Join(lines[1000:2000], "\n") + "\n")
	u.await("the spool", func() bool { return strings.Contains(u.read("docload-spool/*/*.ndjson"), lines[1999]) })
	p.signal(os.Kill).wait()

	p = u.startLoad(feed.url, "--spool-size", "100KB", "--timeout", "2s")
	_, send = feed.accept("zlib")
	send(strings.Join(lines[2000:], "\n") + "\n")
	p.awaitSaying("the spool is full")
	database.StallLarge.Store(false)
	database.CutAll()
	u.awaitCount(len(lines))
	p.signal(syscall.SIGTERM).exits(exitStopped)
	u.db.Want(lines...)
}

func TestFeedOverTLS(t *testing.T) {
	u := onMongo(t)
	feed := u.provide()
	feed.listener = tls.NewListener(feed.listener, &tls.Config{Certificates: []tls.Certificate{u.loopbackCertificate()}})
	url := strings.Replace(feed.url, "tcp", "tls", 1)
	p := u.startLoad(url)
	conn, _ := feed.accept("")
	_, _ = conn.Write([]byte("{}\n"))
	p.exits(exitFailed).says("SSL_CERT_FILE")

	u.env = []string{"SSL_CERT_FILE=" + u.path("cert.pem")}
	p = u.start("preview", url, "-n", "1")
	_, send := feed.accept("zlib")
	send("{\"a\":1}\n")
	u.contains(p.exits(exitOK).stdout.String(), `{"a":1}`)
}
