package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"
)

// Reconnecter is a FileSystem that keeps connections between requests.
type Reconnecter interface {
	// Reconnect has later requests use new connections. It is called when a server has been silent
	// for the timeout, at any time and on any goroutine. Transfers that are under way go on.
	Reconnect()
}

// watchdog ends a request whose server is silent for the place's timeout.
type watchdog struct {
	timeout time.Duration // 0 for no limit
	timer   *time.Timer
	cancel  context.CancelFunc
	expired atomic.Bool
}

// watch returns the context of one request, and its running watchdog.
func (p *place) watch(ctx context.Context) (context.Context, *watchdog) {
	w := &watchdog{timeout: p.timeout}
	ctx, w.cancel = context.WithCancel(ctx)
	w.timer = time.AfterFunc(time.Hour, func() {
		w.expired.Store(true)
		p.abandonConnections() // before the request ends, so that its retry finds none of them
		w.cancel()
	})
	w.pause()
	w.restart()
	return ctx, w
}

func (w *watchdog) restart() {
	if w.timeout > 0 {
		w.timer.Reset(w.timeout)
	}
}

func (w *watchdog) pause() { w.timer.Stop() }

// close ends the request.
func (w *watchdog) close() {
	w.pause()
	w.cancel()
}

// explain replaces the errors that tell only how a request was ended.
func (w *watchdog) explain(err error) error {
	switch {
	case err != nil && w.expired.Load():
		return fmt.Errorf("the server sent nothing for %s (--timeout)", w.timeout)
	case errors.Is(err, io.EOF):
		return fmt.Errorf("the server closed the connection (%v)", err) //nolint:errorlint // must not pass for the end of a file
	}
	return err
}

// abandonConnections gives up the connections that wait for work. What silences one, such as a NAT
// that has forgotten it, mostly silences all, and each would cost a timeout of its own.
func (p *place) abandonConnections() {
	if files, ok := p.files.(Reconnecter); ok {
		files.Reconnect()
	}
	// A file without a version would be read again from its start, so its transfer gets its chance.
	p.hangUpWaiting(func(file Info) bool { return file.Stamp.Version != "" })
}

// closeIdleTransfers hangs up the transfers that wait for their turn, in case the server limits connections.
func (p *place) closeIdleTransfers() { p.hangUpWaiting(func(Info) bool { return true }) }

func (p *place) hangUpWaiting(wanted func(Info) bool) {
	for key := range p.transfers.Range {
		if waiting := key.(*transfer); wanted(waiting.file) && waiting.mu.TryLock() {
			_ = waiting.disconnect() // it continues from its byte when it is next read
			waiting.mu.Unlock()
		}
	}
}
