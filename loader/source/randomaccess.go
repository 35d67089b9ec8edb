package source

import (
	"errors"
	"io"
	"slices"
	"sync"
)

// randomAccess reads a file at any offset. Members are read from start to end, so it leaves each
// transfer open for the read that follows on.
type randomAccess struct {
	open func(offset int64) *transfer
	pool *transferPool
}

func (r *randomAccess) ReadAt(p []byte, offset int64) (int, error) {
	t := r.pool.take(r, offset)
	if t == nil {
		t = r.open(offset)
	}
	defer r.pool.put(r, t)
	n, err := io.ReadFull(t, p)
	if errors.Is(err, io.ErrUnexpectedEOF) && t.ended {
		err = io.EOF
	}
	return n, err
}

type idleTransfer struct {
	*transfer
	owner *randomAccess
}

// transferPool holds the idle transfers of all archives, and closes the oldest.
type transferPool struct {
	mu   sync.Mutex
	idle []idleTransfer
}

func (p *transferPool) take(owner *randomAccess, offset int64) *transfer {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, t := range p.idle {
		if t.owner == owner && t.offset == offset {
			p.idle = slices.Delete(p.idle, i, i+1)
			return t.transfer
		}
	}
	return nil
}

func (p *transferPool) put(owner *randomAccess, t *transfer) {
	const mostIdle = 8
	p.mu.Lock()
	p.idle = append(p.idle, idleTransfer{transfer: t, owner: owner})
	p.mu.Unlock()
	p.trim(mostIdle)
}

func (p *transferPool) trim(keep int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > keep {
		_ = p.idle[0].Close() // it was abandoned in mid-file, which servers report as an error
		p.idle = p.idle[1:]
	}
}
