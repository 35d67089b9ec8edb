package remote

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"sync"
)

// sessions pools the logins of a protocol whose client does one thing at a time and knows no contexts.
type sessions[C any] struct {
	login func(*sockets) (C, error)

	mu   sync.Mutex
	idle []*session[C]
}

type session[C any] struct {
	client C
	sockets
	detach func() bool
}

// sockets are a session's connections. Closing them is how its client is interrupted.
type sockets struct {
	ctx  context.Context // of the session's present use
	mu   sync.Mutex
	open []net.Conn
}

func (s *sockets) dial(address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(s.ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Keep the control connection, which is the first. Earlier data connections are closed by now.
	s.open = append(s.open[:min(len(s.open), 1)], conn)
	if s.ctx.Err() != nil {
		_ = conn.Close()
	}
	return conn, nil
}

func (s *sockets) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.open {
		_ = conn.Close()
	}
}

func (p *sessions[C]) take(ctx context.Context) (_ *session[C], err error) {
	p.mu.Lock()
	s, isNew := &session[C]{}, len(p.idle) == 0
	if !isNew {
		s = p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
	}
	p.mu.Unlock()
	s.ctx, s.detach = ctx, context.AfterFunc(ctx, s.close)
	if isNew {
		if s.client, err = p.login(&s.sockets); err != nil {
			s.detach()
			s.close()
		}
	}
	return s, err
}

// giveBack keeps a session only if its last use leaves no doubt of its state.
func (p *sessions[C]) giveBack(s *session[C], outcome error) {
	if interrupted := !s.detach(); interrupted || outcome != nil && !errors.Is(outcome, fs.ErrNotExist) {
		s.close()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, s)
}

func (p *sessions[C]) use(ctx context.Context, work func(C) error) error {
	s, err := p.take(ctx)
	if err == nil {
		err = work(s.client)
		p.giveBack(s, err)
	}
	return err
}

// stream lends a session to a transfer until that is closed.
func (p *sessions[C]) stream(ctx context.Context, open func(C) (io.ReadCloser, error)) (io.ReadCloser, error) {
	s, err := p.take(ctx)
	if err != nil {
		return nil, err
	}
	content, err := open(s.client)
	if err != nil {
		p.giveBack(s, err)
		return nil, err
	}
	return &lentStream[C]{ReadCloser: content, pool: p, session: s}, nil
}

type lentStream[C any] struct {
	io.ReadCloser
	pool    *sessions[C]
	session *session[C]
	ended   bool
}

func (l *lentStream[C]) Read(p []byte) (int, error) {
	n, err := l.ReadCloser.Read(p)
	l.ended = err == io.EOF
	return n, err
}

// Close returns the server's verdict on a transfer that was read to its end.
func (l *lentStream[C]) Close() error {
	if !l.ended {
		l.pool.giveBack(l.session, context.Canceled)
		return nil
	}
	err := l.ReadCloser.Close()
	l.pool.giveBack(l.session, err)
	return err
}

// Reconnect implements source.Reconnecter.
func (p *sessions[C]) Reconnect() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.idle {
		s.close()
	}
	p.idle = nil
}

// Close implements source.FileSystem.
func (p *sessions[C]) Close() error {
	p.Reconnect()
	return nil
}
