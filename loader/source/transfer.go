package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/docload/docload/internal/backoff"
)

// transfer reads one version of a file to its end. After a drop or a stall it continues from the
// same byte, for every kind of FileSystem.
type transfer struct {
	mu      sync.Mutex // held while it is read, so that another can hang it up between reads
	ctx     context.Context
	place   *place
	file    Info
	offset  int64
	retries backoff.Backoff
	// seen is a hash of all that was handed over. It is kept for a remote file that is read from its
	// start, and proves the file unchanged where it has to be read again.
	seen *xxh3.Hasher

	content  io.ReadCloser // nil between connections
	watchdog *watchdog     // likewise
	ended    bool
}

func (p *place) open(ctx context.Context, file Info, offset int64) *transfer {
	t := &transfer{ctx: ctx, place: p, file: file, offset: offset, retries: backoff.Backoff{Limit: p.retryFor}}
	if !p.isLocal() && offset == 0 {
		t.seen = xxh3.New()
	}
	return t
}

func (t *transfer) Read(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for !t.ended {
		n, err := t.attempt(p)
		if n > 0 {
			t.offset += int64(n)
			t.retries.Reset()
			if t.seen != nil {
				_, _ = t.seen.Write(p[:n])
			}
		}
		if err != nil {
			if t.content == nil && !isFinal(err) {
				t.place.closeIdleTransfers()
			}
			_ = t.disconnect() // err is the news
			if err := pause(t.ctx, &t.retries, err); err != nil {
				return n, err
			}
			t.place.notify(fmt.Sprintf("%s: %v; continuing from byte %d", t.place.name(t.file.Path), err, t.offset))
		}
		if n > 0 || len(p) == 0 {
			return n, nil
		}
	}
	return 0, io.EOF
}

// attempt reads once, and connects first if it must. The watchdog runs only in here, because time
// that the caller spends elsewhere is not the server's fault.
func (t *transfer) attempt(p []byte) (n int, err error) {
	if t.content == nil && t.offset == t.file.Size && t.offset > 0 && t.file.Stamp.Version != "" {
		return 0, t.finish(t.offset) // it dropped after the last byte, and no server has a range beyond that
	}
	if t.content == nil {
		err = t.connect()
	}
	if err == nil {
		t.watchdog.restart()
		n, err = t.content.Read(p)
	}
	t.watchdog.pause()
	if err == io.EOF && t.content != nil {
		return n, t.finish(t.offset + int64(n))
	}
	return n, t.watchdog.explain(err)
}

func (t *transfer) connect() error {
	ctx, watchdog := t.place.watch(t.ctx)
	t.watchdog = watchdog
	offset := t.offset
	if t.file.Stamp.Version == "" && t.seen != nil {
		offset = 0
	} else if offset > 0 || t.place.isLocal() {
		if err := t.checkVersion(ctx); err != nil {
			return err
		}
	}
	content, start, err := t.place.files.Open(ctx, t.file, offset)
	if err != nil {
		return err
	}
	t.content = content
	t.place.transfers.Store(t, true)
	if t.file.End > 0 && start != offset {
		return fmt.Errorf("%w in parts: %w", ErrFinal, errors.ErrUnsupported)
	}
	return t.discard(t.offset - start)
}

// discard passes over what was handed over before, where the server started again at 0.
func (t *transfer) discard(length int64) error {
	if length == 0 {
		return nil
	}
	again := xxh3.New()
	for length > 0 {
		t.watchdog.restart()
		n, err := io.CopyN(again, t.content, min(length, 64<<10))
		if err != nil {
			return fmt.Errorf("the transfer ended early: %v", err) //nolint:errorlint // must not match io.EOF
		}
		length -= n
	}
	if t.seen != nil && again.Sum128() != t.seen.Sum128() {
		return ErrChanged
	}
	return nil
}

// finish checks that the end of the stream is the end of the file.
func (t *transfer) finish(length int64) error {
	if err := t.disconnect(); err != nil {
		return err
	}
	if t.file.Stamp.Version != "" {
		ctx, watchdog := t.place.watch(t.ctx)
		defer watchdog.close()
		if err := watchdog.explain(t.checkVersion(ctx)); err != nil {
			return err
		}
	}
	switch {
	case length < cmp.Or(t.file.End, t.file.Size):
		return fmt.Errorf("the transfer ended after %d of %d bytes", length, t.file.Size)
	case length > t.file.Size && t.file.Size >= 0:
		return ErrChanged
	}
	t.ended = true
	return nil
}

func (t *transfer) checkVersion(ctx context.Context) error {
	if t.file.Pinned {
		return nil
	}
	now, err := t.place.files.Stat(ctx, t.file.Path)
	if err == nil && now.Stamp.Version != t.file.Stamp.Version {
		return ErrChanged
	}
	return err
}

func (t *transfer) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.disconnect()
}

func (t *transfer) disconnect() error {
	t.place.transfers.Delete(t)
	if t.watchdog == nil {
		return nil
	}
	var err error
	if t.content != nil {
		t.watchdog.restart()
		err = t.watchdog.explain(t.content.Close())
	}
	t.watchdog.close()
	t.content, t.watchdog = nil, nil
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
