// Package feed receives an endless stream of NDJSON into a spool on disk, from which it can be
// loaded exactly once although the stream itself cannot be replayed.
package feed

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docload/docload/internal/backoff"
	"github.com/docload/docload/internal/codec"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/source"
)

// Options say how a feed is received. A zero field takes its default.
type Options struct {
	Spool       string
	SpoolBytes  int64
	IdleTimeout time.Duration
	LogEvery    time.Duration
}

// The defaults of Options.
const (
	DefaultSpool       = "docload-spool"
	defaultSpoolBytes  = 1 << 30
	defaultIdleTimeout = 5 * time.Minute
	DefaultLogEvery    = 10 * time.Second
)

// Dir returns the folder that holds the spools.
func (o Options) Dir() string { return cmp.Or(o.Spool, DefaultSpool) }

// IsAddress reports whether a source names a feed.
func IsAddress(source string) bool {
	return strings.HasPrefix(source, "tcp://") || strings.HasPrefix(source, "tls://")
}

// CheckAddress reports a feed's address that lacks a part.
func CheckAddress(address string) error {
	u, err := url.Parse(address)
	if err != nil || u.Port() == "" || u.Hostname() == "" || u.User != nil || strings.Trim(u.RequestURI(), "/") != "" {
		return fmt.Errorf("%s is not of the form tcp://HOST:PORT or tls://HOST:PORT", source.Redact(address))
	}
	return nil
}

func dial(ctx context.Context, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	scheme, host, _ := strings.Cut(strings.TrimSuffix(address, "/"), "://")
	if scheme == "tls" {
		return new(tls.Dialer).DialContext(ctx, "tcp", host)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", host)
}

// Live returns one connection to a feed as a file, with no spool.
func Live(address string) *source.File {
	return &source.File{Name: address, Size: -1, Open: func(ctx context.Context) (io.ReadCloser, error) {
		conn, err := dial(ctx, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}}
}

// Receiver moves one feed into its spool.
type Receiver struct {
	*spool
	address string
	options Options
	log     *slog.Logger

	compressed, decoded, records atomic.Int64
}

// Open takes the spool of a feed and a destination, with all that an earlier run left in it.
func Open(address, destination string, options Options, log *slog.Logger) (*Receiver, error) {
	options.IdleTimeout = cmp.Or(options.IdleTimeout, defaultIdleTimeout)
	options.LogEvery = cmp.Or(options.LogEvery, DefaultLogEvery)
	s, err := openSpool(options.Dir(), address, destination, cmp.Or(options.SpoolBytes, defaultSpoolBytes), log)
	if err != nil {
		return nil, fmt.Errorf("the spool in %s (--spool): %w", options.Dir(), err)
	}
	return &Receiver{spool: s, address: address, options: options, log: log}, nil
}

// Receive reads the feed until the context ends or the spool fails, and then ends Segments.
func (r *Receiver) Receive(parent context.Context) error {
	ctx, fail := context.WithCancelCause(parent)
	var chores sync.WaitGroup
	chores.Go(func() { fail(r.doChores(ctx)) })
	const forEver = math.MaxInt64
	for retries := (backoff.Backoff{Limit: forEver}); ctx.Err() == nil; {
		before := r.records.Load()
		err := r.receiveConnection(ctx)
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			fail(fmt.Errorf("%s: %w; name a private authority's certificate in SSL_CERT_FILE", r.address, err))
		}
		if sealErr := r.seal(); sealErr != nil {
			fail(sealErr)
		}
		if r.records.Load() > before {
			retries.Reset()
		}
		if ctx.Err() == nil {
			r.log.Warn(fmt.Sprintf("%s: %v; reconnecting", r.address, err))
			_ = retries.Wait(ctx, err, 0) // it fails only with the context
		}
	}
	fail(nil)
	chores.Wait()
	r.logCounts()
	return cmp.Or(r.finish(), context.Cause(ctx))
}

func (r *Receiver) doChores(ctx context.Context) error {
	sealing := time.NewTicker(sealEvery)
	logging := time.NewTicker(r.options.LogEvery)
	defer sealing.Stop()
	defer logging.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-logging.C:
			r.logCounts()
		case <-sealing.C:
			if err := r.seal(); err != nil {
				return err
			}
		}
	}
}

func (r *Receiver) logCounts() {
	r.log.Info("received from "+r.address, "compressed_bytes", r.compressed.Load(), "decoded_bytes", r.decoded.Load(),
		"records", r.records.Load(), "spooled_bytes", r.size())
}

// receiveConnection spools whole lines, and at the end what is left of a cut one, which will be a reject.
func (r *Receiver) receiveConnection(ctx context.Context) error {
	conn, err := dial(ctx, r.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now().Add(quietAtStop)) })()
	content, err := codec.NewReader(&watchedConn{ctx: ctx, conn: conn, receiver: r}, "")
	if err != nil {
		return err
	}
	defer content.Close()
	var pending []byte
	block := make([]byte, 64<<10)
	for err == nil {
		var n int
		n, err = content.Read(block)
		r.decoded.Add(int64(n))
		pending = append(pending, block[:n]...)
		if end := bytes.LastIndexByte(block[:n], '\n'); end >= 0 {
			end += len(pending) - n + 1
			r.records.Add(int64(bytes.Count(block[:n], []byte("\n"))))
			err = cmp.Or(r.write(ctx, pending[:end]), err)
			pending = append(pending[:0], pending[end:]...)
		} else if len(pending) > format.MaxRecordBytes {
			err = fmt.Errorf("a line is longer than %d MiB", format.MaxRecordBytes>>20)
		}
	}
	if len(pending) > 0 {
		err = cmp.Or(r.write(ctx, append(pending, '\n')), err)
	}
	if err == io.EOF {
		err = errClosed
	}
	return err
}

// At a stop, what has already arrived is still read: until a short silence, and not for long.
const (
	quietAtStop   = 50 * time.Millisecond
	longestAtStop = time.Second
)

var errClosed = errors.New("the provider closed the connection")

type watchedConn struct {
	ctx      context.Context
	conn     net.Conn
	receiver *Receiver
	stopped  time.Time
}

func (w *watchedConn) Read(p []byte) (int, error) {
	_ = w.conn.SetReadDeadline(time.Now().Add(w.receiver.options.IdleTimeout))
	if w.ctx.Err() != nil {
		if w.stopped.IsZero() {
			w.stopped = time.Now()
		}
		_ = w.conn.SetReadDeadline(time.Now().Add(min(quietAtStop, longestAtStop-time.Since(w.stopped))))
	}
	n, err := w.conn.Read(p)
	w.receiver.compressed.Add(int64(n))
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("silent for %s (--idle-timeout)", w.receiver.options.IdleTimeout)
	case err == io.EOF:
		err = errClosed // which a decompressor must not report as a damaged file
	}
	return n, err
}
